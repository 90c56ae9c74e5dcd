#include "event_file.hpp"

#include <fcntl.h>
#include <sys/socket.h>

namespace soft_nic {

EventFile::EventFile(size_t event_bytes) : event_bytes_(event_bytes) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) throw Refusal{errno};
  reader_ = File(ends[0]);
  writer_ = File(ends[1]);
}

int EventFile::open() const {
  const int fd = ::fcntl(reader_.get(), F_DUPFD_CLOEXEC, 0);
  if (fd < 0) throw Refusal{errno};
  return fd;
}

void EventFile::raise(uint64_t element, uint32_t type) {
  waiting_.push_back({element, type, 0});
  ++raised_[element];
  flush();
}

void EventFile::flush() {
  while (!waiting_.empty() &&
         ::send(writer_.get(), &waiting_.front(), event_bytes_, MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
    waiting_.pop_front();
  }
}

uint32_t EventFile::withdraw(uint64_t element) {
  const auto raised = raised_.extract(element);
  if (raised.empty()) return 0;
  Event event{};
  for (size_t i = 0; ::recv(reader_.get(), &event, event_bytes_, MSG_DONTWAIT) > 0; ++i) {
    waiting_.insert(waiting_.begin() + i, event);
  }
  const size_t unread = std::erase_if(waiting_, [&](auto& one) { return one.element == element; });
  flush();
  return raised.mapped() - unread;
}

}  // namespace soft_nic
