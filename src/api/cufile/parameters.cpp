// cuFile's properties and parameters.

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "api/cufile/driver.hpp"

namespace oneside::cufile {
namespace {

struct Number {
  size_t value;
  size_t least;
  size_t most;
};

constexpr size_t kUnlimitedKib = SIZE_MAX / KiB / 4 * 4;

// In the order of their enumerations, and guarded by the Driver.
constinit Number numbers[] = {
    {0, 0, 3},                     // PROFILE_STATS
    {128, 1, 256},                 // EXECUTION_MAX_IO_QUEUE_DEPTH
    {4, 0, 32},                    // EXECUTION_MAX_IO_THREADS
    {8192, 4, UINT_MAX},           // EXECUTION_MIN_IO_THRESHOLD_SIZE_KB
    {4, 0, 8},                     // EXECUTION_MAX_REQUEST_PARALLELISM
    {16384, 64, 16384},            // PROPERTIES_MAX_DIRECT_IO_SIZE_KB
    {131072, 4, kUnlimitedKib},    // PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB
    {1024, 64, 16384},             // PROPERTIES_PER_BUFFER_CACHE_SIZE_KB
    {33554432, 4, kUnlimitedKib},  // PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB
    {128, 1, 256},                 // PROPERTIES_IO_BATCHSIZE
    {4, 4, kUnlimitedKib},         // POLLTHRESHOLD_SIZE_KB
    {5, 1, 1000},                  // PROPERTIES_BATCH_IO_TIMEOUT_MS
};
constinit bool switches[CUFILE_PARAM_STREAM_MEMOPS_BYPASS + 1] = {false, true,  false, false,
                                                                  true,  false, true};
constinit std::array<char, PATH_MAX> texts[CUFILE_PARAM_LOG_DIR + 1] = {{"ERROR"}};

template <class Entry, size_t count, class Which>
Entry& entry(Entry (&table)[count], const Which& which) {
  require(bits_of(which) < count);
  return table[bits_of(which)];
}

void set_size(CUFileSizeTConfigParameter_t which, size_t kib) {
  Number& number = numbers[which];
  const bool unlimited = number.most == kUnlimitedKib && kib >= kUnlimitedKib;
  require(unlimited || (kib % 4 == 0 && kib >= number.least && kib <= number.most),
          CU_FILE_DRIVER_UNSUPPORTED_LIMIT);
  number.value = std::min(kib, number.most);
}

CUfileError_t set_property(const char* call, CUFileSizeTConfigParameter_t which, size_t kib) {
  return to_status(call, [&] {
    const Driver locked;
    set_size(which, kib);
  });
}

template <class Body>
CUfileError_t set_parameter(const char* call, Body body) {
  return to_status(call, [&] {
    const Driver driver;
    require(driver.opens() == 0, CU_FILE_DRIVER_ALREADY_OPEN);
    body();
  });
}

template <class Body>
CUfileError_t get_into(const char* call, const void* result, Body body) {
  return to_status(call, [&] {
    require(result != nullptr);
    const Driver locked;
    body();
  });
}

}  // namespace

size_t batch_limit(const Driver& /*locked*/) {
  return numbers[CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE].value;
}

}  // namespace oneside::cufile

using namespace oneside::cufile;

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t* properties) {
  return get_into(__func__, properties, [&] {
    const auto narrow = [](CUFileSizeTConfigParameter_t which) {
      return static_cast<unsigned>(std::min<size_t>(numbers[which].value, UINT_MAX));
    };
    const unsigned polls = switches[CUFILE_PARAM_PROPERTIES_USE_POLL_MODE] ? 1 : 0;
    *properties = {{0, 0, numbers[CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB].value,
                    numbers[CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB].value, 0,
                    polls << CU_FILE_USE_POLL_MODE | 1U << CU_FILE_ALLOW_COMPAT_MODE},
                   1U << CU_FILE_BATCH_IO_SUPPORTED | 1U << CU_FILE_STREAMS_SUPPORTED |
                       1U << CU_FILE_PARALLEL_IO_SUPPORTED,
                   narrow(CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB),
                   narrow(CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB),
                   narrow(CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB),
                   narrow(CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE),
                   narrow(CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS)};
  });
}

CUfileError_t cuFileDriverSetPollMode(bool poll, size_t threshold) {
  return to_status(__func__, [&] {
    const Driver locked;
    if (poll || threshold != 0) set_size(CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB, threshold);
    switches[CUFILE_PARAM_PROPERTIES_USE_POLL_MODE] = poll;
  });
}

CUfileError_t cuFileDriverSetMaxDirectIOSize(size_t size) {
  return set_property(__func__, CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB, size);
}

CUfileError_t cuFileDriverSetMaxCacheSize(size_t size) {
  return set_property(__func__, CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB, size);
}

CUfileError_t cuFileDriverSetMaxPinnedMemSize(size_t size) {
  return set_property(__func__, CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB, size);
}

CUfileError_t cuFileGetParameterSizeT(CUFileSizeTConfigParameter_t which, size_t* value) {
  return get_into(__func__, value, [&] { *value = entry(numbers, which).value; });
}

CUfileError_t cuFileGetParameterBool(CUFileBoolConfigParameter_t which, bool* value) {
  return get_into(__func__, value, [&] { *value = entry(switches, which); });
}

CUfileError_t cuFileGetParameterString(CUFileStringConfigParameter_t which, char* value, int room) {
  return get_into(__func__, value, [&] {
    const char* const text = entry(texts, which).data();
    require(room > 0 && std::strlen(text) < static_cast<size_t>(room));
    std::memcpy(value, text, std::strlen(text) + 1);
  });
}

CUfileError_t cuFileSetParameterSizeT(CUFileSizeTConfigParameter_t which, size_t value) {
  return set_parameter(__func__, [&] {
    Number& number = entry(numbers, which);
    require(value >= number.least && value <= number.most);
    number.value = value;
  });
}

CUfileError_t cuFileSetParameterBool(CUFileBoolConfigParameter_t which, bool value) {
  return set_parameter(__func__, [&] { entry(switches, which) = value; });
}

CUfileError_t cuFileSetParameterString(CUFileStringConfigParameter_t which, const char* value) {
  return set_parameter(__func__, [&] {
    auto& text = entry(texts, which);
    require(value != nullptr && std::strlen(value) < text.size());
    std::memcpy(text.data(), value, std::strlen(value) + 1);
  });
}
