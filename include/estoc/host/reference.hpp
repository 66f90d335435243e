// Plain operations on the host, in double precision, against which to check a kernel. They take
// views or `Tensor`s of any type and mapping. A result may overlap the inputs, and is rounded once.
#pragma once

#include "estoc/core/slices.hpp"
#include "estoc/host/fill.hpp"
#include "estoc/host/tensor.hpp"

namespace estoc::reference {

/// `view` with these extents, by NumPy's rule. `subject` names it in the error.
template <class View, int Rank>
auto broadcast_operand(const char* subject, const View& view, const Coord<Rank>& extents) {
  try {
    return broadcast_to(view, extents);
  } catch (const Error&) {
    throw_error("reference::%s is %s; it must broadcast to %s", subject,
                shape_text(view.extents).c_str(), shape_text(extents).c_str());
  }
}

/// A row-major tensor of `T`, with the values of `view`.
template <class T, class View>
Tensor<T, View::rank> dense_copy(const View& view) {
  Tensor<T, View::rank> result(view.extents);
  fill_with(result, [&](const auto& at) { return ValueIn<View>(view[at]); });
  return result;
}

/// Converts between types and mappings. `from` broadcasts.
template <HostArray From, HostArray To>
void copy(const From& from, To&& to) {
  const auto target = view_to_write(to);
  const auto saved = dense_copy<ValueIn<To>>(view_to_read(from));
  const auto source = broadcast_operand("copy: the source", saved.read_host(), target.extents);
  fill_with(target, [&](const auto& at) { return ValueIn<To>(source[at]); });
}

/// Each element of `to` is `function` of those of the inputs, which broadcast.
template <HostArray To, class Function, HostArray... Inputs>
void map(To&& to, const Function& function, const Inputs&... inputs) {
  const auto target = view_to_write(to);
  Tensor<ValueIn<To>, decltype(target)::rank> result(target.extents);
  [&](const auto&... views) {
    fill_with(result,
              [&]([[maybe_unused]] const auto& at) { return function(wide_at(views, at)...); });
  }(broadcast_operand("map: an input", view_to_read(inputs), target.extents)...);
  reference::copy(result, target);
}

/// `combine(total, element)` over every element, in row-major order.
template <HostArray From, class Combine>
Wide<ValueIn<From>> reduce(const From& from, Wide<ValueIn<From>> total, const Combine& combine) {
  const auto view = view_to_read(from);
  for_each_coord(view.extents, [&](const auto& at) { total = combine(total, wide_at(view, at)); });
  return total;
}

/// The same along each axis that `to` lacks, or where its extent is 1. For a matrix, an Mx1 `to`
/// takes a total of each row, and a 1xN or an N one a total of each column.
template <HostArray From, HostArray To, class Combine>
void reduce(const From& from, To&& to, Wide<ValueIn<From>> initial, const Combine& combine) {
  const auto view = view_to_read(from);
  const auto target = view_to_write(to);
  Tensor<decltype(initial), decltype(target)::rank> result(target.extents);
  estoc::fill(result, initial);
  const auto totals = broadcast_operand("reduce: the result", result.host(), view.extents);
  for_each_coord(view.extents,
                 [&](const auto& at) { totals[at] = combine(totals[at], wide_at(view, at)); });
  reference::copy(result, target);
}

template <HostArray From>
auto sum(const From& from) {
  return reference::reduce(from, {}, [](auto total, auto value) { return total + value; });
}

/// NaN if any element is.
template <HostArray From>
double largest_magnitude(const From& from) {
  const auto view = view_to_read(from);
  double largest = 0;
  for_each_coord(view.extents, [&](const auto& at) {
    const double magnitude = magnitude_of(wide_at(view, at));
    if (magnitude > largest || std::isnan(magnitude)) largest = magnitude;
  });
  return largest;
}

/// The root of the sum of squares. They are scaled, so they neither overflow nor vanish.
template <HostArray From>
double norm(const From& from) {
  const double scale = largest_magnitude(from);
  if (scale == 0 || !std::isfinite(scale)) return scale;
  const auto view = view_to_read(from);
  double squares = 0;
  for_each_coord(view.extents, [&](const auto& at) {
    const double part = magnitude_of(wide_at(view, at)) / scale;
    squares += part * part;
  });
  return scale * std::sqrt(squares);
}

/// `d = alpha * a * b + beta * d`. The last two axes are the matrices, and batch axes broadcast to
/// `d`'s. With `beta = 0`, `d` is not read.
template <HostArray A, HostArray B, HostArray D, class Sum = Wide<ValueIn<D>>>
void gemm(const A& a, const B& b, D&& d, std::type_identity_t<Sum> alpha = Sum{1},
          std::type_identity_t<Sum> beta = Sum{0}) {
  constexpr int rank = std::remove_reference_t<D>::rank;
  static_assert(A::rank >= 2 && B::rank >= 2 && A::rank <= rank && B::rank <= rank,
                "A product's operands have two or more axes, and no more than its result.");
  const auto wide_a = dense_copy<Sum>(view_to_read(a));
  const auto wide_b = dense_copy<Sum>(view_to_read(b));
  const auto out = view_to_write(d);
  const int64_t depth = wide_a.extents()[A::rank - 1];
  const int64_t columns = out.extents[rank - 1];
  if (wide_a.extents()[A::rank - 2] != out.extents[rank - 2] ||
      wide_b.extents()[B::rank - 2] != depth || wide_b.extents()[B::rank - 1] != columns) {
    throw_error(
        "reference::gemm: a is %s, b is %s and d is %s; the matrices must be MxK, KxN and MxN",
        shape_text(wide_a.extents()).c_str(), shape_text(wide_b.extents()).c_str(),
        shape_text(out.extents).c_str());
  }
  Coord<rank> a_extents = out.extents;
  Coord<rank> b_extents = out.extents;
  a_extents[rank - 1] = b_extents[rank - 2] = depth;
  const auto left = broadcast_operand("gemm: a", wide_a.read_host(), a_extents);
  const auto right = broadcast_operand("gemm: b", wide_b.read_host(), b_extents);

  Tensor<Sum, 1> row({columns});
  Sum* const sums = row.host().data;
  for_each_coord(out.extents, [&](const auto& at) {
    if (at[rank - 1] == 0) {
      // A whole row at once, so that the inner loop reads contiguous memory.
      estoc::fill(row, 0);
      Coord<rank> in_a = at;
      Coord<rank> in_b = at;
      for (int64_t k = 0; k < depth; ++k) {
        in_a[rank - 1] = in_b[rank - 2] = k;
        const Sum factor = left[in_a];
        const Sum* const line = &right[in_b];
        for (int64_t column = 0; column < columns; ++column) sums[column] += factor * line[column];
      }
    }
    const Sum product = alpha * sums[at[rank - 1]];
    out[at] = rounded_to<ValueIn<D>>(beta == Sum{0} ? product : product + beta * wide_at(out, at));
  });
}

}  // namespace estoc::reference
