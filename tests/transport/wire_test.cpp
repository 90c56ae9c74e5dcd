// Messages that no proxy would send, given to one through its mock NIC.

#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;

constexpr SegmentOffset kEnd = segment_offset(Segment::heap, ProxyJob::kHeapBytes);

Bytes message_of(const OpHeader& op, size_t bytes_after,
                 const MessageHeader& header = {ProxyJob::kKey, 0, 0}) {
  Bytes message(sizeof header + sizeof op + bytes_after, 'x');
  std::memcpy(message.data(), &header, sizeof header);
  std::memcpy(message.data() + sizeof header, &op, sizeof op);
  return message;
}

/// PE 0's proxy is halted, so that the test can speak for it.
class Wire {
 public:
  Wire() { job[0].proxy->halt(); }
  void send(const Bytes& message) { job[0].nic->send(1, message, nullptr); }
  bool is_untouched() {
    const char* const heap = job[1].bytes;
    const auto has_none = [](const char* begin) { return std::memchr(begin, 'x', MiB) == nullptr; };
    return has_none(heap) && has_none(heap + ProxyJob::kHeapBytes - MiB / 2);
  }

  ProxyJob job{2, HeapPath::host};
};

TEST(WireMessages, WithoutTheKeyAreDroppedAndTheJobGoesOn) {
  Wire wire;
  ::testing::internal::CaptureStderr();
  wire.send(message_of({.kind = OpKind::put, .bytes = 8}, 8, {Key{1, 2, 4}, 0, 0}));
  wire.send({'x'});
  wire.send(message_of(
      {.kind = OpKind::atomic, .op = AtomicOp::set, .width = 8, .offset = 64, .operand = 1}, 0));
  EXPECT_TRUE(
      eventually([&] { return load(wire.job[1].word(8)) == 1 && wire.job[1].nic->is_drained(); }));
  wire.job[1].proxy->halt();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("lacks this job's key"));
  EXPECT_TRUE(wire.is_untouched());
}

TEST(WireMessages, ThatAreWrongEndTheJobAndTouchNothing) {
  const auto atomic = [](AtomicOp op, uint8_t width, SegmentOffset offset) {
    return message_of(
        {.kind = OpKind::atomic, .op = op, .width = width, .offset = offset, .operand = 'x'}, 0);
  };
  const auto put = [](SegmentOffset offset) {
    return message_of({.kind = OpKind::put, .bytes = 16, .offset = offset}, 16);
  };
  Bytes half_a_record = put(0);
  half_a_record.resize(sizeof(MessageHeader) + 7);
  const std::pair<Bytes, const char*> cases[] = {
      {put(kEnd - 8), "outside symmetric memory"},
      {put(kEnd), "outside symmetric memory"},
      {put(segment_offset(Segment::statics, 0)), "outside symmetric memory"},
      {put(~SegmentOffset{0} - 7), "outside symmetric memory"},
      {message_of({.kind = OpKind::get, .offset = 8, .operand = ~uint64_t{0}}, 0),
       "outside symmetric memory"},
      {atomic(AtomicOp::add, 8, kEnd), "outside symmetric memory"},
      {atomic(AtomicOp::add, 8, 4), "misaligned"},
      {atomic(AtomicOp::add, 2, 0), "of no known kind"},
      {atomic(AtomicOp::set, 0, 0), "of no known kind"},
      {atomic(AtomicOp::set, 16, 0), "of no known kind"},
      {atomic(static_cast<AtomicOp>(99), 8, 0), "of no known kind"},
      {message_of({.kind = static_cast<OpKind>(99)}, 0), "of no known kind"},
      {message_of({.kind = OpKind::put, .bytes = 100}, 16), "cut short"},
      {message_of({.kind = OpKind::credit, .operand = 1}, 0), "more than was sent"},
      {half_a_record, "cut short"},
      {message_of({.kind = OpKind::reply, .bytes = 8, .token = 1}, 8), "nothing that was asked"},
      {message_of({.kind = OpKind::flush}, 0, {ProxyJob::kKey, 2, 0}), "no such PE"},
      {message_of({.kind = OpKind::flush}, 0, {ProxyJob::kKey, 0, ~0U}), "come before"}};
  for (const auto& [message, words] : cases) {
    Wire wire;
    wire.send(message);
    EXPECT_THAT(wire.job.next_failure(), HasSubstr(words));
    EXPECT_TRUE(wire.is_untouched()) << words;
  }
}

TEST(WireMessages, AReplyMayNotRunPastWhatWasAsked) {
  for (const auto& [offset, bytes] :
       {std::pair<SegmentOffset, uint32_t>{0, 16}, {4, 8}, {~SegmentOffset{0}, 8}}) {
    Wire wire;
    wire.job[1].proxy->submit([&](Operations& operations) {
      operations.get(Location::on_host(wire.job[1].bytes + 64), ProxyJob::remote(0, 0), 8);
    });
    wire.send(
        message_of({.kind = OpKind::reply, .bytes = bytes, .offset = offset, .token = 1}, bytes));
    EXPECT_THAT(wire.job.next_failure(), HasSubstr("nothing that was asked"));
    EXPECT_TRUE(wire.is_untouched());
  }
}

TEST(WireMessages, AnOfferIsCheckedBeforeItsBytesMove) {
  Bytes sent(64 * KiB, 'x');
  const auto size = static_cast<uint32_t>(sent.size());
  const std::pair<OpHeader, const char*> cases[] = {
      {{.kind = OpKind::put, .bytes = size, .offset = kEnd - 8}, "outside symmetric memory"},
      {{.kind = OpKind::put, .bytes = 8, .offset = kEnd - 8}, "more or fewer bytes"},
      {{.kind = OpKind::get, .bytes = size}, "of no known kind"}};
  for (const auto& [op, words] : cases) {
    Wire wire;
    wire.job[0].nic->send_rendezvous(1, message_of(op, 0), {{sent.data(), size}, false, nullptr},
                                     nullptr);
    EXPECT_THAT(wire.job.next_failure(), HasSubstr(words));
    EXPECT_TRUE(wire.is_untouched()) << words;
  }
}

}  // namespace
}  // namespace oneside::testing
