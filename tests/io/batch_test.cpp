#include <mutex>
#include <span>
#include <thread>

#include "io/fixture.hpp"

namespace oneside::testing {
namespace {

class Batches : public VariantTest {
 protected:
  static constexpr unsigned kCapacity = 40;

  Batches() { EXPECT_OK(cuFileBatchIOSetUp(&batch, kCapacity)); }
  ~Batches() override { cuFileBatchIODestroy(batch); }

  /// At the same offset in the file and the buffer, which is its cookie too.
  static CUfileIOParams_t request(CUfileOpcode_t opcode, CUfileHandle_t file, const Buffer& memory,
                                  size_t at, size_t bytes) {
    const auto offset = static_cast<off_t>(at);
    return {CUFILE_BATCH,
            {{memory.get(), offset, offset, bytes}},
            file,
            opcode,
            reinterpret_cast<void*>(at)};
  }

  CUfileError_t submit(std::vector<CUfileIOParams_t> requests) const {
    return cuFileBatchIOSubmit(batch, requests.size(), requests.data(), 0);
  }

  using Events = std::map<size_t, std::pair<CUfileStatus_t, ssize_t>>;

  Events take(unsigned least, unsigned room = kCapacity, timespec timeout = {60, 0}) const {
    std::vector<CUfileIOEvents_t> events(room);
    EXPECT_OK(cuFileBatchIOGetStatus(batch, least, &room, events.data(), &timeout));
    Events by_cookie;
    for (const CUfileIOEvents_t& event : std::span(events.data(), room)) {
      by_cookie[reinterpret_cast<size_t>(event.cookie)] = {event.status, event.ret};
    }
    EXPECT_EQ(by_cookie.size(), room);
    return by_cookie;
  }

  CUfileBatchHandle_t batch = nullptr;
};
FOR_EVERY_VARIANT(Batches);

TEST_P(Batches, WriteAndReadBackAndGiveEachEventOnce) {
  constexpr size_t kEach = 100'003;
  const std::string data = noise(kCapacity * kEach);
  const Handle file = open(O_RDWR | O_CREAT);
  const Buffer from = buffer(data.size()), to = buffer(data.size());
  from.set(data);
  for (const CUfileOpcode_t opcode : {CUFILE_WRITE, CUFILE_READ}) {
    std::vector<CUfileIOParams_t> requests;
    Events expected;
    for (size_t at = 0; at < data.size(); at += kEach) {
      requests.push_back(request(opcode, file, opcode == CUFILE_WRITE ? from : to, at, kEach));
      expected[at] = {CUFILE_COMPLETE, kEach};
    }
    EXPECT_OK(submit(requests));
    Events events = take(7, 7);
    EXPECT_EQ(events.size(), 7);
    events.merge(take(kCapacity));  // More than are left.
    EXPECT_EQ(events, expected);
    EXPECT_EQ(take(1), Events{});
  }
  EXPECT_TRUE(to.holds(data));
}

TEST_P(Batches, EachRequestHasItsOwnOutcome) {
  make(20000);
  const Handle file = open(O_RDONLY), full("/dev/full", O_WRONLY);
  const Buffer memory = buffer(30000);
  const Interception bad = failing("pread", 9000, EIO);
  EXPECT_OK(submit(
      {request(CUFILE_READ, file, memory, 0, 0), request(CUFILE_READ, file, memory, 9000, 5),
       request(CUFILE_READ, file, memory, 19000, 5000), request(CUFILE_WRITE, file, memory, 1, 5),
       request(CUFILE_WRITE, full, memory, 2, 5)}));
  EXPECT_EQ(take(5), (Events{{0, {CUFILE_COMPLETE, 0}},
                             {1, {CUFILE_FAILED, -EBADF}},
                             {2, {CUFILE_FAILED, -ENOSPC}},
                             {9000, {CUFILE_FAILED, -EIO}},
                             {19000, {CUFILE_COMPLETE, 1000}}}));
}

TEST_P(Batches, AMistakeStartsNothing) {
  make(100);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(100);
  const CUfileIOParams_t good = request(CUFILE_READ, file, memory, 0, 10);
  EXPECT_STATUS(submit({good, request(CUFILE_READ, nullptr, memory, 0, 1)}), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(submit({good, CUfileIOParams_t{}}), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(submit(std::vector(kCapacity + 1, good)), CU_FILE_INVALID_VALUE);
  EXPECT_EQ(take(1), Events{});
  EXPECT_TRUE(memory.holds(""));
  EXPECT_OK(submit(std::vector(kCapacity, request(CUFILE_READ, file, memory, 0, 0))));
  EXPECT_STATUS(submit({good}), CU_FILE_BATCH_FULL);
  cuFileBatchIODestroy(batch);
  EXPECT_STATUS(submit({good}), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(cuFileBatchIOSetUp(&batch, 0), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(cuFileBatchIOSetUp(&batch, 129), CU_FILE_INVALID_VALUE);
}

TEST_P(Batches, TimeOutAndCancelWhileTheDiskIsStuck) {
  constexpr size_t kEach = 1000;
  const std::string data = make(kCapacity * kEach);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(data.size());
  std::vector<CUfileIOParams_t> requests;
  for (size_t at = 0; at < data.size(); at += kEach) {
    requests.push_back(request(CUFILE_READ, file, memory, at, kEach));
  }
  std::timed_mutex disk;
  std::unique_lock stuck(disk);
  const Interception slow([&](SystemCall&) {
    const std::unique_lock held(disk, std::chrono::seconds(60));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return 0;
  });
  EXPECT_OK(submit(requests));
  EXPECT_EQ(take(0), Events{});
  EXPECT_EQ(take(1, 1, {0, 20'000'000}), Events{});
  std::jthread canceller([&] { EXPECT_OK(cuFileBatchIOCancel(batch)); });
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  stuck.unlock();
  canceller.join();

  const Events events = take(0);
  EXPECT_EQ(events.size(), kCapacity);
  std::string expected = data;
  for (const auto& [at, event] : events) {
    if (event.first == CUFILE_CANCELED) expected.replace(at, kEach, kEach, Buffer::kBlank);
  }
  EXPECT_NE(expected, data);
  EXPECT_TRUE(memory.holds(expected));
  EXPECT_OK(submit({requests[0]}));
  EXPECT_EQ(take(1), (Events{{0, {CUFILE_COMPLETE, kEach}}}));
}

}  // namespace
}  // namespace oneside::testing
