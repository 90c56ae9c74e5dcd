#pragma once

#include <cufile.h>
#include <fcntl.h>

#include <memory>

#include "io/data.hpp"
#include "io/faults.hpp"
#include "platform/descriptor.hpp"
#include "support/shell.hpp"

#if ONESIDE_WITH_CUDA
#include "platform/cuda_driver.hpp"
#include "platform/dynamic_library.hpp"

/// A driver function that the library itself does not use.
#define DRIVER(name) \
  reinterpret_cast<decltype(&name)>(oneside::DynamicLibrary("libcuda.so.1").find(SPELT(name)))
#define SPELT(name) #name
#endif

#define EXPECT_STATUS(call, status) EXPECT_EQ((call).err, status)
#define EXPECT_OK(call) EXPECT_STATUS(call, CU_FILE_SUCCESS)
#define EXPECT_ERRNO(call, number)   \
  do {                               \
    const ssize_t returned = (call); \
    const int seen = errno;          \
    EXPECT_EQ(returned, -1);         \
    EXPECT_EQ(seen, number);         \
  } while (false)

namespace oneside::testing {

/// Makes GPU 0's context current, if there is such a thing. The driver may be the mock.
bool use_gpu();

/// Page-aligned memory, on the host or the GPU.
class Buffer {
 public:
  static constexpr char kBlank = '.';

  Buffer(bool on_gpu, size_t bytes);

  char* get() const { return memory_.get(); }
  void set(std::string_view bytes) const;
  void blank() const { set(std::string(bytes_, kBlank)); }
  std::string contents() const;
  /// Whether it holds `bytes` from `offset` on, and is blank elsewhere.
  ::testing::AssertionResult holds(std::string_view bytes, size_t offset = 0) const;

 private:
  void copy(void* to, const void* from, size_t bytes) const;

  bool on_gpu_;
  size_t bytes_;
  std::shared_ptr<char> memory_;
};

/// An open and registered file.
class Handle {
 public:
  Handle(const std::filesystem::path& path, int flags);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { cuFileHandleDeregister(handle_); }

  operator CUfileHandle_t() const { return handle_; }
  int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  CUfileHandle_t handle_ = nullptr;
};

CUfileDescr_t describe(int descriptor);

/// A scratch file, with the driver open.
class FileTest : public ::testing::Test {
 protected:
  FileTest() { EXPECT_OK(cuFileDriverOpen()); }
  ~FileTest() override { EXPECT_OK(cuFileDriverClose()); }

  /// Fills the file with noise, and returns that.
  std::string make(size_t bytes) const;
  bool has_direct() const;
  /// Drops the file from `offset` on, and tells whether that worked.
  bool drop_from_cache(size_t offset) const;

  ScratchDirectory directory;
  std::filesystem::path path = directory.path() / "file";
};

struct Variant {
  bool on_gpu;
  int flags;  ///< O_DIRECT or 0.
};

/// The same promises for host and GPU memory, and for both kinds of descriptor.
class VariantTest : public FileTest, public ::testing::WithParamInterface<Variant> {
 protected:
  void SetUp() override;

  Buffer buffer(size_t bytes) const { return {GetParam().on_gpu, bytes}; }
  Handle open(int access) const { return {path, access | GetParam().flags}; }
};

#define FOR_EVERY_VARIANT(Suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(                                                                  \
      Host, Suite, ::testing::Values(Variant{false, 0}, Variant{false, O_DIRECT}), name_of); \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite,                                                       \
                           ::testing::Values(Variant{true, 0}, Variant{true, O_DIRECT}), name_of)

inline std::string name_of(const ::testing::TestParamInfo<Variant>& test) {
  return test.param.flags != 0 ? "direct" : "buffered";
}
inline void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.flags; }

}  // namespace oneside::testing
