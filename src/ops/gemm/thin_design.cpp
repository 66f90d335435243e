// Prices each width of strip, alignment and length of stretch by its instructions and its bytes.
#include "ops/gemm/thin_design.hpp"

#include <bit>
#include <numeric>

#include "estoc/kernel/gemm/thin_params.hpp"
#include "ops/array_rules.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/gemm/layouts.hpp"

namespace estoc::ops {
namespace {

using Share = ThinDesign::Share;

constexpr int vector = 8;  ///< In elements, as is the next.
constexpr int sector = 16;
constexpr int schedulers = 4;

/// Fitted to the times of 330 random shapes on an H100 SXM, but for the epilogue's.
constexpr struct {
  // Issue slots of one warp.
  double setup = 31;
  double load = 14;
  double quad = 56;
  double single_stores = 50;
  double epilogue = 60;  ///< For each unit of a quad's work.
  double lone_warp = 0.54;
  // Times in µs.
  double start = 0.72;
  double slab = 0.42;    ///< A warp waits for each slab of A,
  double cold = 0.59;    ///< and once for DRAM, if its inputs are too large to have stayed in L2.
  double l2 = 0.243;     ///< For a million bytes that are read,
  double singly = 2.79;  ///< and that are written element by element.
  // What a byte of the result counts for in addition, once L2 cannot hold them all.
  double split_sector = 0.94;
  double scattered = 3.25;  ///< A wave of long stretches writes a few rows of each.
  // In bytes.
  double warm_inputs = 4e5;
} rates;

Share share_out(const ArrayView& d, int quads, int unit, int slabs) {
  const int64_t rows = d.extents[2];
  const int64_t common = std::gcd<int64_t>(d.strides[2], unit);
  const int64_t classes = std::min(unit / common, rows);
  const int64_t strips = ceil_div<int64_t>(d.extents[3] + unit - 1, 32 * quads);
  const int64_t stretches = ceil_div(rows, 16 * slabs * classes);
  return {quads,
          unit,
          slabs,
          classes,
          strips,
          stretches,
          d.extents[0] * d.extents[1] * stretches * classes * strips};
}

/// The bytes that L2 serves. A block's warps share their rows of A, or their strip of B, in L1.
double read_bytes(const ThinDesign& design, const Share& share, const GemmTraits& traits) {
  constexpr int64_t warps = ThinParams<LinearParams>::threads / 32;
  const auto& extents = design.d.view.extents;
  const int64_t a_reads =
      ceil_div(share.strips, warps) * (runs_along_rows(design.a) ? 1 : share.classes);
  const double b_reads =
      double(share.stretches * share.classes) * std::min(1.0, double(share.strips) / warps);
  return 2 * double(traits.size.batches) * double(traits.size.k) *
         (double(extents[2] * a_reads) + double(extents[3]) * b_reads);
}

double dram_bytes(const ThinDesign& design, const Share& share, const GemmTraits& traits,
                  double inputs, double results, double l2_size) {
  const auto slabs = double(std::min<int64_t>(share.slabs * share.classes,
                                              ceil_div<int64_t>(design.d.view.extents[2], 16)));
  const double split =
      share.unit < sector && share.strips > 1 ? traits.split_sectors / share.quads : 0;
  const double waste = rates.split_sector * split +
                       rates.scattered * std::min(1.0, slabs / 64) / std::sqrt(share.strips);
  return inputs + results * (traits.result_bytes() + traits.c_bytes) +
         2 * results * waste * std::min(1.0, 2 * results / l2_size);
}

double predict(const ThinDesign& design, const Share& share, const GemmTraits& traits,
               const runtime::DeviceInfo& device) {
  const auto [batches, m, n, k, groups] = traits.size;
  const auto loading = [&](const Operand& input) {
    return rates.load * ceil_div(design.depth, 16) *
           (design.in_runs(input) ? 1 : thin_run(design.depth));
  };
  // Without aligned strips, all that is unaligned leaves singly. With them, only a row's ends do.
  const bool ragged = traits.store[design.swap ? 1 : 0] != Store::aligned;
  const auto singles = [&](double ends) {
    return !ragged ? 0 : share.unit == 1 ? 1 : std::min(1.0, ends);
  };
  const double work = (traits.fused ? traits.fused->work : 0) + traits.c_bytes;
  const double first = rates.setup + 4 * share.quads * loading(design.b);
  const double each =
      2 * loading(design.a) +
      share.quads * (rates.quad + rates.epilogue * work +
                     rates.single_stores * singles(2.0 / double(share.strips * share.quads)));
  const auto slabs = double(ceil_div(design.d.view.extents[2], 16 * share.classes));
  const double slots =
      (first + slabs / double(share.stretches) * each) * million / device.clock_hertz;
  const double issuing =
      slots * double(ceil_div<int64_t>(share.warps, schedulers * device.sm_count));

  const double results = double(batches) * double(m) * double(n);
  const double inputs = 2 * double(k) *
                        (double(traits.inputs[0].matrices) * double(m) +
                         double(traits.inputs[1].matrices) * double(n));
  const double dram = dram_bytes(design, share, traits, inputs, results, double(device.l2_bytes)) *
                      million / device.dram_bytes_per_second;
  const double l2 =
      (rates.l2 * read_bytes(design, share, traits) +
       rates.singly * 2 * results * singles(vector / double(design.d.view.extents[3]))) /
      million;
  return rates.start + rates.lone_warp * slots + rates.slab * std::min<double>(share.slabs, slabs) +
         rates.cold * std::min(1.0, inputs / rates.warm_inputs) + soft_max(2, {issuing, dram, l2});
}

}  // namespace

ThinDesign::ThinDesign(const GemmProblem& piece, const GemmTraits& traits,
                       const runtime::DeviceInfo& device)
    : swap(piece.d.view.strides[3] != 1 && (piece.n() > 1 || piece.d.view.strides[2] == 1)),
      a(swap ? piece.b : piece.a),
      b(swap ? piece.a : piece.b),
      d(transposed(piece.d, swap)),
      depth(int(std::bit_ceil(unsigned(std::max<int64_t>(piece.k(), 8))))) {
  const bool is_aligned = traits.store[swap ? 1 : 0] == Store::aligned;
  // A strip of B must fit in registers.
  for (int quads = 1; quads <= 2 && quads * depth <= longest_k; ++quads) {
    for (const int unit : {1, vector, sector}) {
      if (unit > 1 && (d.view.extents[3] <= vector ||
                       (is_aligned && (unit == vector || traits.split_sectors == 0))))
        continue;
      for (const int slabs : {1, 2, 4}) {
        const Share next = share_out(d.view, quads, unit, slabs);
        const double time = predict(*this, next, traits, device);
        if (time >= microseconds || next.warps >> 31 > 0) continue;
        microseconds = time;
        share = next;
      }
    }
  }
}

bool ThinDesign::in_runs(const Operand& input) const {
  return has_vectors(input.view, thin_run(depth));
}

}  // namespace estoc::ops
