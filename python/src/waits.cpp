// Waits and tests on this PE's own memory.

#include <cstring>

#include "job.hpp"

namespace oneside::python {
namespace {

constexpr Choice<Query> kQueries[] = {
    {"wait", Query::wait_all},       {"test", Query::test_all},
    {"wait_any", Query::wait_any},   {"test_any", Query::test_any},
    {"wait_some", Query::wait_some}, {"test_some", Query::test_some}};

constexpr Choice<Compare> kComparisons[] = {{"==", Compare::equal},  {"!=", Compare::unequal},
                                            {">", Compare::greater}, {">=", Compare::at_least},
                                            {"<", Compare::less},    {"<=", Compare::at_most}};

bool is_a_list(nb::handle value) {
  static const nb::handle iter = interned("__iter__"), ndim = interned("ndim");
  return !PyLong_CheckExact(value.ptr()) && !attribute(value, iter).is_none() &&
         !attribute(value, ndim).equal(nb::int_(0));
}

void require_one_each(const char* name, size_t items, size_t words) {
  if (items == words) return;
  raise_error(PyExc_ValueError, "{} has {} items; give one for each of the {} words", name, items,
              words);
}

/// A WaitSet, and the lists that it points to.
struct WaitRequest {
  WaitRequest(const Span& words, nb::handle cmp, nb::handle value, nb::handle where) {
    const DType& dtype = *words.dtype;
    if (dtype.width < 2 || !dtype.is_integer()) {
      raise_error(PyExc_TypeError, "a wait is for integers of 16 to 64 bits, not {}", dtype.name);
    }
    require_contiguous(words, "words");
    set = {pointer(words.address),
           words.count,
           dtype.width,
           dtype.kind == Kind::integer,
           choose("cmp", kComparisons, cmp),
           0};
    if (is_a_list(value)) {
      for (const nb::handle each : value) {
        const uint64_t bits = to_bits(dtype, each);
        operands.resize(operands.size() + dtype.width);
        std::memcpy(&operands[operands.size() - dtype.width], &bits, dtype.width);
      }
      require_one_each("value", operands.size() / dtype.width, words.count);
      set.operands = operands.data();
    } else {
      set.operand = to_bits(dtype, value);
    }
    if (!where.is_none()) {
      for (const nb::handle each : where) excluded.push_back(truth(each) ? 0 : 1);
      require_one_each("where", excluded.size(), words.count);
      set.excluded = excluded.data();
    }
  }
  WaitRequest(const WaitRequest&) = delete;
  WaitRequest& operator=(const WaitRequest&) = delete;

  WaitSet set{};
  std::vector<std::byte> operands;
  std::vector<int> excluded;
};

void wait_on_stream(intptr_t handle, const WaitSet& set) {
  if (set.count == 0) return;
  const auto enqueue = [&](const WaitSet& words) {
    GilReleasedCall{}([&] {
      library().wait_or_test(call_on(handle, "World.wait"), Query::wait_all, words, nullptr);
    });
  };
  if (set.operands == nullptr && set.excluded == nullptr) return enqueue(set);
  // A kernel would read lists when it runs, and by then they are gone.
  for (size_t i = 0; i < set.count; ++i) {
    if (!set.includes(i)) continue;
    enqueue({set.word(i), 1, set.width, set.is_signed, set.compare, set.operand_of(i)});
  }
}

nb::object wait_or_test_on_host(Query query, const WaitSet& set, Timeout timeout) {
  const bool lists = query == Query::test_some || query == Query::wait_some;
  std::vector<size_t> indices(lists ? set.count : 0);
  const uint64_t result = GilReleasedCall{timeout}([&] {
    return library().wait_or_test(call_on(kHost, "World.wait"), query, set, indices.data());
  });
  if (query == Query::test_all) return nb::bool_(result != 0);
  if (query == Query::wait_all || (!lists && result == kNoIndex)) return nb::none();
  if (!lists) return nb::int_(result);
  nb::list found;
  for (size_t i = 0; i < result; ++i) found.append(indices[i]);
  return found;
}

nb::object wait_or_test(Job& job, nb::handle method, nb::handle words, nb::handle cmp,
                        nb::handle value, nb::handle where, nb::handle seconds, nb::handle stream) {
  const Query query = choose("method", kQueries, method);
  const WaitRequest request(job.symmetric(words, "words"), cmp, value, where);
  const intptr_t handle = job.stream(stream);
  Timeout timeout = timeout_of(seconds);
  if (handle != kHost) {
    if (query == Query::wait_all && !timeout) {
      wait_on_stream(handle, request.set);
      return nb::none();
    }
    const auto start = std::chrono::steady_clock::now();
    job.finish(handle, "a wait or test by the calling thread", timeout);
    if (timeout) *timeout -= Seconds(std::chrono::steady_clock::now() - start).count();
  }
  return wait_or_test_on_host(query, request.set, timeout);
}

}  // namespace

void bind_waits(nb::module_& module) { define(module, "wait_or_test", wait_or_test); }

}  // namespace oneside::python
