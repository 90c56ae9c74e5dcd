#pragma once

#include <optional>
#include <string>
#include <utility>

namespace oneside {

/// A library loaded at run time. It stays loaded for the life of the process, because drivers and
/// launcher clients leave threads and exit handlers behind.
class DynamicLibrary {
 public:
  /// Throws Errc::unsupported, with the loader's reason, if `name` cannot be loaded.
  explicit DynamicLibrary(std::string name);
  /// Nothing if `name` cannot be loaded.
  static std::optional<DynamicLibrary> try_load(const char* name);
  /// Whichever library the program has already loaded that defines `symbol`, even if it was loaded
  /// privately, as Python does.
  static std::optional<DynamicLibrary> defining(const char* symbol);

  /// The address of `symbol`, or null.
  void* find(const char* symbol) const;

  /// Points `function` at `symbol`; throws Errc::unsupported if the library lacks it. With no
  /// `version` of the symbol, it is the library's latest.
  template <class Function>
  void bind(Function*& function, const char* symbol, const char* version = nullptr) const {
    function = reinterpret_cast<Function*>(require(symbol, version));
  }

  /// Calls a C function with no header: its parameters must have exactly the types of `arguments`.
  /// Throws Errc::unsupported if the library lacks it.
  template <class Result, class... Arguments>
  Result call(const char* symbol, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(require(symbol))(arguments...);
  }
  /// The same, but returns `absent` if the library lacks it.
  template <class Result, class... Arguments>
  Result call_or(Result absent, const char* symbol, Arguments... arguments) const {
    return find(symbol) != nullptr ? call<Result>(symbol, arguments...) : absent;
  }

 private:
  DynamicLibrary(std::string name, void* handle) : name_(std::move(name)), handle_(handle) {}
  void* require(const char* symbol, const char* version = nullptr) const;

  std::string name_;
  void* handle_;
};

}  // namespace oneside
