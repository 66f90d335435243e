// The cache's files. An entry is a checksum of the rest, the key's length, the key and the value.
#include "runtime/disk_cache.hpp"

#include <cstdint>
#include <random>
#include <sstream>

#include "runtime/environment.hpp"
#include "runtime/file.hpp"
#include "runtime/warning.hpp"

namespace estoc::runtime {
namespace {

constexpr std::size_t word_digits = 16;

std::string hexadecimal(std::uint64_t word) {
  std::string digits(word_digits, '0');
  for (auto digit = digits.rbegin(); word != 0; word >>= 4)
    *digit++ = "0123456789abcdef"[word & 15];
  return digits;
}

/// FNV-1a. It need not resist collisions, because an entry holds its whole key.
std::string checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hexadecimal(hash);
}

std::string entry_name(std::string_view key) { return checksum(key) + ".kernel"; }

std::string entry_heading(std::string_view key) { return hexadecimal(key.size()).append(key); }

File open_folder(const std::filesystem::path& path) {
  return {AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY};
}

std::filesystem::path own_folder(const char* xdg_variable, const char* under_home) {
  std::filesystem::path chosen = environment("ESTOC_CACHE_DIR");
  if (!chosen.empty()) return chosen;
  const std::filesystem::path base = environment(xdg_variable);
  if (base.is_absolute()) return base / "estoc";
  const std::filesystem::path home = environment("HOME");
  return home.empty() ? home : home / under_home / "estoc";
}

}  // namespace

std::optional<std::string> DiskCache::load(std::string_view key) const {
  const File folder = open_folder(folder_);
  const uid_t publisher = shipped_ ? folder.owner() : 0;
  const auto unusable = [&](const File& part) {
    if (part.is_trusted(publisher)) return false;
    if (shipped_ && (part.is_open() || &part == &folder || errno != ENOENT)) {
      const std::string reason =
          part.is_open() ? "others than the folder's owner can write to them" : last_failure();
      warn_once("the kernels in " + folder_.string() + " are not used: " + reason);
    }
    return true;
  };
  if (unusable(folder)) return {};
  const File file(folder.descriptor(), entry_name(key).c_str(), O_RDONLY | O_NONBLOCK);
  if (unusable(file)) return {};

  const std::string entry = file.read_all();
  if (entry.size() < word_digits) return {};
  const std::string_view body = std::string_view(entry).substr(word_digits);
  const std::string heading = entry_heading(key);
  if (!body.starts_with(heading) || !entry.starts_with(checksum(body))) return {};
  return std::string(body.substr(heading.size()));
}

std::string DiskCache::store(std::string_view key, std::string_view value) const {
  if (std::string failure = create_folders(folder_, shipped_); !failure.empty()) return failure;
  const File folder = open_folder(folder_);
  if (!folder.is_open()) return last_failure();
  if (!folder.is_trusted()) {
    if (!shipped_) {
      warn_once("kernels are not cached, because another user can write to " + folder_.string() +
                "; make it private, or set ESTOC_CACHE_DIR");
    }
    return "another user can write to it; it must be yours, with chmod go-w";
  }

  const std::string name = entry_name(key);
  const std::string draft = name + "." + hexadecimal(std::random_device()());
  const File file(folder.descriptor(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) return last_failure();
  if (shipped_) fchmod(file.descriptor(), 0644);

  // There is no fsync: an entry that a power cut tears fails its checksum.
  const std::string body = entry_heading(key).append(value);
  if (file.write_all(checksum(body) + body) &&
      renameat(folder.descriptor(), draft.c_str(), folder.descriptor(), name.c_str()) == 0) {
    return "";
  }
  std::string failure = last_failure();
  unlinkat(folder.descriptor(), draft.c_str(), 0);
  return failure;
}

std::string create_folders(const std::filesystem::path& path, bool shipped) {
  const mode_t mode = shipped ? 0755 : 0700;
  std::filesystem::path prefix;
  for (const auto& part : path) {
    prefix /= part;
    if (access(prefix.c_str(), F_OK) == 0) continue;
    if (mkdir(prefix.c_str(), mode) == 0) {
      chmod(prefix.c_str(), mode);
    } else if (errno != EEXIST) {
      return last_failure();
    }
  }
  return "";
}

std::vector<std::filesystem::path> shipped_folders() {
  std::vector<std::filesystem::path> folders;
  std::istringstream list(environment("ESTOC_CACHE_PATH"));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

std::filesystem::path cache_folder() { return own_folder("XDG_CACHE_HOME", ".cache"); }

std::filesystem::path tuning_folder() {
  std::filesystem::path chosen = environment("ESTOC_TUNING_DIR");
  if (chosen.empty()) chosen = own_folder("XDG_DATA_HOME", ".local/share");
  return chosen.empty() ? "/dev/null" : chosen;
}

}  // namespace estoc::runtime
