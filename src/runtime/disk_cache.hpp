// Keeps compiled kernels between processes, in a folder that is private to the user.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace estoc::runtime {

/// Any number of threads and processes may share a folder. No fault of the disk is an error: it
/// only costs a compilation. A folder or an entry that another user could have written is not used.
class DiskCache {
 public:
  /// With an empty path, nothing is kept.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// A folder made for other users. Anyone may read its entries, and its owner is trusted.
  static DiskCache shipped(std::filesystem::path folder) {
    DiskCache cache(std::move(folder));
    cache.shipped_ = true;
    return cache;
  }

  /// The value stored under exactly this key, if its entry is intact.
  [[nodiscard]] std::optional<std::string> load(std::string_view key) const;

  /// Readers see the old entry or the new one, never a part. Gives why it failed, or nothing.
  // NOLINTNEXTLINE(*-nodiscard): a call goes on whatever the answer.
  std::string store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path folder_;
  bool shipped_ = false;
};

/// `$ESTOC_CACHE_DIR`, else `$XDG_CACHE_HOME/estoc`, else `$HOME/.cache/estoc`, else empty.
std::filesystem::path cache_folder();

/// `$ESTOC_TUNING_DIR`, else `$ESTOC_CACHE_DIR`, else `$XDG_DATA_HOME/estoc`, else
/// `$HOME/.local/share/estoc`, else a path that can hold nothing.
std::filesystem::path tuning_folder();

/// Makes those that are missing: for anyone to read if `shipped`, and otherwise private. Gives why
/// it failed, or nothing.
std::string create_folders(const std::filesystem::path& path, bool shipped);

/// The folders in `$ESTOC_CACHE_PATH`, which are read and never written.
std::vector<std::filesystem::path> shipped_folders();

}  // namespace estoc::runtime
