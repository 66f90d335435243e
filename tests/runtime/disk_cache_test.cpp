// The disk cache under damage, bad permissions, full disks and competing writers.
#include "runtime/disk_cache.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "runtime/scoped.hpp"

namespace estoc::testing {
namespace {

namespace fs = std::filesystem;
using runtime::cache_folder;
using runtime::DiskCache;

class StoredEntry : public ::testing::Test {
 protected:
  StoredEntry() {
    cache.store("key", value);
    entry = folder.files().at(0);
  }

  const std::string value{"a\0value", 7};
  TemporaryFolder folder;
  DiskCache cache{folder.path()};
  fs::path entry;
};

TEST_F(StoredEntry, LoadsOnlyUnderItsKey) {
  EXPECT_EQ(DiskCache(folder.path()).load("key"), value);
  EXPECT_EQ(cache.load("ke"), std::nullopt);
  EXPECT_EQ(folder.files().size(), 1);
}

TEST_F(StoredEntry, IsRefusedAfterAnyCutOrChangedByte) {
  const std::string whole = read_file(entry);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at), whole + whole[at]}) {
      std::ofstream(entry, std::ios::binary) << damaged;
      EXPECT_EQ(cache.load("key"), std::nullopt) << "byte " << at;
    }
  }
  cache.store("key", value);
  EXPECT_EQ(cache.load("key"), value);
}

TEST_F(StoredEntry, IsRefusedUnderAnotherKeysName) {
  const TemporaryFolder other;
  DiskCache(other.path()).store("yek", "x");
  fs::rename(entry, other.files().at(0));
  EXPECT_EQ(DiskCache(other.path()).load("yek"), std::nullopt);
}

TEST_F(StoredEntry, IsRefusedWhereOthersCanWrite) {
  for (const fs::path& path : {entry, folder.path()}) {
    for (const fs::perms loose : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, loose, fs::perm_options::add);
      EXPECT_EQ(cache.load("key"), std::nullopt) << path;
      fs::permissions(path, loose, fs::perm_options::remove);
      EXPECT_EQ(cache.load("key"), value) << path;
    }
  }
}

TEST_F(StoredEntry, IsRefusedIfAnotherUserOwnsIt) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a file away";
  for (const fs::path& path : {entry, folder.path()}) {
    ASSERT_EQ(chown(path.c_str(), 12345, 12345), 0);
    EXPECT_EQ(cache.load("key"), std::nullopt) << path;
    ASSERT_EQ(chown(path.c_str(), 0, 0), 0);
  }
}

TEST_F(StoredEntry, MayBeShippedByAnyUserButSaysIfOthersCanWrite) {
  const DiskCache shipped = DiskCache::shipped(folder.path());
  for (const fs::path& path : {entry, folder.path()}) {
    ASSERT_EQ(chown(path.c_str(), geteuid() == 0 ? 12345 : geteuid(), getegid()), 0);
  }
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(shipped.load("key"), value);
  EXPECT_EQ(shipped.load("another key"), std::nullopt);
  fs::permissions(entry, fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(shipped.load("key"), std::nullopt);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "estoc: the kernels in " + folder.path().string() +
                " are not used: others than the folder's owner can write to them\n");
}

TEST_F(StoredEntry, LoadsFromAReadOnlyFolder) {
  fs::permissions(folder.path(), fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_EQ(cache.load("key"), value);
  fs::permissions(folder.path(), fs::perms::owner_all);
}

TEST_F(StoredEntry, MayBeReplacedByAPipeOrAFolder) {
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), S_IRWXU), 0);
  EXPECT_EQ(cache.load("key"), std::nullopt);
  fs::remove(entry);
  fs::create_directory(entry);
  cache.store("key", value);
  EXPECT_EQ(cache.load("key"), std::nullopt);
  EXPECT_EQ(folder.files().size(), 1);
}

TEST_F(StoredEntry, SurvivesAWriteThatRunsOutOfRoom) {
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
  const rlimit small{.rlim_cur = 100, .rlim_max = limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  cache.store("key", std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.load("key"), value);
  EXPECT_EQ(folder.files().size(), 1);
}

TEST_F(StoredEntry, IsAlwaysWholeWhileWritersCompete) {
  const std::string large(1 << 18, 'x');
  const auto write_and_read = [&] {
    for (int turn = 0; turn < 40; ++turn) {
      cache.store("key", turn % 2 == 0 ? large : value);
      const auto seen = cache.load("key");
      EXPECT_TRUE(seen == large || seen == value);
    }
  };
  {
    const std::jthread first(write_and_read);
    const std::jthread second(write_and_read);
    write_and_read();
  }
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(DiskCache, MakesPrivateFoldersAndFilesWhateverTheMask) {
  const TemporaryFolder root;
  const mode_t mask = umask(0);
  DiskCache(root.path() / "a" / "b").store("key", "value");
  umask(mask);
  int count = 0;
  for (const auto& made : fs::recursive_directory_iterator(root.path())) {
    EXPECT_EQ(static_cast<int>(made.status().permissions()), made.is_directory() ? 0700 : 0600);
    ++count;
  }
  EXPECT_EQ(count, 3);
}

TEST(DiskCache, WritesNothingWhereOthersCanWrite) {
  const TemporaryFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  DiskCache(folder.path()).store("key", "value");
  EXPECT_TRUE(folder.files().empty());
}

TEST(DiskCache, KeepsNothingWithoutAUsableFolder) {
  for (const char* path : {"", "/dev/null", "/dev/null/estoc"}) {
    DiskCache(path).store("key", "value");
    EXPECT_EQ(DiskCache(path).load("key"), std::nullopt) << path;
  }
}

TEST(DiskCache, TakesItsFolderFromTheEnvironment) {
  const auto folder_with = [](const char* own, const char* caches, const char* home) {
    const ScopedVariable first("ESTOC_CACHE_DIR", own);
    const ScopedVariable second("XDG_CACHE_HOME", caches);
    const ScopedVariable third("HOME", home);
    return cache_folder().string();
  };
  EXPECT_EQ(folder_with("own", "/caches", "/home"), "own");
  EXPECT_EQ(folder_with("", "/caches", "/home"), "/caches/estoc");
  EXPECT_EQ(folder_with(nullptr, "relative", "/home"), "/home/.cache/estoc");
  EXPECT_EQ(folder_with(nullptr, nullptr, nullptr), "");
}

}  // namespace
}  // namespace estoc::testing
