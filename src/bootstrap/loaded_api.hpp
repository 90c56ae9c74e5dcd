#pragma once

#include <optional>

namespace oneside {

/// The functions of a library that the program has already loaded, whichever it is.
class LoadedApi {
 public:
  /// The library that defines `symbol`, even if it was loaded privately, as Python does.
  static std::optional<LoadedApi> defining(const char* symbol);

  /// The address of `symbol`, or null.
  void* find(const char* symbol) const;

  /// Calls the C function `name`, whose parameters have exactly the types of `arguments`.
  template <class Result, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(require(name))(arguments...);
  }

 private:
  explicit LoadedApi(void* scope) : scope_(scope) {}
  void* require(const char* symbol) const;

  void* scope_;
};

}  // namespace oneside
