// Reads text files, and writes files whole or not at all.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace estoc::profiler {

/// The bytes of a file or a pipe. Throws if there are more than `most_bytes`.
std::string read_bytes(const std::filesystem::path& path, std::size_t most_bytes = -1);

/// A text file of up to 64 MiB, with no byte order mark and with `\n` after its lines.
std::string read_text(const std::filesystem::path& path);

/// Throws unless `write_whole` could make or replace the file. It leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Readers see the old contents or the new. A pipe or a device is simply written to.
void write_whole(const std::filesystem::path& path, std::string_view contents);

/// Keeps other profilers from appending in a file's folder, for a scope.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& file);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int folder_;
};

}  // namespace estoc::profiler
