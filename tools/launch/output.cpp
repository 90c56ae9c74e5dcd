#include "launch/output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// Of the unfinished lines for one sink.
constexpr size_t kMostHeld = 16 * MiB;
// The limits of an ExclusiveLine.
constexpr size_t kLongestLine = 64 * MiB;
constexpr Seconds kLongestWait = 3s;
/// How long a prompt or a progress bar waits for its newline before a terminal shows it.
constexpr Seconds kPromptDelay = 100ms;

bool same_file(int first, int second) {
  struct stat a {};
  struct stat b {};
  return ::fstat(first, &a) == 0 && ::fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

/// A pseudo-terminal as wide as `model` that alters nothing. Programs flush every line to one.
std::optional<Pipe> open_terminal(int model) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Descriptor master(::posix_openpt(flags));
  char name[64];
  if (!master || ::unlockpt(master.get()) != 0 ||
      ::ptsname_r(master.get(), name, sizeof name) != 0) {
    return std::nullopt;
  }
  Descriptor slave(::open(name, flags));
  termios modes{};
  if (!slave || ::tcgetattr(slave.get(), &modes) != 0) return std::nullopt;
  ::cfmakeraw(&modes);
  ::tcsetattr(slave.get(), TCSANOW, &modes);
  if (winsize size{}; ::ioctl(model, TIOCGWINSZ, &size) == 0) {
    ::ioctl(slave.get(), TIOCSWINSZ, &size);
  }
  return Pipe{std::move(master), std::move(slave)};
}

}  // namespace

OutputRelay::OutputRelay()
    : out_{STDOUT_FILENO, ::isatty(STDOUT_FILENO) != 0},
      err_{STDERR_FILENO, ::isatty(STDERR_FILENO) != 0},
      merged_(same_file(STDOUT_FILENO, STDERR_FILENO)) {}

OutputRelay::~OutputRelay() {
  stop_.write_end = {};
  if (thread_.joinable()) thread_.join();
}

Descriptor OutputRelay::add_source(Sink& sink, Writer writer) {
  std::optional<Pipe> channel = sink.terminal ? open_terminal(sink.descriptor) : std::nullopt;
  if (!channel) channel = Pipe::create();
  sources_.push_back({std::move(channel->read_end), &sink, writer});
  return std::move(channel->write_end);
}

OutputRelay::WriteEnds OutputRelay::add_process(Writer writer) {
  return {add_source(out_, writer), merged_ ? Descriptor() : add_source(err_, writer)};
}

void OutputRelay::start() {
  thread_ = std::thread([this] { run(); });
}

void OutputRelay::finish(std::string final_message) {
  const std::lock_guard lock(final_message_mutex_);
  final_message_ = std::move(final_message);
  stop_.write_end = {};
  if (!thread_.joinable()) start();
}

bool OutputRelay::lost_output() {
  if (thread_.joinable()) thread_.join();
  return out_.error != 0 && out_.error != EPIPE;
}

/// Returns false once it is `stopping` and nothing is left to read.
bool OutputRelay::copy_some(bool& stopping) {
  std::vector<pollfd> events;
  Deadline next = stopping ? Deadline::after({}) : Deadline();
  for (Source& source : sources_) {
    // Its writer then gets SIGPIPE, as it would without the launcher.
    if (source.sink->error == EPIPE) source.read_end = {};
    events.push_back({source.must_wait() ? -1 : source.read_end.get(), POLLIN, 0});
    if (source.show_by && !source.must_wait()) next = next.or_sooner(*source.show_by);
  }
  events.push_back({stopping ? -1 : stop_.read_end.get(), POLLIN, 0});
  for (const Sink* sink : {&out_, &err_}) {
    if (sink->exclusive)
      next = next.or_sooner(Deadline::after(kLongestWait - sink->exclusive->waited));
  }

  const auto start = std::chrono::steady_clock::now();
  const bool drained = !next.wait(events) && stopping;
  if (drained && !out_.exclusive && !err_.exclusive) return false;
  for (Sink* sink : {&out_, &err_}) {
    if (!sink->exclusive) continue;
    sink->exclusive->waited += std::chrono::steady_clock::now() - start;
    if (drained || sink->exclusive->waited >= kLongestWait) sink->exclusive.reset();
  }

  stopping = stopping || events.back().revents != 0;
  for (size_t i = 0; i < sources_.size(); ++i) {
    Source& source = sources_[i];
    if (events[i].revents != 0 && !source.must_wait()) take_from(source);
    if (source.show_by && source.show_by->passed() && !source.must_wait()) {
      pass_on(source, source.held.size());
    }
  }
  return true;
}

void OutputRelay::run() {
  for (bool stopping = false; copy_some(stopping);) {
  }
  for (Source& source : sources_) pass_on(source, source.held.size());

  const auto remark = [&](std::string_view text) {
    write_to(merged_ ? out_ : err_, fmt::format("oneside: {}\n", text), nullptr);
  };
  if (out_.error != 0 && out_.error != EPIPE) {
    remark(fmt::format("some of the job's output was lost: {}", std::strerror(out_.error)));
  }
  std::unique_lock lock(final_message_mutex_);
  const std::string final_message = final_message_;
  lock.unlock();
  if (!final_message.empty()) remark(final_message);
  finished_.write_end = {};
}

void OutputRelay::take_from(Source& source) {
  Sink& sink = *source.sink;
  char piece[64 * KiB];
  const ssize_t got = ::read(source.read_end.get(), piece, sizeof piece);
  if (got <= 0) {
    // An unfinished last line stays held, so that whole lines from other PEs need not follow it.
    source.read_end = {};
    sink.exclusive.reset();
    return;
  }
  if (source.writer == Writer::mpirun && mpirun_silenced_) return;
  source.held.append(piece, got);
  sink.held += got;
  if (const size_t newline = std::string_view(piece, got).rfind('\n');
      newline != std::string_view::npos) {
    pass_on(source, source.held.size() - got + newline + 1);
    source.was_exclusive = false;
    sink.exclusive.reset();
  } else if (sink.exclusive) {
    pass_on(source, source.held.size());
    sink.exclusive->bytes += got;
    if (sink.exclusive->bytes > kLongestLine) sink.exclusive.reset();
  }
  while (sink.held > kMostHeld && !sink.exclusive) pass_on_longest(sink);
  if (sink.terminal && !source.held.empty() && !source.show_by) {
    source.show_by = Deadline::after(kPromptDelay);
  }
}

void OutputRelay::pass_on_longest(Sink& sink) {
  Source& longest = *std::ranges::max_element(sources_, {}, [&](const Source& source) {
    return source.sink == &sink ? source.held.size() : 0;
  });
  if (longest.read_end && !std::exchange(longest.was_exclusive, true)) {
    sink.exclusive = {&longest, longest.held.size()};
  }
  pass_on(longest, longest.held.size());
}

void OutputRelay::pass_on(Source& source, size_t bytes) {
  source.show_by.reset();
  if (bytes == 0) return;
  write_to(*source.sink, std::string_view(source.held).substr(0, bytes), &source);
  source.held.erase(0, bytes);
  source.held.shrink_to_fit();
  source.sink->held -= bytes;
}

void OutputRelay::write_to(Sink& sink, std::string_view text, const Source* author) {
  const bool interrupts = sink.unfinished != nullptr && sink.unfinished != author;
  sink.unfinished = text.ends_with('\n') ? nullptr : author;
  for (std::string_view rest : {std::string_view(interrupts ? "\n" : ""), text}) {
    while (!rest.empty() && sink.error == 0) {
      const ssize_t written = ::write(sink.descriptor, rest.data(), rest.size());
      if (written >= 0) {
        rest.remove_prefix(written);
      } else if (errno == EAGAIN || errno == EINTR) {
        Deadline().wait(sink.descriptor, POLLOUT);
      } else {
        sink.error = errno;
      }
    }
  }
}

}  // namespace oneside
