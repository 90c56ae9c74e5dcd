#include "transport/gdrcopy.hpp"

#include <mutex>
#include <utility>

#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"

namespace oneside::network {

/// GDRCopy's handle of pinned memory.
struct Pin {
  unsigned long value;
};

/// GDRCopy 2's calls, which give 0 for success.
struct GdrCopy::Driver {
  void* (*open)();
  int (*close)(void* session);
  int (*pin)(void* session, unsigned long address, size_t bytes, uint64_t, uint32_t, Pin* pin);
  int (*unpin)(void* session, Pin pin);
  int (*map)(void* session, Pin pin, void** mapped, size_t bytes);
  int (*unmap)(void* session, Pin pin, void* mapped, size_t bytes);
  int (*copy_to)(Pin pin, void* mapped, const void* from, size_t bytes);
  int (*copy_from)(Pin pin, void* to, const void* mapped, size_t bytes);
  void* session = nullptr;
  mutable std::mutex mutex;  ///< For the calls that take the session.

  explicit Driver(const DynamicLibrary& library) {
    library.bind(open, "gdr_open");
    library.bind(close, "gdr_close");
    library.bind(pin, "gdr_pin_buffer");
    library.bind(unpin, "gdr_unpin_buffer");
    library.bind(map, "gdr_map");
    library.bind(unmap, "gdr_unmap");
    library.bind(copy_to, "gdr_copy_to_mapping");
    library.bind(copy_from, "gdr_copy_from_mapping");
    session = open();
    if (session == nullptr) fail(Errc::unsupported, "libgdrapi cannot open /dev/gdrdrv");
  }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() { close(session); }
};

struct GdrCopy::Window {
  const Driver& driver;
  Extent block;
  Pin pin;
  void* mapped = nullptr;

  Window(const Driver& owner, Extent pinned, Pin handle)
      : driver(owner), block(pinned), pin(handle) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    const std::lock_guard lock(driver.mutex);
    if (mapped != nullptr) driver.unmap(driver.session, pin, mapped, block.bytes);
    driver.unpin(driver.session, pin);
  }
  char* at(const char* address) const {
    return static_cast<char*>(mapped) + (address - block.begin);
  }
};

GdrCopy::GdrCopy(const std::string& library) {
  if (library == "none") fail(Errc::unsupported, "ONESIDE_GDRCOPY_LIBRARY is none");
  driver_ = std::make_unique<Driver>(DynamicLibrary(library.empty() ? "libgdrapi.so.2" : library));
}

GdrCopy::~GdrCopy() = default;

std::shared_ptr<GdrCopy::Window> GdrCopy::map(Extent region) const {
  std::shared_ptr<Window> window;  // It takes the mutex as it goes.
  const std::lock_guard lock(driver_->mutex);
  Pin pin{};
  if (driver_->pin(driver_->session, address_of(region.begin), region.bytes, 0, 0, &pin) != 0) {
    return nullptr;
  }
  window = std::make_shared<Window>(*driver_, region, pin);
  void* mapped = nullptr;
  if (driver_->map(driver_->session, pin, &mapped, region.bytes) != 0) return nullptr;
  window->mapped = mapped;
  return window;
}

void GdrCopy::add(std::shared_ptr<Window> window) {
  const Extent region = window->block;
  regions_.add(region);
  windows_.emplace(region.begin, std::move(window));
}

void GdrCopy::remove(const void* begin) {
  regions_.remove(begin);
  windows_.erase(begin);
}

const GdrCopy::Window* GdrCopy::window_on(const char* address, size_t bytes) const {
  const std::optional<Extent> region = regions_.around(address, bytes);
  return region ? windows_.at(region->begin).get() : nullptr;
}

bool GdrCopy::write(char* to, const void* from, size_t bytes) {
  const Window* const window = bytes <= kMostWritten ? window_on(to, bytes) : nullptr;
  if (window == nullptr || driver_->copy_to(window->pin, window->at(to), from, bytes) != 0)
    return false;
  last_written_ = window;
  return true;
}

bool GdrCopy::read(void* to, const char* from, size_t bytes) {
  const Window* const window = bytes <= kMostRead ? window_on(from, bytes) : nullptr;
  return window != nullptr && driver_->copy_from(window->pin, to, window->at(from), bytes) == 0;
}

bool GdrCopy::flush() {
  const Window* const window = std::exchange(last_written_, nullptr);
  if (window == nullptr) return false;
  // On PCIe a read does not pass the writes before it.
  uint64_t word = 0;
  driver_->copy_from(window->pin, &word, window->mapped, sizeof word);
  return true;
}

}  // namespace oneside::network
