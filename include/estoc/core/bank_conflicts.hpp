// Counts the bank conflicts of one warp's access to shared memory.
#pragma once

#include "estoc/core/layout_modes.hpp"

namespace estoc {

inline constexpr int bank_count = 32;
inline constexpr int bank_bytes = 4;

struct WarpAccess {
  int64_t element_bytes = 4;
  int64_t vector = 1;  ///< Neighbouring elements that a lane reads or writes at once.
  int64_t warp = 0;  ///< Lane `l` starts at `layout(32 * warp + l)`, if the layout has that index.
};

/// How many passes the access takes beyond the least for its width, so 0 if it has no conflicts.
/// The hardware serves 128 bytes' worth of lanes in each phase: a whole warp up to 4 bytes a lane,
/// half of one at 8, and a quarter at 16. A phase takes a pass for each word that it needs from its
/// busiest bank; lanes that need the same word share a pass.
ESTOC_HOST_DEVICE_CALL constexpr int bank_conflicts(const Layout& layout, WarpAccess access = {}) {
  check_modes(layout);
  const int64_t bytes = checked_product(access.element_bytes, access.vector);
  if (access.vector < 1 || bytes < 1 || bytes > 16 || (bytes & (bytes - 1)) != 0) {
    refuse_with("Element bytes times vector length must be 1, 2, 4, 8 or 16.");
  }
  if (access.warp < 0 || access.warp > (layout.size() - 1) / 32) {
    refuse_with("The layout has no indices for that warp.");
  }
  const int64_t first = 32 * access.warp;
  const int64_t lanes = lesser<int64_t>(layout.size() - first, 32);
  const int64_t phase_lanes = bank_count * bank_bytes / greater<int64_t>(bytes, bank_bytes);
  int conflicts = 0;
  for (int64_t phase = 0; phase < lanes; phase += phase_lanes) {
    // Aligned vectors share all of their banks or none, so each one's first word stands for it.
    int64_t words[32] = {};
    int passes[bank_count] = {};
    int busiest = 0;
    for (int lane = 0; lane < phase_lanes && phase + lane < lanes; ++lane) {
      const int64_t index = first + phase + lane;
      const int64_t offset = layout.checked_offset(&index, 1);
      if (offset % access.vector != 0)
        refuse_with("Each lane's vector must be aligned to its size.");
      words[lane] = checked_product(offset, access.element_bytes) >> 2;
      bool shared = false;
      for (int other = 0; other < lane; ++other) shared = shared || words[other] == words[lane];
      if (!shared) busiest = greater(busiest, ++passes[words[lane] & (bank_count - 1)]);
    }
    conflicts += busiest - 1;
  }
  return conflicts;
}

}  // namespace estoc
