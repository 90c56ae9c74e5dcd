#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

namespace oneside {

/// The loaded translation units that hold a DeviceState. They come and go with shared libraries, at
/// any time before, during or after a job.
class ModuleRegistry {
 public:
  /// Gives the address of a unit's state in the current context, or null.
  using FindState = void* (*)();
  /// Writes a unit's state, and tells whether it could.
  using Fill = std::function<bool(FindState)>;

  void enrol(FindState unit);
  void withdraw(FindState unit);

  /// Fills every unit now, and each later one as it enrols.
  void open(Fill fill);
  /// Fills every unit again.
  void refill();
  /// Calls `clear` on every unit that was filled, and fills no more.
  void close(const Fill& clear);

  /// Under -rdc no unit can be filled until the last of its library has loaded, and that one may
  /// not enrol. So units that failed get one more try at the next call into the library.
  void retry() {
    if (worth_retrying_.load(std::memory_order_relaxed)) fill_rest();
  }

 private:
  struct Unit {
    FindState find_state;
    bool filled;
  };

  /// Returns whether all are filled.
  bool fill_rest();

  std::mutex mutex_;
  std::vector<Unit> units_;
  Fill fill_;
  std::atomic<bool> worth_retrying_ = false;
};

/// Throws unless `abi`, which a module was built with, is this library's kDeviceAbi.
void require_device_abi(int abi);

/// The one for the process. It is never destroyed, since units withdraw during exit.
ModuleRegistry& module_registry();

}  // namespace oneside
