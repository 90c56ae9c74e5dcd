#pragma once

#include "oneside/primitives/processor.hpp"

// What waiting and failing threads leave where the host can read it. Plain data, laid out alike on
// both processors.

namespace oneside {

/// For `other`, which is the host's alone, `address` is the job and `wanted` points to a phrase.
enum class WaitKind : uint8_t { word, all_words, any_word, collective, other };

/// What a thread waits for. Members that do not apply are zero.
struct WaitInfo {
  const void* address;  ///< The word that is not yet right; for a collective, in its TeamArea.
  uint64_t wanted;      ///< The operand; for a collective, its arrival word.
  uint64_t extent;      ///< The words in the set; for a collective, its bytes.
  uint32_t code;        ///< WaitSet::code() or Collective::code().
  WaitKind kind;
  const char* call;  ///< A host string that names the call, or null in a program's own kernel.
};

struct WaitRecord {
  /// When the wait was recorded, by the waiter's own clock, or 0 while the record is not in use.
  /// It is written last, so a reader that finds it unchanged after copying has a whole record.
  uint64_t since;
  uint64_t seen;
  WaitInfo awaited;
  uint32_t block;  ///< Both counted with x fastest. On a CPU, `thread` is the thread's id.
  uint32_t thread;
};

enum class FaultKind : uint32_t {
  none,
  global_exit,
  bad_pe,
  bad_team,
  bad_root,
  bad_operator,
  // Only under ONESIDE_CHECK.
  bad_range,
  misaligned,
  team_in_use,
  // Of a collective, whose kind is the value.
  not_symmetric,
  overlap
};

/// Why a kernel ends the job. The first one wins, and `kind` is written last.
struct Fault {
  FaultKind kind;
  uint32_t block;
  uint32_t thread;
  int64_t value;
  uint64_t bytes;  ///< Where `value` is an address.
};

inline constexpr unsigned kWaitRecords = 64;

/// For a GPU this is in pinned host memory. Waits beyond kWaitRecords go unrecorded.
struct WaitTable {
  uint32_t leave;            ///< Set by the host: waiting threads exit.
  uint32_t has_delay_queue;  ///< Set by a kernel that holds a delivery back; the host clears it.
  Fault fault;
  WaitRecord records[kWaitRecords];
};

/// Who owns which part of a WaitTable. It is apart because a GPU has no atomics on host memory.
struct WaitTableClaims {
  uint32_t fault;
  uint32_t records[kWaitRecords];
};

}  // namespace oneside
