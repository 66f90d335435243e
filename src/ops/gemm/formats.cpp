// The rules for the types, packing and scales of a GEMM's factors.
#include "ops/gemm/formats.hpp"

#include "estoc/isa/type_names.hpp"
#include "ops/gemm/shapes.hpp"

namespace estoc::ops {
namespace {

using runtime::shape_text;

/// Weights that take the type of the other factor.
bool is_coded(const Factor& factor) { return factor.packed && !factor.packed->format.sparse(); }

DataType element_type(const Factor& factor) {
  return factor.packed ? factor.packed->format.type : factor.type;
}

void check_factor(const char* call, const char* name, const Factor& factor, bool is_a) {
  check_parts(call, name, factor);
  if (factor.packed) {
    if (factor.packed->is_b != is_a) return;
    refuse(call, name, " is ", shape_text(shape_of(factor)), " and is packed along its ",
           is_a ? "columns" : "rows", "; it must be packed along K, as its transpose is");
  }
  if (factor.rank == 0) refuse(call, name, " is a scalar; it must have at least one axis");
  if (bytes_of(factor.type) != 2 && !is_byte_type(factor.type) && factor.type != DataType::f32 &&
      !is_wide(factor.type)) {
    refuse(call, name, " is ", name_of(factor.type),
           "; it must be a float of 8 to 64 bits, complex64, complex128, int8 or uint8");
  }
  if (factor.scaling && is_wide(factor.type)) {
    refuse(call, name, " is ", name_of(factor.type),
           " and has a scale, which is applied in float32; use alpha");
  }
  if (factor.structure &&
      (factor.rank < 2 || extent_from_end(factor, 1) != extent_from_end(factor, 2))) {
    refuse(call, name, " is ", shape_text(factor),
           "; a triangular, symmetric or Hermitian matrix must be square");
  }
}

void check_second(const char* call, const Factor& b, const Factor& second) {
  check_parts(call, "b[1]", second);
  const ArrayView first = shape_of(b);
  const ArrayView other = shape_of(second);
  if (other.type != first.type || !runtime::same_shape(first, other)) {
    refuse(call, "b[0] is ", name_of(first.type), " and ", shape_text(first), " but b[1] is ",
           name_of(other.type), " and ", shape_text(other), "; they must have one type and shape");
  }
  check_factor(call, "b[1]", second, false);
  const auto format = [](const Factor& one) { return one.packed ? one.packed->format : Packing{}; };
  if (format(b) != format(second)) {
    refuse(call, "b[0] and b[1] are packed differently; they must have one format and group size");
  }
  const auto blocks = [](const Factor& one) {
    const ScaleBlock block(one, false, false);
    return block.in_loop ? std::pair{block.lines, block.k} : std::pair<int64_t, int64_t>{};
  };
  if (blocks(b) != blocks(second)) {
    refuse(
        call,
        "b[0] and b[1] are scaled by different blocks; if either has blocks, both need the same");
  }
}

void check_blocks(const char* call, const char* name, const Factor& factor, const ScaleBlock& block,
                  DataType type, bool sparse) {
  if (!block.in_loop || !factor.scaling || !factor.scaling->array) return;
  const ArrayView& scale = *factor.scaling->array;
  const auto refuse_scale = [&](const char* rule) {
    refuse(call, name, " is ", shape_text(shape_of(factor)), " and its scale is ",
           name_of(scale.type), " and ", shape_text(scale),
           "; a scale that has blocks, varies along K or is gathered ", rule);
  };
  if (bits_of(type) != 8) refuse_scale("needs operands of 8 bits");
  if (scale.type != DataType::f32) refuse_scale("must be float32");
  if (sparse && block.k % Packing::unit_k != 0) {
    refuse_scale("must, with a sparse operand, change only at multiples of 64 along K");
  }
  const ArrayView shape = shape_of(factor);
  if (std::max(extent_from_end(shape, 1), extent_from_end(shape, 2)) > most_packed) {
    refuse_scale("is for sides of up to 2^24");
  }
}

}  // namespace

ScaleBlock::ScaleBlock(const Factor& factor, bool is_a, bool gathered) {
  if (!factor.scaling || !factor.scaling->array) return;
  const auto [rows, columns] = factor.scaling->block.value_or(std::array<int64_t, 2>{1, 1});
  const ArrayView& scale = *factor.scaling->array;
  const int64_t down = extent_from_end(scale, 2) > 1 ? rows : 0;
  const int64_t across = extent_from_end(scale, 1) > 1 ? columns : 0;
  const bool k_last = is_a || (!factor.packed && factor.rank == 1);
  lines = k_last ? down : across;
  k = k_last ? across : down;
  in_loop = k > 0 || lines > (gathered ? 0 : 1);
}

FactorFormats::FactorFormats(const char* call, const Factor& a, const Factor& b,
                             const Factor* second, bool gathered, std::array<const char*, 2> names)
    : call_(call),
      names_(names),
      a_(element_type(is_coded(a) ? b : a)),
      b_(element_type(is_coded(b) ? a : b)) {
  const char* b_name = second != nullptr ? "b[0]" : names[1];
  check_factor(call, names[0], a, true);
  check_factor(call, b_name, b, false);
  if (second != nullptr) check_second(call, b, *second);
  if (a.packed && b.packed) refuse(call, "a and b are both packed or sparse; only one may be");
  if ((is_coded(a) || is_coded(b)) && bytes_of(a_) != 2) {
    refuse(call, is_coded(a) ? "b" : "a", " is ", name_of(a_), " but ", is_coded(a) ? "a" : "b",
           " is packed weights, which multiply only float16 or bfloat16");
  }
  if (a_ != b_ && !isa::tensor_cores_multiply(a_, b_)) {
    refuse(call, names[0], " is ", name_of(a_), " but ", names[1], " is ", name_of(b_), "; ",
           names[0], " and ", names[1], " must have the same type",
           bits_of(a_) == 8 || bits_of(b_) == 8 ? ", or be two of float8 or two 8-bit integers. "
                                                  "Weights for 16-bit activations must be packed"
                                                : "");
  }
  const bool sparse = a.packed || b.packed;
  check_blocks(call, "a", a, {a, true, gathered}, a_, sparse);
  check_blocks(call, b_name, b, {b, false, false}, a_, sparse);
  if (second != nullptr) check_blocks(call, "b[1]", *second, {*second, false, false}, a_, sparse);
  const bool scaled = a.scaling || b.scaling || (second != nullptr && second->scaling);
  result = bytes_of(a_) > 1 ? a_ : is_int8(a_) && !scaled ? DataType::i32 : DataType::bf16;
}

void FactorFormats::check_result(const char* name, DataType type) const {
  if (type == result || (type == DataType::f32 && !is_wide(a_))) return;
  if (bytes_of(a_) > 1) {
    refuse(call_, name, " is ", name_of(type), " but ", names_[0], " and ", names_[1], " are ",
           name_of(a_), "; ", name, " must be ", name_of(a_),
           bytes_of(a_) == 2 ? " or float32" : " too");
  }
  if (bytes_of(type) == 2 || is_fp8(type)) return;
  refuse(call_, name, " is ", name_of(type), " but ", names_[0], " is ", name_of(a_), " and ",
         names_[1], " is ", name_of(b_), "; ", name,
         " must be float16, bfloat16, float32 or either float8, or for int8 with no scale, int32");
}

DataType FactorFormats::result_type(const char* name, std::optional<DataType> cast,
                                    std::optional<DataType> asked) const {
  if (!cast && asked) check_result(name, *asked);
  return cast.value_or(asked.value_or(result));
}

void FactorFormats::check_addend(const char* name, DataType type, bool exact) const {
  if (type == DataType::i32 && result == type && !exact) {
    refuse(
        call_, name,
        " is int32, which float32 does not hold exactly; it needs an int32 result and no epilogue");
  }
  check_result(name, type);
}

}  // namespace estoc::ops
