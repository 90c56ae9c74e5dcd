#include "runtime/rma.hpp"

namespace oneside::rma {

void put(Job& job, const Call& call, void* dest, const void* source, size_t count, size_t width,
         int pe, Mode mode) {
  const size_t bytes = total_bytes(count, width);
  const Remote to = job.remote(dest, bytes, pe);
  check_local(source, bytes);
  if (bytes != 0) job.engine().put(call, to, source, bytes, mode);
}

void get(Job& job, const Call& call, void* dest, const void* source, size_t count, size_t width,
         int pe, Mode mode) {
  const size_t bytes = total_bytes(count, width);
  job.check_pe(pe);
  if (bytes == 0) return;
  const Remote from = job.remote(job.locate_readable(source, bytes), pe);
  check_local(dest, bytes);
  job.engine().get(call, dest, from, bytes, mode);
}

void put_strided(Job& job, const Call& call, const Strided& s, int pe) {
  const Remote to = job.remote_strided(s.to, s.to_stride, s.count, s.width, pe);
  check_local(s.from, s.count);
  if (s.count != 0) job.engine().put_strided(call, to, s);
}

void get_strided(Job& job, const Call& call, const Strided& s, int pe) {
  job.check_pe(pe);
  const Remote from = job.is_constant(s.from, s.width)
                          ? job.remote(job.locate_readable(s.from, s.width), pe)
                          : job.remote_strided(s.from, s.from_stride, s.count, s.width, pe);
  check_local(s.to, s.count);
  if (s.count != 0) job.engine().get_strided(call, s, from);
}

void put_signal(Job& job, const Call& call, void* dest, const void* source, size_t count,
                size_t width, const Signal& signal, int pe, Mode mode) {
  const size_t bytes = total_bytes(count, width);
  const Remote to = job.remote(dest, bytes, pe);
  const Remote word = job.remote_word(signal.word, sizeof signal.value, pe);
  check_local(source, bytes);
  job.engine().put_signal(call, to, source, bytes, {word, signal.value, signal.add}, mode);
}

uint64_t atomic(Job& job, const Call& call, const Atomic& operation, const void* word, int pe,
                bool fetches) {
  const Remote theirs = job.remote_word(word, operation.width, pe);
  if (fetches) return job.engine().atomic(call, operation, theirs);
  job.engine().update(call, operation, theirs);
  return 0;
}

uint64_t wait_or_test(Job& job, const Call& call, Query query, const WaitSet& set,
                      size_t* indices) {
  if (set.count == 0) return oneside::wait_or_test(query, set, indices);
  job.remote_word(set.words, set.width, job.my_pe());
  if (set.count > 1) job.locate(set.words, total_bytes(set.count, set.width));
  if (indices == nullptr && (query == Query::test_some || query == Query::wait_some))
    fail_null("`indices`");
  return job.engine().query(call, query, set, indices);
}

}  // namespace oneside::rma
