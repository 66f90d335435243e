// The POSIX file calls that the kernel cache, the tuning files and saved weights share.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace estoc::runtime {

/// What `errno` says.
inline std::string last_failure() { return std::generic_category().message(errno); }

/// An open file or folder. Checks go through the descriptor, so a path cannot change under them.
class File {
 public:
  File(int folder, const char* name, int flags, mode_t mode = S_IRUSR | S_IWUSR)
      : descriptor_(openat(folder, name, flags | O_CLOEXEC, mode)),
        open_(descriptor_ >= 0 && fstat(descriptor_, &status_) == 0) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_open() const { return open_; }

  [[nodiscard]] uid_t owner() const { return status_.st_uid; }
  [[nodiscard]] bool is_regular() const { return S_ISREG(status_.st_mode); }
  [[nodiscard]] off_t size() const { return status_.st_size; }

  /// Whether only this user, root and `also` can have written it.
  [[nodiscard]] bool is_trusted(uid_t also = 0) const {
    return open_ && (owner() == geteuid() || owner() == 0 || owner() == also) &&
           (status_.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }

  /// Empty on failure.
  [[nodiscard]] std::string read_all() const {
    if (!is_regular() || size() > max_bytes) return {};
    std::string bytes(size(), '\0');
    return read_exactly(bytes.data(), bytes.size()) ? bytes : std::string();
  }

  [[nodiscard]] bool read_exactly(char* bytes, std::size_t count) const {
    return transfer(read, bytes, count);
  }

  [[nodiscard]] bool write_all(std::string_view bytes) const {
    return transfer(write, bytes.data(), bytes.size());
  }

 private:
  static constexpr off_t max_bytes = off_t{1} << 28;

  bool transfer(auto call, auto* bytes, std::size_t size) const {
    for (std::size_t done = 0; done < size;) {
      const ssize_t count = call(descriptor_, bytes + done, size - done);
      if (count > 0) {
        done += count;
      } else if (count == 0 || errno != EINTR) {
        return false;
      }
    }
    return true;
  }

  struct stat status_ = {};
  int descriptor_;
  bool open_;
};

/// Writes a new file `draft`, and renames it to `path`. Without a `mode`, it keeps that of the file
/// that it replaces. Gives why it failed, or nothing.
inline std::string replace_file(const std::string& path, const std::string& draft,
                                std::string_view bytes, std::optional<mode_t> mode = {}) {
  if (struct stat old = {}; !mode && stat(path.c_str(), &old) == 0) mode = old.st_mode & 07777;
  const File file(AT_FDCWD, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file.is_open()) return last_failure();
  if (mode) fchmod(file.descriptor(), *mode);
  if (file.write_all(bytes) && fsync(file.descriptor()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return "";
  }
  std::string failure = last_failure();
  unlink(draft.c_str());
  return failure;
}

}  // namespace estoc::runtime
