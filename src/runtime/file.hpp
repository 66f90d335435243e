// The POSIX file calls that the kernel cache and the tuning files share.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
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

  /// Whether only this user, root and `also` can have written it.
  [[nodiscard]] bool is_trusted(uid_t also = 0) const {
    return open_ && (owner() == geteuid() || owner() == 0 || owner() == also) &&
           (status_.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }

  /// Empty on failure.
  [[nodiscard]] std::string read_all() const {
    if (!S_ISREG(status_.st_mode) || status_.st_size > max_bytes) return {};
    std::string bytes(status_.st_size, '\0');
    return transfer(read, bytes.data(), bytes.size()) ? bytes : std::string();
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

}  // namespace estoc::runtime
