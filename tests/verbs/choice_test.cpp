// The choices of transport, NICs and GID, none of which opens a device.

#include <arpa/inet.h>
#include <gmock/gmock.h>

#include "topology/small_tree.hpp"
#include "transport/nic_selection.hpp"
#include "transport/transport_choice.hpp"
#include "transport/verbs/gid_choice.hpp"

namespace oneside::network {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TransportWishes wishes_of(Fabric fabric, const char* transport = "auto",
                          Preference prefer = Preference::automatic, uint32_t ucx_variables = 0) {
  Settings settings;
  settings.transport = transport;
  settings.prefer = prefer;
  TransportWishes wishes = TransportWishes::of(settings, fabric);
  wishes.ucx_variables = ucx_variables;
  return wishes;
}

TEST(TransportChoices, FollowInsistenceThenUcxsVariablesThenPreferenceThenTheNics) {
  using enum Fabric;
  const std::tuple<TransportWishes, bool, const char*> cases[] = {
      {wishes_of(infiniband), false, "verbs ucx: the NICs are InfiniBand"},
      {wishes_of(roce), false, "verbs ucx: the NICs are RoCE"},
      {wishes_of(efa), false, "libfabric ucx: the NICs are EFA"},
      {wishes_of(slingshot, "auto", Preference::verbs), false, "libfabric ucx: the NICs are Sling"},
      {wishes_of(none, "auto", Preference::libfabric), false, "ucx: there is no RDMA port"},
      {wishes_of(none) | wishes_of(roce), false, "ucx: the PEs do not all have NICs"},
      {wishes_of(roce, "auto", Preference::ucx), false, "ucx verbs ucx: ONESIDE_PREFER"},
      {wishes_of(roce, "auto", Preference::libfabric), false,
       "libfabric verbs ucx: ONESIDE_PREFER"},
      {wishes_of(roce) | wishes_of(roce, "auto", Preference::none), false, "ucx, no NIC: "},
      {wishes_of(roce) | wishes_of(roce, "auto", Preference::verbs, 1), false,
       "ucx: UCX_NET_DEVICES is set"},
      {wishes_of(roce, "auto", Preference::verbs), true, "ucx, no NIC: the job is on one node"},
      {wishes_of(roce, "Verbs", Preference::none, 2), true, "verbs: ONESIDE_TRANSPORT is verbs"},
      {wishes_of(roce, "ibgda") | wishes_of(roce), false, "verbs: ONESIDE_TRANSPORT is ibgda"}};
  ::unsetenv("UCX_TLS");
  ::unsetenv("UCX_NET_DEVICES");
  for (const auto& [wishes, on_one_node, expected] : cases) {
    const TransportChoice choice = choose_transports(wishes, on_one_node);
    std::string words;
    for (const Provider& provider : choice.providers)
      words.append(words.empty() ? "" : " ").append(provider.name);
    EXPECT_THAT(words + (choice.why_no_nic.empty() ? ": " : ", no NIC: ") + choice.why,
                StartsWith(expected));
  }
  EXPECT_THAT([] { choose_transports(wishes_of(roce, "ucx") | wishes_of(roce, "verbs"), false); },
              ::testing::ThrowsMessage<Error>(HasSubstr("is ucx on some PEs and verbs on others")));
}

class NicChoices : public ::testing::Test, protected testing::SmallTree {
 protected:
  std::vector<NicSelection> select(size_t pes, const Settings& settings = {}) const {
    return select_nics(settings, topology_from_sysfs(files()), std::vector(pes, gpu));
  }
  std::string gpu = add_gpu(on_switch(0x10, 0));
};

TEST_F(NicChoices, DealOutPortsThatAreAsNearAndAsFast) {
  for (int slot = 1; slot <= 6; ++slot) add_nic(fmt::format("ibp{}", slot), on_switch(0x10, slot));
  write(port("ibp2") + "/rate", "100 Gb/sec (4X EDR)\n");
  add_nic("far", on_switch(0x20, 0));
  EXPECT_THAT(select(1)[0].rails(), ElementsAre("ibp1:1", "ibp3:1", "ibp4:1", "ibp5:1"));
  EXPECT_THAT(select(2)[0].rails(), ElementsAre("ibp1:1", "ibp4:1"));
  EXPECT_THAT(select(2)[1].rails(), ElementsAre("ibp3:1", "ibp5:1"));
  EXPECT_THAT(select(3)[0].rails(), ElementsAre("ibp1:1"));
  Settings mapped;
  mapped.hca_pe_mapping = "ibp4:1:1";
  EXPECT_THAT(select(1, mapped)[0].rails(), ElementsAre("ibp4:1"));
}

TEST_F(NicChoices, KnowAFabricByWhatItIs) {
  EXPECT_EQ(select(1)[0].fabric, Fabric::none);
  add_nic("mlx5_0", on_switch(0x10, 1));
  for (const auto& [link_layer, fabric] : {std::pair("InfiniBand", Fabric::infiniband),
                                           {"Ethernet", Fabric::roce},
                                           {"Unknown", Fabric::efa}}) {
    write(port("mlx5_0") + "/link_layer", link_layer);
    EXPECT_EQ(select(1)[0].fabric, fabric);
  }
  write("/sys/class/cxi/cxi0/dev");
  write("/dev/cxi0");
  EXPECT_EQ(select(1)[0].fabric, Fabric::slingshot);
}

TEST(GidChoices, PreferWhatReachesOtherNodes) {
  const auto gid = [](const char* text) {
    Gid parsed{};
    ::inet_pton(AF_INET6, text, parsed.data());
    return parsed;
  };
  std::vector<GidEntry> table{{0, gid("::ffff:192.0.2.1"), false}, {1, gid("fe80::1"), true}};
  EXPECT_EQ(best_gid(table, {}, false).index, 1);
  table.push_back({2, gid("::ffff:169.254.0.1"), true});
  table.push_back({3, gid("2001:db8::1"), true});
  EXPECT_EQ(best_gid(table, {}, false).index, 3);
  table.push_back({5, gid("::ffff:192.0.2.1"), true});
  table.push_back({7, gid("::ffff:192.0.2.2"), true});
  EXPECT_EQ(best_gid(table, {}, false).index, 5);
  EXPECT_EQ(best_gid(table, {}, true).index, 3);
  EXPECT_EQ(best_gid(table, std::span(&table.back().gid, 1), false).index, 7);
}

}  // namespace
}  // namespace oneside::network
