#include <nlohmann/json.hpp>

#include "doctor/healthy_node.hpp"

namespace oneside::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Output : public HealthyNode {};

TEST_F(Output, ABadValueIsNamedWithItsOption) {
  for (const std::string option : {"--for", "--patience"}) {
    const Outcome outcome = on_tree(option + " nonsense");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(option + ": 'nonsense' is"));
  }
}

TEST_F(Output, JsonHasEveryCheckAndCapability) {
  remove("/dev/gdrdrv");
  const Outcome outcome = on_tree("--json --for kubernetes");
  EXPECT_EQ(outcome.status, 0);
  const auto json = nlohmann::json::parse(outcome.out);
  ASSERT_EQ(json.at("checks").size(), report().results.size());
  for (const auto& check : json.at("checks")) {
    EXPECT_THAT(check.at("status").get<std::string>(),
                AnyOf("ok", "warn", "fail", "unknown", "skip"));
    EXPECT_NE(check.at("found"), "");
    EXPECT_TRUE(check.at("id").is_string() && check.at("fix").is_string());
  }
  EXPECT_EQ(json.at("capabilities").size(), 12);
  const auto& gdrcopy = json.at("capabilities").at("gdrcopy");
  EXPECT_EQ(gdrcopy.at("available"), false);
  EXPECT_THAT(gdrcopy.at("fallback").get<std::string>(), HasSubstr("copy engine"));
  EXPECT_THAT(gdrcopy.at("fix").get<std::string>(), HasSubstr("NVIDIA_GDRCOPY=enabled"));
  EXPECT_EQ(json.at("plan").at(1).at("nic"), "mlx5_1:1");
}

TEST_F(Output, RequirementsSetTheStatus) {
  EXPECT_EQ(on_tree("--require 'RDMA, gdrcopy' --require fabric-manager --strict").status, 0);
  EXPECT_EQ(on_tree("--require rdma,nvlink").status, 3);
  EXPECT_EQ(on_tree("--require efa,nvlink").status, 1);
  write("/sys/class/net/eth0/mtu", "1500");
  EXPECT_EQ(on_tree("--require rdma").status, 0);
  EXPECT_EQ(on_tree("--require rdma --strict").status, 1);
  remove("/dev/gdrdrv");
  EXPECT_THAT(on_tree("--require rdma,gdrcopy").err,
              HasSubstr("gdrcopy is required, and is not available"));
  const Outcome misspelt = on_tree("--require rmda");
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("'rmda' is not a valid capability; choose from gpu,"));
}

TEST_F(Output, ShowsTheMatrixAndTheDrawing) {
  EXPECT_THAT(on_tree("--html page.html").out, HasSubstr("        GPU0  GPU1  NIC0  NIC1  NUMA\n"
                                                         "  GPU0  X     SYS   PIX*  SYS   0\n"
                                                         "  GPU1  SYS   X     SYS   PIX*  1\n"));
  EXPECT_THAT(output("page.html"), AllOf(HasSubstr("<svg"), HasSubstr(">PCIe switch<"),
                                         HasSubstr("<path class=\"plan\""), Not(HasSubstr("http:")),
                                         Not(HasSubstr("src="))));
}

TEST_F(Output, ShowsWhichNodesDiffer) {
  ASSERT_EQ(on_tree("--capture n1").status, 0);
  input("n2", output("n1"));
  EXPECT_THAT(doctor("--from n1 n2").out, HasSubstr("All 2 nodes are alike."));
  set_driver("570.86.15", true);
  write(port("mlx5_1") + "/state", "1: DOWN");
  ASSERT_EQ(on_tree("--capture n3").status, 0);
  const Outcome outcome = doctor("--from n3 n1 n2 --require rdma --strict");
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("1 of 3 nodes differs from the rest: n3\n"),
                    HasSubstr("driver version\n  580.82.07 on 2 nodes\n  570.86.15 on n3\n"),
                    HasSubstr("n3: not active: mlx5_1:1")));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::StartsWith("oneside: n3: rdma is required"));
  EXPECT_THAT(doctor("--from n1 n3").out, HasSubstr("no one kind is the usual one"));
  EXPECT_EQ(nlohmann::json::parse(doctor("--json --from n1 n2 n3").out).at("odd_nodes"),
            nlohmann::json({"n3"}));
}

TEST_F(Output, FixesKeepTheRegistryKeysInUseAndConfigured) {
  set_registry("RmFoo=0x10; PeerMappingOverride=0;RmBar=1");
  write("/etc/modprobe.d/nvidia.conf",
        "# options nvidia NVreg_RegistryDwords=Old=1\noptions nvidia \\\n "
        "NVreg_RegistryDwords=\"RmBar=2;RmNew=1\" NVreg_X=1\n");
  set_memlock("65536");
  remove("/dev/gdrdrv");
  write("/proc/mounts", "shm /dev/shm tmpfs rw,size=65536k 0 0\n");
  write("/boot/config-6.12.3", "# CONFIG_PCI_P2PDMA is not set\n");
  ASSERT_EQ(on_tree("--fixes out").status, 0);
  const std::string registry =
      "NVreg_RegistryDwords=\"RmFoo=0x10;PeerMappingOverride=1;RmBar=2;RmNew=1\"\n";
  EXPECT_THAT(output("out/modprobe-nvidia.conf"), HasSubstr("\noptions nvidia " + registry));
  EXPECT_THAT(output("out/gpu-operator-configmap.yaml"),
              HasSubstr("  nvidia.conf: |\n    " + registry));
  EXPECT_THAT(output("out/gpu-operator-values.yaml"),
              HasSubstr("\ndriver:\n  kernelModuleConfig:\n    name: "
                        "oneside-module-options\ngdrcopy:\n  enabled: true\n"));
  EXPECT_THAT(output("out/kernel.config"), HasSubstr("\nCONFIG_PCI_P2PDMA=y\n"));
  EXPECT_THAT(output("out/containerd-memlock.conf"),
              HasSubstr("[Service]\nLimitMEMLOCK=infinity\n"));
  EXPECT_THAT(output("out/pod.yaml"),
              AllOf(HasSubstr("- name: NVIDIA_GDRCOPY\n          value: \"enabled\"\n"),
                    HasSubstr("medium: Memory")));

  input("out/pod.yaml", "my edits");
  ASSERT_EQ(on_tree("--fixes out").status, 0);
  EXPECT_EQ(output("out/pod.yaml.~1~"), "my edits");
}

TEST_F(Output, TextFromTheNodeStaysText) {
  const std::string odd = "<script>\033[2J\xff\xe2\x80\xae\"'&{}";
  set_model(odd);
  add_nic(odd + "\nforged", on_switch(0x10, 2));
  set_registry("A=1;B=$(reboot)\" x=\"");
  set_gid("mlx5_0", 3, "0000", "RoCE v2", "a;reboot");
  write("/sys/class/net/a;reboot/mtu", "1500");
  set_variables("NCCL_IB_HCA=" + odd);
  const std::string text = on_tree("--html page.html --capture node.json --fixes out").out;
  const std::string json = on_tree("--json").out;
  EXPECT_THAT(text, AllOf(HasSubstr("<script>\\x1b[2J\\xff\\xe2\\x80\\xae"),
                          HasSubstr("set dev 'a;reboot' mtu")));
  for (const std::string& all :
       {text, json, output("page.html"), output("node.json"), output("out/pod.yaml")}) {
    for (const char* raw : {"\033", "\xff", "\xe2\x80\xae", "\nforged"}) {
      EXPECT_THAT(all, Not(HasSubstr(raw)));
    }
  }
  EXPECT_TRUE(nlohmann::json::accept(json));
  EXPECT_THAT(output("page.html"), AllOf(Not(HasSubstr("<script")), HasSubstr("&#60;script")));
  EXPECT_THAT(output("out/modprobe-nvidia.conf"),
              HasSubstr("\noptions nvidia NVreg_RegistryDwords=\"A=1;PeerMappingOverride=1\"\n"));

  std::string forged = output("node.json");
  input("forged.json", forged.replace(forged.find("580.82.07"), 3, "\\u001b\\n"));
  EXPECT_THAT(doctor("--from forged.json").out,
              AllOf(HasSubstr("driver \\x1b\\x0a"), Not(HasSubstr("\033"))));
}

TEST_F(Output, AReplacedFileKeepsItsLinkAndItsMode) {
  namespace fs = std::filesystem;
  const ScratchDirectory directory;
  const fs::path real = directory.path() / "real", link = directory.path() / "link";
  std::ofstream(real) << "old";
  fs::permissions(real, fs::perms{0640});
  fs::create_symlink("real", link);
  ASSERT_EQ(on_tree("--capture " + link.string()).status, 0);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(real).permissions(), fs::perms{0640});
  EXPECT_EQ(read_file(real), on_tree("--capture -").out);
  EXPECT_THAT(on_tree("--capture absent/file").err,
              HasSubstr("cannot write absent/file: No such file"));
}

TEST_F(Output, AFullDiskIsAnError) {
  const Outcome outcome = on_tree("--capture /dev/full");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write /dev/full: No space left"));
}

}  // namespace
}  // namespace oneside::testing
