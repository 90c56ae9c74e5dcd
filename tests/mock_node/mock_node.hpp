#pragma once

#include <cuda.h>

#include <set>
#include <string>

#include "runtime/gpu/kernel_launch.hpp"

// A mock of the CUDA driver on an NVSwitch system, whose GPU memory is the host's and whose kernels
// run on the calling thread. Each PE has a GPU by default. What the driver's manual forbids, or
// would wait for for ever, aborts.
//
//   MOCK_DIRECTORY   holds the memory, for all PEs
//   MOCK_CLIQUES     a letter for each PE; with none, or a dot, its GPU is in no clique
//   MOCK_FAULTS      words of the form CALL:PE:N; that PE's Nth such call fails.
//                    Besides the driver's calls there are imex, sum and multicast (the attribute)
//   MOCK_PLAIN_PE    runs its part of every collective as a program's kernel would
//   MOCK_MPS_SMS     all PEs share a GPU under MPS instead, and have this many SMs each

namespace mock {

[[noreturn]] void violated(const std::string& rule);
/// Of the environment; empty if it is not set.
std::string variable(const char* name);
int pe();
int device();
bool fails(const std::string& call);
/// 0 for none.
char clique_of(int pe);

/// A model of the multimem instructions.
struct Multimem {
  oneside::Element element;

  static void alias_fence();
  static void store(char* to, oneside::Vector data);
  oneside::Vector sum(const char* from) const;
};

/// A kernel must fence before its first such instruction, and after its last.
void begin_kernel();
void end_kernel();

/// 0 without MPS.
int mps_sms();
int registers_of(std::string_view kernel);
/// Aborts on a launch that can keep a late peer from filling its share of MPS.
void check_under_mps(std::string_view kernel, const CUlaunchConfig& config,
                     const oneside::CollectiveLaunch& launch);
void check_under_mps(const oneside::CopyLaunch& launch);
/// The kinds of launch that those have passed.
extern std::set<std::string> launches_under_mps;

size_t multimem_operations();
/// Multicast objects that this PE is in.
int objects();
/// Handles, mappings, bindings and reservations.
int resources();

}  // namespace mock
