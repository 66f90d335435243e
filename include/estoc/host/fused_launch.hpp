// Turns the arguments of `launch_fused_gemm` into a `Fused` epilogue, and launches its reductions.
#pragma once

#include <tuple>
#include <type_traits>

#include "estoc/host/gemm_launch.hpp"
#include "estoc/kernel/gemm/fold_kernel.hpp"
#include "estoc/kernel/gemm/fold_launch.hpp"

namespace estoc {

/// Marks a vector that has an element for each row. Any other has one for each column.
template <class T>
struct ByRow {
  TensorView<T, 1> vector;
};

template <class T>
ByRow<T> by_row(const TensorView<T, 1>& vector) {
  return {vector};
}

namespace header_only {

template <class One>
std::tuple<One> as_tuple(const One& one) {
  return {one};
}

template <class... All>
std::tuple<All...> as_tuple(const std::tuple<All...>& all) {
  return all;
}

/// A pointer is a scalar on the device, and a vector is one row.
template <class T>
Matrices as_matrices(T* scalar) {
  return batched(TensorView<T, 2>{scalar, {1, 1}, {}});
}

template <class T, int Rank>
Matrices as_matrices(const TensorView<T, Rank>& view) {
  if constexpr (Rank == 1) {
    return batched(TensorView<T, 2>{view.data, {1, view.extents[0]}, {0, view.strides[0]}});
  } else {
    return batched(view);
  }
}

template <class T>
Matrices as_matrices(const ByRow<T>& marked) {
  return as_matrices(marked.vector).transposed();
}

template <class Given>
struct InputOf : FusedInput<Spread::scalar> {
  static_assert(
      std::is_arithmetic_v<Given>,
      "An epilogue's argument is a number, a pointer to one on the GPU, or a TensorView.");
};

template <class T>
struct InputOf<T*> : FusedInput<Spread::uniform, data_type_of<T>> {};

template <class T>
struct InputOf<ByRow<T>> : FusedInput<Spread::by_row, data_type_of<T>> {};

template <class T, int Rank>
struct InputOf<TensorView<T, Rank>>
    : FusedInput<Rank == 1 ? Spread::by_column : Spread::elements, data_type_of<T>> {};

template <class Out, class Folding>
struct ResultOf : FusedResult<InputOf<Out>::type, Folding::fold, Folding::axis> {
  static_assert(finds_index(Folding::fold) == (InputOf<Out>::type == DataType::i64),
                "The results of argmax and argmin are int64_t, and no others are.");
  static constexpr bool can_stage =
      Folding::fold == Fold::none &&
      (bytes_of(InputOf<Out>::type) == 2 || InputOf<Out>::type == DataType::f32);
};

/// The first result that can be the kernel's D, or -1.
template <class... Results>
constexpr int staged_result() {
  int index = 0;
  return ((Results::can_stage || (++index, false)) || ...) ? index : -1;
}

template <class>
struct FloatFor {
  using type = float;
};

template <class Function, class Factors, class Outs, class Args>
struct FusedOf;

template <class Function, class... Factors, class... Outs, class... Args>
struct FusedOf<Function, std::tuple<Factors...>, std::tuple<Outs...>, std::tuple<Args...>> {
  static_assert(std::is_invocable_v<const Function&, typename FloatFor<Factors>::type...,
                                    typename FloatFor<Args>::type...>,
                "The epilogue needs a const __host__ __device__ operator() that takes a float for "
                "each b and for each argument.");

  template <class... Foldings>
  static auto made_of(expr::Results<Foldings...>) {
    static_assert(sizeof...(Foldings) == sizeof...(Outs),
                  "There must be one output for each result.");
    return std::type_identity<Fused<Function, staged_result<ResultOf<Outs, Foldings>...>(),
                                    Types<InputOf<Args>...>, Types<ResultOf<Outs, Foldings>...>>>{};
  }

  using type = typename decltype(made_of(expr::results(
      std::declval<std::invoke_result_t<const Function&, typename FloatFor<Factors>::type...,
                                        typename FloatFor<Args>::type...>>())))::type;
};

/// `config` with the types of the factors and of the kernel's D.
template <class Epilogue>
constexpr GemmConfig fused_config(GemmConfig config, DataType a, DataType b, bool paired) {
  constexpr bool stages = Epilogue::staged >= 0;
  config = typed(config, a, b,
                 stages ? Epilogue::template Result<greater(Epilogue::staged, 0)>::type : a);
  config.paired = paired;
  if (!stages) config.d.store = Store::elements;
  return config;
}

/// Checks that an array broadcasts to `shape`, and gives its strides there.
inline Coord<4> broadcast_strides(const char* name, const Matrices& view, int bytes, Coord<4> shape,
                                  bool exactly) {
  check_view(name, view, bytes);
  Coord<4> strides{};
  for (int axis = 0; axis < 4; ++axis) {
    if (view.extents[axis] != shape[axis] && (exactly || view.extents[axis] != 1)) {
      throw_error("launch_gemm: %s is %ldx%ldx%ldx%ld; it must %s %ldx%ldx%ldx%ld", name,
                  view.extents[0], view.extents[1], view.extents[2], view.extents[3],
                  exactly ? "be" : "broadcast to", shape[0], shape[1], shape[2], shape[3]);
    }
    strides[axis] = view.extents[axis] == 1 ? 0 : view.strides[axis];
  }
  return strides;
}

template <Fold fold, int Axis, class T>
__global__ void merge(const __grid_constant__ FoldParams params) {
  fold_partials<fold, Axis, T>(params);
}

/// One call: its checked arrays, the epilogue that holds them, and its reductions' partial results.
template <GemmConfig config, class Epilogue>
class FusedLaunch {
  static constexpr int inputs = Epilogue::inputs;

  template <class Action>
  static void each_result(const Action& action) {
    [&]<int... Index>(Indices<Index...>) {
      (action(Index, typename Epilogue::template Result<Index>{}), ...);
    }(typename Epilogue::EachResult{});
  }

 public:
  /// `shape` is the product's.
  FusedLaunch(const decltype(Epilogue::function)& function, Coord<4> shape, cudaStream_t stream)
      : epilogue_{{1, {}}, function}, shape_(shape), scratch_(stream), stream_(stream) {}

  template <class Given>
  void add_input(const Given& given) {
    Slot& slot = epilogue_.slots[count_];
    if constexpr (std::is_arithmetic_v<Given>) {
      slot.scalar = float(given);
      ++count_;
    } else {
      const Array& own = arrays_[count_++] = {as_matrices(given), bytes_of(InputOf<Given>::type)};
      slot = {{own.view.data},
              broadcast_strides("an argument", own.view, own.bytes, shape_, false)};
    }
  }

  /// After the inputs. A reduction's view has two batch axes, then extent 1, then its line.
  template <class... Outs>
  void add_results(const Outs&... outs) {
    static_assert((!std::is_const_v<std::remove_pointer_t<decltype(data_of(outs))>> && ...),
                  "An output's elements are const, so it cannot be written.");
    const Matrices views[] = {as_matrices(outs)...};
    const int ranks[] = {rank_of(outs)...};
    each_result([&]<class Kind>(int index, Kind) {
      Matrices view = views[index];
      Coord<4> shape = shape_;
      if constexpr (Kind::fold != Fold::none) {
        const Coord<3> kept = (layouts_[index] = FoldLayout(shape_, Kind::axis)).kept;
        shape = {kept[0], kept[1], 1, kept[2]};
        if (ranks[index] > 1 && ranks[index] < 4) {
          view = {view.data,
                  {view.extents[1], view.extents[2], 1, view.extents[3]},
                  {view.strides[1], view.strides[2], 0, view.strides[3]}};
        }
        check_fold(Kind::fold, layouts_[index].lines());
      }
      arrays_[inputs + index] = {view, bytes_of(Kind::type)};
      epilogue_.slots[inputs + index] = {
          {view.data}, broadcast_strides("an output", view, bytes_of(Kind::type), shape, true)};
      if (view.capacity() > 0 && !is_nested(view))
        throw_error("launch_gemm: the axes of output %d overlap", index);
    });
  }

  /// The kernel's D, or only its shape.
  Matrices staged() const {
    return Epilogue::staged < 0 ? Matrices{nullptr, shape_, {}}
                                : arrays_[inputs + greater(Epilogue::staged, 0)].view;
  }

  /// Only D may overlap a factor, as it then goes through a copy.
  void check_apart(const Matrices& factor) const {
    for (int index = 0; index < Epilogue::results; ++index) {
      const Array& out = arrays_[inputs + index];
      if (index != Epilogue::staged &&
          may_overlap(out.view, out.bytes, factor, bytes_of(config.a.type))) {
        throw_error("launch_gemm: output %d spans memory of a or b", index);
      }
    }
  }

  Epilogue epilogue_for(const GemmGrid& grid) {
    each_result([&]<class Kind>(int index, Kind) {
      if constexpr (Kind::fold != Fold::none) {
        FoldLayout& layout = layouts_[index];
        layout.set_parts(config, grid, Kind::axis,
                         {shape_[1] * shape_[2] * shape_[3], shape_[2] * shape_[3], shape_[3], 1});
        epilogue_.slots[inputs + index] = {{scratch_.reserve(layout.bytes(Kind::fold, Kind::axis))},
                                           layout.strides};
      }
    });
    return epilogue_;
  }

  void launch_folds() const {
    each_result([&]<class Kind>(int index, Kind) {
      if constexpr (Kind::fold != Fold::none) {
        if (layouts_[index].lines() == 0) return;
        const Matrices& out = arrays_[inputs + index].view;
        FoldParams params{};
        params.partials = epilogue_.slots[inputs + index].data;
        params.out = {out.data, {}, {out.strides[0], out.strides[1], out.strides[3]}};
        const unsigned blocks = layouts_[index].set_counts(params);
        launch(merge<Kind::fold, Kind::axis, TypeOf<Kind::type>>,
               {.blocks = blocks, .threads = FoldParams::threads, .stream = stream_}, params);
      }
    });
  }

 private:
  struct Array {
    Matrices view;
    int bytes;
  };

  template <class T>
  static T* data_of(T* scalar);
  template <class T, int Rank>
  static T* data_of(const TensorView<T, Rank>& view);

  static int rank_of(const void* /*scalar*/) { return 0; }
  template <class T, int Rank>
  static int rank_of(const TensorView<T, Rank>& /*view*/) {
    return Rank;
  }

  void check_fold(Fold fold, int64_t lines) const {
    if (lines >> 31 != 0) throw_error("launch_gemm: a reduction has over 2^31 results");
    if (fold != Fold::sum && lines > 0 && shape_.product() == 0) {
      throw_error("launch_gemm: the product is empty, and of the reductions only a sum may be");
    }
  }

  Epilogue epilogue_;
  Coord<4> shape_;
  Scratch scratch_;
  cudaStream_t stream_;
  int count_ = 0;
  Array arrays_[inputs + Epilogue::results] = {};
  FoldLayout layouts_[Epilogue::results] = {};
};

}  // namespace header_only
}  // namespace estoc
