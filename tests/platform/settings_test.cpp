#include "platform/settings.hpp"

#include <gmock/gmock.h>

#include "support/shell.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(Settings, InfoShowsTheBuildTheDevicesAndEverySetting) {
  const Outcome info = shell("oneside info");
  EXPECT_EQ(info.status, 0);
  EXPECT_THAT(info.out, HasSubstr("Oneside   " ONESIDE_RELEASE));
  EXPECT_THAT(info.out, HasSubstr("GPU"));
  for (const SettingInfo& row : describe(Settings{})) EXPECT_THAT(info.out, HasSubstr(row.name));
}

TEST(Settings, TheReferencePageHasThemAllAndNoOthers) {
  std::string table = "\n| Variable | Default | Meaning |\n|---|---|---|\n";
  for (const SettingInfo& row : describe(Settings{})) {
    table += "| `" + row.name + "`";
    for (const std::string& alias : row.aliases) table += ", `" + alias + "`";
    table += " | " + row.default_value + " | " + row.help + " |\n";
  }
  const std::string page = shell("cat '" SETTINGS_PAGE "'").out;
  EXPECT_TRUE(page.find(table + "\n") != std::string::npos) << "its table should be:\n" << table;
}

TEST(Settings, OtherLibrariesNamesWorkAndOursWin) {
  EXPECT_THAT(shell("NVSHMEM_MAX_TEAMS=7 oneside info").out, ContainsRegex("MAX_TEAMS +7 "));
  EXPECT_THAT(shell("NVSHMEM_MAX_TEAMS=7 ONESIDE_MAX_TEAMS=9 oneside info").out,
              ContainsRegex("MAX_TEAMS +9 "));
  EXPECT_THAT(shell("NVSHMEM_DEBUG=Info oneside info").out, ContainsRegex("ONESIDE_DEBUG +1 "));
  EXPECT_THAT(shell("NVSHMEM_DEBUG=WARN oneside info").out, ContainsRegex("ONESIDE_DEBUG +0 "));
}

TEST(Settings, UcxsPathParametersHoldForVerbs) {
  EXPECT_THAT(shell("UCX_IB_GID_INDEX=auto UCX_IB_SL=3 UCX_IB_TRAFFIC_CLASS=0x6a oneside info").out,
              ContainsRegex("GID_INDEX +-1 .*IB_SL +3 .*TRAFFIC_CLASS +106 "));
}

TEST(Settings, VariablesThatNeedANicAreAcceptedWithoutOne) {
  const Outcome info = shell(
      "NVSHMEM_REMOTE_TRANSPORT=None NVSHMEM_IB_ENABLE_IBGDA=1 NVSHMEM_BOOTSTRAP=UID oneside info");
  EXPECT_EQ(info.status, 0);
  EXPECT_EQ(info.err, "");
}

TEST(Settings, ABadValueGetsOneLineWithTheVariableAndTheRemedy) {
  const Outcome info = shell("NVSHMEM_SYMMETRIC_SIZE=lots oneside info");
  EXPECT_EQ(info.status, 2);
  EXPECT_EQ(info.err,
            "oneside: NVSHMEM_SYMMETRIC_SIZE: 'lots' is not a size; write it like 4096, 512M or "
            "1.5G\n");
}

TEST(Settings, AssumptionsAreAListOfKnownWords) {
  EXPECT_THAT(shell("ONESIDE_ASSUME='Exclusive-Process, no-peer-atomics' oneside info").out,
              HasSubstr(" no-peer-atomics,exclusive-process "));
  EXPECT_THAT(shell("ONESIDE_ASSUME=no-peer-access:3-1 oneside info").out,
              HasSubstr(" no-peer-access:1-3 "));
  EXPECT_THAT(shell("ONESIDE_ASSUME=no-peer-access:1-x oneside info").err,
              HasSubstr("ONESIDE_ASSUME: 'x'"));
  EXPECT_THAT(shell("ONESIDE_ASSUME=nvlink oneside info").err,
              HasSubstr("ONESIDE_ASSUME: 'nvlink' is not a valid assumption; list "));
}

TEST(Settings, AMisspeltNameGetsAHint) {
  const Outcome info = shell("ONESIDE_TIMOUT=3 oneside info");
  EXPECT_EQ(info.status, 0);
  EXPECT_THAT(info.err, HasSubstr("ONESIDE_TIMOUT is not a setting"));
  EXPECT_THAT(info.err, HasSubstr("did you mean ONESIDE_TIMEOUT?"));
}

}  // namespace
}  // namespace oneside::testing
