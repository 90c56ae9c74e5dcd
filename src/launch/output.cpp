#include "launch/output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <cstdlib>
#include <cstring>

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// A longer line is passed on in pieces.
constexpr size_t kLongestLine = 64 * MiB;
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

OutputRelay::Inlets OutputRelay::add_process(Writer writer) {
  return {add_source(out_, writer), merged_ ? Descriptor() : add_source(err_, writer)};
}

void OutputRelay::start() {
  thread_ = std::thread([this] { run(); });
}

void OutputRelay::finish(std::string last_word) {
  const std::lock_guard lock(last_word_mutex_);
  last_word_ = std::move(last_word);
  stop_.write_end = {};
  if (!thread_.joinable()) start();
}

bool OutputRelay::lost_output() {
  if (thread_.joinable()) thread_.join();
  return out_.error != 0 && out_.error != EPIPE;
}

void OutputRelay::run() {
  for (bool stopping = false;;) {
    std::vector<pollfd> events;
    Deadline next = stopping ? Deadline::after({}) : Deadline();
    for (Source& source : sources_) {
      // Its writer then gets SIGPIPE, as it would without the launcher.
      if (source.sink->error == EPIPE) source.outlet = {};
      events.push_back({source.outlet.get(), POLLIN, 0});
      if (source.show_by) next = next.or_sooner(*source.show_by);
    }
    events.push_back({stopping ? -1 : stop_.read_end.get(), POLLIN, 0});
    if (!next.wait(events) && stopping) break;
    stopping = stopping || events.back().revents != 0;
    for (size_t i = 0; i < sources_.size(); ++i) {
      Source& source = sources_[i];
      if (events[i].revents != 0) take_from(source);
      if (source.show_by && source.show_by->passed()) pass_on(source, source.held.size());
    }
  }
  for (Source& source : sources_) pass_on(source, source.held.size());

  const auto remark = [&](std::string_view text) {
    write_to(merged_ ? out_ : err_, fmt::format("oneside: {}\n", text), nullptr);
  };
  if (out_.error != 0 && out_.error != EPIPE) {
    remark(fmt::format("some of the job's output was lost: {}", std::strerror(out_.error)));
  }
  std::unique_lock lock(last_word_mutex_);
  const std::string last_word = last_word_;
  lock.unlock();
  if (!last_word.empty()) remark(last_word);
  finished_.write_end = {};
}

void OutputRelay::take_from(Source& source) {
  char piece[64 * KiB];
  const ssize_t got = ::read(source.outlet.get(), piece, sizeof piece);
  if (got <= 0) {
    // An unfinished last line stays held, so that whole lines from other PEs need not follow it.
    source.outlet = {};
    return;
  }
  if (source.writer == Writer::mpirun && mpirun_silenced_) return;
  source.held.append(piece, got);
  if (const size_t newline = std::string_view(piece, got).rfind('\n');
      newline != std::string_view::npos) {
    pass_on(source, source.held.size() - got + newline + 1);
  }
  if (source.held.size() >= kLongestLine) pass_on(source, source.held.size());
  if (source.sink->terminal && !source.held.empty() && !source.show_by) {
    source.show_by = Deadline::after(kPromptDelay);
  }
}

void OutputRelay::pass_on(Source& source, size_t bytes) {
  source.show_by.reset();
  if (bytes == 0) return;
  write_to(*source.sink, std::string_view(source.held).substr(0, bytes), &source);
  source.held.erase(0, bytes);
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
