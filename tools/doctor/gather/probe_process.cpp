#include "doctor/gather/probe_process.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <cstdio>

#include "doctor/capture.hpp"

namespace oneside::doctor {
namespace {

void run_probe(const std::function<Facts()>& fetch, Descriptor reply) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // A child stuck in the kernel must not keep the doctor's output open.
  const int nowhere = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);
  // The pipe closes on return, so the doctor need not wait for a driver to let the child exit.
  ::dprintf(reply.get(), "%s", encode(fetch()).c_str());
}

}  // namespace

ProbeProcess::ProbeProcess(const std::function<Facts()>& fetch) {
  try {
    Pipe pipe = Pipe::create();
    reply_ = std::move(pipe.read_end);
    child_.emplace([&] { run_probe(fetch, std::move(pipe.write_end)); });
  } catch (const Error&) {
    child_.reset();
  }
}

ProbeStatus ProbeProcess::collect(Deadline deadline, Facts& facts) const {
  if (!child_) return ProbeStatus::not_asked;
  const std::optional<std::string> reply = read_to_end(reply_, deadline);
  if (!reply) return ProbeStatus::too_slow;
  try {
    facts = decode(*reply, facts);
  } catch (const Error&) {
    return ProbeStatus::crashed;
  }
  return ProbeStatus::given;
}

}  // namespace oneside::doctor
