#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "bootstrap/auth_listener.hpp"
#include "bootstrap/threads_as_pes.hpp"

namespace oneside::testing {
namespace {

/// A connection to the test's own bootstrap that has said nothing yet.
Socket stray_connection(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t size = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, 100);
  for (const Deadline deadline = Deadline::after(kLongEnough); !deadline.passed();) {
    Socket socket = Socket::create();
    if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0) return socket;
    Deadline::after(1ms).sleep();
  }
  return {};
}

bool is_dropped(const Socket& socket) { return Deadline::after(20s).wait(socket.get(), POLLRDHUP); }

/// PE 0 of 3 waits while each test calls on it, and the job must then start as usual.
class Authentication : public ::testing::Test {
 protected:
  void SetUp() override { pes.start(0, 3, check_numbers); }
  void TearDown() override {
    if (finished) return;
    pes.start(1, 3, check_numbers);
    pes.start(2, 3, check_numbers);
    EXPECT_THAT(pes.errors(), Each(""));
  }

  const Socket& stray() {
    return strays.emplace_back(stray_connection(socket_name(pes.credentials, Service::bootstrap)));
  }

  static std::string error_of_client(const JobCredentials& credentials, int pe, int n_pes) {
    return error_of([&] {
      const Bootstrap bootstrap({pe, n_pes, credentials, 0, ""}, kLongEnough);
    });
  }

  Pes pes;
  std::deque<Socket> strays;
  bool finished = false;
};

TEST_F(Authentication, SilentConnectionsDelayNobodyAndAreNotAllKept) {
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(stray());
  EXPECT_TRUE(is_dropped(strays.front()));
}

TEST_F(Authentication, HalfAHelloDelaysNobody) { EXPECT_TRUE(stray().send(bytes_of("oneside"))); }

TEST_F(Authentication, AMalformedHelloIsDropped) {
  const Socket& socket = stray();
  socket.send(bytes_of("GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"));
  EXPECT_TRUE(is_dropped(socket));
}

TEST_F(Authentication, AConnectionThatClosesIsForgotten) {
  EXPECT_TRUE(stray());
  strays.clear();
}

TEST_F(Authentication, AWrongKeyIsRefusedInEitherDirection) {
  JobCredentials wrong = pes.credentials;
  wrong.key.front() ^= 1;
  EXPECT_THAT(error_of_client(wrong, 1, 3), HasSubstr("refused PE 1's key"));

  JobCredentials other = JobCredentials::random();
  AuthListener impostor = AuthListener::open(other, Service::bootstrap).value();
  other.key.back() ^= 1;
  auto client = std::async(std::launch::async, error_of_client, other, 1, 2);
  while (client.wait_for(1ms) != std::future_status::ready) impostor.accept_ready();
  EXPECT_THAT(client.get(), HasSubstr("refused PE 1's key"));
}

TEST_F(Authentication, TwoHoldersOfARankEndTheJob) {
  pes.start(1, 3);
  pes.start(1, 3);
  EXPECT_THAT(pes.errors(), Each(HasSubstr("two processes claim to be PE 1")));
  finished = true;
}

TEST_F(Authentication, SoDoesASecondPeZero) {
  ASSERT_TRUE(stray());
  pes.start(0, 3);
  EXPECT_THAT(pes.errors(), Each(HasSubstr("two processes claim to be PE 0")));
  finished = true;
}

TEST_F(Authentication, ARankBeyondTheJobIsRejected) {
  EXPECT_THAT(error_of_client(pes.credentials, 5, 8),
              HasSubstr("has 3 PEs, and PE 5 that it has 8"));
}

TEST_F(Authentication, AnotherUserIsDroppedBeforeItSpeaks) {
  constexpr uid_t nobody = 65534;
  constexpr int cannot_switch = 77;
  ASSERT_TRUE(stray());
  const std::string name = socket_name(pes.credentials, Service::bootstrap);
  const pid_t child = ::fork();
  if (child == 0) {
    if (::geteuid() == nobody || ::setuid(nobody) != 0) ::_exit(cannot_switch);
    ::_exit(is_dropped(stray_connection(name)) ? 0 : 1);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == cannot_switch) GTEST_SKIP() << "only root can act as another user";
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace oneside::testing
