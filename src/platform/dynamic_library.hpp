#pragma once

#include <string>

namespace oneside {

/// A library loaded at run time. It stays loaded for the life of the process, because drivers and
/// launcher clients leave threads and exit handlers behind.
class DynamicLibrary {
 public:
  /// Throws Errc::unsupported, with the loader's reason, if `name` cannot be loaded.
  explicit DynamicLibrary(std::string name);

  /// Points `function` at `symbol`; throws Errc::unsupported if the library lacks it.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

  /// The address of `symbol`, or null.
  void* find(const char* symbol) const;

 private:
  void* require(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace oneside
