#include "transport/shm/shm_channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <thread>

#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::ElementsAre;

bool is_readable(int descriptor) {
  pollfd event{descriptor, POLLIN, 0};
  return ::poll(&event, 1, 0) == 1;
}

/// PEs 1, 3 and 4 share a node.
class ShmChannels : public ::testing::Test {
 protected:
  struct Pe final : MessageChannel::Listener {
    std::unique_ptr<MessageChannel> channel;
    std::vector<Bytes> messages;
    std::vector<std::unique_ptr<MessageChannel::RendezvousRequest>> requests;

    void arrived(Bytes message,
                 std::unique_ptr<MessageChannel::RendezvousRequest> request) override {
      messages.push_back(std::move(message));
      if (request) requests.push_back(std::move(request));
    }
    void lost(int pe, const std::string&, bool) override { ADD_FAILURE() << "lost PE " << pe; }
    bool turn() { return channel->progress(*this); }
  };

  ShmChannels() {
    for (Descriptor& bell : bells_) bell = Descriptor(::eventfd(0, EFD_NONBLOCK));
    a.channel = open_shm_channel(inboxes_of(1));
    b.channel = open_shm_channel(inboxes_of(3));
    c.channel = open_shm_channel(inboxes_of(4));
  }

  std::shared_ptr<Inboxes> inboxes_of(int pe) const {
    std::vector<Descriptor> bells;
    bells.reserve(bells_.size());
    for (const Descriptor& bell : bells_) bells.emplace_back(::dup(bell.get()));
    return std::make_shared<Inboxes>(file_, std::array{1, 3, 4}, std::move(bells), pe);
  }

  void settle() {
    while (a.turn() || b.turn() || c.turn()) continue;
  }

  Pe a, b, c;

 private:
  Descriptor file_ = create_memory_file("test", Inboxes::file_bytes(3));
  std::array<Descriptor, 3> bells_;
};

TEST_F(ShmChannels, SendersThatShareAnInboxLoseNothing) {
  constexpr int kEach = 2000;
  const auto message = [](int number) {
    return noise(number % 100 == 0 ? Inboxes::kMostPacketBytes : 8 + number % 100, number);
  };
  const auto flood = [&](Pe& from, int first) {
    const auto keep = std::make_shared<int>();
    for (int i = 0; i < kEach; ++i) from.channel->send(4, message(first + i), keep);
    EXPECT_TRUE(eventually([&] { return !from.turn() && keep.use_count() == 1; }));
  };
  const std::jthread one([&] { flood(a, 0); });
  const std::jthread other([&] { flood(b, kEach); });
  EXPECT_TRUE(eventually([&] { return !c.turn() && std::ssize(c.messages) >= 2 * kEach; }));
  std::vector<Bytes> sent(2 * kEach);
  for (int i = 0; i < 2 * kEach; ++i) sent[i] = message(i);
  std::ranges::sort(sent);
  std::ranges::sort(c.messages);
  EXPECT_TRUE(c.messages == sent);
}

TEST_F(ShmChannels, ARendezvousHoldsItsBuffersUntilItIsCarriedOutOrDeclined) {
  Bytes source = noise(9 * MiB + 1, 1);  // More than an inbox.
  Bytes target(source.size());
  const auto keep = std::make_shared<int>();
  for (const char name : {'x', 'y'})
    a.channel->send_rendezvous(3, {name}, {{source.data(), source.size()}, false, nullptr}, keep);
  settle();
  ASSERT_THAT(b.messages, ElementsAre(Bytes{'x'}, Bytes{'y'}));
  EXPECT_EQ(b.requests[1]->bytes(), source.size());
  b.requests[1]->accept(1, {{target.data(), target.size()}, false, nullptr}, keep);
  EXPECT_EQ(keep.use_count(), 4);
  b.requests.clear();
  settle();
  EXPECT_EQ(keep.use_count(), 1);
  EXPECT_TRUE(target == source);
}

TEST_F(ShmChannels, AFullInboxHoldsUpOnlyWhatIsForIt) {
  const int bell = a.channel->prepare_to_sleep();
  for (int i = 0; i < 100; ++i) a.channel->send(3, {'x'}, nullptr);
  EXPECT_TRUE(is_readable(bell)) << "the sender's proxy has to hear of its backlog";
  EXPECT_EQ(a.channel->prepare_to_sleep(), kNoWakeUp);
  a.channel->send(4, {'y'}, nullptr);
  EXPECT_TRUE(c.turn());
  settle();
  EXPECT_EQ(b.messages.size(), 100);
  EXPECT_EQ(a.channel->prepare_to_sleep(), bell);
}

TEST_F(ShmChannels, OtherNodesAreReachedByTheNetworkAndEitherWakesTheProxy) {
  MockMemory memory(1);
  auto nic = std::make_unique<MockChannel>(memory);
  const MockChannel& network = *nic;
  a.channel = with_shared_memory(std::move(nic), inboxes_of(1));
  a.channel->connect(as_blobs(std::vector(6, a.channel->address())));  // All lead back to it.
  for (const int pe : {0, 1, 2, 5}) {
    const int bell = a.channel->prepare_to_sleep();
    EXPECT_FALSE(is_readable(bell));
    a.channel->send(pe, {'x'}, nullptr);
    EXPECT_TRUE(is_readable(bell));
    EXPECT_EQ(a.channel->prepare_to_sleep(), kBusy);
    settle();
    EXPECT_EQ(a.channel->moves_in_place(pe, {}), pe != 1);
  }
  EXPECT_EQ(a.messages.size(), 4);
  EXPECT_EQ(network.messages, 3);
}

TEST(WakeUpSet, HasNoDescriptorUnlessBothHave) {
  WakeUpSet pair;
  const Descriptor bell(::eventfd(0, 0));
  EXPECT_EQ(pair.either(bell.get(), kNoWakeUp), kNoWakeUp);
  EXPECT_EQ(pair.either(kNoWakeUp, kBusy), kBusy);
}

}  // namespace
}  // namespace oneside::testing
