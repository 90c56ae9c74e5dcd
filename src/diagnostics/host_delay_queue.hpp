#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace oneside {

/// Host calls that have been held back, so that later ones overtake them. A thread of its own
/// carries each out within a few milliseconds, whatever the program does meanwhile.
class HostDelayQueue {
 public:
  enum class Kind {
    put,
    get,
    signalled_put,
    update,  ///< Of one word. Those of the same word stay in order.
  };

  struct Operation {
    Kind kind;
    int pe;
    const void* word = nullptr;  ///< Of an update: this PE's copy.

    bool is_on_word_of(const Operation& other) const {
      return pe == other.pe && word == other.word;
    }
  };

  /// `start_thread` runs first on that thread.
  HostDelayQueue(uint64_t seed, const std::function<void()>& start_thread);
  ~HostDelayQueue();

  /// Whether to hold back the next operation of `kind`.
  bool chooses(Kind kind);
  void hold(const Operation& operation, std::function<void()> carry_out_later);
  /// Carries out those that `operation`, which the caller is about to do, must not overtake.
  void make_way_for(const Operation& operation);

  /// Puts and updates so far come before later operations on the same PE.
  void fence();
  void complete_puts();
  void complete_all();

 private:
  using Clock = std::chrono::steady_clock;

  struct Held {
    Operation operation;
    uint64_t fences;  ///< Before it.
    Clock::time_point due;
    std::function<void()> carry_out;
  };

  // These need the mutex held.
  void carry_out_fenced(int pe, uint64_t fences);
  void carry_out(size_t index);
  template <class Predicate>
  void carry_out_each(Predicate chosen);
  void note_overtaking(Kind kind);
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::mt19937_64 dice_;
  /// Apart from the dice, so that timing does not change which operations are held.
  std::mt19937_64 order_;
  std::vector<Held> held_;
  uint64_t fences_ = 0;
  /// Until then nothing is completed, so that a peer can act on a signal that has come early.
  Clock::time_point linger_until_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace oneside
