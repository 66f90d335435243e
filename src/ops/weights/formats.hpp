// What each packed format is called, and which arrays it takes.
#pragma once

#include "estoc/weights.hpp"

namespace estoc::ops {

struct FormatRules {
  const char* name;
  const char* call;    ///< The function that packs it.
  const char* q_name;  ///< What that function calls its first array.
  Code code;
};

const FormatRules& rules_of(PackedFormat format);

/// Refuses a factor that is not packed, has a scale of its own, or does not make sense.
PackedShape checked_packed(const char* call, const char* name, const Factor& packed);

}  // namespace estoc::ops
