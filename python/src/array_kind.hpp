// The seam between the operations and the frameworks whose arrays they take.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>

#include "argument.hpp"
#include "estoc/array_view.hpp"
#include "estoc/stream.hpp"

namespace estoc::python {

/// The refusal of an array whose framework must see the call: one that needs a gradient, say. The
/// Python package catches it, and calls again as an operator of that framework.
struct NeedsOperator : std::runtime_error {
  explicit NeedsOperator(const Argument& array, std::string_view found, std::string_view rule)
      : std::runtime_error(array.refusal(found, rule)) {}
};

/// Where a framework wants a call's work on a GPU.
struct Queue {
  Stream stream = nullptr;
  bool lends_workspace = true;  ///< If not, it comes from the library's stream-ordered pool.
};

/// The arrays of one framework. Every member needs the GIL.
class ArrayKind {
 public:
  virtual ~ArrayKind() = default;

  /// "a NumPy array", or the like.
  [[nodiscard]] virtual const char* noun() const = 0;

  /// If not, calls make their results and then stop. It may refuse the call of which `first` is
  /// the first array.
  [[nodiscard]] virtual bool has_memory(const Argument& /*first*/) const { return true; }

  /// Whether the array's elements can be read now, with no wait for a GPU.
  [[nodiscard]] virtual bool is_on_host(nb::handle /*array*/) const { return false; }

  /// Views an array of this kind, or refuses one whose memory is not the whole of its meaning.
  [[nodiscard]] virtual ArrayView view(const Argument& array) const = 0;

  /// The framework's own name or object for the type.
  [[nodiscard]] virtual nb::object data_type(DataType type) const = 0;

  /// Makes an uninitialised array as the dense `view` describes, and sets `view.data`.
  [[nodiscard]] virtual nb::object allocate(ArrayView& view) const = 0;

  /// Sets every element to zero, on the current stream.
  virtual void clear(nb::handle array) const = 0;

  /// The framework's current stream on the array's GPU.
  [[nodiscard]] virtual Queue queue(nb::handle /*array*/, int /*gpu*/) const { return {}; }

  /// Tells the framework that the array's elements have changed.
  virtual void mark_written(nb::handle /*array*/) const {}
};

/// Null for what is no array. It imports no framework: an array's own is already imported.
const ArrayKind* find_kind(nb::handle array);

inline constexpr const char* array_rule = "it must be an array of NumPy, PyTorch, CuPy or JAX";

/// Refuses what is no array.
const ArrayKind& kind_of(const Argument& array);

std::unique_ptr<ArrayKind> make_cupy_kind(nb::handle cupy);
std::unique_ptr<ArrayKind> make_jax_kind(nb::handle jax);
std::unique_ptr<ArrayKind> make_numpy_kind(nb::handle numpy);
std::unique_ptr<ArrayKind> make_outline_kind(nb::handle module);
std::unique_ptr<ArrayKind> make_torch_kind(nb::handle torch);
std::unique_ptr<ArrayKind> make_xla_buffer_kind(nb::handle module);

/// Refuses more axes than an `ArrayView` holds.
int checked_rank(std::size_t rank, const Argument& array);

/// Sets the view's rank and extents from a tuple.
void set_shape(ArrayView& view, nb::handle shape, const Argument& array);

/// Sets the strides of a view that has its type and shape, from a tuple that counts bytes.
void set_byte_strides(ArrayView& view, nb::handle strides, const Argument& array);

/// Reads a NumPy `dtype`.
DataType numpy_data_type(nb::handle dtype, const Argument& array);

/// The name by which NumPy knows the type.
nb::object numpy_type_name(DataType type);

bool is_empty(const ArrayView& view);

nb::object interned(const char* name);

/// The first `rank` of `values`.
nb::object tuple_of(std::span<const int64_t> values, int rank);

}  // namespace estoc::python
