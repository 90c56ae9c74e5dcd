#include "api/nvshmem/harness/run.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "api/nvshmem/harness/catalog.hpp"
#include "api/nvshmem/harness/memory.hpp"
#include "api/nvshmem/harness/names.hpp"

namespace oneside::testing {
namespace {

#define HAS(op, type) true
#define NAME PLAIN_CASE
#define EXTENDED_NAME EXTENDED_CASE

bool call_from_host(const Call& c, Returned& out) {
  switch (key(c.op, c.type)) {
    HOST_NAMES
    default: return false;
  }
}

#undef NAME
#define NAME(op, type, sink, stem, ...) \
  CASE(op, type, sink, nvshmemx_##stem##_on_stream, __VA_ARGS__ __VA_OPT__(, ) stream)

bool call_on_stream(const Call& c, Returned& out, cudaStream_t stream) {
  switch (key(c.op, c.type)) {
    STREAM_NAMES
    default: return false;
  }
}

void run_on_this_thread(const RunConfig& config, const std::vector<Call>& calls,
                        uint64_t* results) {
  const Stream stream;
  const auto make_calls = [&] {
    for (const Call& call : calls) {
      Returned out;
      if (call.op == Op::local_copy) {
        stream.copy(call.dest, call.source, call.count);
        if (config.form == Form::host) stream.wait();
      } else if (config.form == Form::host) {
        call_from_host(call, out);
      } else {
        call_on_stream(call, out, stream.get());
      }
      *results++ = out.bits;
    }
  };
  if (config.replays > 0) {
    stream.replay(config.replays, make_calls);
  } else {
    make_calls();
  }
  stream.wait();
}

#if ONESIDE_WITH_CUDA
template <bool every_name>
auto launcher(Form form) {
  if (form == Form::thread) return launch<Form::thread, every_name>;
  return form == Form::warp ? launch<Form::warp, every_name> : launch<Form::block, every_name>;
}

void run_in_kernel(const RunConfig& config, const std::vector<Call>& calls,
                   std::vector<uint64_t>& results) {
  const Array<Call> script(calls, Memory::device);
  const Array<uint64_t> returned(results, Memory::device);
  const bool common = std::all_of(calls.begin(), calls.end(),
                                  [](const Call& call) { return is_common(call.op, call.type); });
  if (!common && !WITH_EVERY_KERNEL_NAME) {
    throw std::logic_error("this test needs a build with -DONESIDE_TEST_EVERY_KERNEL_NAME=ON");
  }
  auto start = launcher<false>(config.form);
  if (!common) start = launcher<WITH_EVERY_KERNEL_NAME>(config.form);
  start(config, script.get(), calls.size(), returned.get());
  finish_kernels();
  results = returned.read();
}
#endif

}  // namespace

std::vector<uint64_t> run(const RunConfig& config, const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    if (call.op != Op::local_copy && find_name(config.form, call.op, call.type) == nullptr) {
      throw std::logic_error("the test makes a call that this form does not have");
    }
  }
  std::vector<uint64_t> results(calls.size() * config.workers);
#if ONESIDE_WITH_CUDA
  if (config.form >= Form::thread) {
    run_in_kernel(config, calls, results);
    return results;
  }
#endif
  std::vector<std::jthread> others;
  for (int worker = 1; worker < config.workers; ++worker) {
    others.emplace_back([&, worker] {
      choose_gpu();
      run_on_this_thread(config, calls, results.data() + worker * calls.size());
    });
  }
  run_on_this_thread(config, calls, results.data());
  others.clear();
  return results;
}

}  // namespace oneside::testing
