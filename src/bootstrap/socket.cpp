#include "bootstrap/socket.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>
#include <mutex>

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

/// The kernel's SCM_MAX_FD.
constexpr size_t kFilesPerMessage = 253;

struct OpenSockets {
  std::mutex mutex;
  std::vector<int> descriptors;
  unsigned generation = 0;
};

OpenSockets& open_sockets() {
  // Never destroyed: a job may end from an exit handler.
  static OpenSockets* const sockets = [] {
    ::pthread_atfork([] { open_sockets().mutex.lock(); }, [] { open_sockets().mutex.unlock(); },
                     [] {
                       OpenSockets& inherited = open_sockets();
                       for (const int descriptor : inherited.descriptors) ::close(descriptor);
                       inherited.descriptors.clear();
                       ++inherited.generation;
                       inherited.mutex.unlock();
                     });
    return new OpenSockets;
  }();
  return *sockets;
}

/// What a socket says when the other end has gone, or cannot be reached.
bool means_gone(int error) {
  constexpr std::array errors{EPIPE,        ECONNRESET, ENOTCONN,     ECONNREFUSED,
                              ECONNABORTED, ETIMEDOUT,  EHOSTUNREACH, ENETUNREACH,
                              ENETDOWN,     EHOSTDOWN,  EACCES};
  return std::ranges::count(errors, error) != 0;
}

/// One message of files. Its text has a byte for each place, which says if a file fills it.
struct FileMessage {
  explicit FileMessage(size_t places) : text{present, places} {
    header.msg_iov = &text;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  char present[kFilesPerMessage] = {};
  iovec text;
  alignas(cmsghdr) char control[CMSG_SPACE(kFilesPerMessage * sizeof(int))] = {};
  msghdr header{};
};

template <class File, class Transfer>
bool in_batches(std::span<File> files, Transfer transfer) {
  for (size_t at = 0; at < files.size(); at += kFilesPerMessage) {
    if (!transfer(files.subspan(at, std::min(kFilesPerMessage, files.size() - at)))) return false;
  }
  return true;
}

}  // namespace

bool Socket::worth_retrying(ssize_t result, short event, Deadline deadline) const {
  if (result == 0 || means_gone(errno)) return false;
  if (errno != EAGAIN && errno != EINTR) fail_errno("talk to another process of the job");
  if (!should_abort_) return deadline.wait(fd_, event);
  while (!deadline.or_sooner(Deadline::after(250ms)).wait(fd_, event)) {
    if (deadline.passed() || should_abort_(*this)) return false;
  }
  return true;
}

bool Socket::send_batch(std::span<const int> files, Deadline deadline) const {
  FileMessage message(files.size());
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  size_t bytes = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i] < 0) continue;
    message.present[i] = 1;
    std::memcpy(CMSG_DATA(rights) + bytes, &files[i], sizeof(int));
    bytes += sizeof(int);
  }
  rights->cmsg_len = CMSG_LEN(bytes);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  message.header.msg_controllen = bytes == 0 ? 0 : CMSG_SPACE(bytes);

  // A user may have only `ulimit -n` files in flight; room comes as other PEs take theirs.
  const Deadline congestion = Deadline::after(30s);
  while (true) {
    const ssize_t sent = ::sendmsg(fd_, &message.header, MSG_NOSIGNAL);
    if (sent > 0) {
      return send(std::as_bytes(std::span(message.present, files.size())).subspan(sent), deadline);
    }
    if (errno == ETOOMANYREFS && !congestion.passed()) {
      Deadline::after(1ms).sleep();
    } else if (!worth_retrying(sent, POLLOUT, deadline)) {
      return false;
    }
  }
}

bool Socket::receive_batch(std::span<Descriptor> files, Deadline deadline) const {
  FileMessage message(files.size());
  ssize_t got = 0;
  while ((got = ::recvmsg(fd_, &message.header, MSG_CMSG_CLOEXEC)) <= 0) {
    if (!worth_retrying(got, POLLIN, deadline)) return false;
  }
  std::vector<Descriptor> received;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header)) {
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int file = -1;
      std::memcpy(&file, CMSG_DATA(rights) + at, sizeof file);
      received.emplace_back(file);
    }
  }
  const std::span present(message.present, files.size());
  if (!receive(std::as_writable_bytes(present).subspan(got), deadline)) return false;
  auto next = received.begin();
  for (size_t i = 0; i < files.size(); ++i) {
    if (present[i] == 0) continue;
    if (next == received.end()) {
      errno = EMFILE;  // The kernel drops the files that do not fit.
      fail_errno("receive the other PEs' memory");
    }
    files[i] = std::move(*next++);
  }
  return true;
}

template <class Open>
Socket Socket::track(Open open) {
  OpenSockets& sockets = open_sockets();
  const std::lock_guard no_fork(sockets.mutex);
  Socket socket;
  socket.fd_ = open();
  socket.generation_ = sockets.generation;
  if (socket.fd_ >= 0) sockets.descriptors.push_back(socket.fd_);
  return socket;
}

Socket Socket::create(int family) {
  Socket socket = track([=] { return ::socket(family, SOCK_STREAM | kSocketFlags, 0); });
  if (!socket && errno != EAFNOSUPPORT) fail_errno("open a socket");
  return socket;
}

Socket Socket::share(Descriptor copy) {
  Socket socket = track([&] { return copy.release(); });
  socket.shared_ = true;
  return socket;
}

Socket Socket::accept() const {
  return track([&] { return ::accept4(fd_, nullptr, nullptr, kSocketFlags); });
}

void Socket::swap(Socket& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(generation_, other.generation_);
  std::swap(shared_, other.shared_);
  std::swap(should_abort_, other.should_abort_);
}

Descriptor Socket::release() {
  if (!*this) return {};
  OpenSockets& sockets = open_sockets();
  const std::lock_guard no_fork(sockets.mutex);
  std::erase(sockets.descriptors, fd_);
  return Descriptor(std::exchange(fd_, -1));
}

Socket::~Socket() {
  if (!*this) return;
  OpenSockets& sockets = open_sockets();
  const std::lock_guard no_fork(sockets.mutex);
  std::erase(sockets.descriptors, fd_);
  // A child between vfork and exec still holds a copy.
  if (!shared_) ::shutdown(fd_, SHUT_RDWR);
  ::close(fd_);
}

int Socket::get() const { return generation_ == open_sockets().generation ? fd_ : -1; }

bool Socket::peer_is_same_user() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

bool Socket::send(std::span<const std::byte> data, Deadline deadline) const {
  while (*this && !data.empty()) {
    const ssize_t sent = ::send(fd_, data.data(), data.size(), MSG_NOSIGNAL);
    if (sent > 0) {
      data = data.subspan(sent);
    } else if (!worth_retrying(sent, POLLOUT, deadline)) {
      break;
    }
  }
  return data.empty();
}

bool Socket::receive(std::span<std::byte> data, Deadline deadline) const {
  while (*this && !data.empty()) {
    const ssize_t got = ::recv(fd_, data.data(), data.size(), 0);
    if (got > 0) {
      data = data.subspan(got);
    } else if (!worth_retrying(got, POLLIN, deadline)) {
      break;
    }
  }
  return data.empty();
}

bool Socket::send_files(std::span<const int> files, Deadline deadline) const {
  return *this && in_batches(files, [&](auto batch) { return send_batch(batch, deadline); });
}

bool Socket::receive_files(std::span<Descriptor> files, Deadline deadline) const {
  return *this && in_batches(files, [&](auto batch) { return receive_batch(batch, deadline); });
}

void Socket::shut_down() const { ::shutdown(get(), SHUT_WR); }

void make_room_for_files(size_t count) {
  // Most jobs take a small share of the limit, and leave it alone for programs that use select().
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || count <= limit.rlim_cur / 4) return;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, limit.rlim_cur + count);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace oneside
