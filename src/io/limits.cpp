#include "io/limits.hpp"

#include "io/memory.hpp"
#include "io/per_process.hpp"
#include "platform/error.hpp"
#include "platform/settings.hpp"

namespace oneside::io {

Limits::Limits() {
  constexpr size_t least = 2 * kBounceBytes;
  const Settings settings = Settings::from_environment();
  if (settings.pe <= 0) point_out_misspelt_settings();
  if (settings.file_pinned < least) {
    fail(Errc::invalid_argument, "ONESIDE_FILE_PINNED is {}; give {} or more",
         format_size(settings.file_pinned), format_size(least));
  }
  pinned_half = settings.file_pinned / 2 / kBounceBytes * kBounceBytes;
  threads = settings.file_threads;
  bypass_cache = settings.file_direct;
  debug = settings.debug;
}

const Limits& limits() { return per_process<Limits>(); }

}  // namespace oneside::io
