#include "collectives/on_cpu.hpp"

#include "oneside/primitives/cpu/reducers.hpp"
#include "oneside/primitives/run_collective.hpp"

namespace oneside {

void run_on_cpu(TeamArea& area, int64_t stride, const Collective& call) {
  // Each Team is made in place: copying one that has just been written stalls the processor.
  if (!call.reduces()) return run_collective(Thread{}, Team(&area, stride), call, NoReducer{});
  const Reducer reducer = reducer_for(call.reduction);
  run_collective(Thread{}, Team(&area, stride), call, reducer);
}

Reducer cpu_reducer(const Collective& call) {
  return call.reduces() ? reducer_for(call.reduction) : Reducer{nullptr};
}

}  // namespace oneside
