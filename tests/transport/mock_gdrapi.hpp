#pragma once

#include <cstddef>

/// What the mock libgdrapi exports as `mock_gdr_hooks`, for tests to fill in.
struct GdrHooks {
  /// Makes a write in its place.
  void (*write)(char* to, const char* from, size_t bytes);
  /// Is called where the real one calls its driver to pin or unpin.
  void (*call_driver)();
};
