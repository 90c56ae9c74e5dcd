#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/call.hpp"
#include "platform/units.hpp"

namespace oneside::bench {

/// Room for guards and offsets.
inline constexpr size_t kMargin = 8 * KiB;

/// How many messages are sent before each quiet when measuring bandwidth and rate.
size_t messages_in_burst(size_t bytes, Caller caller);

/// What the command line asks for.
struct Plan {
  std::string help;  ///< If not empty, all that was asked for.
  std::vector<Operation> operations;
  size_t min_bytes = 8;
  size_t max_bytes = 64 * MiB;
  double factor = 2;
  std::optional<Type> type;
  std::optional<Caller> caller;
  int blocks = 32;
  size_t source_offset = 0;
  size_t dest_offset = 0;
  int iterations = 0;  ///< 0 for as many as give a steady time.
  int n_pes = 0;       ///< 0 if not given.
  bool cpu = false;
  bool json = false;
  std::string html;
  /// For `oneside bench file`, which has no operations: a file to read, or a directory for one.
  std::optional<std::string> file;
  std::optional<size_t> file_bytes;

  Type type_for(Operation operation) const;
  Caller caller_for(Operation operation, bool on_gpu) const;

  /// The sweep's sizes in bytes, rounded down to whole elements (for each PE, if in parts). Throws
  /// if none is left.
  std::vector<size_t> sizes_for(Operation operation, int pes) const;

  /// Throws if the plan cannot be carried out by such a job, memory apart.
  void require_fit(int pes, bool on_gpu) const;

  /// The size of a PE's source buffer and of its destination, with kMargin on each side.
  size_t buffer_bytes(int pes, bool on_gpu) const;
  /// Throws if the buffers of `sharing` of the PEs cannot fit in `memory`.
  void require_memory(int pes, bool on_gpu, int sharing, size_t memory) const;
};

/// From the arguments after `oneside bench`. Throws Errc::invalid_argument.
Plan parse_plan(const std::vector<std::string>& arguments);

std::string_view name_of(Operation operation);
std::string_view name_of(Type type);
std::string_view name_of(Caller caller);

}  // namespace oneside::bench
