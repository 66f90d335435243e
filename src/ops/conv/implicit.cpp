// Lays a convolution out as a GEMM, one of whose factors is windows.
#include <algorithm>
#include <numeric>

#include "ops/conv/methods.hpp"
#include "ops/gemm/choice.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/product.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/spreading.hpp"
#include "ops/gemm/unfolding.hpp"

namespace estoc::ops {
namespace {

/// The channels that `PartsStep` takes at once.
constexpr int split_channels = 64;

/// Positions by channels: of all images, or else of each.
std::array<Form, 2> result_forms() {
  return {{{{{}, {1}, {0, 3, 4, 5}, {2}}}, {{{0}, {1}, {3, 4, 5}, {2}}}}};
}

bool are_multiples(const ArrayView& view, std::initializer_list<int> axes, bool for_tma) {
  return misalignment(view) == 0 && std::ranges::all_of(axes, [&](int axis) {
           const int64_t bytes = view.strides[axis] * bytes_of(view.type);
           return view.extents[axis] == 1 ||
                  (bytes % 16 == 0 && (!for_tma || (bytes > 0 && bytes >> 40 == 0)));
         });
}

bool is_contiguous(const ArrayView& view, int axis) {
  return view.extents[axis] == 1 || view.strides[axis] == 1;
}

/// The result with rows that are not evenly spaced, if the epilogue's arrays all are.
std::optional<std::pair<GemmProblem, NestedRows>> nested_result(const Convolution& convolution) {
  std::optional<GemmProblem> problem = as_matrices(convolution, result_forms()[0], true);
  const ArrayView& d = convolution.arrays.d.view;
  if (!problem || convolution.folds() || !is_contiguous(d, 2)) return {};
  constexpr std::array axes{0, 3, 4, 5};
  int64_t unit = 0;
  int64_t reach = 0;
  for (const int axis : axes) {
    if (d.extents[axis] > 1 && d.strides[axis] < 0) return {};
    unit = std::gcd(unit, d.extents[axis] > 1 ? d.strides[axis] : 0);
    reach += (d.extents[axis] - 1) * d.strides[axis];
  }
  if (unit == 0 || reach / unit >> 31 != 0) return {};
  NestedRows rows;
  for (int index = 0; index < 4; ++index) {
    rows.steps[index] = d.extents[axes[index]] > 1 ? int(d.strides[axes[index]] / unit) : 0;
    if (index > 0) rows.places[index - 1] = Divisor(d.extents[axes[index]]);
  }
  problem->d.view.strides = {0, d.strides[1], unit, 1};
  return std::pair{*problem, rows};
}

/// A forward convolution's result as the GEMM's, if it can be.
std::optional<std::pair<GemmProblem, std::optional<NestedRows>>> reachable_result(
    const Convolution& convolution) {
  // Each group is a matrix, and a reduction stays within one.
  if (convolution.folds(1) && convolution.groups() > 1) return {};
  for (const Form& form : result_forms()) {
    if (!form[0].empty() && convolution.folds(0)) break;
    if (const auto problem = as_matrices(convolution, form)) {
      // A matrix for each image is a waste, unless it makes positions contiguous.
      if (!form[0].empty() && is_contiguous(problem->d.view, 3)) {
        if (const auto nested = nested_result(convolution)) return nested;
      }
      return {{*problem, {}}};
    }
  }
  return nested_result(convolution);
}

/// Adds the candidate that is predicted to be fastest, and offers all.
GemmCandidate choose(ConvBuilder& builder, const GemmTraits& traits, const GemmProblem* piece) {
  std::vector<GemmCandidate> all =
      survey_gemm(traits, piece, builder.device(), builder.tuning).candidates;
  std::ranges::stable_sort(all, {}, &GemmCandidate::microseconds);
  std::vector<Candidate> offered;
  std::ranges::transform(all, std::back_inserter(offered), public_candidate);
  builder.offer(std::move(offered));
  return all.front();
}

class Implicit {
 public:
  Implicit(ConvBuilder& builder, const Convolution& convolution, Loop loop, int parts)
      : builder_(builder),
        loop_(loop),
        parts_(parts),
        by_tma_(loop == Loop::producer_consumer),
        unit_(16 / bytes_of(convolution.images().view.type)) {}

  void add_result(Convolution convolution) {
    prepare_images(convolution.arrays.a, convolution.images_name());
    if (by_tma_) prepare_filter(convolution);
    const auto add_phases = [&](const Convolution& whole) {
      for (const Convolution& phase : phases_of(whole)) {
        if (phase.taps() > 0) {
          add_phase(phase);
        } else {
          add_plain(builder_, phase);
        }
      }
    };
    const std::vector<Convolution> phases = phases_of(convolution);
    const bool reached = std::ranges::all_of(phases, [](const Convolution& phase) {
      return reachable_result(phase) && (phase.taps() > 0 || !phase.folds());
    });
    if (reached && (phases.size() == 1 || !convolution.folds())) return add_phases(convolution);
    builder_.through_workspace(convolution, 1, add_phases);
  }

  void add_weights(Convolution convolution) {
    prepare_images(convolution.arrays.b, "x");
    convolution.arrays.precision = Precision::full;
    const Form dy_form{{{}, {1}, {2}, {0, 3, 4, 5}}};
    Operand& dy = convolution.arrays.a;
    if (!flattened(dy, dy_form))
      dy = builder_.copy("dy", dy, {.multiples = {1, unit_, 1, 1, 1, unit_}});
    const int64_t room =
        channel_room({.loop = loop_, .a = {dy.view.type}, .windows = {1, true}}, 1);
    const Form form{{{}, {0}, {1}, {3, 4, 5, 2}}};
    const auto add = [&](Convolution own) {
      for (const auto& [operand, role] : own.arrays.operands()) {
        if (role == Role::m_by_n)
          operand->view.extents[2] = round_up(operand->view.extents[2], room);
      }
      GemmProblem problem = certain(as_matrices(own, form));
      problem.a = certain(flattened(dy, dy_form));
      problem.b.view.extents[3] = problem.k();
      add_product(problem, {{own.axes, true}, loop_, own.images(), own.sweeps});
    };
    if (convolution.read() % room == 0 && !convolution.folds() && as_matrices(convolution, form))
      return add(convolution);
    builder_.through_workspace(convolution, room, add);
  }

 private:
  /// Splits channels into parts, which `flat` has as its last axis, and gives their copy.
  Operand split(const Operand& flat) {
    GemmProblem problem{.a = flat, .b = flat, .d = flat, .c = {}};
    add_spread_copy(builder_, problem, 0, {},
                    {.tile = {.k = parts_ * split_channels}, .d = {DataType::f32}, .parts = parts_},
                    {});
    constexpr double start = 2;
    builder_.microseconds +=
        start + builder_.moving(double(count_elements(flat.view)) * (4 + 2 * parts_));
    return problem.a;
  }

  /// Gives `operand` the parts of its channels. `form` merges its axes into four.
  void split_in_form(Operand& operand, const char* name, const Form& form,
                     const Arrangement& dense) {
    std::optional<Operand> flat = flattened(operand, form);
    // The split keeps a broadcast, which TMA cannot follow.
    if (!flat || !runtime::same_shape(distinct_matrices(*flat).view, flat->view))
      flat = flattened(builder_.copy(name, operand, dense), form);
    const Operand parts = split(certain(flat));
    operand.view.extents[2] = 3 * round_up<int64_t>(operand.view.extents[2], split_channels);
    operand = {unflattened(operand.view, form, parts.view), parts.buffer};
    builder_.copies.push_back(runtime::text(name, " in parts"));
  }

  void prepare_images(Operand& images, const char* name) {
    if (parts_ > 1) return split_in_form(images, name, {{{}, {0}, {3, 4, 5}, {1, 2}}}, {});
    const ArrayView& view = images.view;
    // TMA has one axis for all groups' channels.
    const bool in_order = !by_tma_ || view.extents[1] == 1 || view.strides[1] == view.extents[2];
    if (is_contiguous(view, 2) && in_order && are_multiples(view, {0, 1, 3, 4, 5}, by_tma_)) return;
    images = builder_.copy(name, images, {.multiples = {1, unit_, 1, 1, 1, unit_}});
  }

  /// For TMA, which reads it where it lies if either axis of channels is contiguous.
  void prepare_filter(Convolution& convolution) {
    Operand& filter = convolution.arrays.b;
    if (parts_ > 1) return split_in_form(filter, "w", {{{0}, {3, 4, 5}, {1}, {2}}}, {filter_order});
    const ArrayView& view = filter.view;
    const auto runs_along = [&](int axis) {
      return is_contiguous(view, axis) && are_multiples(view, {0, 3 - axis, 3, 4, 5}, true) &&
             runtime::bounds(view).second - runtime::bounds(view).first < int64_t{1} << 34;
    };
    if (runs_along(2) || (bytes_of(view.type) == 2 && runs_along(1))) return;
    filter = builder_.copy("w", filter, {filter_order, 1, {1, 1, 1, 1, 1, unit_}});
  }

  /// Numbers the taps by their addresses, and gives the filter with those numbers as an axis.
  static Operand by_taps(Operand filter, Unfolding& unfolding) {
    ArrayView& view = filter.view;
    int64_t unit = 0;
    for (int axis = 3; axis < 6; ++axis)
      unit = std::gcd(unit, view.extents[axis] > 1 ? view.strides[axis] : 0);
    int64_t count = 1;
    for (int axis = 3; axis < 6; ++axis) {
      const int64_t last = view.extents[axis] - 1;
      const int64_t step = last > 0 ? view.strides[axis] / unit : 0;
      unfolding.tap_steps[axis - 2] = int(step);
      count += last * std::abs(step);
      if (step >= 0) continue;
      unfolding.first_tap -= int(last * step);
      view = runtime::slice(view, axis, last, last + 1);
    }
    view.rank = 4;
    view.extents = {count, view.extents[0], view.extents[1], view.extents[2]};
    view.strides = {unit, view.strides[0], view.strides[1], view.strides[2]};
    return filter;
  }

  void add_phase(const Convolution& phase) {
    auto [problem, nested] = certain(reachable_result(phase));
    Unfolding unfolding{{phase.axes, false}, loop_, phase.arrays.a, phase.sweeps, parts_};
    unfolding.nested = nested;
    problem.a.view.extents[3] = phase.taps() * round_up(phase.read(), unit_);
    if (by_tma_) {
      problem.b = by_taps(phase.arrays.b, unfolding);
      return add_product(problem, unfolding);
    }
    const Form form{{{}, {0}, {1}, {3, 4, 5, 2}}};
    std::optional<Operand> filter = flattened(phase.arrays.b, form);
    if (!filter || phase.read() % unit_ != 0)
      filter = flattened(builder_.copy("w", phase.arrays.b, {filter_order, unit_}, true), form);
    problem.b = certain(filter);
    problem.b.view.extents[0] = problem.d.view.extents[0];
    add_product(problem, unfolding);
  }

  void add_product(GemmProblem problem, const Unfolding& unfolding) {
    if (std::max({problem.m(), problem.n(), problem.k()}) >> position_bits != 0)
      throw Error("With their padding, the taps and channels of a window would be 2^30 or more.");
    if (by_tma_ && !tma_can_sweep(unfolding.form.axes, unfolding.sweeps))
      throw Error("TMA's im2col mode has no such stride, padding or dilation.");
    problem.unfolding = unfolding;
    const GemmTraits traits = gemm_traits(problem);
    add_candidate(builder_, problem, traits, choose(builder_, traits, nullptr));
  }

  ConvBuilder& builder_;
  Loop loop_;
  int parts_;
  bool by_tma_;
  int64_t unit_;  ///< The elements in 16 bytes.
};

}  // namespace

void add_implicit(ConvBuilder& builder, const Convolution& convolution, Loop loop, int parts) {
  if (count_phases(convolution) > most_phases) throw Error("The strides make too many phases.");
  const ArrayView& images = convolution.images().view;
  if (loop == Loop::producer_consumer && convolution.groups() > 1 &&
      convolution.read() * bytes_of(images.type) % (parts > 1 ? 4 * split_channels : 16) != 0)
    throw Error("TMA cannot start at each group's first channel.");
  if (parts > 1 && double(count_elements(images)) / double(convolution.read()) *
                           double(convolution.read() + split_channels) >
                       0x1p33)
    throw Error("The images are too large to split.");
  Implicit implicit(builder, convolution, loop, parts);
  if (convolution.sums_weights()) return implicit.add_weights(convolution);
  implicit.add_result(convolution);
}

void add_pointwise(ConvBuilder& builder, const Convolution& convolution) {
  const auto is_pointwise = [](const Sweep& sweep) {
    return sweep.taps == 1 && sweep.first == 0 && sweep.places == sweep.size && sweep.stride == 1;
  };
  if (convolution.sums_weights() || !std::ranges::all_of(convolution.sweeps, is_pointwise))
    throw Error("It is for a filter of one tap, with no stride or padding.");
  for (const Form& form : result_forms()) {
    if ((!form[0].empty() && convolution.folds(0)) ||
        (convolution.folds(1) && convolution.groups() > 1))
      break;
    std::optional<GemmProblem> problem = as_matrices(convolution, form);
    const std::optional<Operand> images = flattened(convolution.arrays.a, form);
    if (!problem || !images) continue;
    problem->a = *images;
    problem->b = certain(flattened(convolution.arrays.b, {{{}, {0}, {1}, {2}}}));
    problem->b.view.extents[0] = images->view.extents[0];
    return add_problem(builder, *problem, [&](const GemmProblem& piece, const GemmTraits& traits) {
      const GemmCandidate chosen = choose(builder, traits, &piece);
      if (dynamic_cast<const ConfiguredGemm*>(chosen.operation) == nullptr) return chosen;
      const std::array names{convolution.images_name(), "w"};
      for (const int side : {0, 1}) {
        if (chosen.copies(traits, side)) builder.note_copy(names[side]);
      }
      return chosen;
    });
  }
  throw Error("The strides of the images or of a result do not make matrices.");
}

}  // namespace estoc::ops
