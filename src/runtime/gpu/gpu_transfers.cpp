// A GpuEngine's calls between two PEs: transfers, atomics and waits.

#include <algorithm>
#include <climits>
#include <vector>

#include "platform/error.hpp"
#include "platform/mapping.hpp"
#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace oneside {
namespace {

/// Up to here one block copies faster than a second launch starts.
constexpr size_t kOneBlockBytes = 128 * KiB;

/// What a block has in flight at once. Longer ones leave SMs idle at the end of a copy.
constexpr size_t kCopyBlockBytes = 16 * KiB;
constexpr unsigned kCopyThreads = 256;

unsigned threads_for(size_t items) {
  return static_cast<unsigned>(std::clamp<size_t>(round_up(items, 32), 32, kKernelThreads));
}

}  // namespace

void GpuEngine::enqueue_copy(CUstream stream, void* to, const void* from, size_t bytes) {
  check_cuda(cuda().cuMemcpyAsync(device_address(to), device_address(from), bytes, stream), "copy");
}

bool GpuEngine::is_in_heaps(const void* address) const {
  const uint64_t first_heap = address_of(state_.heap) - paths_.island_rank() * state_.stride;
  return address_of(address) - first_heap <
         (paths_.island().size() - 1) * state_.stride + state_.heap_span;
}

bool GpuEngine::kernels_reach(const void* address) const {
  if (is_in_heaps(address)) return true;
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
  CUdeviceptr on_device = 0;
  void* result = &on_device;
  cuda().cuPointerGetAttributes(1, &which, &result, device_address(address));
  return on_device != 0 && on_device == device_address(address);
}

std::shared_ptr<void> GpuEngine::pin(void* address, size_t bytes) {
  const ContextScope scope(device_.context());
  if (kernels_reach(address)) return nullptr;
  check_cuda(cuda().cuMemHostRegister(address, bytes,
                                      CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP),
             "pin the buffer");
  return own(address, cuda().cuMemHostUnregister);
}

std::shared_ptr<char> GpuEngine::allocate_pinned(size_t bytes) {
  bytes = round_up(bytes, 64 * KiB);  // Whole pages of any size.
  const auto both = std::make_shared<std::pair<Mapping, std::shared_ptr<void>>>(
      Mapping(create_memory_file("oneside-pinned", bytes), bytes), nullptr);
  both->second = pin(both->first.data(), bytes);
  return {both, both->first.data()};
}

void GpuEngine::copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) {
  // Among PEs that all share a GPU, the driver copies with a kernel too, and it is slower on few
  // SMs.
  if (call.on_stream && bytes >= 16 * MiB && is_bound_by_memory_ && is_in_heaps(to) &&
      is_in_heaps(from)) {
    return copy_on_device(call, to, from, bytes);
  }
  submit(call, mode, [&](CUstream stream) { enqueue_copy(stream, to, from, bytes); });
}

void GpuEngine::copy_on_device(const Call& call, void* to, const void* from, size_t bytes) {
  const size_t blocks = std::clamp<size_t>(bytes / kCopyBlockBytes, 1, kMostGroups);
  submit(call, Mode::blocking, [&](CUstream stream) {
    launch(kernels_.copy, blocks, kCopyThreads, stream,
           CopyLaunch{static_cast<char*>(to), static_cast<const char*>(from), bytes,
                      device_.may_overlap_kernels()});
  });
}

void GpuEngine::copy_strided(const Call& call, const Strided& s) {
  submit(call, Mode::blocking, [&](CUstream stream) {
    const int64_t width = s.width;
    const auto is_pitch = [&](int64_t stride) { return stride > 0 && stride <= INT_MAX / width; };
    if (kernels_reach(s.to) && kernels_reach(s.from)) {
      const size_t blocks =
          std::min<size_t>(divide_up<size_t>(s.count, kKernelThreads), most_blocks_);
      launch(kernels_.strided, blocks, threads_for(s.count), stream, s);
    } else if (is_pitch(s.to_stride) && is_pitch(s.from_stride)) {
      CUDA_MEMCPY2D rows{};
      rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
      rows.srcDevice = device_address(s.from);
      rows.dstDevice = device_address(s.to);
      rows.srcPitch = s.from_stride * width;
      rows.dstPitch = s.to_stride * width;
      rows.WidthInBytes = width;
      rows.Height = s.count;
      check_cuda(cuda().cuMemcpy2DAsync(&rows, stream), "copy");
    } else {
      for (int64_t i = 0; i < static_cast<int64_t>(s.count); ++i) {
        enqueue_copy(stream, static_cast<char*>(s.to) + i * s.to_stride * width,
                     static_cast<const char*>(s.from) + i * s.from_stride * width, width);
      }
    }
  });
}

void GpuEngine::enqueue_update(const Call& call, CUstream stream, const Atomic& atomic,
                               Remote word) const {
  // The driver takes a copy of pageable memory at once; a graph would keep only its address.
  if (atomic.op == AtomicOp::set && !call.on_stream)
    return enqueue_copy(stream, word.mapped, &atomic.operand, atomic.width);
  launch(kernels_.atomic, 1, 1, stream,
         AtomicLaunch{atomic, word.mapped, paths_[word.pe].distance, nullptr});
}

void GpuEngine::put_signal(const Call& call, Remote dest, const void* from, size_t bytes,
                           const RemoteSignal& remote_signal, Mode mode) {
  void* const to = dest.mapped;
  const Signal signal = remote_signal.mapped();
  submit(call, mode, [&](CUstream stream) {
    if (call.on_stream && bytes <= kOneBlockBytes && (bytes == 0 || kernels_reach(from))) {
      return launch(kernels_.put_signal, 1, threads_for(bytes / sizeof(Vector)), stream,
                    PutSignalLaunch{to, from, bytes, signal, paths_[dest.pe].distance});
    }
    if (bytes != 0) enqueue_copy(stream, to, from, bytes);
    if (!call.on_stream && !signal.add) {
      // CUDA does not promise that a peer sees two copies in their order.
      CUstreamBatchMemOpParams write = fenced_store(signal.word, signal.value, sizeof signal.value);
      if (cuda().cuStreamBatchMemOp(stream, 1, &write, 0) == CUDA_SUCCESS) return;
      finish(stream);
    }
    enqueue_update(call, stream, signal.update(), remote_signal.word);
  });
}

/// Stores a word, and then the lease's, in one submission that needs neither a kernel nor the copy
/// engine. Returns false, having done nothing, where a copy is the better way or the only one.
bool GpuEngine::write_and_wait(const StreamPool::Lease& lease, const Atomic& set,
                               void* word) const {
  // A GPU takes these one at a time, about 2 µs each, so among many busy PEs copies are quicker.
  constexpr int kMostSharers = 3;
  if (set.width < 4 || device_.sharers() > kMostSharers) return false;
  CUstreamBatchMemOpParams writes[] = {fenced_store(word, set.operand, set.width),
                                       fenced_store(lease.arm(), 1, sizeof(uint32_t))};
  if (cuda().cuStreamBatchMemOp(lease.stream(), 2, writes, 0) != CUDA_SUCCESS) return false;
  lease.await();
  return true;
}

uint64_t GpuEngine::atomic(const Call& call, const Atomic& atomic, Remote target) {
  void* const word = target.mapped;
  const ContextScope scope(device_.context());
  if (call.on_stream && atomic.op != AtomicOp::fetch) {
    enqueue_update(call, static_cast<CUstream>(call.stream), atomic, target);
    return 0;
  }
  const StreamPool::Lease lease(streams_);
  CUstream stream = call.on_stream ? static_cast<CUstream>(call.stream) : lease.stream();
  lease.word() = 0;
  if (atomic.op == AtomicOp::fetch) {
    enqueue_copy(stream, &lease.word(), word, atomic.width);
  } else if (atomic.op == AtomicOp::set) {
    if (write_and_wait(lease, atomic, word)) return 0;
    enqueue_update(call, stream, atomic, target);
  } else {
    launch(kernels_.atomic, 1, 1, stream,
           AtomicLaunch{atomic, word, paths_[target.pe].distance, &lease.word()});
  }
  finish(stream);
  return lease.word();
}

uint64_t GpuEngine::query(const Call& call, Query query, const WaitSet& set, size_t* indices) {
  if (!call.on_stream) return poll(query, set, indices);
  submit(call, Mode::blocking, [&](CUstream stream) {
    for (const void* const array : {set.operands, static_cast<const void*>(set.excluded)}) {
      if (array == nullptr || kernels_reach(array)) continue;
      fail(Errc::invalid_argument,
           "the GPU cannot read the status or the values; pass device or pinned memory");
    }
    launch(kernels_.wait, 1, threads_for(set.count), stream, set);
  });
  return 0;
}

/// Tests copies of the words on the CPU, so that the wait takes no SM and no stream.
uint64_t GpuEngine::poll(Query query, const WaitSet& set, size_t* indices) {
  std::vector<uint64_t> words(divide_up<size_t>(set.count * set.width, sizeof(uint64_t)));
  WaitSet seen = set;
  seen.words = words.data();
  const bool is_test =
      query == Query::test_all || query == Query::test_any || query == Query::test_some;
  const bool needs_all = query == Query::wait_word || query == Query::wait_all;
  // As in a kernel, a word that has once been right stays done.
  size_t awaited = set.first();
  for (Backoff backoff;;) {
    copy({}, words.data(), set.words, set.count * set.width, Mode::blocking);
    if (is_test || awaited == kNoIndex) return wait_or_test(query, seen, indices);
    if (needs_all) {
      while (awaited < set.count && (!seen.includes(awaited) || seen.satisfied(awaited))) ++awaited;
      if (awaited == set.count) return load_word(seen.word(0), set.width);
    } else if (test_any(seen) != kNoIndex) {
      return wait_or_test(query, seen, indices);
    }
    backoff.again(set.awaited(needs_all ? WaitKind::all_words : WaitKind::any_word, awaited),
                  load_word(seen.word(awaited), set.width));
  }
}

void GpuEngine::quiet(const Call& call) {
  if (call.on_stream) {
    submit(call, Mode::blocking,
           [&](CUstream stream) { launch(kernels_.quiet, 1, 1, stream, NoArguments{}); });
  }
  finish_deferred();
}

void GpuEngine::finish_deferred() {
  const uint64_t issued = deferred_calls_;
  if (deferred_done_ == issued) return;
  const ContextScope scope(device_.context());
  finish(deferred_.get());
  deferred_done_ = issued;
}

void GpuEngine::post(const Call& call, const Request& request) {
  const size_t pieces = request.has(Request::kCarried)
                            ? divide_up<size_t>(request.bytes, FifoMemory::kMostGpuBytes)
                            : 1;
  submit(call, Mode::blocking, [&](CUstream stream) {
    launch(proxy_kernels_->post, 1, threads_for(32 * pieces), stream, request);
  });
}

void GpuEngine::post(const Call& call, RequestKind kind, const Strided& strided, int pe) {
  submit(call, Mode::blocking, [&](CUstream stream) {
    launch(proxy_kernels_->post_strided, 1, threads_for(strided.count), stream,
           StridedPost{strided, kind, pe});
  });
}

void GpuEngine::finish_stream(const Call& call) { submit(call, Mode::blocking, finish); }

void GpuEngine::zero(void* address, size_t bytes) {
  submit({}, Mode::blocking, [&](CUstream stream) {
    check_cuda(cuda().cuMemsetD8Async(device_address(address), 0, bytes, stream),
               "zero GPU memory");
  });
}

}  // namespace oneside
