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
      fail(Errc::invalid_argument, "{} is no comparison; pass one of the SHMEM_CMP_* constants",
           cmp);
    }
    set.compare = static_cast<Compare>(cmp);
    if (set.count == 0) return oneside::wait_or_test(which, set, indices);
    job.remote_word(set.words, set.width, job.my_pe());
    if (set.count > 1) job.locate(set.words, total_bytes(set.count, set.width));
    if (indices == nullptr && (which == Query::test_some || which == Query::wait_some)) {
      fail_null("`indices`");
    }
    const uint64_t result = checking(job) ? job.engine().query({set.call}, which, set, indices)
                                          : oneside::wait_or_test(which, set, indices);
    if (is_failed_test(which, result)) Waiter::give_way();
    return result;
  });
}

}  // namespace oneside::openshmem
