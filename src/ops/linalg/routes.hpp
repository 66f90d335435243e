// Chooses between the kernels that can take a piece of work whole, and cutting it up.
#pragma once

#include <map>

#include "ops/linalg/design.hpp"

namespace estoc::ops {

struct Route {
  /// `blocks` cuts it up. The others are `solve_tiles`, `solve_slabs` and `factor_in_flow`.
  enum Way : unsigned char { blocks, tiles, slabs, flow };

  Way way = blocks;
  const char* reason = "It does not go in one launch, so each block takes its own operation.";
  std::vector<TileDesign> designs = {};  ///< For `tiles`, the chosen one first.
  SlabDesign slab = {};
  double microseconds = INFINITY;  ///< Blocks have a price only beside another way.
};

/// It prices each shape once, however often a recursion meets it.
class Router {
 public:
  explicit Router(const SolverLimits& limits) : limits_(limits) {}

  const Route& best(const TileWork& work);

 private:
  [[nodiscard]] Route in_one_kernel(const TileWork& work) const;
  double in_blocks(const TileWork& work);
  double least(const TileWork& work);

  const SolverLimits& limits_;
  std::map<std::array<int64_t, 9>, Route> known_;
};

}  // namespace estoc::ops
