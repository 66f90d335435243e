// What the Python front of every operation does around the library's call.
#pragma once

#include <cstddef>
#include <optional>

#include "array_kind.hpp"

namespace estoc::python {

/// One call of an operation. Its first array decides the kind of all the others, and the place of
/// the result, the stream and the workspace.
class Call {
 public:
  Call(const char* operation, const char* first_name, nb::handle first);

  [[nodiscard]] Argument argument(const char* name, nb::handle value) const {
    return {first_.operation, name, value};
  }

  [[nodiscard]] const ArrayView& first_view() const { return first_view_; }

  [[nodiscard]] ArrayView view(const char* name, nb::handle array) const;

  /// Gives a view of the array that the call returns. That is `out`, or if `out` is None, a new
  /// array as `describe(std::optional<DataType>)` describes.
  template <class Describe>
  ArrayView result_view(nb::handle out, nb::handle out_dtype, const Describe& describe) {
    std::optional<DataType> type;
    if (!out_dtype.is_none()) type = to_data_type(argument("out_dtype", out_dtype));
    return out.is_none() ? new_result(describe(type)) : given_result(out, type);
  }

  /// Makes `out` the result. `type`, if given, must be its own.
  ArrayView given_result(nb::handle out, std::optional<DataType> type);

  /// Sets the `stream` and `allocator` of `options` to the framework's, calls `operation` without
  /// the GIL, and returns the result.
  template <class Options, class Operation>
  nb::object run(Options& options, const Operation& operation) {
    if (first_view_.place != ArrayView::on_host) {
      options.stream = kind_.stream(first_view_.place);
      options.allocator = [this](std::size_t bytes) { return allocate_workspace(bytes); };
    }
    {
      const nb::gil_scoped_release unlocked;
      operation();
    }
    if (result_is_given_) kind_.mark_written(result_);
    return result_;
  }

 private:
  ArrayView new_result(ArrayView description);
  void* allocate_workspace(std::size_t bytes);

  Argument first_;
  const ArrayKind& kind_;
  ArrayView first_view_;
  nb::object result_;
  bool result_is_given_ = false;
  /// Freed when the call returns. The framework reuses it only for later work on the same stream.
  nb::object workspace_;
};

}  // namespace estoc::python
