#include "runtime/cpu_engine.hpp"

namespace oneside {

void CpuEngine::copy(const Call&, void* to, const void* from, size_t bytes, Mode) {
  transfer<FromLocal>(Thread{}, to, from, bytes);
}

void CpuEngine::copy(const Call&, const Strided& strided) {
  transfer<FromLocal>(Thread{}, strided);
}

void CpuEngine::put_with_signal(const Call&, void* to, const void* from, size_t bytes,
                                const Signal& signal, Mode) {
  oneside::put_with_signal(Thread{}, to, from, bytes, signal);
}

uint64_t CpuEngine::atomic(const Call&, const Atomic& atomic, void* word) {
  return apply(atomic, word);
}

uint64_t CpuEngine::query(const Call&, Query query, const WaitSet& set, size_t* indices) {
  return wait_or_test(query, set, indices);
}

void CpuEngine::quiet(const Call&) { complete_stores(); }

void CpuEngine::collective(const Call&, int team, const Collective& collective) {
  teams_.run(team, collective);
}

void CpuEngine::zero(void* address, size_t bytes) { memset(address, 0, bytes); }

}  // namespace oneside
