// Every PE of a job runs these, in one directory that all share. jobs_test.cpp starts them.

#include <nvshmem.h>
#include <shmemx.h>
#include <sys/stat.h>

#include <csignal>
#include <mutex>

#include "io/fixture.hpp"

namespace oneside::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kRoom = 9 * MiB;
constexpr nvshmem_team_t kWorld = NVSHMEM_TEAM_WORLD;

class InJob : public ::testing::Test {
 protected:
  InJob() { blank(); }
  ~InJob() override { nvshmem_free(heap); }

  /// PE 0 does it, while the others wait.
  void once(const std::function<void()>& act) const {
    nvshmem_barrier_all();
    if (me == 0) act();
    nvshmem_barrier_all();
  }
  std::string make(size_t bytes) const {
    std::string data = noise(bytes);
    once([&] { write_file("file", data); });
    return data;
  }
  void set(std::string_view bytes) const {
    nvshmem_putmem(heap, bytes.data(), bytes.size(), me);
    nvshmem_quiet();
  }
  void blank() const { set(std::string(kRoom, '.')); }
  ::testing::AssertionResult holds(std::string_view bytes, size_t at = 0) const {
    std::string contents(kRoom, ' ');
    nvshmem_getmem(contents.data(), heap, kRoom, me);
    return same(contents, std::string(kRoom, '.').replace(at, bytes.size(), bytes));
  }

  const int me = nvshmem_my_pe();
  const int n = nvshmem_n_pes();
  const bool last = me == n - 1;
  char* const heap = static_cast<char*>(nvshmem_malloc(kRoom));
};

using Load = InJob;

TEST_F(Load, GivesEveryPeAnyPartOfTheFile) {
  const std::string data = make(kRoom - 4000);
  const std::pair<size_t, size_t> parts[] = {{0, 0},           {7, 1},          {4090, 9},
                                             {0, 8192},        {4097, 5 * MiB}, {0, SIZE_MAX},
                                             {3 * MiB, kRoom}, {kRoom, 5}};
  for (const auto& [offset, size] : parts) {
    blank();
    const std::string part = data.substr(std::min(offset, data.size()), size);
    EXPECT_EQ(nvshmemx_file_load(kWorld, heap + 3, size, "file", offset), part.size());
    EXPECT_TRUE(holds(part, 3)) << size << " from " << offset;
  }
}

TEST_F(Load, ReadsOnlyThisPesShareEvenOfALongFile) {
  constexpr size_t kLong = 200 * MiB;
  const size_t bytes = n == 2 ? 2 * kLong : kRoom;
  const std::string end = noise(5000);
  once([&] {
    const Handle file("file", O_WRONLY | O_CREAT | O_TRUNC);
    for (const size_t at : {bytes / 2 - 2000, bytes - 5000})
      cuFileWrite(file, end.data(), 5000, at, 0);
  });
  char* const room = static_cast<char*>(nvshmem_malloc(bytes));
  const Traffic traffic;
  EXPECT_EQ(nvshmemx_file_load(kWorld, room, bytes, "file", 0), bytes);
  EXPECT_NEAR(traffic.buffered + traffic.direct, static_cast<double>(bytes) / n, 65536);
  for (const size_t at : {bytes / 2 - 2000, bytes - 5000}) {
    std::string got(5000, ' ');
    nvshmem_getmem(got.data(), room + at, got.size(), me);
    EXPECT_TRUE(same(got, end));
  }
  nvshmem_free(room);
}

TEST_F(Load, FailsAlikeEverywhereAndTheJobGoesOn) {
  const std::string data = make(kRoom);
  char local[8];
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, last ? "absent" : "file", 0), ENOENT);
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, ".", 0), EISDIR);
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, last ? nullptr : "file", 0), EINVAL);
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, last ? local : heap, 8, "file", 0), EINVAL);
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, "file", -1), EINVAL);
  if (n > 1) {
    once([] { write_file("other", "abc"); });
    EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, "file", me), EINVAL);
    EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8 + me, "file", 0), EINVAL);
    EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap + me, 8, "file", 0), EINVAL);
    EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, last ? "other" : "file", 0), EINVAL);
  }
  EXPECT_TRUE(holds(""));
  {
    const Interception bad = failing("pread", kRoom - 1, EIO);
    EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, kRoom, "file", 0), EIO);
  }
  EXPECT_EQ(nvshmemx_file_load(kWorld, heap, kRoom, "file", 0), kRoom);
  EXPECT_TRUE(holds(data));
  const Interception shrinking([](SystemCall&) { return ::truncate("file", 100); });
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, kRoom, "file", 0), EIO);
}

TEST_F(Load, AndSaveKeepToTheirTeams) {
  nvshmem_team_t pair = 0, alternate = 0;
  ASSERT_EQ(nvshmem_team_split_2d(kWorld, 2, nullptr, 0, &pair, nullptr, 0, &alternate), 0);
  const std::string name = "team" + std::to_string(me % 2);
  std::string expected;
  for (int pe = me % 2; pe < n; pe += 2) expected += noise(30001, pe);
  EXPECT_EQ(nvshmemx_file_save(alternate, noise(30001, me).data(), 30001, name.c_str()),
            expected.size());
  EXPECT_EQ(nvshmemx_file_load(alternate, heap, kRoom, name.c_str(), 0), expected.size());
  EXPECT_TRUE(holds(expected));
  nvshmem_team_destroy(pair);
  nvshmem_team_destroy(alternate);
}

TEST_F(Load, AndCuFileReachTheHeap) {
  const std::string data = make(kRoom);
  const Handle file("file", O_RDONLY);
  EXPECT_OK(cuFileBufRegister(heap, kRoom, 0));
  EXPECT_EQ(cuFileRead(file, heap, kRoom - 1, 1, 1), kRoom - 1);
  EXPECT_OK(cuFileBufDeregister(heap));
  EXPECT_TRUE(holds(data.substr(1), 1));
}

class Save : public InJob {
 protected:
  Save() {
    once([] {
      fs::remove_all("saves");
      fs::create_directory("saves");
      write_file(kPath, "old");
    });
  }

  void expect_unchanged() const {
    EXPECT_EQ(read_file(kPath), "old");
    EXPECT_EQ(listing("saves"), "file");
    nvshmem_barrier_all();
  }

  static constexpr const char* kPath = "saves/file";
};

TEST_F(Save, JoinsPartsOfAnySizeInRankOrder) {
  for (const size_t unit : {size_t{0}, size_t{1}, size_t{4096}, 2 * MiB + 77}) {
    const auto part = [&](int pe) { return noise((pe + 1) % 3 * unit, pe); };
    std::string expected;
    for (int pe = 0; pe < n; ++pe) expected += part(pe);
    set("." + part(me));
    EXPECT_EQ(nvshmemx_file_save(kWorld, heap + 1, part(me).size(), kPath), expected.size());
    EXPECT_TRUE(same(read_file(kPath), expected)) << unit;
    EXPECT_EQ(listing("saves"), "file");
  }
}

TEST_F(Save, KeepsLinksAndPermissionsAndTakesLongNames) {
  const std::string name = "saves/" + std::string(255, 'x');
  once([] {
    fs::create_symlink("file", "saves/link");
    ::chmod(kPath, 0640);
  });
  EXPECT_EQ(nvshmemx_file_save(kWorld, "n", 1, "saves/link"), n);
  EXPECT_TRUE(fs::is_symlink("saves/link"));
  EXPECT_EQ(read_file(kPath), std::string(n, 'n'));
  EXPECT_EQ(fs::status(kPath).permissions(), static_cast<fs::perms>(0640));
  EXPECT_EQ(nvshmemx_file_save(kWorld, "n", 1, name.c_str()), n);
}

TEST_F(Save, LeavesTheOldFileWhateverFails) {
  const std::pair<std::string_view, int> faults[] = {
      {"pwrite", ENOSPC}, {"fdatasync", EIO}, {"fsync", EDQUOT}, {"rename", EACCES}};
  for (const auto& fault : faults) {
    const bool mine = last || fault.first == "fsync" || fault.first == "rename";
    const Interception bad(
        [&](SystemCall& call) { return mine && call.name == fault.first ? fault.second : 0; });
    EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 5 * MiB, kPath), fault.second);
    expect_unchanged();
  }
  once([] { ::mkfifo("pipe", 0600); });
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 8, "pipe"), EINVAL);
  EXPECT_ERRNO(nvshmemx_file_load(kWorld, heap, 8, "pipe", 0), ESPIPE);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 8, "saves"), EISDIR);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 8, "absent/file"), ENOENT);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 8, ""), ENOENT);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, last ? nullptr : heap, 8, kPath), EINVAL);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 1024 * GiB, kPath), EINVAL);
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, &n, SIZE_MAX, kPath), EINVAL);
  if (n > 1) EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, 8, last ? "other" : kPath), ENOENT);
  expect_unchanged();
}

TEST_F(Save, ByTwoTeamsNeverGivesALoadAMixture) {
  nvshmem_team_t pair = 0, alternate = 0;
  ASSERT_EQ(nvshmem_team_split_2d(kWorld, 2, nullptr, 0, &pair, nullptr, 0, &alternate), 0);
  for (int i = 0; i < 15; ++i) {
    const std::string part(40000 / nvshmem_team_n_pes(pair),
                           static_cast<char>('A' + me / 2 * 15 + i));
    ASSERT_EQ(nvshmemx_file_save(pair, part.data(), part.size(), kPath), 40000);
    ASSERT_EQ(nvshmemx_file_load(pair, heap, kRoom, kPath, 0), 40000);
    EXPECT_TRUE(holds(std::string(40000, nvshmem_char_g(heap, me))));
  }
  nvshmem_team_destroy(pair);
  nvshmem_team_destroy(alternate);
}

TEST(OpenShmem, LoadsIntoStaticVariablesAndSavesThem) {
  static char variable[20000];
  shmem_init();
  const std::string data = noise(sizeof variable);
  const size_t each = sizeof variable / shmem_n_pes(), all = each * shmem_n_pes();
  EXPECT_EQ(shmemx_file_save(SHMEM_TEAM_WORLD, &data[each * shmem_my_pe()], each, "static"), all);
  EXPECT_EQ(shmemx_file_load(SHMEM_TEAM_WORLD, variable, sizeof variable, "static", 0), all);
  EXPECT_TRUE(same({variable, all}, data.substr(0, all)));
  EXPECT_ERRNO(shmemx_file_load(SHMEM_TEAM_WORLD, variable, 1, "absent", 0), ENOENT);
  shmem_finalize();
}

// These need what jobs_test.cpp sets up for each.

using SpecialSetup = InJob;

TEST_F(SpecialSetup, OnAFullDisk) {
  once([] { write_file("file", "old"); });
  EXPECT_ERRNO(nvshmemx_file_save(kWorld, heap, kRoom, "file"), ENOSPC);
  EXPECT_EQ(read_file("file"), "old");
  EXPECT_EQ(listing("."), "file");
  once([&] {
    EXPECT_ERRNO(cuFileWrite(Handle("more", O_WRONLY | O_CREAT), heap, kRoom, 0, 0), ENOSPC);
  });
}

TEST_F(SpecialSetup, KilledInASave) {
  int calls_left = std::atoi(std::getenv("CALLS"));
  const bool doomed = me == std::atoi(std::getenv("VICTIM"));
  std::mutex mutex;
  const Interception fate([&](SystemCall&) {
    const std::lock_guard lock(mutex);
    return doomed && calls_left-- == 0 ? ::raise(SIGKILL) : 0;
  });
  set(noise(3 * MiB + 1, me));
  EXPECT_GT(nvshmemx_file_save(kWorld, heap, 3 * MiB + 1, "file"), 0);
}

}  // namespace
}  // namespace oneside::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  nvshmem_init();
  const int status = RUN_ALL_TESTS();
  nvshmem_finalize();
  return status;
}
