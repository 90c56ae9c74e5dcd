#include <filesystem>

#include "api/nvshmem/harness/cuda_check.hpp"
#include "api/nvshmem/harness/job.hpp"

namespace oneside::testing {
namespace {

/// ring.cu compiled without and with -rdc.
const std::vector<std::string> kKinds = {"whole", "relocatable"};

std::string beside_this_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

class Library {
 public:
  explicit Library(const std::string& kind)
      : handle_(::dlopen(beside_this_program("libring_" + kind + ".so").c_str(), RTLD_NOW),
                ::dlclose) {
    if (!handle_) throw std::runtime_error(::dlerror());
    ring = reinterpret_cast<int (*)()>(::dlsym(handle_.get(), ("ring_" + kind).c_str()));
  }

  int (*ring)();

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

using Loading = InGpuJob;

TEST_F(Loading, LibrariesOpenedAfterInitWorkAndMayBeOpenedAgain) {
  for (int time = 0; time < 2; ++time) {
    const Library whole(kKinds[0]), relocatable(kKinds[1]);
    EXPECT_EQ(whole.ring(), previous_pe());
    EXPECT_EQ(relocatable.ring(), previous_pe());
  }
}

TEST_F(Loading, LibrariesOpenedBeforeInitWorkAndMayBeClosedBeforeTheNext) {
  leave_job();
  {
    const Library whole(kKinds[0]), relocatable(kKinds[1]);
    join_job();
    EXPECT_EQ(whole.ring(), previous_pe());
    EXPECT_EQ(relocatable.ring(), previous_pe());
  }
  leave_job();
  join_job();
  EXPECT_EQ(gather(me())[next_pe()], next_pe());
}

std::string module_file(const std::string& kind) {
  return beside_this_program("ring_" + kind + ".fatbin");
}

/// What the module's kernel reports as the previous PE.
int ring_in(CUmodule module, const std::string& kind) {
  CUfunction kernel = nullptr;
  DRIVER(cuModuleGetFunction, &kernel, module, ("ring_" + kind + "_kernel").c_str());
  const Array<int> box({0, 0});
  int* address = box.get();
  int base = 100;
  void* arguments[] = {&address, &base};
  DRIVER(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  finish_kernels();
  return box.read()[1] - base;
}

TEST_F(Loading, AModuleWorksOnceInitialisedAndAgainAfterReloading) {
  for (const std::string& kind : {kKinds[1], kKinds[0], kKinds[1]}) {
    CUmodule module = nullptr;
    DRIVER(cuModuleLoad, &module, module_file(kind).c_str());
    ASSERT_EQ(nvshmemx_cumodule_init(module), NVSHMEMX_SUCCESS) << kind;
    EXPECT_EQ(ring_in(module, kind), previous_pe()) << kind;
    EXPECT_EQ(nvshmemx_cumodule_finalize(module), NVSHMEMX_SUCCESS);
    DRIVER(cuModuleUnload, module);
  }
}

TEST_F(Loading, SoDoesACudaLibrary) {
  for (const std::string& kind : {kKinds[1], kKinds[0], kKinds[1]}) {
    CUlibrary library = nullptr;
    DRIVER(cuLibraryLoadFromFile, &library, module_file(kind).c_str(), nullptr, nullptr, 0, nullptr,
           nullptr, 0);
    ASSERT_EQ(nvshmemx_culibrary_init(library), NVSHMEMX_SUCCESS) << kind;
    CUmodule module = nullptr;
    DRIVER(cuLibraryGetModule, &module, library);
    EXPECT_EQ(ring_in(module, kind), previous_pe()) << kind;
    EXPECT_EQ(nvshmemx_culibrary_finalize(library), NVSHMEMX_SUCCESS);
    DRIVER(cuLibraryUnload, library);
  }
}

using GpuEnding = InGpuJob;

TEST_F(GpuEnding, AModuleThatWasNeverInitialised) {
  CUmodule module = nullptr;
  DRIVER(cuModuleLoad, &module, module_file(kKinds[1]).c_str());
  ring_in(module, kKinds[1]);
  FAIL() << "the kernel ran";
}

}  // namespace
}  // namespace oneside::testing
