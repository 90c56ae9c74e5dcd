#include "runtime/module_registry.hpp"

#include "oneside/primitives/device_state.hpp"
#include "platform/error.hpp"

namespace oneside {

void require_device_abi(int abi) {
  if (abi == kDeviceAbi) return;
  fail(Errc::unsupported,
       "the module was built with other Oneside headers (device ABI {}) than this library's ({}); "
       "rebuild it against this installation",
       abi, kDeviceAbi);
}

void ModuleRegistry::enrol(FindState unit) {
  {
    const std::lock_guard lock(mutex_);
    units_.push_back({unit, false});
  }
  if (!fill_rest()) worth_retrying_ = true;
}

void ModuleRegistry::withdraw(FindState unit) {
  const std::lock_guard lock(mutex_);
  std::erase_if(units_, [=](const Unit& each) { return each.find_state == unit; });
}

void ModuleRegistry::open(Fill fill) {
  {
    const std::lock_guard lock(mutex_);
    fill_ = std::move(fill);
  }
  fill_rest();
}

void ModuleRegistry::refill() {
  {
    const std::lock_guard lock(mutex_);
    for (Unit& unit : units_) unit.filled = false;
  }
  fill_rest();
}

void ModuleRegistry::close(const Fill& clear) {
  const std::lock_guard lock(mutex_);
  fill_ = nullptr;
  for (Unit& unit : units_) {
    if (unit.filled) clear(unit.find_state);
    unit.filled = false;
  }
}

bool ModuleRegistry::fill_rest() {
  const std::lock_guard lock(mutex_);
  worth_retrying_ = false;
  if (!fill_) return true;
  bool all = true;
  for (Unit& unit : units_) {
    unit.filled = unit.filled || fill_(unit.find_state);
    all = all && unit.filled;
  }
  return all;
}

ModuleRegistry& module_registry() {
  static auto* const instance = new ModuleRegistry;
  return *instance;
}

}  // namespace oneside
