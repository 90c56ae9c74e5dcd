#include "fabric.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

namespace soft_nic {
namespace {

constexpr uint32_t kProcessLimit = 1U << (24 - kLocalQpBits);
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

/// Such locks end with their process, and are not inherited by a child.
bool lock_byte(const File& file, int command, short type, off_t byte) {
  struct flock range {};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  return ::fcntl(file.get(), command, &range) == 0;
}

sockaddr_un socket_address(uint32_t process) {
  sockaddr_un address{AF_UNIX, {}};
  text(job_directory(), "/nic", process).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace

void Link::send(Header header, std::string_view payload) {
  if (closed()) return;
  header.payload_bytes = payload.size();
  out_.append(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
}

void Link::flush() {
  if (out_.empty() || closed()) return;
  const ssize_t sent = ::send(socket_.get(), out_.data(), out_.size(), MSG_NOSIGNAL);
  // A link is closed only by reading, since the peer's last packets may still be in it.
  if (sent >= 0 || errno != EAGAIN) out_.erase(0, sent >= 0 ? sent : out_.size());
}

void Link::fill() {
  static char block[4 * kPacketBytes];
  const ssize_t got = ::recv(socket_.get(), block, sizeof block, 0);
  if (got > 0) in_.append(block, got);
  if (got == 0 || (got < 0 && errno != EAGAIN)) socket_ = File();
}

Fabric::Fabric()
    : locks_(::open(text(job_directory(), "/locks").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      listener_(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0)) {
  do {
    if (++process_ == kProcessLimit) refuse(EUSERS, "too many processes have devices open");
  } while (!lock_byte(locks_, F_SETLK, F_WRLCK, process_));
  const sockaddr_un address = socket_address(process_);
  ::unlink(address.sun_path);
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), kProcessLimit) != 0) {
    const int error_number = errno;
    refuse(error_number, text("cannot listen at ", address.sun_path));
  }
}

std::shared_ptr<Link> Fabric::link_to(uint32_t qp_number) {
  const uint32_t process = qp_number >> kLocalQpBits;
  std::shared_ptr<Link>& link = opened_[process];
  if (link && !link->closed()) return link;
  const int fd = ::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  if (fd < 0) give_up(text("cannot make a socket: ", std::strerror(errno)));
  File socket(fd);
  const sockaddr_un address = socket_address(process);
  if (::connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return std::make_shared<Link>();
  }
  return link = links_.emplace_back(std::make_shared<Link>(std::move(socket)));
}

void Fabric::wait(Microseconds limit) {
  const timespec timeout{0, std::chrono::nanoseconds(limit).count()};
  ::ppoll(polled_.data(), polled_.size(), &timeout, nullptr);
}

void Fabric::receive(const std::function<void(Packet)>& deliver) {
  for (size_t i = 1; i < polled_.size(); ++i) {
    if ((polled_[i].revents & ~POLLOUT) == 0) continue;
    const std::shared_ptr<Link> link = links_[i - 1];
    link->fill();
    std::string_view rest = link->in_;
    for (Header header; rest.size() >= sizeof header;) {
      std::memcpy(&header, rest.data(), sizeof header);
      if (rest.size() < sizeof header + header.payload_bytes) break;
      deliver({header, std::string(rest.substr(sizeof header, header.payload_bytes)), link});
      rest.remove_prefix(sizeof header + header.payload_bytes);
    }
    link->in_.erase(0, link->in_.size() - rest.size());
  }
  if (polled_.empty() || polled_[0].revents == 0) return;
  const int fd = ::accept4(listener_.get(), nullptr, nullptr, kSocketFlags);
  if (fd >= 0) links_.push_back(std::make_shared<Link>(File(fd)));
  if (fd < 0 && errno == EMFILE) give_up("cannot accept a link: too many open files");
}

void Fabric::flush() {
  std::erase_if(links_, [](const auto& link) { return link->closed(); });
  polled_.assign(1, {listener_.get(), POLLIN, 0});
  for (const auto& link : links_) {
    link->flush();
    const short events = link->out_.empty() ? POLLIN : POLLIN | POLLOUT;
    polled_.push_back({link->socket_.get(), events, 0});
  }
}

void Fabric::close_all() {
  for (const auto& link : links_) link->socket_ = File();
  listener_ = File();
  locks_ = File();
}

void Fabric::exclusively(int device, const std::function<void()>& action) const {
  const auto release = [&](const File* file) {
    lock_byte(*file, F_SETLK, F_UNLCK, kProcessLimit + device);
  };
  lock_byte(locks_, F_SETLKW, F_WRLCK, kProcessLimit + device);
  const std::unique_ptr<const File, decltype(release)> held(&locks_, release);
  action();
}

}  // namespace soft_nic
