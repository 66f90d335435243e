// Reads text files, and replaces files by renaming a finished copy.
#include "profiler/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "profiler/text.hpp"
#include "runtime/file.hpp"

namespace estoc::profiler {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void cannot(const char* action, const fs::path& path, int cause = errno) {
  fail("cannot ", action, " '", path.string(), "': ", std::strerror(cause));
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

/// The file behind any links, so that they survive its replacement.
fs::path target_of(const fs::path& path) {
  std::error_code failure;
  fs::path target = fs::weakly_canonical(path, failure);
  if (failure) cannot("write", path, failure.value());
  return target;
}

fs::path draft_of(const fs::path& path) {
  return target_of(path).replace_filename(text(".estoc-profiler-", getpid()));
}

}  // namespace

std::string read_bytes(const fs::path& path, std::size_t most_bytes) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) cannot("read", path);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
    if (bytes.size() > most_bytes) fail("'", path.string(), "' is over ", most_bytes >> 20, " MiB");
  }
  if (std::ferror(file.get()) != 0) cannot("read", path);
  return bytes;
}

std::string read_text(const fs::path& path) {
  const std::string text = read_bytes(path, 64 << 20);
  if (text.contains('\0')) {
    fail("'", path.string(),
         "' holds a zero byte, as UTF-16 and workbooks do; save it as UTF-8 text");
  }
  return replace_all(replace_all(replace_all(text, "\uFEFF", ""), "\r\n", "\n"), "\r", "\n");
}

void check_writable(const fs::path& path) {
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) cannot("write", path);
  if (fs::is_directory(path) || !path.has_filename()) cannot("write", path, EISDIR);
  if (is_stream(path)) return;
  const fs::path draft = draft_of(path);
  if (!File(std::fopen(draft.c_str(), "wbx"), std::fclose)) cannot("write", path);
  fs::remove(draft);
}

void write_whole(const fs::path& path, std::string_view contents) {
  if (is_stream(path)) {
    const runtime::File stream(AT_FDCWD, path.c_str(), O_WRONLY);
    if (!stream.is_open() || !stream.write_all(contents)) cannot("write", path);
    return;
  }
  const std::string failure = runtime::replace_file(target_of(path), draft_of(path), contents);
  if (!failure.empty()) fail("cannot write '", path.string(), "': ", failure);
}

FolderLock::FolderLock(const fs::path& file)
    : folder_(open(fs::absolute(target_of(file)).parent_path().c_str(), O_RDONLY | O_CLOEXEC)) {
  flock(folder_, LOCK_EX);
}

FolderLock::~FolderLock() { close(folder_); }

}  // namespace estoc::profiler
