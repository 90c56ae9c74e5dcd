// Decodes mlx5 work requests.
#include <cstring>

#include "send_queue.hpp"

namespace soft_nic {
namespace {

constexpr size_t kSegmentBytes = 16;
constexpr uint8_t kMasked4Bytes = 8;  // Values of opmod.
constexpr uint8_t kMasked8Bytes = 9;

Fault malformed(const std::string& reason) { return {MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, reason}; }

template <class Part>
Part take_part(std::string_view& rest) {
  if (rest.size() < sizeof(Part)) throw malformed("it has too few segments for its opcode");
  Part part;
  std::memcpy(&part, rest.data(), sizeof part);
  rest.remove_prefix(sizeof part);
  return part;
}

void decode_destination(std::string_view& rest, Work& work) {
  const auto vector = take_part<mlx5_wqe_av>(rest);
  if ((be32toh(vector.dqp_dct) & MLX5_EXTENDED_UD_AV) == 0) {
    throw malformed("its address vector is not the extended one");
  }
  work.remote_key = be32toh(vector.key.qkey.qkey);
  work.destination_qp = be32toh(vector.dqp_dct) & 0xffffff;
  work.destination.lid = be16toh(vector.rlid);
  work.destination.global = (be32toh(vector.grh_gid_fl) >> 30 & 1) != 0;
  work.destination.source_gid_index = be32toh(vector.grh_gid_fl) >> 20;
  std::memcpy(work.destination.gid.data(), vector.rgid, sizeof vector.rgid);
}

/// Returns the width of the word.
uint32_t decode_atomic(const Posting& posting, std::string_view& rest, Atomic& atomic) {
  const uint8_t opcode = posting.opcode();
  const uint8_t opmod = be32toh(posting.control.opmod_idx_opcode) >> 24;
  const bool masked = opcode >= MLX5_OPCODE_ATOMIC_MASKED_CS;
  if (settings().atomics == Atomics::none) throw malformed("the device has no atomics");
  if (masked ? opmod != kMasked4Bytes && opmod != kMasked8Bytes : opmod != 0) {
    throw malformed(text("an atomic of its opcode cannot have the opmod ", +opmod));
  }
  const uint32_t width = opmod == kMasked4Bytes ? 4 : 8;
  const auto field = [&]() -> uint64_t {
    return width == 4 ? be32toh(take_part<uint32_t>(rest)) : be64toh(take_part<uint64_t>(rest));
  };
  atomic.adds = opcode == MLX5_OPCODE_ATOMIC_FA || opcode == MLX5_OPCODE_ATOMIC_MASKED_FA;
  atomic.operand = field();
  if (atomic.adds) {
    atomic.operand_mask = masked ? field() : 0;
  } else {
    atomic.compare = field();
    atomic.operand_mask = masked ? field() : UINT64_MAX;
    atomic.compare_mask = masked ? field() : UINT64_MAX;
  }
  rest.remove_prefix(rest.size() % kSegmentBytes);
  return width;
}

void decode_data(std::string_view rest, bool may_inline, Work& work) {
  while (!rest.empty()) {
    std::string_view after_count = rest;
    const uint32_t count = be32toh(take_part<uint32_t>(after_count));
    if ((count & MLX5_INLINE_SEG) == 0) {
      work.local.push_back(decode_segment(take_part<mlx5_wqe_data_seg>(rest)));
      continue;
    }
    const uint32_t bytes = count & ~MLX5_INLINE_SEG;
    if (!may_inline || !work.local.empty()) throw malformed("it cannot have inline data there");
    if (bytes > after_count.size()) throw malformed("its inline data run past its last segment");
    work.inlined += after_count.substr(0, bytes);
    rest = after_count.substr(bytes);
    rest.remove_prefix(rest.size() % kSegmentBytes);
  }
  const uint64_t length = work.inlined.size() + total_length(work.local);
  if (length > kLongestMessage) {
    throw Fault{MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
                text("it has ", length, " bytes (a segment's length of 0 means 2 GiB)")};
  }
  work.length = length;
}

}  // namespace

Segment decode_segment(const mlx5_wqe_data_seg& segment) {
  const uint32_t length = be32toh(segment.byte_count);
  return {be64toh(segment.addr), be32toh(segment.lkey), length == 0 ? 1U << 31 : length};
}

Work decode_work(const Posting& posting, std::string_view segments, bool datagram) {
  const uint8_t opcode = posting.opcode();
  Work work;
  if (opcode == MLX5_OPCODE_NOP) return work;
  if (is_send(opcode)) {
    if (datagram) decode_destination(segments, work);
  } else if (!datagram && (is_write(opcode) || fetches(opcode))) {
    const auto remote = take_part<mlx5_wqe_raddr_seg>(segments);
    work.remote_address = be64toh(remote.raddr);
    work.remote_key = be32toh(remote.rkey);
  } else {
    throw malformed("the queue pair has no opcode " + hex(opcode));
  }
  const uint32_t width = is_atomic(opcode) ? decode_atomic(posting, segments, work.atomic) : 0;
  decode_data(segments, !fetches(opcode), work);
  if (width != 0 && (work.length != width || work.local.size() != 1)) {
    throw Fault{MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
                text("an atomic's result needs one segment of ", width, " bytes")};
  }
  return work;
}

}  // namespace soft_nic
