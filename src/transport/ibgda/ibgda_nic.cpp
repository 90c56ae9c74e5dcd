#include "transport/ibgda/ibgda_nic.hpp"

#include <bit>
#include <cstring>
#include <thread>

#include "heap/agreement.hpp"
#include "platform/deadline.hpp"

namespace oneside::network {
namespace {

struct IbgdaAddress {
  QueuePairs::Address kernels;
  QueuePairs::Address atomics;
};

/// Operations on a word of this PE's GPU, through its own NIC.
class LoopbackTrial final : Transport::Listener {
 public:
  LoopbackTrial(IbgdaNic& nic, const TransportConfig& config)
      : nic_(nic),
        pe_(config.my_pe),
        patience_(config.settings.peer_timeout),
        region_(nic.register_memory(nic.tables.spare(), Nic::Access::all)),
        word_{region_->remote().address, static_cast<uint32_t>(region_->remote().key)} {}

  /// The sum of the widths whose results are big-endian.
  uint32_t find_byte_order() {
    uint32_t widths = 0;
    for (const uint8_t width : {4, 8}) {
      perform({AtomicOp::set, 8, kFirst});
      if (perform({AtomicOp::add, width, 0}) != kFirst << (64 - 8 * width) >> (64 - 8 * width))
        widths += width;
    }
    return widths;
  }

  /// Compares what each returns, and leaves in the word and beside it, with the CPU's.
  void try_atomics() {
    using enum AtomicOp;
    for (const uint8_t width : {4, 8}) {
      const std::pair<const char*, Atomic> kinds[] = {
          {"add", {add, width, kOperand}},
          {"xor", {bit_xor, width, kOperand}},
          {"and", {bit_and, width, kOperand}},
          {"or", {bit_or, width, kOperand}},
          {"swap", {swap, width, kOperand}},
          {"compare-and-swap", {compare_swap, width, kOperand, kFirst}},
          {"failing compare-and-swap", {compare_swap, width, kOperand, kFirst ^ 0x100}}};
      for (const auto& [name, atomic] : kinds) {
        alignas(8) auto model = std::bit_cast<std::array<std::byte, 8>>(kFirst);
        perform({set, 8, kFirst});
        if (perform(atomic) != oneside::apply(atomic, model.data()) ||
            perform({fetch, 8}) != std::bit_cast<uint64_t>(model)) {
          refuse(fmt::format("its {} on {} bytes went wrong", name, width));
        }
      }
    }
  }

  /// To the kernel, the word is at the start of the heap.
  void try_kernel(const KernelAccess& gpu) {
    NicState state = nic_.state;
    state.heap = word_.address;
    nic_.tables.move_heap(pe_, state.heap);
    nic_.tables.add_region(0, KeyGranule::kBytes, region_->local_key(),
                           std::vector(state.n_pes, word_.key));
    perform({AtomicOp::set, 8, kFirst});
    gpu.increment(state, word_.address);
    wait("a kernel's request", [&] { return !nic_.kernels.end_of_outstanding(pe_); });
    if (perform({AtomicOp::fetch, 8}) != kFirst + 1) refuse("a kernel's request went wrong");
    nic_.tables.remove_region(0, KeyGranule::kBytes);
    nic_.tables.move_heap(pe_, nic_.state.heap);
  }

  /// Throws unless the two queues to this PE come up.
  void connect() {
    nic_.kernels.connect(pe_);
    wait("a connection to itself",
         [&] { return nic_.atomics.can_post(pe_) && !nic_.kernels.peers().empty(); });
  }

 private:
  // Their sum carries between bytes and between halves, and each pair of bits occurs.
  static constexpr uint64_t kFirst = 0x1a2b3c4d'f5e6d7c8;
  static constexpr uint64_t kOperand = 0x70f1e2d3'c4b5a697;

  uint64_t perform(const Atomic& atomic) {
    nic_.atomics.post(pe_, atomic, {word_.address - nic_.state.heap, word_.key}, nullptr, &result_);
    wait("an atomic", [&] { return nic_.atomics.is_idle(); });
    return result_;
  }

  template <class IsOver>
  void wait(const char* what, IsOver is_over) {
    for (const Deadline deadline = Deadline::within(patience_); !is_over();
         std::this_thread::yield()) {
      if (deadline.passed()) refuse(fmt::format("{} took over {:g} s", what, patience_.count()));
      nic_.atomics.progress(*this);
      nic_.kernels.progress(*this);
    }
  }

  [[noreturn]] void refuse(const std::string& why) const {
    nic_.port.fail_to("pass IBGDA's trial", why);
  }
  void received(int /*pe*/, Message /*message*/) override {}
  void lost(int /*pe*/, const std::string& why) override { refuse(why); }

  IbgdaNic& nic_;
  int pe_;
  Seconds patience_;
  std::unique_ptr<Port::Region> region_;
  mlx5::Buffer word_;
  uint64_t result_ = 0;
};

}  // namespace

IbgdaNic::IbgdaNic(const TransportConfig& config, const KernelAccess& gpu)
    : port(config.devices.nic, config.my_pe, config.settings),
      copies(gpu.copies),
      tables(gpu, config.n_pes, port.most_transfer_bytes()),
      kernels(domain, config, gpu, tables),
      atomics(domain, config) {}

Blob IbgdaNic::address() {
  const IbgdaAddress mine{{kernels.pairs().address(), state.heap},
                          {atomics.pairs().address(), state.heap}};
  const std::span<const std::byte> bytes = std::as_bytes(std::span(&mine, 1));
  return {bytes.begin(), bytes.end()};
}

void IbgdaNic::connect(const Blobs& addresses) {
  const auto of = [addresses](int pe) {
    IbgdaAddress address{};
    std::memcpy(&address, addresses[pe].data(), sizeof address);
    return address;
  };
  kernels.pairs().set_peers([of](int pe) { return of(pe).kernels; });
  atomics.pairs().set_peers([of](int pe) { return of(pe).atomics; });
}

void IbgdaNic::prove(const TransportConfig& config, const KernelAccess& gpu) {
  LoopbackTrial trial(*this, config);
  trial.connect();
  state.big_endian_widths = trial.find_byte_order();
  atomics.set_big_endian_widths(state.big_endian_widths);
  trial.try_atomics();
  // A page can be mapped only now, so it has to serve every queue.
  if (domain.shares_doorbell())
    doorbell = gpu.map_doorbell(kernels.pairs().find(config.my_pe)->pair.doorbell);
  state.doorbell = doorbell.get();
  if (doorbell) kernels.leave_doorbell_to_kernels();
  trial.try_kernel(gpu);
}

NicState open_ibgda(Bootstrap& bootstrap, const TransportConfig& config, const KernelAccess& gpu,
                    std::unique_ptr<Transport>& transport) {
  std::unique_ptr<IbgdaNic> nic;
  all_or_none(bootstrap, [&] { nic = std::make_unique<IbgdaNic>(config, gpu); });
  nic->connect(bootstrap.allgather_blobs(nic->address()));
  all_or_none(bootstrap, [&] { nic->prove(config, gpu); });
  const NicState state = nic->state;
  transport = with_ibgda(std::move(transport), std::move(nic), config);
  return state;
}

}  // namespace oneside::network
