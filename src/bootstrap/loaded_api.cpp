#include "bootstrap/loaded_api.hpp"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <vector>

#include "platform/error.hpp"

namespace oneside {
namespace {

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

std::optional<LoadedApi> LoadedApi::defining(const char* symbol) {
  // The global scope comes first: a program has its own copies of the library's variables.
  if (::dlsym(RTLD_DEFAULT, symbol) != nullptr) return LoadedApi(RTLD_DEFAULT);
  for (const std::string& file : loaded_files()) {
    void* const handle = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (::dlsym(handle, symbol) != nullptr) return LoadedApi(handle);
    ::dlclose(handle);
  }
  return std::nullopt;
}

void* LoadedApi::find(const char* symbol) const { return ::dlsym(scope_, symbol); }

void* LoadedApi::require(const char* symbol) const {
  void* const address = find(symbol);
  if (address == nullptr) {
    fail(Errc::unsupported, "the program's libraries lack {}; use newer ones", symbol);
  }
  return address;
}

}  // namespace oneside
