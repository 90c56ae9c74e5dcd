#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/settings.hpp"
#include "topology/gpus.hpp"
#include "topology/topology.hpp"
#include "transport/gdrcopy.hpp"

// Which way a PE's bytes take to other islands, and why, in words.

namespace oneside::network {

struct NicSelection {
  std::string nic;  ///< As UCX names it; empty if there is no RDMA port to use.
  std::string why;
  std::string interfaces = {};  ///< For TCP, as "eth0,eth1"; empty until the PEs have met.
};

/// For the PEs of one node, from the PCI addresses of their GPUs, which are empty for host
/// memory. It says which settings could not be followed.
std::vector<NicSelection> select_nics(const Settings& settings, const Topology& topology,
                                      const std::vector<std::string>& gpus);

/// Whether UCX would listen on every interface if it were not given a NicSelection's.
bool needs_interfaces();

/// The devices and the reason, unless UCX_NET_DEVICES overrides them.
std::string nic_in_words(const NicSelection& route);

struct GpuPath {
  bool direct;
  std::string words;
};

/// `nic` is empty if there is no RDMA port to use.
GpuPath choose_gpu_path(const Settings& settings, const std::string& nic, const RdmaFacts& gpu,
                        bool transport_takes_gpu_memory);

/// Sets `gdr` if GDRCopy can be had, and says whether, and why not.
std::string open_gdrcopy(const Settings& settings, const RdmaFacts& gpu,
                         std::unique_ptr<GdrCopy>& gdr);

struct PathLine {
  std::string subject;
  std::string words;
};

/// The paths that a job would get here, with one PE on each of `gpus`, or on CPUs if there are
/// none. It loads UCX and GDRCopy, but opens no NIC and no socket.
std::vector<PathLine> describe_paths(const Settings& settings, const Topology& topology,
                                     const std::vector<RdmaFacts>& gpus);

}  // namespace oneside::network
