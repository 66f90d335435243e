// A call's epilogue, the arguments that it takes and the results that it gives.
#pragma once

#include "call.hpp"
#include "expr.hpp"

namespace estoc::python {

/// A product's place in a list of them.
struct Member {
  std::size_t index;
  std::size_t count;
};

/// The part of a list, or of an array's first axis, for one product.
nb::object part_for(const Argument& all, Member member);

/// What `out_dtype` names, if it is given.
std::optional<DataType> wanted_type(const Call& call, nb::handle out_dtype);

/// The epilogue is traced once, and may then serve each product of a list.
class Fusion {
 public:
  /// `epilogue` and `args` may be None.
  Fusion(Call& call, nb::handle epilogue, nb::handle args, std::size_t products = 1);

  [[nodiscard]] const Epilogue& epilogue() const { return traced_.epilogue; }
  [[nodiscard]] std::size_t result_count() const { return result_count_; }

  /// Converts `args`, followed by what the epilogue captured.
  [[nodiscard]] std::vector<EpilogueArgument> arguments(std::optional<Member> member = {}) const;

  /// Views the caller's `out`.
  [[nodiscard]] ArrayViews given_results(nb::handle out, std::optional<DataType> type) const;

  /// Sets `views` to those of `out`, or if that is None to new arrays as `describe(type)` gives
  /// them. Returns what Python gets.
  nb::object set_results(ArrayViews& views, nb::handle out, nb::handle out_dtype,
                         const auto& describe) const {
    const std::optional<DataType> type = wanted_type(call_, out_dtype);
    views = out.is_none() ? describe(type) : given_results(out, type);
    if (out.is_none()) return new_results(views);
    return traced_.several ? nb::tuple(out) : nb::borrow(out);
  }

 private:
  nb::object new_results(ArrayViews& views) const;

  Call& call_;
  Traced traced_;
  std::vector<nb::object> entries_;
  std::size_t named_ = 0;  ///< How many of the entries are from `args`.
  std::size_t result_count_;
};

}  // namespace estoc::python
