#include "io/fixture.hpp"

#include <sys/mman.h>

#include <cstring>

#include "platform/error.hpp"

namespace oneside::testing {

bool use_gpu() {
#if ONESIDE_WITH_CUDA
  try {
    CUcontext context = nullptr;
    check_cuda(cuda().cuDevicePrimaryCtxRetain(&context, 0), "use the GPU");
    return cuda().cuCtxSetCurrent(context) == CUDA_SUCCESS;
  } catch (const Error&) {
  }
#endif
  return false;
}

Buffer::Buffer(bool on_gpu, size_t bytes) : on_gpu_(on_gpu), bytes_(bytes) {
  if (!on_gpu) {
    memory_.reset(static_cast<char*>(std::aligned_alloc(4096, round_up(bytes, 4096))), std::free);
  }
#if ONESIDE_WITH_CUDA
  if (CUdeviceptr address = 0; on_gpu) {
    check_cuda(DRIVER(cuMemAlloc)(&address, bytes), "allocate");
    memory_.reset(reinterpret_cast<char*>(address), [=](char*) { DRIVER(cuMemFree)(address); });
  }
#endif
  blank();
}

void Buffer::copy(void* to, const void* from, size_t bytes) const {
  if (!on_gpu_) std::memcpy(to, from, bytes);
#if ONESIDE_WITH_CUDA
  if (!on_gpu_) return;
  check_cuda(cuda().cuMemcpyAsync(device_address(to), device_address(from), bytes, nullptr),
             "copy");
  check_cuda(cuda().cuStreamSynchronize(nullptr), "copy");
#endif
}

void Buffer::set(std::string_view bytes) const { copy(get(), bytes.data(), bytes.size()); }

std::string Buffer::contents() const {
  std::string bytes(bytes_, '\0');
  copy(bytes.data(), get(), bytes_);
  return bytes;
}

::testing::AssertionResult Buffer::holds(std::string_view bytes, size_t offset) const {
  return same(contents(), std::string(bytes_, kBlank).replace(offset, bytes.size(), bytes));
}

CUfileDescr_t describe(int descriptor) {
  return {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {descriptor}, nullptr};
}

Handle::Handle(const std::filesystem::path& path, int flags)
    : descriptor_(::open(path.c_str(), flags, 0644)) {
  CUfileDescr_t description = describe(descriptor());
  EXPECT_OK(cuFileHandleRegister(&handle_, &description));
}

std::string FileTest::make(size_t bytes) const {
  std::string data = noise(bytes);
  write_file(path, data);
  return data;
}

bool FileTest::has_direct() const {
  return static_cast<bool>(Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_DIRECT, 0644)));
}

bool FileTest::drop_from_cache(size_t offset) const {
  const Descriptor file(::open(path.c_str(), O_RDONLY));
  ::fdatasync(file.get());
  ::posix_fadvise(file.get(), offset, 0, POSIX_FADV_DONTNEED);
  void* const view = ::mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.get(), offset);
  unsigned char cached = 1;
  ::mincore(view, 1, &cached);
  ::munmap(view, 1);
  return cached == 0;
}

void VariantTest::SetUp() {
  if (GetParam().on_gpu && !use_gpu()) GTEST_SKIP() << "there is no GPU";
  if (GetParam().flags != 0 && !has_direct()) GTEST_SKIP() << "$TMPDIR has no O_DIRECT";
}

}  // namespace oneside::testing
