// Messages that no proxy would send, given to one through its mock NIC.

#include "network/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;

constexpr Spot kEnd = spot_at(Segment::heap, ProxyJob::kHeapBytes);

Bytes message_of(const Record& record, size_t bytes_after,
                 const Envelope& envelope = {ProxyJob::kKey, 0, 0}) {
  Bytes message(sizeof envelope + sizeof record + bytes_after, 'x');
  std::memcpy(message.data(), &envelope, sizeof envelope);
  std::memcpy(message.data() + sizeof envelope, &record, sizeof record);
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

  ProxyJob job{2, Path::host};
};

TEST(WireMessages, WithoutTheKeyAreDroppedAndTheJobGoesOn) {
  Wire wire;
  ::testing::internal::CaptureStderr();
  wire.send(message_of({.kind = RecordKind::put, .bytes = 8}, 8, {Key{1, 2, 4}, 0, 0}));
  wire.send({'x'});
  wire.send(message_of(
      {.kind = RecordKind::atomic, .op = AtomicOp::set, .width = 8, .spot = 64, .operand = 1}, 0));
  EXPECT_TRUE(
      eventually([&] { return load(wire.job[1].word(8)) == 1 && wire.job[1].nic->is_drained(); }));
  wire.job[1].proxy->halt();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("lacks this job's key"));
  EXPECT_TRUE(wire.is_untouched());
}

TEST(WireMessages, ThatAreWrongEndTheJobAndTouchNothing) {
  const auto atomic = [](AtomicOp op, uint8_t width, Spot spot) {
    return message_of(
        {.kind = RecordKind::atomic, .op = op, .width = width, .spot = spot, .operand = 'x'}, 0);
  };
  const auto put = [](Spot spot) {
    return message_of({.kind = RecordKind::put, .bytes = 16, .spot = spot}, 16);
  };
  Bytes half_a_record = put(0);
  half_a_record.resize(sizeof(Envelope) + 7);
  const std::pair<Bytes, const char*> cases[] = {
      {put(kEnd - 8), "outside symmetric memory"},
      {put(kEnd), "outside symmetric memory"},
      {put(spot_at(Segment::statics, 0)), "outside symmetric memory"},
      {put(~Spot{0} - 7), "outside symmetric memory"},
      {message_of({.kind = RecordKind::get, .spot = 8, .operand = ~uint64_t{0}}, 0),
       "outside symmetric memory"},
      {atomic(AtomicOp::add, 8, kEnd), "outside symmetric memory"},
      {atomic(AtomicOp::add, 8, 4), "misaligned"},
      {atomic(AtomicOp::add, 2, 0), "of no known kind"},
      {atomic(AtomicOp::set, 0, 0), "of no known kind"},
      {atomic(AtomicOp::set, 16, 0), "of no known kind"},
      {atomic(static_cast<AtomicOp>(99), 8, 0), "of no known kind"},
      {message_of({.kind = static_cast<RecordKind>(99)}, 0), "of no known kind"},
      {message_of({.kind = RecordKind::put, .bytes = 100}, 16), "cut short"},
      {message_of({.kind = RecordKind::credit, .operand = 1}, 0), "more than was sent"},
      {half_a_record, "cut short"},
      {message_of({.kind = RecordKind::reply, .bytes = 8, .token = 1}, 8),
       "nothing that was asked"},
      {message_of({.kind = RecordKind::flush}, 0, {ProxyJob::kKey, 2, 0}), "no such PE"},
      {message_of({.kind = RecordKind::flush}, 0, {ProxyJob::kKey, 0, ~0U}), "come before"}};
  for (const auto& [message, words] : cases) {
    Wire wire;
    wire.send(message);
    EXPECT_THAT(wire.job.next_failure(), HasSubstr(words));
    EXPECT_TRUE(wire.is_untouched()) << words;
  }
}

TEST(WireMessages, AReplyMayNotRunPastWhatWasAsked) {
  for (const auto& [offset, bytes] : {std::pair<Spot, uint32_t>{0, 16}, {4, 8}, {~Spot{0}, 8}}) {
    Wire wire;
    wire.job[1].proxy->submit([&](Requests& requests) {
      requests.get(Location::on_host(wire.job[1].bytes + 64), ProxyJob::far(0, 0), 8);
    });
    wire.send(
        message_of({.kind = RecordKind::reply, .bytes = bytes, .spot = offset, .token = 1}, bytes));
    EXPECT_THAT(wire.job.next_failure(), HasSubstr("nothing that was asked"));
    EXPECT_TRUE(wire.is_untouched());
  }
}

TEST(WireMessages, AnOfferIsCheckedBeforeItsBytesMove) {
  Bytes offered(64 * KiB, 'x');
  const auto size = static_cast<uint32_t>(offered.size());
  const std::pair<Record, const char*> cases[] = {
      {{.kind = RecordKind::put, .bytes = size, .spot = kEnd - 8}, "outside symmetric memory"},
      {{.kind = RecordKind::put, .bytes = 8, .spot = kEnd - 8}, "more or fewer bytes"},
      {{.kind = RecordKind::get, .bytes = size}, "of no known kind"}};
  for (const auto& [record, words] : cases) {
    Wire wire;
    wire.job[0].nic->offer(1, message_of(record, 0), {{offered.data(), size}, false, nullptr},
                           nullptr);
    EXPECT_THAT(wire.job.next_failure(), HasSubstr(words));
    EXPECT_TRUE(wire.is_untouched()) << words;
  }
}

}  // namespace
}  // namespace oneside::testing
