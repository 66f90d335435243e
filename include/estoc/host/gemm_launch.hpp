// The kernels behind `launch_gemm`, and their launches.
#pragma once

#include "estoc/host/gemm_operands.hpp"
#include "estoc/kernel/gemm/all_threads_kernel.hpp"
#include "estoc/kernel/gemm/combine.hpp"
#include "estoc/kernel/gemm/launch.hpp"
#include "estoc/kernel/gemm/producer_consumer_kernel.hpp"

namespace estoc {

/// The epilogue that stores the product as it is.
struct Identity {
  static constexpr int load_registers = 0;

  template <int Axis>
  ESTOC_DEVICE auto operator()(const OutputFragment<Axis>& fragment) const {
    return fragment.values;
  }
};

/// The operands that went through an aligned copy, which takes time and scratch memory.
struct GemmCopies {
  bool a = false;
  bool b = false;
  bool d = false;
};

namespace header_only {

/// Narrower formats need the library.
template <class T>
inline constexpr bool is_element =
    is_same<const T, const f16> || is_same<const T, const bf16> || is_same<const T, const float>;

template <class Function>
inline constexpr bool is_elementwise = requires(const Function& f) { f(0.F, 0, 0); };

template <class Function, class Fragment>
inline constexpr bool takes = requires(const Function& f, const Fragment& some) { f(some); };

/// The caller's epilogue, in either form. Only device code may ask which: the host's compiler sees
/// neither the parameters of a `__device__` lambda nor a deduced return type.
template <class Function>
struct CallersEpilogue {
  static constexpr int load_registers = load_registers_of<Function>;

  Function function;
  int last_row;
  int last_column;

  template <int Axis>
  ESTOC_DEVICE Vector<float, 2> operator()(const OutputFragment<Axis>& fragment) const {
    static_assert(is_elementwise<Function> || takes<Function, OutputFragment<Axis>>,
                  "The epilogue needs a const __device__ operator() that takes (float sum, int "
                  "row, int column), or (const auto& fragment).");
    if constexpr (is_elementwise<Function>) {
      // Beyond the result's edge it gets the nearest place inside, so its loads need no branches.
      const auto at_lane = [&](int lane) {
        const Coord<4, int> at = fragment.at(lane);
        return float(
            function(fragment.values[lane], lesser(at[2], last_row), lesser(at[3], last_column)));
      };
      return {at_lane(0), at_lane(1)};
    } else if constexpr (takes<Function, OutputFragment<Axis>>) {
      return estoc::apply(function, fragment);
    } else {
      return {};
    }
  }

  template <int Axis>
    requires(!is_elementwise<Function> && takes<Function, OutputFragment<Axis, true>>)
  ESTOC_DEVICE void operator()(const OutputFragment<Axis, true>& rehearsal) const {
    function(rehearsal);
  }
};

/// A program for several GPUs compiles each kernel for all of them, but runs wgmma only on Hopper.
inline constexpr bool hopper_is_a_target = [] {
  for (const int target : {__CUDA_ARCH_LIST__}) {
    if (target == 10 * hopper) return true;
  }
  return false;
}();

inline constexpr int oldest_target = [] {
  int oldest = 1 << 30;
  for (const int target : {__CUDA_ARCH_LIST__}) oldest = lesser(oldest, target / 10);
  return oldest;
}();

/// nvcc's host stubs cannot spell a struct as a kernel's template argument, so it goes by fields.
template <auto... fields>
struct ConfigFields {
  static constexpr GemmConfig config{fields...};
};

template <GemmConfig c>
using FieldsOf =
    ConfigFields<c.architecture, c.loop, c.tile.m, c.tile.n, c.tile.k, c.warps.m, c.warps.n,
                 c.cluster.m, c.cluster.n, c.consumers, c.ping_pong, c.split, c.blocks_per_sm,
                 c.widest, c.swap, c.skewed, c.a.type, c.a.k_major, 0, false, c.b.type, c.b.k_major,
                 0, false, c.d.type, c.d.store, c.paired>;

template <class Fields, class Params>
__global__ void __launch_bounds__(GemmResources(Fields::config).threads,
                                  Fields::config.blocks_per_sm)
    gemm(const __grid_constant__ Params params) {
  if constexpr (Fields::config.loop == Loop::all_threads || compiled_architecture == hopper) {
    dense_gemm<Fields::config>(params);
  } else {
    __trap();
  }
}

template <DataType Type, bool Swap, class Epilogue>
__global__ void combine(const __grid_constant__ CombineParams<Epilogue> params) {
  combine_partials<Type, Swap>(params);
}

/// As many parts of K as fill the GPU once.
template <GemmConfig config>
int parts_for(const GemmSize& size, int sms) {
  if (config.split != Split::cluster && config.split != Split::workspace) return 1;
  const GemmGrid whole(config, size, 1, sms);
  const int64_t filling = sms / (whole.tiles * config.cluster.m * config.cluster.n);
  if (config.split == Split::workspace)
    return int(greater<int64_t>(lesser(filling, whole.steps), 1));
  return int(greater<int64_t>(
      lesser(lesser<int64_t>(filling, GemmResources::max_cluster), whole.steps), 2));
}

/// The partial sums' rows are aligned, but a narrow tile cannot leave by TMA.
constexpr GemmConfig storing_partials(GemmConfig config) {
  for (const Store store : {Store::aligned, Store::rows, Store::elements}) {
    config.d = {DataType::f32, store};
    if (refusal(config) == nullptr) break;
  }
  return config;
}

/// All in the kernel's orientation, and in layouts that it takes. `epilogue_for(grid)` gives the
/// epilogue.
template <GemmConfig config, class Epilogue, class Maker>
void multiply(const Matrices& a, const Matrices& b, const Matrices& second, const Matrices& d,
              const Maker& epilogue_for, Scratch& scratch, cudaStream_t stream) {
  constexpr bool in_two_kernels = config.split == Split::workspace;
  constexpr GemmConfig first = in_two_kernels ? storing_partials(config) : config;
  using Params = GemmParams<Either<in_two_kernels, Identity, Epilogue>, SourceParamsOf<config>>;
  constexpr GemmResources needs(first);

  GemmSize size{d.extents[0] * d.extents[1], d.extents[2], d.extents[3], a.extents[3]};
  // A cluster needs two parts, so a short K is followed by a step of zeros.
  if (config.split == Split::cluster) size.k = greater<int64_t>(size.k, config.tile.k + 1);
  const int sms = multiprocessors();
  const auto across = [](int64_t extent, int tile, int cluster) {
    return double(round_up<int64_t>(ceil_div<int64_t>(extent, tile), cluster));
  };
  const double blocks = double(size.batches) * across(size.m, config.tile.m, config.cluster.m) *
                        across(size.n, result_config(config).tile.n, config.cluster.n) *
                        (config.split == Split::cluster ? 2 : 1);
  if (blocks >= 0x1p31) {
    throw_error(
        "launch_gemm: the problem has more tiles than one launch can count; use estoc::gemm");
  }
  const int parts = parts_for<config>(size, sms);
  LaunchOptions options{.threads = needs.threads,
                        .shared_bytes = needs.shared_bytes,
                        .cluster = cluster_blocks(config, parts),
                        .stream = stream};
  const auto kernel = gemm<FieldsOf<first>, Params>;
  int resident = config.loop == Loop::all_threads ? sms * config.blocks_per_sm : sms;
  if constexpr (config.cluster.m * config.cluster.n > 1) {
    options.blocks = sms * options.cluster;
    resident = KernelLaunch(reinterpret_cast<const void*>(kernel), options).resident_clusters();
    resident = greater(resident / config.blocks_per_sm, 1);
  }
  const GemmGrid grid(first, size, parts, resident);
  options.blocks = unsigned(grid.clusters * options.cluster);
  options.dependent = device_architecture() >= hopper && oldest_target >= hopper;

  const auto run = [&](Params params, const Matrices& to) {
    set_gemm_params(params, first, grid, a, b, {to}, encode_tensor_map, second);
    if (const int64_t bytes = stream_partial_bytes(first, grid); bytes > 0) {
      params.output.partials = scratch.reserve(bytes);
    }
    launch(kernel, options, params);
  };
  if constexpr (in_two_kernels) {
    if (d.size() >> 30 != 0)
      throw_error(
          "launch_gemm: a split through the workspace takes results of up to 2^30 elements");
    const Matrices partials =
        scratch.aligned({nullptr, {parts, size.batches, size.m, size.n}, {1, 1, 1, 1}}, 4);
    run({}, partials);
    const auto sums =
        combine_params(partials.as<const void>(), d, config.d.store, epilogue_for(grid));
    launch(combine<config.d.type, config.swap, Epilogue>,
           {.blocks = ceil_div<unsigned>(sums.pairs, sums.threads),
            .threads = sums.threads,
            .dependent = options.dependent,
            .stream = stream},
           sums);
  } else {
    run({{}, {}, {}, epilogue_for(grid)}, d);
  }
}

template <GemmConfig config, class Epilogue, class Maker>
GemmCopies run(Matrices a, Matrices b, Matrices second, Matrices d, const Maker& epilogue_for,
               cudaStream_t stream) {
  constexpr int input_bytes = bytes_of(config.a.type);
  constexpr int output_bytes = bytes_of(config.d.type);
  const int architecture = device_architecture();
  if (config.loop == Loop::producer_consumer
          ? architecture != hopper
          : sm_shared_bytes(architecture) - reserved_shared_bytes <
                GemmResources(config).shared_bytes) {
    throw_error("launch_gemm: the config is for architecture %d, and does not suit this GPU's %d",
                config.architecture, architecture);
  }
  if (d.capacity() == 0) return {};
  Scratch scratch(stream);
  b = b.transposed();
  GemmCopies copies{
      scratch.prepare<input_bytes>(a, (config.swap ? config.b : config.a).k_major, config.a.type),
      scratch.prepare<input_bytes>(b, (config.swap ? config.a : config.b).k_major, config.a.type)};
  if constexpr (config.paired) {
    second = second.transposed();
    copies.b |= scratch.prepare<input_bytes>(second, config.b.k_major, config.a.type);
  }
  if (config.swap) d = d.transposed();
  copies.d = may_overlap(d, output_bytes, a, input_bytes) ||
             may_overlap(d, output_bytes, b, input_bytes) ||
             (config.paired && may_overlap(d, output_bytes, second, input_bytes)) ||
             (config.d.store == Store::aligned && !tma_can_store(d, config.d.type)) ||
             (config.d.store == Store::rows && d.strides[3] != 1);
  const Matrices result = copies.d ? scratch.aligned(d, output_bytes) : d;
  multiply<config, Epilogue>(config.swap ? b : a, config.swap ? a : b, second, result, epilogue_for,
                             scratch, stream);
  if (copies.d) scratch.copy<output_bytes>(result, d);
  return copies;
}

/// True, or else the build fails with what the compiler's flags lack.
template <GemmConfig config>
constexpr bool is_targeted() {
  constexpr bool wgmma = config.loop == Loop::producer_consumer;
  constexpr bool targeted =
      wgmma ? hopper_is_a_target && (has_wgmma || compiled_architecture != hopper)
            : oldest_target >= oldest_architecture;
  static_assert(targeted || !wgmma,
                "A Hopper config needs the flag -gencode=arch=compute_90a,code=sm_90a. For other "
                "GPUs, set the config's architecture.");
  static_assert(targeted || wgmma, "Compile for compute capability 8.0 or later: -arch=sm_80.");
  static_assert(!config.skewed && config.groups == Groups::none,
                "Only the library reads skewed rows in place, and takes groups.");
  return targeted;
}

/// `config` with the views' types.
constexpr GemmConfig typed(GemmConfig config, DataType a, DataType b, DataType d) {
  config.a.type = a;
  config.b.type = b;
  config.d.type = d;
  return config;
}

}  // namespace header_only

}  // namespace estoc
