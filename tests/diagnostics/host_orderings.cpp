// Programs that lack a fence or a quiet. With an argument of 1 they have it, and are correct.

#include <array>

#include "diagnostics/scenario.hpp"

namespace scenario {
namespace {

constexpr uint64_t kRounds = 200;

using Message = std::array<uint64_t, 8>;

Message message_of(uint64_t round) {
  Message message{};
  message.fill(round);
  return message;
}

void expect_message(const uint64_t* data, uint64_t round, int pe = me) {
  Message seen{};
  nvshmem_uint64_get(seen.data(), data, seen.size(), pe);
  expect(seen == message_of(round), "stale data");
}

void order_with(void (*call)()) {
  if (argument == 1) call();
}

/// In each round PE 0 sends and the last PE receives, and then all enter a barrier.
template <class Send, class Receive>
void in_rounds(Send send, Receive receive) {
  for (uint64_t round = 1; round <= kRounds; ++round) {
    const Message message = message_of(round);
    if (me == 0) send(round, message.data());
    if (me == n_pes - 1) receive(round);
    nvshmem_barrier_all();
  }
}

}  // namespace

SCENARIO(flag_after_put) {
  uint64_t* const data = words();
  uint64_t* const flag = words();
  in_rounds(
      [=](uint64_t round, const uint64_t* message) {
        nvshmem_uint64_put(data, message, 8, 1);
        order_with(nvshmem_fence);
        nvshmem_uint64_p(flag, round, 1);
      },
      [=](uint64_t round) {
        nvshmem_uint64_wait_until(flag, NVSHMEM_CMP_EQ, round);
        expect_message(data, round);
      });
}

SCENARIO(one_counter_for_two_puts) {
  uint64_t* const data = words(16);
  uint64_t* const counter = words();
  in_rounds(
      [=](uint64_t, const uint64_t* message) {
        nvshmem_uint64_put_signal_nbi(data, message, 8, counter, 1, NVSHMEM_SIGNAL_ADD, 1);
        order_with(nvshmem_fence);
        nvshmem_uint64_put_signal_nbi(data + 8, message, 8, counter, 1, NVSHMEM_SIGNAL_ADD, 1);
      },
      [=](uint64_t round) {
        nvshmem_signal_wait_until(counter, NVSHMEM_CMP_GE, 2 * round - 1);
        expect_message(data, round);
      });
}

/// A fence orders only what goes to one PE.
SCENARIO(tell_a_third_pe) {
  uint64_t* const data = words();
  uint64_t* const flag = words();
  in_rounds(
      [=](uint64_t round, const uint64_t* message) {
        nvshmem_uint64_put(data, message, 8, 1);
        nvshmem_fence();
        order_with(nvshmem_quiet);
        nvshmemx_signal_op(flag, round, NVSHMEM_SIGNAL_SET, 2);
      },
      [=](uint64_t round) {
        nvshmem_signal_wait_until(flag, NVSHMEM_CMP_EQ, round);
        expect_message(data, round, 1);
      });
}

SCENARIO(reuse_the_source) {
  uint64_t* const data = words();
  for (uint64_t round = 1; round <= kRounds; ++round) {
    Message message = message_of(round);
    nvshmem_uint64_put_nbi(data, message.data(), 8, (me + 1) % n_pes);
    order_with(nvshmem_quiet);
    message.fill(0);
    nvshmem_barrier_all();
    expect_message(data, round);
    nvshmem_barrier_all();
  }
}

SCENARIO(read_too_soon) {
  uint64_t* const data = words();
  for (uint64_t round = 1; round <= kRounds; ++round) {
    Message message = message_of(0);
    message.back() = 1;
    nvshmem_uint64_get_nbi(message.data(), data, 8, (me + 1) % n_pes);
    order_with(nvshmem_quiet);
    expect(message.back() == 0, "stale data");
    nvshmem_quiet();
  }
}

/// Always correct: the sender makes no call that completes its put.
SCENARIO(poll_for_the_answer) {
  uint64_t* const ball = words();
  for (uint64_t round = 1; round <= 20; ++round) {
    if (me == 0) nvshmem_uint64_p(ball, round, 1);
    while (nvshmem_uint64_g(ball, me) != round) sleep_ms(1);
    if (me == 1) nvshmem_uint64_p(ball, round, 0);
  }
}

}  // namespace scenario
