// Reads, merges and replaces tuning files. docs/tuning.md defines their format.
#include "runtime/tuning_file.hpp"

#include <sys/file.h>

#include <algorithm>
#include <mutex>
#include <system_error>

#include "runtime/disk_cache.hpp"
#include "runtime/fields.hpp"
#include "runtime/file.hpp"
#include "runtime/plan.hpp"
#include "runtime/warning.hpp"

namespace estoc::runtime {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;
using Entries = TuningEntries;

constexpr std::string_view first_line = "estoc-tuning 1";
constexpr std::string_view last_line = "end";
constexpr std::string_view arrow = " => ";

bool is_remark(std::string_view line) { return line.empty() || line.front() == '#'; }

bool is_entry(std::string_view line) {
  return line.contains(arrow) &&
         std::ranges::all_of(line, [](char each) { return each >= ' ' && each <= '~'; });
}

std::string problem_of(const std::string& line) { return line.substr(0, line.find(arrow)); }

/// Those between the first and the last. A missing file has none; an unusable one throws.
Lines read_lines(const fs::path& path) {
  const auto refuse = [&](const auto&... parts) {
    throw Error(text("the tuning file ", path.string(), " ", parts...));
  };
  const File file(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file.is_open()) {
    const std::string failure = last_failure();
    if (access(path.c_str(), F_OK) != 0) return {};
    refuse("cannot be read: ", failure);
  }
  const std::string bytes = file.read_all();
  std::vector<std::string_view> lines = split(bytes, '\n');
  for (std::string_view& line : lines) line = line.substr(0, line.find_last_not_of('\r') + 1);
  while (lines.size() > 1 && lines.back().empty()) lines.pop_back();

  const std::vector<std::string_view> heading = split(lines.front(), ' ');
  if (lines.front() != first_line) {
    if (heading.size() > 1 && heading[0] == "estoc-tuning" &&
        std::strtol(std::string(heading[1]).c_str(), nullptr, 10) > 1) {
      refuse("is of version ", heading[1], ", and this release reads version 1");
    }
    refuse("is damaged: its first line is not '", first_line, "'");
  }
  if (lines.back() != last_line) refuse("is damaged: its last line is not '", last_line, "'");
  for (std::size_t index = 1; index + 1 < lines.size(); ++index) {
    if (!is_remark(lines[index]) && !is_entry(lines[index])) {
      refuse("is damaged: line ", index + 1, " is not 'problem => choice'");
    }
  }
  return {lines.begin() + 1, lines.end() - 1};
}

Entries read_entries(const fs::path& path) try {
  Entries entries;
  for (const std::string& line : read_lines(path)) {
    if (is_remark(line)) continue;
    entries[problem_of(line)] = line.substr(line.find(arrow) + arrow.size());
  }
  return entries;
} catch (const Error& error) {
  warn_once(text(error.what(), "; calls go on without it"));
  return {};
}

/// Calls `use` with what this process knows of the file, which no other thread then touches.
void with_entries(const fs::path& path, const std::function<void(Entries&)>& use) {
  static std::mutex mutex;
  static auto& files = *new std::map<std::string, Entries>;
  const std::scoped_lock lock(mutex);
  const auto [known, is_new] = files.try_emplace(path.string());
  if (is_new) known->second = read_entries(path);
  use(known->second);
}

std::string merge_entries(const fs::path& named, const Entries& winners, bool shipped) {
  if (std::string failure = create_folders(named.parent_path(), shipped); !failure.empty())
    return failure;
  // A link, as to a file under version control, stays a link.
  std::error_code error;
  const fs::path path = fs::weakly_canonical(named, error);
  if (error) return error.message();

  // The kernel drops the lock of a process that dies. Readers need none, as the file is renamed.
  const File lock(AT_FDCWD, (path.string() + ".lock").c_str(), O_RDWR | O_CREAT, 0666);
  if (!lock.is_open()) return last_failure();
  while (flock(lock.descriptor(), LOCK_EX) != 0) {
    if (errno != EINTR) return last_failure();
  }
  Lines lines = read_lines(path);
  std::erase_if(lines, [&](const std::string& line) { return winners.contains(problem_of(line)); });
  for (const auto& [problem, choice] : winners) lines.push_back(text(problem, arrow, choice));

  const std::string draft = path.string() + ".draft";
  unlink(draft.c_str());
  return replace_file(path, draft,
                      text(first_line, "\n", joined(lines, "\n"), "\n", last_line, "\n"),
                      shipped ? std::optional<mode_t>(0644) : std::nullopt);
}

}  // namespace

std::string tuning_file_name(const DeviceInfo& device) {
  return text(as_word(device.name), "-", device.sm_count, "sm.tuning");
}

std::optional<Winner> find_winner(const DeviceInfo& device, const std::string& problem) {
  std::vector<fs::path> folders = shipped_folders();
  folders.insert(folders.begin(), tuning_folder());
  std::optional<Winner> winner;
  for (const fs::path& folder : folders) {
    const fs::path path = folder / tuning_file_name(device);
    with_entries(path, [&](const Entries& entries) {
      const auto found = entries.find(problem);
      if (found != entries.end()) winner = {found->second, path};
    });
    if (winner) break;
  }
  return winner;
}

void check_tuning_file(const fs::path& file) try { read_lines(file); } catch (const Error& error) {
  throw Error(text(error.what(), "; it is left as it is. Move it away, or set ESTOC_TUNING_DIR"));
}

std::string save_winners(const fs::path& file, const TuningEntries& winners, bool shipped) {
  with_entries(file, [&](Entries& entries) {
    for (const auto& [problem, choice] : winners) entries[problem] = choice;
  });
  ++planning_epoch;
  try {
    return merge_entries(file, winners, shipped);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace estoc::runtime
