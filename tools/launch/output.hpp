#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "launch/process.hpp"
#include "platform/deadline.hpp"

namespace oneside {

/// Copies the PEs' output to this process's, so that no line of one is broken by another's. It
/// works on a thread of its own: a reader that stalls holds up the PEs, but never their
/// termination.
///
/// Unfinished lines are held, up to a limit for all PEs together. Past it the longest is passed on
/// as it comes, and the other PEs' output waits for its end.
class OutputRelay {
 public:
  OutputRelay();
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  ~OutputRelay();

  /// What one more process is to write to. `err` is empty if it is to be `out` as well.
  struct WriteEnds {
    Descriptor out;
    Descriptor err;
  };
  enum class Writer { pe, mpirun };
  WriteEnds add_process(Writer writer);

  /// Drops whatever mpirun writes from now on.
  void silence_mpirun() { mpirun_silenced_ = true; }

  /// Begins to copy. No process can be added after this.
  void start();

  /// Copies what is left, once the writers have ended, and then prints `final_message`, if any.
  void finish(std::string final_message);
  /// Readable once that is done.
  int finished() const { return finished_.read_end.get(); }
  /// Once finished: whether output was lost for any reason but that its reader had left.
  bool lost_output();

 private:
  struct Source;
  /// One line's sole use of a sink. It is limited, since that line may never end, or only once the
  /// PEs that it holds up have gone on.
  struct ExclusiveLine {
    Source* source;
    size_t bytes;      ///< Passed on so far.
    Seconds waited{};  ///< For its writer.
  };
  struct Sink {
    int descriptor;
    bool terminal;
    int error = 0;
    const Source* unfinished = nullptr;  ///< Whose line has been written only in part.
    size_t held = 0;                     ///< By all of its sources.
    std::optional<ExclusiveLine> exclusive{};
  };
  struct Source {
    Descriptor read_end;
    Sink* sink;
    Writer writer;
    std::string held{};
    std::optional<Deadline> show_by{};  ///< When a terminal gets `held`, newline or not.
    bool was_exclusive = false;         ///< A line gets only one.

    bool must_wait() const { return sink->exclusive && sink->exclusive->source != this; }
  };

  Descriptor add_source(Sink& sink, Writer writer);
  void run();
  bool copy_some(bool& stopping);
  void take_from(Source& source);
  void pass_on_longest(Sink& sink);
  static void pass_on(Source& source, size_t bytes);
  static void write_to(Sink& sink, std::string_view text, const Source* author);

  Sink out_;
  Sink err_;
  bool merged_;  ///< Both are one file, so each PE's two streams keep their order as one.
  std::vector<Source> sources_;
  std::atomic<bool> mpirun_silenced_ = false;
  Pipe stop_ = Pipe::create();
  Pipe finished_ = Pipe::create();
  std::mutex final_message_mutex_;
  std::string final_message_;
  std::thread thread_;
};

}  // namespace oneside
