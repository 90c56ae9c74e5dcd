// libfabric as a Nic, over a mock of the providers for EFA and Slingshot. Whole jobs over the real
// library's tcp;ofi_rxm are in tests/runtime.

#include <filesystem>
#include <set>

#include "platform/error.hpp"
#include "proxy/proxy_job.hpp"
#include "transport/libfabric/libfabric_nic.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;

class MockFabric : public ::testing::Test, protected network::Nic::Listener {
 protected:
  using Access = network::Nic::Access;

  MockFabric() {
    ::unsetenv("FI_PROVIDER");
    ::unsetenv("NVSHMEM_LIBFABRIC_PROVIDER");
    settings_.libfabric_library =
        std::filesystem::path(mock_gdrapi()).replace_filename("libmock_libfabric.so");
  }

  std::unique_ptr<network::Nic> open(const NicSelection& devices, int pe) {
    const FabricChoice choice = FabricChoice::of(devices);
    return open_libfabric_nic(choice, choice.devices.at(0),
                              {settings_, pe, 2, {}, devices, memory_, nullptr, true});
  }

  void received(std::span<const char> message) override {
    messages.emplace_back(message.begin(), message.end());
  }
  void failed(int pe, const std::string& why) override { failure = fmt::format("{}: {}", pe, why); }

  std::vector<std::string> messages;
  std::string failure;

 private:
  Settings settings_;
  SymmetricMemory memory_;
};

TEST_F(MockFabric, TheProviderIsTheNicsUnlessOneIsNamedAndSocketsKeepToTheJobsInterface) {
  const auto chosen = [](const NicSelection& devices) {
    const FabricChoice choice = FabricChoice::of(devices);
    std::string words = choice.provider;
    for (const std::string& device : choice.devices) words += " " + device;
    return words;
  };
  const NicSelection efa{"rdmap0:1", "", "eth1,eth2", Fabric::efa, {"rdmap1:1"}};
  EXPECT_EQ(chosen(efa), "efa rdmap0 rdmap1");
  EXPECT_EQ(chosen({"", "", "lo"}), "");
  ::setenv("FI_PROVIDER", "^shm", 1);
  EXPECT_EQ(chosen({"cxi1:1", "", "", Fabric::slingshot}), "cxi cxi1");
  ::setenv("FI_PROVIDER", "tcp;ofi_rxm", 1);
  EXPECT_EQ(chosen(efa), "tcp;ofi_rxm eth1");
  ::setenv("NVSHMEM_LIBFABRIC_PROVIDER", "verbs", 1);
  EXPECT_EQ(chosen({"mlx5_0:1", "", "", Fabric::infiniband}), "verbs mlx5_0");
  EXPECT_THAT(
      [&] {
        open({"mlx5_0:1", "", "", Fabric::infiniband}, 1);
      },
      ::testing::ThrowsMessage<Error>(
          HasSubstr("no provider verbs with reliable RMA on mlx5_0 for PE 1; `fi_info")));
}

TEST_F(MockFabric, EfaAndSlingshotMoveWhatTheirKeysAllowAndNoMore) {
  using enum network::Nic::Opcode;
  for (const bool is_efa : {true, false}) {
    const NicSelection devices{is_efa ? "rdmap16s27:1" : "cxi1:1", "", "",
                               is_efa ? Fabric::efa : Fabric::slingshot};
    const std::array nics{open(devices, 0), open(devices, 1)};
    const network::Nic::Properties& has = nics[0]->properties();
    EXPECT_EQ(
        std::tuple(has.name, has.gpu_direct, has.whole_words, has.ordered, has.atomics),
        std::tuple(is_efa ? "rdmap16s27-rdm (efa)" : "cxi1 (cxi)", is_efa, !is_efa, false, false));
    nics[0]->connect(as_blobs({nics[0]->address(), nics[1]->address()}));
    const auto finish = [&] {
      for (int turn = 0; turn < 10000; ++turn) nics[turn % 2]->progress(*this);
      EXPECT_EQ(nics[0]->outstanding(), 0);
    };
    std::vector<uint64_t> mine(600);
    std::vector<uint64_t> theirs(600);
    const auto whole = [](auto& words) {
      return Extent{reinterpret_cast<char*>(words.data()), 8 * words.size()};
    };
    // With the toolkit, registering GPU memory asks the driver about it.
    const bool as_gpu = is_efa && !ONESIDE_WITH_CUDA;
    const auto local = nics[0]->register_memory(whole(mine), as_gpu, Access::read);
    const auto open_to_all = nics[1]->register_memory(whole(theirs), false, Access::all);
    const auto read_only = nics[1]->register_memory(whole(theirs), false, Access::read);

    // More than a peer may have under way, from bytes that do not last.
    messages.clear();
    for (uint64_t i = 0; i < theirs.size(); ++i) {
      const Extent word{reinterpret_cast<char*>(&i), 8};
      const auto [address, key] = open_to_all->remote();
      nics[0]->post({write, 1, word, nullptr, {address + 8 * i, key}}, nullptr);
      if (i % 6 == 0) nics[0]->post({send, 1, word}, nullptr);
    }
    EXPECT_EQ(nics[0]->prepare_to_sleep(), kNoWakeUp);
    finish();
    nics[0]->post({read, 1, whole(mine), local.get(), read_only->remote()}, nullptr);
    finish();
    for (uint64_t i = 0; i < mine.size(); ++i) ASSERT_EQ(mine[i], i);
    EXPECT_EQ(std::set(messages.begin(), messages.end()).size(), 100);
    EXPECT_EQ(std::exchange(failure, ""), "");

    nics[0]->post({write, 1, whole(mine), local.get(), read_only->remote()}, when_done([&] {
                    EXPECT_THAT(std::exchange(failure, ""),
                                HasSubstr("1: " + has.name + " says \"Permission denied\"; "));
                  }));
    finish();
    EXPECT_THAT(
        [&] {
          nics[1]->register_memory({nullptr, 2 * GiB}, false, Access::all);
        },
        ::testing::ThrowsMessage<Error>(::testing::MatchesRegex(
            "PE 1 cannot register 2 GiB of host memory on .*; raise `ulimit -l`.*")));
    for (const auto& nic : nics) nic->close();
  }
}

}  // namespace
}  // namespace oneside::testing
