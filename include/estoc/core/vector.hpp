// A few elements that move in one aligned access, and their arithmetic.
#pragma once

#include "estoc/core/data_type.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names.
struct __half2;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier)

namespace estoc {

/// The widest access, of at most 16 bytes, that divides a size.
ESTOC_HOST_DEVICE constexpr int alignment_for(int bytes) { return lesser(bytes & -bytes, 16); }

/// `Vector<T, N>{}` is zero, and so is each lane that an initialiser leaves out.
template <class T, int N>
struct alignas(greater<int>(alignment_for(sizeof(T) * N), alignof(T))) Vector {
  static_assert(N > 0, "A Vector needs at least one lane.");

  T lanes[N];

  ESTOC_HOST_DEVICE constexpr T& operator[](int lane) { return lanes[lane]; }
  ESTOC_HOST_DEVICE constexpr const T& operator[](int lane) const { return lanes[lane]; }
};

/// A copy of a 4-bit lane that writes through to its vector when it is assigned to.
template <class T, class Word>
class PackedLane : public T {
 public:
  ESTOC_HOST_DEVICE PackedLane(T value, Word& word, int shift)
      : T(value), word_(&word), shift_(shift) {}
  PackedLane(const PackedLane&) = default;

  ESTOC_HOST_DEVICE PackedLane& operator=(T value) {
    *word_ = Word((*word_ & ~(15U << shift_)) | (bits_as<uint8_t>(value) & 15U) << shift_);
    T::operator=(value);
    return *this;
  }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the value is copied first.
  ESTOC_HOST_DEVICE PackedLane& operator=(const PackedLane& other) {
    *this = static_cast<const T&>(other);
    return *this;
  }

 private:
  Word* word_;
  int shift_;
};

/// Two 4-bit lanes share a byte, the even lane in its low half.
template <class T, int N>
  requires(bits_in<T> == 4)
struct alignas(alignment_for((N + 1) / 2)) Vector<T, N> {
  static_assert(N > 0, "A Vector needs at least one lane.");
  static constexpr int bytes = (N + 1) / 2;
  using Word = Either<bytes % 4 == 0, uint32_t, Either<bytes % 2 == 0, uint16_t, uint8_t>>;
  static constexpr int word_lanes = 2 * sizeof(Word);

  Word words[bytes / sizeof(Word)];

  Vector() = default;

  /// Without this, an initialiser would fill words and not lanes.
  template <class... More>
  ESTOC_HOST_DEVICE Vector(T first, const More&... more) : words{} {
    static_assert(sizeof...(More) < N, "There are more values than the Vector has lanes.");
    int lane = 0;
    (*this)[0] = first;
    (((*this)[++lane] = more), ...);
  }

  ESTOC_HOST_DEVICE T operator[](int lane) const {
    return bits_as<T>(uint8_t(words[lane / word_lanes] >> lane % word_lanes * 4 & 15));
  }

  ESTOC_HOST_DEVICE PackedLane<T, Word> operator[](int lane) {
    return {static_cast<const Vector&>(*this)[lane], words[lane / word_lanes],
            lane % word_lanes * 4};
  }
};

/// A scalar counts as a vector of one.
template <class V>
struct VectorTraits {
  static constexpr bool is_vector = false;
  static constexpr int lanes = 1;
  using Element = V;
};

template <class T, int N>
struct VectorTraits<Vector<T, N>> {
  static constexpr bool is_vector = true;
  static constexpr int lanes = N;
  using Element = T;
};

template <class T, class Word>
struct VectorTraits<PackedLane<T, Word>> : VectorTraits<T> {};

template <class V>
struct VectorTraits<const V> : VectorTraits<V> {};

template <class V>
inline constexpr bool is_vector = VectorTraits<V>::is_vector;

template <class V>
inline constexpr int lanes_in = VectorTraits<V>::lanes;

template <class V>
using ElementOf = typename VectorTraits<V>::Element;

/// `V`'s shape with elements of type `T`.
template <class V, class T>
using WithElement = Either<is_vector<V>, Vector<T, lanes_in<V>>, T>;

/// A scalar is each of its own lanes.
template <class V>
ESTOC_HOST_DEVICE constexpr ElementOf<V> lane_of(const V& value, [[maybe_unused]] int lane) {
  if constexpr (is_vector<V>) {
    return value[lane];
  } else {
    return value;
  }
}

/// A vector, or a scalar, with `value` in every lane.
template <class V>
ESTOC_HOST_DEVICE constexpr V filled(const ElementOf<V>& value) {
  if constexpr (is_vector<V>) {
    V all{};
    ESTOC_UNROLL
    for (int lane = 0; lane < lanes_in<V>; ++lane) all[lane] = value;
    return all;
  } else {
    return value;
  }
}

/// The first of these types that is a `Vector`, or else the last.
template <class First, class... Rest>
struct WidestOf {
  using type = Either<is_vector<First>, First, typename WidestOf<Rest...>::type>;
};

template <class Last>
struct WidestOf<Last> {
  using type = Last;
};

/// Calls `function` on each lane of its operands, of which any may be a scalar.
#if defined(__NVCC__) && !defined(__CUDA_ARCH__)
#pragma nv_exec_check_disable  // Or the host's pass would refuse a kernel's own lambda.
#endif
template <class Function, class... Operands>
ESTOC_HOST_DEVICE constexpr auto lanewise(const Function& function, const Operands&... operands) {
  using Shape = typename WidestOf<Operands...>::type;
  static_assert(((!is_vector<Operands> || lanes_in<Operands> == lanes_in<Shape>) && ...),
                "The vectors must have the same number of lanes.");
  if constexpr (is_vector<Shape>) {
    Vector<decltype(function(lane_of(operands, 0)...)), lanes_in<Shape>> result{};
    ESTOC_UNROLL
    for (int lane = 0; lane < lanes_in<Shape>; ++lane) {
      result[lane] = function(lane_of(operands, lane)...);
    }
    return result;
  } else {
    return function(lane_of(operands, 0)...);
  }
}

namespace detail {

/// Whether `T` is one of those formats.
template <class T, DataType... Types>
inline constexpr bool is_any_of = false;

template <class T, DataType... Types>
  requires is_number<T>
inline constexpr bool is_any_of<T, Types...> = ((data_type_of<T> == Types) || ...);

/// What one instruction takes of a `V`: two 16-bit floating lanes, or else one lane.
template <class V, class T = ElementOf<V>>
using UnitOf = Either<lanes_in<V> % 2 == 0 && is_any_of<T, DataType::f16, DataType::bf16>,
                      Either<is_any_of<T, DataType::f16>, __half2, __nv_bfloat162>, T>;

/// As `lanewise`, for operands and a result of one type, but on units.
template <class Function, class V, class... More>
ESTOC_HOST_DEVICE constexpr V unitwise(const Function& function, const V& first,
                                       const More&... more) {
  using D = DataType;
  static_assert(!is_any_of<ElementOf<V>, D::tf32, D::e4m3, D::e5m2, D::e2m1, D::i4, D::u4>,
                "This number format has no arithmetic; convert it to float or int first.");
  if constexpr (is_same<UnitOf<V>, ElementOf<V>>) {
    return lanewise(function, first, more...);
  } else {
    using Pairs = Vector<UnitOf<V>, lanes_in<V> / 2>;
    return bits_as<V>(lanewise(function, bits_as<Pairs>(first), bits_as<Pairs>(more)...));
  }
}

}  // namespace detail

// A scalar operand is first converted to the vector's element type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ESTOC_VECTOR_OPERATOR(sign)                                                                \
  template <class T, int N>                                                                        \
  ESTOC_HOST_DEVICE constexpr auto operator sign(const Vector<T, N>& a, const Vector<T, N>& b) {   \
    return detail::unitwise([]<class U>(const U& x, const U& y) { return U(x sign y); }, a, b);    \
  }                                                                                                \
  template <class T, int N>                                                                        \
  ESTOC_HOST_DEVICE constexpr auto operator sign(const Vector<T, N>& a,                            \
                                                 const ElementOf<Vector<T, N>>& b) {               \
    return a sign filled<Vector<T, N>>(b);                                                         \
  }                                                                                                \
  template <class T, int N>                                                                        \
  ESTOC_HOST_DEVICE constexpr auto operator sign(const ElementOf<Vector<T, N>>& a,                 \
                                                 const Vector<T, N>& b) {                          \
    return filled<Vector<T, N>>(a) sign b;                                                         \
  }                                                                                                \
  template <class T, int N, class Other = Vector<T, N>>                                            \
  ESTOC_HOST_DEVICE constexpr Vector<T, N>& operator sign## = (Vector<T, N> & a, const Other& b) { \
    return a = a sign b;                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

ESTOC_VECTOR_OPERATOR(+)
ESTOC_VECTOR_OPERATOR(-)
ESTOC_VECTOR_OPERATOR(*)
ESTOC_VECTOR_OPERATOR(/)
#undef ESTOC_VECTOR_OPERATOR

template <class T, int N>
ESTOC_HOST_DEVICE constexpr Vector<T, N> operator-(const Vector<T, N>& a) {
  return detail::unitwise([]<class U>(const U& x) { return U(-x); }, a);
}

}  // namespace estoc
