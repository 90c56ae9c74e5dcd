#include "doctor/gather/probe_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "doctor/capture.hpp"
#include "doctor/files.hpp"

namespace oneside::doctor {
namespace {

[[noreturn]] void run_child(const std::function<Facts()>& fetch, int reply) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // A child stuck in the kernel must not keep the doctor's output open.
  const int nowhere = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);
  try {
    const std::string capture = encode(fetch());
    ::dup2(reply, STDOUT_FILENO);
    write_output("-", capture + '\0');
  } catch (const std::exception&) {
    ::_exit(1);
  }
  ::_exit(0);
}

}  // namespace

ProbeProcess::ProbeProcess(const std::function<Facts()>& fetch) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return;
  reply_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  child_ = ::fork();
  if (child_ == 0) run_child(fetch, childs_end.get());
}

ProbeProcess::~ProbeProcess() {
  if (child_ < 0) return;
  ::kill(child_, SIGKILL);
  // A driver can take seconds to let a process go.
  ::waitpid(child_, nullptr, WNOHANG);
}

Answer ProbeProcess::collect(Deadline deadline, Facts& facts) const {
  if (child_ < 0) return Answer::not_asked;
  std::string capture;
  while (!capture.ends_with('\0')) {
    if (!deadline.wait(reply_.get(), POLLIN)) return Answer::too_slow;
    char block[16 * KiB];
    const ssize_t got = ::read(reply_.get(), block, sizeof block);
    if (got <= 0) return Answer::crashed;
    capture.append(block, got);
  }
  capture.pop_back();
  try {
    facts = decode(capture, facts);
  } catch (const Error&) {
    return Answer::crashed;
  }
  return Answer::given;
}

}  // namespace oneside::doctor
