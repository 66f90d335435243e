// Chooses a tiny kernel's tiles, copies and gaps by counting instructions and bank conflicts.
#include "ops/gemm/tiny_design.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

constexpr int unit = 16;  ///< The bytes of the widest access.
constexpr int bank_bytes = 128;
constexpr int block_bytes = 20 * 1024;
constexpr int least_threads = 128;
constexpr int most_threads = 256;
constexpr int most_patches = 16;

/// A thread's instructions for one step of K: products, loads and conversions.
double step_instructions(const TinyConfig& config) {
  const int size = bytes_of(config.a.type);
  const auto reading = [&](const TinySide& side, const TinyOperand& input) {
    const double each_load = input.turned ? side.run : config.k_run;
    return side.tile * (greater(1 / each_load, size / 4.0) + (size == 2 ? 1 : 0));
  };
  return config.m.tile * config.n.tile * (is_complex(config.a.type) ? 4 : 1) +
         reading(config.m, config.a) + reading(config.n, config.b);
}

/// A thread's instructions for a warp's patch of K.
double patch_instructions(const TinyConfig& config) {
  const auto reading = [&](const TinyOperand& input) {
    if (input.type == DataType::f64) return 24;
    if ((input.lines | input.length) % 8 == 0) return 4;
    return input.turned || config.k % 2 != 0 ? 16 : 8;
  };
  return reading(config.a) + reading(config.b);
}

/// Those of all threads, to multiply one matrix.
double product_instructions(const TinyConfig& config) {
  return config.tiles() * (config.tensor_cores ? 32 * ceil_div(config.k, TinyConfig::patch) *
                                                     patch_instructions(config)
                                               : config.k * step_instructions(config));
}

/// The thread's tile that wastes least, of those that give a block enough threads.
void choose_tile(TinyConfig& config, int m, int n) {
  const int size = bytes_of(config.a.type);
  const auto run = [&](int extent) { return std::gcd(extent, std::min(4, unit / size)); };
  config.k_run = run(config.k);
  const int rows = size <= 4 && m * n > 32 * 32 ? 8 : 4;
  double least = std::numeric_limits<double>::infinity();
  TinyConfig trial = config;
  for (trial.m = {m, run(m), run(m)}; trial.m.tile <= rows; trial.m.tile += trial.m.run) {
    for (trial.n = {n, run(n), run(n)}; trial.n.tile <= 4; trial.n.tile += trial.n.run) {
      const double cost = trial.tiles() * step_instructions(trial);
      if (cost >= least || trial.tiles() > most_threads) continue;
      least = cost;
      config = trial;
    }
  }
}

/// The cycles that shared memory takes for one access of a warp.
int wavefronts_of(int bytes, const auto& offset_of) {
  const int word = std::max(bytes, 4);
  const int slots = bank_bytes / word;
  std::array<uint32_t, 32> words{};
  bool paired = slots < 32;
  for (int lane = 0; lane < 32; ++lane) {
    words[lane] = offset_of(lane) / word;
    paired = paired && words[lane] == words[lane & ~1];
  }
  // Wide accesses go in phases, which take twice the lanes if neighbours share their addresses.
  const int lanes = paired ? 2 * slots : slots;
  int total = 0;
  for (auto* first = words.begin(); first != words.end(); first += lanes) {
    std::array<int, 32> depths{};
    for (auto* own = first; own != first + lanes; ++own) {
      if (std::find(first, own, *own) == own) ++depths[*own % slots];
    }
    total += std::ranges::max(depths);
  }
  return total;
}

/// Sets the gaps with which a warp's accesses conflict least, and gives the cycles of one.
/// `place_of` gives a lane's matrix, line and element.
int choose_gaps(TinyOperand& operand, int run, const auto& place_of) {
  const int size = bytes_of(operand.type);
  const int bytes = operand.elements() * size;
  // No gap may cut a copy.
  const bool after_groups = operand.group * operand.length % operand.width == 0;
  const bool after_matrices = operand.elements() % operand.width == 0;
  std::pair best{std::numeric_limits<int>::max(), 0};
  TinyOperand trial = operand;
  for (trial.group_gap = 0; trial.group_gap <= (after_groups ? unit : 0); trial.group_gap += unit) {
    for (trial.matrix_gap = 0;
         trial.matrix_gap < (after_matrices ? bank_bytes : 1) && 2 * trial.pitch() <= 3 * bytes;
         trial.matrix_gap += unit) {
      const int cycles = wavefronts_of(run * size, [&](int lane) {
        const auto [matrix, line, element] = place_of(lane);
        return trial.offset(matrix, line) + element * size;
      });
      if (std::pair(cycles, trial.pitch()) >= best) continue;
      best = {cycles, trial.pitch()};
      operand = trial;
    }
  }
  return best.first;
}

/// Gives the cycles of one matrix's accesses from the threads' tiles.
double place_for_threads(TinyConfig& config) {
  using Place = std::array<uint32_t, 3>;
  double cycles = 0;
  for (TinyOperand* input : {&config.a, &config.b}) {
    const bool is_a = input == &config.a;
    const TinySide& side = is_a ? config.m : config.n;
    const int run = input->turned ? side.run : config.k_run;
    input->group = input->turned ? input->lines : side.run;
    const int each = choose_gaps(*input, run, [&](int lane) {
      const TinyTile tile = config.tile(lane);
      const uint32_t place = side.place(is_a ? tile.m : tile.n, 0);
      return input->turned ? Place{tile.matrix, 0, place} : Place{tile.matrix, place, 0};
    });
    cycles += double(each) * side.tile * config.k / run;
  }
  for (TinyOperand* result : {&config.c, &config.d}) {
    if (result->lines == 0) continue;
    result->group = config.m.run;
    const int each = choose_gaps(*result, config.n.run, [&](int lane) {
      const TinyTile tile = config.tile(lane);
      return Place{tile.matrix, config.m.place(tile.m, 0), config.n.place(tile.n, 0)};
    });
    cycles += double(each) * config.m.tile * config.n.tile / config.n.run;
  }
  return cycles * config.tiles() / 32;
}

/// The same for warps, which take eight lines at once.
double place_for_warps(TinyConfig& config) {
  for (TinyOperand* operand : {&config.a, &config.b, &config.c, &config.d}) {
    const int size = bytes_of(operand->type);
    operand->group_gap = operand->length % 16 == 0 ? std::min(8 * size, 32) : 0;
  }
  return config.tiles() * (ceil_div(config.k, TinyConfig::patch) * patch_instructions(config) + 8);
}

void fill_block(TinyConfig& config) {
  const int bytes =
      std::max(config.a.pitch() + config.b.pitch(), config.d.pitch()) + config.c.pitch();
  const int busy = least_threads / config.tile_threads() / config.tiles();
  const int most = (config.tensor_cores ? most_patches : most_threads) / config.tiles();
  int& matrices = config.matrices;
  matrices = std::min({std::max(block_bytes / bytes, busy), 2 * block_bytes / bytes, most});
  // Whole warps, and whole copies from dense matrices of any size.
  matrices = std::max(1, matrices - matrices % (matrices > 32 ? 32 : matrices > 8 ? 8 : 1));
  // Copies of a single element of 16 bits cannot be asynchronous.
  const bool odd = (config.a.elements() | config.b.elements()) % 2 != 0;
  if (config.tensor_cores && bytes_of(config.a.type) == 2 && odd) matrices = round_up(matrices, 2);
  config.threads =
      std::max(least_threads, config.tensor_cores ? 0 : round_up(matrices * config.tiles(), 32));
}

bool is_shared(const ArrayView& view) { return view.extents[1] > 1 && view.strides[1] == 0; }

/// The view's last two axes are already lines and elements.
TinyOperand operand_for(const ArrayView& view, bool pointers) {
  const auto& [extents, strides] = std::tie(view.extents, view.strides);
  const int size = bytes_of(view.type);
  TinyOperand operand{.type = view.type, .lines = int(extents[2]), .length = int(extents[3])};
  // A copy stays within the innermost axes that are contiguous, and the others keep it aligned.
  int64_t contiguous = 1;
  int axis = 3;
  for (; axis >= (pointers ? 2 : 0) && (extents[axis] == 1 || strides[axis] == contiguous); --axis)
    contiguous *= extents[axis];
  operand.reach = pointers ? Reach::pointers : axis < 0 ? Reach::dense : Reach::strided;
  int64_t width = pointers ? unit / size : std::gcd(unit, misalignment(view)) / size;
  if (axis >= 0) width = std::gcd(width, std::gcd<int64_t>(contiguous, operand.elements()));
  for (; axis >= (pointers ? 2 : 0); --axis) {
    if (extents[axis] > 1) width = std::gcd(width, strides[axis]);
  }
  // L2 answers the requests for one line in turn. Narrower copies keep a shared matrix in L1.
  if (!pointers && is_shared(view)) width = std::gcd<int64_t>(width, ceil_div(unit / 2, size));
  operand.width = int(width);
  return operand;
}

/// Makes the axis along which memory runs the last, and says whether that changed the operand.
bool turn(Operand& operand) {
  const ArrayView& view = operand.view;
  const bool turned = view.extents[2] > 1 && view.extents[3] > 1 && !runs_along_rows(operand);
  operand = transposed(operand, turned);
  return turned;
}

}  // namespace

TinyDesign::TinyDesign(const GemmProblem& piece, int architecture, bool pointers)
    : problem(piece), count(piece.d.view.extents[0] * piece.d.view.extents[1]) {
  if (turn(problem.d)) {
    std::swap(problem.a, problem.b);
    if (problem.c) problem.c = transposed(*problem.c);
  }
  const auto m = int(problem.m());
  const auto n = int(problem.n());
  config.k = int(problem.k());
  for (const auto& [input, given] : {std::pair{&config.a, &problem.a}, {&config.b, &problem.b}}) {
    const bool turned = turn(*given);
    *input = operand_for(given->view, pointers);
    input->turned = turned;
    input->conjugated = is_complex(input->type) && given->view.conjugated;
  }
  config.d = operand_for(problem.d.view, pointers);
  config.c = problem.c ? operand_for(problem.c->view, pointers) : TinyOperand{config.d.type};

  TinyConfig by_warps = config;
  by_warps.tensor_cores = true;
  by_warps.m = {m, TinyConfig::patch, 8};
  by_warps.n = {n, TinyConfig::patch, 8};
  choose_tile(config, m, n);
  const bool has_cores = bytes_of(config.a.type) == 2 ||
                         (config.a.type == DataType::f64 && has_fast_doubles(architecture));
  if (has_cores && m * n > 64 && product_instructions(by_warps) < product_instructions(config))
    config = by_warps;
  wavefronts = config.tensor_cores ? place_for_warps(config) : place_for_threads(config);

  fill_block(config);
  const auto room = [&](const TinyOperand& operand) {
    return round_up(config.matrices * operand.pitch(), bank_bytes);
  };
  config.b.start = room(config.a);
  config.c.start = std::max(config.b.start + room(config.b), room(config.d));
  shared_bytes = config.c.start + room(config.c);
  for (TinyOperand* operand : {&config.a, &config.b, &config.c, &config.d}) {
    operand->width = std::gcd(operand->width, config.matrices * operand->elements());
    wavefronts += 1.5 * operand->elements() / operand->width *
                  std::max(operand->width * bytes_of(operand->type), 4) / bank_bytes;
  }
}

double TinyDesign::microseconds(const runtime::DeviceInfo& device) const {
  // For one multiprocessor, in cycles or for each cycle. Only the last is fitted.
  constexpr double instructions_each = 112;
  constexpr double block_latency = 2400;
  constexpr double launch = 2000;
  constexpr double dram_efficiency = 0.91;  // That of a plain copy, which this traffic resembles.
  constexpr double overlap = 6;
  constexpr double shared_request = 8;  // Of a block in the first wave, for what all of them read.

  double bytes = 0;
  double instructions = (2 + 6.0 / config.n.run) * config.d.elements();
  const auto add = [&](const TinyOperand& operand, const Operand& given) {
    const auto& extents = distinct_matrices(given).view.extents;
    bytes += double(extents[0] * extents[1]) * operand.elements() * bytes_of(operand.type);
    instructions +=
        (operand.reach == Reach::dense ? 12.0 : 30.0) * operand.elements() / operand.width;
  };
  add(config.a, problem.a);
  add(config.b, problem.b);
  add(config.d, problem.d);
  if (problem.c) add(config.c, *problem.c);
  const double steps = double(config.tiles()) * config.k;
  instructions += product_instructions(config);
  double doubles = 0;
  if (config.a.type == DataType::f64 || config.a.type == DataType::c128) {
    // Without the tensor cores, doubles have half their rate.
    doubles =
        steps * config.m.tile * config.n.tile /
        std::max(products_each(config.a.type, device.architecture) / (config.tensor_cores ? 1 : 2),
                 0.5);
  }

  const auto load = double(ceil_div<int64_t>(blocks(), device.sm_count));
  const double resident =
      std::clamp(sm_shared_bytes(device.architecture) / (shared_bytes + reserved_shared_bytes), 1,
                 1024 / config.threads);
  const double work =
      config.matrices * std::max({instructions / instructions_each, wavefronts, doubles});
  const double cycles = std::max(load * work, std::ceil(load / resident) * (block_latency + work));
  const bool shares = std::ranges::any_of(std::array{&problem.a, &problem.b},
                                          [](const Operand* one) { return is_shared(one->view); });
  const double queueing =
      shares ? shared_request * std::min(double(blocks()), resident * device.sm_count) : 0;
  return 1e6 * (soft_max(overlap, {cycles / device.clock_hertz,
                                   bytes / (dram_efficiency * device.dram_bytes_per_second)}) +
                (launch + queueing) / device.clock_hertz);
}

}  // namespace estoc::ops
