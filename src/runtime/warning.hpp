// Tells the user of a trouble that does not stop a call.
#pragma once

#include <cstdio>
#include <mutex>
#include <set>
#include <string>

namespace estoc::runtime {

/// Writes a line to standard error, unless this process has written it already.
inline void warn_once(const std::string& message) {
  static std::mutex mutex;
  static auto& said = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (said.insert(message).second) std::fprintf(stderr, "estoc: %s\n", message.c_str());
}

}  // namespace estoc::runtime
