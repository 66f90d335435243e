// The file of winners that each GPU model has. Any kind of operation may keep entries in it.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/device.hpp"

namespace estoc::runtime {

struct Winner {
  std::string choice;  ///< As the operation's kind spelt it.
  std::filesystem::path file;
};

/// `$ESTOC_TUNING_DIR`, else the kernel cache's folder with "-tuning" added, else a path
/// that can hold nothing.
std::filesystem::path tuning_folder();

std::string tuning_file_name(const DeviceInfo& device);

/// Searches the user's file, then those in the shipped folders. Each is read once, and one that
/// cannot be used is named once on standard error.
std::optional<Winner> find_winner(const DeviceInfo& device, const std::string& problem);

/// Throws if the file exists and is damaged or of a newer version, and so may not be replaced.
void check_tuning_file(const std::filesystem::path& file);

/// Merges the entry into the file as it now is, and keeps every other line. Gives why the file
/// could not be written, or nothing. Either way this process uses the entry from now on.
std::string save_winner(const std::filesystem::path& file, const std::string& problem,
                        const std::string& choice);

}  // namespace estoc::runtime
