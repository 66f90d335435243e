// Counts, for each instruction, the passes over shared memory's banks and the global sectors.
#pragma once

#include <unordered_map>

#include "lanes.hpp"
#include "program.hpp"

namespace estoc::sim {

class Traffic {
 public:
  /// Each of `lanes` touches `bytes` at its address. Only `ld` can serve `paired` lanes at once.
  void count_shared(const Instruction& instruction, Lanes lanes, const Row& addresses, Word bytes,
                    bool paired = false);
  void count_global(const Instruction& instruction, Lanes lanes, const Row& addresses, Word bytes);

  /// Fills in the lines that cost more than they need to, the worst first.
  void report(const Program& program, Statistics& statistics) const;

 private:
  struct Tally {
    std::uint64_t executions = 0;
    std::uint64_t used = 0;
    std::uint64_t needed = 0;
  };

  using Tallies = std::unordered_map<const Instruction*, Tally>;

  static std::vector<AccessCost> by_line(const Program& program, const Tallies& tallies);

  Tallies shared_;
  Tallies global_;
};

}  // namespace estoc::sim
