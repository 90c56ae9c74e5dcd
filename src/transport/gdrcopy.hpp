#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "transport/regions.hpp"

namespace oneside::network {

/// Loads and stores on GPU memory by the CPU, through libgdrapi's mappings. They take about a
/// microsecond where a copy takes several.
class GdrCopy {
 public:
  /// Beyond these a copy is quicker. Reads are not cached, and so are slow.
  static constexpr size_t kMostWritten = 8192;
  static constexpr size_t kMostRead = 64;

  /// `library` is empty for the system's. Throws Errc::unsupported, with the reason.
  explicit GdrCopy(const std::string& library);
  ~GdrCopy();

  struct Window;
  /// Pins and maps GPU memory that starts and ends on the GPU's pages; null if there is no room.
  /// This, and dropping the result, may wait for the driver. Any thread may do so at any time.
  std::shared_ptr<Window> map(Extent region) const;

  // The rest are for one thread at a time.

  void add(std::shared_ptr<Window> window);
  /// Forgets the window that starts at `begin`, which must have no writes to flush(). The caller
  /// still holds it, so this never waits for the driver.
  void remove(const void* begin);

  // These return false, having done nothing, for memory that no window shows.
  bool write(char* to, const void* from, size_t bytes);
  bool read(void* to, const char* from, size_t bytes);

  /// Returns when the writes so far have reached the GPU, and tells whether there were any.
  bool flush();

 private:
  struct Driver;

  const Window* window_on(const char* address, size_t bytes) const;

  std::unique_ptr<Driver> driver_;
  Regions regions_;
  std::unordered_map<const void*, std::shared_ptr<Window>> windows_;
  const Window* last_written_ = nullptr;
};

}  // namespace oneside::network
