#include "platform/dynamic_library.hpp"

#include <dlfcn.h>

#include <utility>

#include "platform/error.hpp"

namespace oneside {

DynamicLibrary::DynamicLibrary(std::string name)
    : name_(std::move(name)), handle_(::dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(Errc::unsupported, "{}", ::dlerror());
}

void* DynamicLibrary::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

void* DynamicLibrary::require(const char* symbol) const {
  void* const address = find(symbol);
  if (address == nullptr) {
    fail(Errc::unsupported, "{} lacks {}; install a newer version", name_, symbol);
  }
  return address;
}

}  // namespace oneside
