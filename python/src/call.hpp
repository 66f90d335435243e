// What the Python front of every operation does around the library's call.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "array_kind.hpp"
#include "estoc/factor.hpp"

namespace estoc::python {

/// One call of an operation. Its first array decides the kind of all the others, and the place of
/// the result, the stream and the workspace.
class Call {
 public:
  /// Whether the first operand may be a `Packed` or a `Scaled`.
  enum First : unsigned char { first_is_array, first_is_factor };

  Call(const char* operation, const char* first_name, nb::handle first,
       First allowed = first_is_array);

  [[nodiscard]] Argument argument(const char* name, nb::handle value) const {
    return {first_.operation, name, value};
  }

  [[nodiscard]] const ArrayView& first_view() const { return first_view_; }
  [[nodiscard]] Factor first_factor() const { return with_parts(first_view_, first_); }

  [[nodiscard]] ArrayView view(const Argument& array) const;
  [[nodiscard]] ArrayView view(const char* name, nb::handle array) const {
    return view(argument(name, array));
  }

  /// Views an array, a `Packed` or a `Scaled`.
  [[nodiscard]] Factor factor(const char* name, nb::handle operand) const;

  /// Makes an array as the dense `view` describes, and sets the view's place and data.
  [[nodiscard]] nb::object new_result(ArrayView& view) const;

  /// The same, filled with zeros.
  [[nodiscard]] nb::object new_zeros(ArrayView& view) const;

  /// Views an array that the caller gives for a result. `type`, if given, must be its own.
  ArrayView given_result(const char* name, nb::handle out, std::optional<DataType> type);

  /// Keeps an object alive until the call ends.
  void hold(nb::handle object) { held_.push_back(nb::borrow(object)); }

  /// Sets the `stream` and `allocator` of `options` to the framework's, and calls `operation`
  /// without the GIL.
  template <class Options, class Operation>
  void run(Options& options, const Operation& operation) {
    if (!kind_.has_memory(first_codes_)) return;
    if (first_view_.place != ArrayView::on_host) {
      const Queue queue = kind_.queue(first_codes_.value, first_view_.place);
      options.stream = queue.stream;
      if (queue.lends_workspace)
        options.allocator = [this](std::size_t bytes) { return allocate_workspace(bytes); };
    }
    {
      const nb::gil_scoped_release unlocked;
      operation();
    }
    mark_results_written();
  }

  /// Tells the framework that the given results have changed.
  void mark_results_written() const {
    for (const nb::object& result : given_results_) kind_.mark_written(result);
  }

 private:
  /// Adds what `operand` has besides its codes.
  [[nodiscard]] Factor with_parts(const ArrayView& codes, const Argument& operand) const;

  void* allocate_workspace(std::size_t bytes);

  Argument first_;
  Argument first_codes_;
  const ArrayKind& kind_;
  ArrayView first_view_;
  std::vector<nb::object> given_results_;
  /// Freed when the call returns. The framework reuses them only for later work on the same stream.
  std::vector<nb::object> held_;
};

}  // namespace estoc::python
