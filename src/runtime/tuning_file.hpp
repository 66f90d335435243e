// The file of winners that each GPU model has. Any kind of operation may keep entries in it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "runtime/device.hpp"

namespace estoc::runtime {

struct Winner {
  std::string choice;  ///< As the operation's kind spelt it.
  std::filesystem::path file;
};

/// Each problem's choice.
using TuningEntries = std::map<std::string, std::string>;

std::string tuning_file_name(const DeviceInfo& device);

/// Searches the user's file, then those in the shipped folders. Each is read once, and one that
/// cannot be used is named once on standard error.
std::optional<Winner> find_winner(const DeviceInfo& device, const std::string& problem);

/// Throws if the file exists and is damaged or of a newer version, and so may not be replaced.
void check_tuning_file(const std::filesystem::path& file);

/// Merges the entries into the file as it now is, and keeps every other line. Gives why the file
/// could not be written, or nothing. Either way this process uses them from now on. Anyone may read
/// a `shipped` file.
std::string save_winners(const std::filesystem::path& file, const TuningEntries& winners,
                         bool shipped = false);

}  // namespace estoc::runtime
