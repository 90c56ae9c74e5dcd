#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "support/shell.hpp"
#include "topology/file_tree.hpp"

namespace oneside::testing {

/// A made-up node's /proc, /sys and /dev in a scratch directory.
class SmallTree {
 public:
  std::string root() const { return directory_.path(); }
  FileTree files() const { return FileTree(root()); }

  void write(const std::string& path, const std::string& content = "") const {
    std::ofstream(prepare(path), std::ios::binary) << content;
  }
  void link(const std::string& path, const std::string& target) const {
    std::filesystem::create_symlink(target, prepare(path));
  }
  void remove(const std::string& path) const { std::filesystem::remove_all(root() + path); }

  static std::string pci(const std::string& address) { return "/sys/bus/pci/devices/" + address; }
  static std::string port(const std::string& device, int number = 1) {
    return fmt::format("/sys/class/infiniband/{}/ports/{}", device, number);
  }

  /// `path` runs from the host bridge down: "pci0000:10/0000:10:01.0/0000:11:00.0".
  std::string add_function(const std::string& path, int vendor, int device, int kind,
                           int numa_node) const {
    std::string address = path.substr(path.rfind('/') + 1);
    const std::string directory = "/sys/devices/" + path;
    write(directory + "/vendor", fmt::format("{:#06x}\n", vendor));
    write(directory + "/device", fmt::format("{:#06x}\n", device));
    write(directory + "/class", fmt::format("{:#06x}00\n", kind));
    write(directory + "/numa_node", fmt::format("{}\n", numa_node));
    link(pci(address), "../../../devices/" + path);
    return address;
  }

  std::string add_gpu(const std::string& path, int numa_node = 0) const {
    return add_function(path, 0x10de, 0x2330, 0x0302, numa_node);
  }

  /// An InfiniBand adapter with one active port.
  std::string add_nic(const std::string& device, const std::string& path, int numa_node = 0) {
    std::string address = add_function(path, 0x15b3, 0x1021, 0x0207, numa_node);
    const std::string node = fmt::format("uverbs{}", nics_++);
    link("/sys/class/infiniband/" + device + "/device", "../../../devices/" + path);
    write("/sys/class/infiniband_verbs/" + node + "/ibdev", device + "\n");
    write("/dev/infiniband/" + node);
    add_port(device, 1);
    return address;
  }

  void add_port(const std::string& device, int number) const {
    write(port(device, number) + "/state", "4: ACTIVE\n");
    write(port(device, number) + "/phys_state", "5: LinkUp\n");
    write(port(device, number) + "/rate", "400 Gb/sec (4X NDR)\n");
    write(port(device, number) + "/link_layer", "InfiniBand\n");
  }

  /// The path of a device in `slot` of a switch whose root port is on `bus`.
  static std::string on_switch(int bus, int slot) {
    return fmt::format(
        "pci0000:{0:02x}/0000:{0:02x}:01.0/0000:{1:02x}:00.0/0000:{2:02x}:{3:02x}.0/"
        "0000:{4:02x}:00.0",
        bus, bus + 1, bus + 2, slot, bus + 3 + slot);
  }

  /// Writes hwloc's XML for a GPU and the NIC ibp0 on `bus`, and returns the file's name.
  std::string describe_to_hwloc(const char* domain, const char* bus) const {
    write("/node.xml",
          fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" os_index="0" {0} allowed_cpuset="0x1" allowed_nodeset="0x1">
<object type="Package" os_index="0" {0}>
<object type="NUMANode" os_index="0" {0}/>
<object type="PU" os_index="0" {0}/>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="{1}:[10-{2}]">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="{1}:[{2}-{2}]" pci_busid="{1}:10:01.0" pci_type="0604 [8086:352a] [0000:0000] 00">
<object type="PCIDev" pci_busid="{1}:{2}:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
<object type="PCIDev" pci_busid="{1}:{2}:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
<object type="OSDev" name="ibp0" osdev_type="3"/>
</object></object></object></object></object>
</topology>
)",
                      R"(cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1")",
                      domain, bus));
    return root() + "/node.xml";
  }

 private:
  std::filesystem::path prepare(const std::string& path) const {
    std::filesystem::path file = root() + path;
    std::filesystem::create_directories(file.parent_path());
    std::filesystem::remove(file);
    return file;
  }

  ScratchDirectory directory_;
  int nics_ = 0;
};

}  // namespace oneside::testing
