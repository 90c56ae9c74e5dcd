#include "api/shmem/waits.hpp"

namespace oneside::openshmem {
namespace {

static_assert(SHMEM_CMP_NE == static_cast<int>(Compare::unequal) &&
              SHMEM_CMP_GT == static_cast<int>(Compare::greater) &&
              SHMEM_CMP_LE == static_cast<int>(Compare::at_most) &&
              SHMEM_CMP_LT == static_cast<int>(Compare::less) &&
              SHMEM_CMP_GE == static_cast<int>(Compare::at_least));

bool is_failed_test(Query which, uint64_t result) {
  if (which == Query::test_any) return result == kNoIndex;
  return (which == Query::test_all || which == Query::test_some) && result == 0;
}

}  // namespace

uint64_t wait_or_test(Query which, WaitSet& set, int cmp, size_t* indices) noexcept {
  return session.run(set.call, [&](Job& job) -> uint64_t {
    if (cmp < SHMEM_CMP_EQ || cmp > SHMEM_CMP_GE) {
      fail(Errc::invalid_argument,
           "{} is not a valid comparison; pass one of the SHMEM_CMP_* constants", cmp);
    }
    set.compare = static_cast<Compare>(cmp);
    const uint64_t result = rma::wait_or_test(job, {set.call}, which, set, indices);
    if (is_failed_test(which, result)) Waiter::give_way();
    return result;
  });
}

}  // namespace oneside::openshmem
