// Makes convolutions of the flags' values, counts their work, and spells them as library calls.
#include "profiler/conv/problem.hpp"

#include <algorithm>

#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

constexpr std::array<AxisNames, 3> all_axis_names{
    {{"d", "t", "z"}, {"h", "r", "p"}, {"w", "s", "q"}}};

std::string format_text(Format format, std::size_t axes) {
  const std::string sides = axes == 3 ? "dhw" : "hw";
  return text(to_string(format.type), ":n", format.row_major ? sides + "c" : "c" + sides);
}

/// One number of each axis, such as "3x3".
std::string sides_text(const ConvProblem& problem, int64_t ConvAxis::* field) {
  std::string sides;
  for (const ConvAxis& axis : problem.axes) sides += text(sides.empty() ? "" : "x", axis.*field);
  return sides;
}

/// The library's view of a tensor, from that of its matrices.
ArrayView unfolded(const ConvProblem& problem, ConvTensor tensor, ArrayView view) {
  const std::vector<int64_t> extents = problem.extents(tensor);
  int64_t step = std::exchange(view.strides[1], view.strides[2]);
  view.rank = int(extents.size());
  std::ranges::copy(extents, view.extents.begin());
  for (int axis = view.rank - 1; axis >= 2; step *= extents[axis--]) {
    const bool flips = problem.flips && tensor == filter;
    view.strides[axis] = flips ? -step : step;
    if (flips && view.data != nullptr)
      view.data =
          static_cast<std::byte*>(view.data) + (extents[axis] - 1) * step * bytes_of(view.type);
  }
  return view;
}

/// Sets the epilogue `named(alpha * y + beta * c, bias)`, unless that is only `y`.
void set_epilogue(const GemmProblem& gemm, const ArrayView& c, const ArrayView& bias,
                  ConvOptions& options) {
  if (gemm.alpha == 1 && gemm.beta == 0 && gemm.epilogue.is_none()) return;
  const auto argument = [&](const ArrayView& view) {
    options.args.emplace_back(view);
    return expr::Value::parameter(int(options.args.size()));
  };
  std::vector inputs{expr::Value::parameter(0)};
  if (gemm.alpha != 1) inputs[0] = inputs[0] * gemm.alpha.real;
  if (gemm.beta != 0) inputs[0] = inputs[0] + argument(c) * gemm.beta.real;
  if (gemm.epilogue.has_bias) inputs.push_back(argument(bias));
  options.epilogue = Epilogue(1 + int(options.args.size()), {gemm.epilogue.symbolic(inputs)});
}

}  // namespace

int64_t ConvAxis::outputs() const {
  const int64_t room = size + 2 * padding - (taps - 1) * dilation;
  return ceil_div(std::max<int64_t>(room, 0), stride);
}

std::span<const AxisNames> axis_names(std::size_t count) {
  return std::span(all_axis_names).last(count);
}

std::array<ConvTensor, 3> ConvProblem::roles() const {
  if (pass == ConvPass::forward) return {activation, filter, output};
  if (pass == ConvPass::grad_input) return {filter, output, activation};
  return {activation, output, filter};
}

Format ConvProblem::format(ConvTensor tensor) const {
  const auto [a, b, d] = roles();
  return tensor == a ? gemm.a : tensor == b ? gemm.b : gemm.d;
}

std::vector<int64_t> ConvProblem::extents(ConvTensor tensor) const {
  std::vector all{tensor == filter ? outputs : images,
                  std::array{inputs, inputs / groups, outputs}[tensor]};
  for (const ConvAxis& axis : axes)
    all.push_back(std::array{axis.size, axis.taps, axis.outputs()}[tensor]);
  return all;
}

double ConvProblem::elements(ConvTensor tensor) const {
  double count = 1;
  for (const int64_t extent : extents(tensor)) count *= double(extent);
  return count;
}

double ConvProblem::bytes() const {
  double total = 0;
  for (const ConvTensor tensor : roles()) total += elements(tensor) * bytes_of(format(tensor).type);
  const ConvTensor result = roles()[2];
  const double added = (gemm.beta != 0 ? elements(result) : 0) +
                       (gemm.epilogue.has_bias ? double(extents(result)[1]) : 0);
  return total + added * bytes_of(gemm.d.type);
}

double ConvProblem::flops() const {
  return 2 * (elements(output) * elements(filter) / double(outputs) + elements(roles()[2]));
}

std::string ConvProblem::label() const {
  std::string line =
      text(pass_names.at(int(pass)), " ", images, "x", sides_text(*this, &ConvAxis::size), "x",
           inputs, " by ", outputs, "x", sides_text(*this, &ConvAxis::taps));
  for (const auto& [name, field] : {std::pair{" pad=", &ConvAxis::padding},
                                    {" stride=", &ConvAxis::stride},
                                    {" dilation=", &ConvAxis::dilation}}) {
    if (std::ranges::count(axes, ConvAxis().*field, field) < std::ssize(axes))
      line += name + sides_text(*this, field);
  }
  if (groups > 1) line += text(" g=", groups);
  for (const ConvTensor tensor : {activation, filter, output})
    line += " " + format_text(format(tensor), axes.size());
  return gemm.epilogue.is_none() ? line : text(line, " ", gemm.epilogue.name);
}

Columns ConvProblem::columns() const {
  Columns all{{"conv_kind", text(pass_names.at(int(pass)))},
              {"n", text(images)},
              {"c", text(inputs)},
              {"k", text(outputs)},
              {"g", text(groups)},
              {"conv_mode", flips ? "conv" : "cross"},
              {"alpha", exact(gemm.alpha.real)},
              {"beta", exact(gemm.beta.real)},
              {"epilogue", gemm.epilogue.name},
              {"precision", text(precision_names.at(int(gemm.precision)))}};
  for (const ConvAxis* axis = axes.data(); const AxisNames& names : axis_names(axes.size())) {
    all[names.size] = text(axis->size);
    all[names.taps] = text(axis->taps);
    all[names.outputs] = text(axis->outputs());
    all[text("pad_", names.size)] = text(axis->padding);
    all[text("stride_", names.size)] = text(axis->stride);
    all[text("dilation_", names.size)] = text(axis->dilation);
    ++axis;
  }
  for (const ConvTensor tensor : roles())
    all[tensor_names.at(tensor)] = format_text(format(tensor), axes.size());
  return all;
}

ConvOperands<ArrayView> ConvProblem::shapes() const {
  if (bytes() > 1e12)
    fail("the operands take ", significant(bytes() / 1e12, 3), " TB; the most is 1 TB");
  const auto matrices = [&](ConvTensor tensor, bool is_used = true) {
    const std::vector<int64_t> all = extents(tensor);
    int64_t positions = is_used && elements(tensor) > 0 ? 1 : 0;
    for (const int64_t side : std::span(all).subspan(2)) positions *= side;
    return dense_shape(format(tensor), all[0], positions, all[1]);
  };
  const auto [a, b, d] = roles();
  return {matrices(a), matrices(b), matrices(d, gemm.beta != 0),
          dense_shape(bias_format(gemm), 1, int64_t{gemm.epilogue.has_bias}, extents(d)[1]),
          matrices(d)};
}

ConvCall ConvProblem::call(const GemmTuning& tuning, const ConvOperands<ArrayView>& views) const {
  const auto [a, b, d] = roles();
  ConvCall made{pass,
                unfolded(*this, a, views.a),
                unfolded(*this, b, views.b),
                d == output ? std::vector<int64_t>() : extents(d),
                unfolded(*this, d, views.d),
                {.stride = {},
                 .padding = {},
                 .dilation = {},
                 .groups = groups,
                 .precision = gemm.precision,
                 .tuning = tuning}};
  ArrayView bias = runtime::remove_axis(runtime::remove_axis(views.bias, 0), 0);
  for (const ConvAxis& axis : axes) {
    made.options.stride.push_back(axis.stride);
    made.options.padding.push_back(axis.padding);
    made.options.dilation.push_back(axis.dilation);
    bias = runtime::insert_axis(bias, 1);
  }
  set_epilogue(gemm, unfolded(*this, d, views.c), bias, made.options);
  return made;
}

ConvProblem conv_geometry(const Problem& flags, std::size_t axes) {
  const auto number = [&](const std::string& name, int64_t otherwise) {
    return integer_or(flags, name, otherwise, 0);
  };
  const int64_t channels = axes == 3 ? 32 : 64;
  ConvProblem made{.images = number("n", 1),
                   .inputs = number("c", channels),
                   .outputs = number("k", channels),
                   .groups = number("g", 1),
                   .flips = says(flags, "conv_mode", "conv")};
  read_choice(flags, "conv_kind", pass_names, made.pass);
  for (const AxisNames& names : axis_names(axes)) {
    const int64_t usual = axes == 2 ? 16 : made.axes.empty() ? 8 : 14;
    made.axes.push_back(
        {number(names.size, usual), number(names.taps, 3), number(text("pad_", names.size), 1),
         number(text("stride_", names.size), 1), number(text("dilation_", names.size), 1)});
  }
  return made;
}

std::vector<ConvProblem> with_formats(const ConvProblem& geometry, const Problem& flags) {
  const auto [of_a, of_b, of_d] = geometry.roles();
  FormatPattern a = pattern_of(flags, tensor_names.at(of_a));
  FormatPattern b = pattern_of(flags, tensor_names.at(of_b));
  FormatPattern d = pattern_of(flags, tensor_names.at(of_d));
  if (geometry.pass != ConvPass::forward && a.type.empty() && b.type.empty())
    a.type = std::exchange(d.type, "");
  if (b.layout.empty()) b.layout = "row";
  std::vector<ConvProblem> all;
  for (const GemmProblem& gemm : gemm_problems(flags, {a, b, {}, d}))
    all.emplace_back(geometry).gemm = gemm;
  return all;
}

std::string read_conv_format(const std::string& subject, const std::string& item) {
  std::vector<std::string> parts = split(item, ':');
  if (parts.size() == 2 && !parts[1].empty() && parts[1] != "*") {
    const std::string layout = choose(subject + "'s layout", parts[1], "nhwc ndhwc nchw ncdhw");
    parts[1] = layout.ends_with('c') ? "row" : "column";
  }
  const FormatPattern pattern =
      parse_format(subject, parts.size() == 2 ? parts[0] + ":" + parts[1] : item);
  return pattern.type + ":" + pattern.layout;
}

}  // namespace estoc::profiler
