#include "platform/dynamic_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <vector>

#include <utility>

#include "platform/error.hpp"

namespace oneside {
namespace {

constexpr int kLoadFlags = RTLD_NOW | RTLD_LOCAL;

std::vector<std::string> loaded_files() {
  std::vector<std::string> files;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

}  // namespace

DynamicLibrary::DynamicLibrary(std::string name)
    : name_(std::move(name)), handle_(::dlopen(name_.c_str(), kLoadFlags)) {
  if (handle_ == nullptr) fail(Errc::unsupported, "{}", ::dlerror());
}

std::optional<DynamicLibrary> DynamicLibrary::try_load(const char* name) {
  void* const handle = ::dlopen(name, kLoadFlags);
  if (handle == nullptr) return std::nullopt;
  return DynamicLibrary(name, handle);
}

std::optional<DynamicLibrary> DynamicLibrary::defining(const char* symbol) {
  // The global scope comes first: a program has its own copies of the library's variables.
  if (::dlsym(RTLD_DEFAULT, symbol) != nullptr) {
    return DynamicLibrary(fmt::format("the library that defines {}", symbol), RTLD_DEFAULT);
  }
  for (const std::string& file : loaded_files()) {
    void* const handle = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (::dlsym(handle, symbol) != nullptr) return DynamicLibrary(file, handle);
    ::dlclose(handle);
  }
  return std::nullopt;
}

void* DynamicLibrary::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

void* DynamicLibrary::require(const char* symbol, const char* version) const {
  void* const address = version != nullptr ? ::dlvsym(handle_, symbol, version) : find(symbol);
  if (address == nullptr) {
    fail(Errc::unsupported, "{} lacks {}; install a newer version", name_, symbol);
  }
  return address;
}

}  // namespace oneside
