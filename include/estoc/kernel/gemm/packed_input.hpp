// How packed weights reach a stage: their codes in place of A's tile, and their records at its
// side. Each panel's share of a step is contiguous, so it needs no tensor map.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/tma.hpp"
#include "estoc/kernel/gemm/inputs.hpp"

namespace estoc {

/// `config` has the result's tile. Panels past the last repeat it; their sums are never stored.
template <GemmConfig config>
class PackedInput {
  static constexpr GemmResources needs{config};
  static constexpr Packing format = config.packing;
  static constexpr int panels = config.tile.m / Packing::panel_lines;
  static constexpr uint32_t panel_codes = needs.a_bytes / panels;
  static constexpr uint32_t panel_records = needs.a_scales / panels;

 public:
  static constexpr int tile_bytes = needs.a_bytes;
  static constexpr int side_bytes = needs.a_scales;

  ESTOC_DEVICE PackedInput(const PackedParams& params, const Work& work)
      : params_(&params),
        matrix_(static_cast<const char*>(params.data) + work.origin[0] * params.strides[0] +
                work.origin[1] * params.strides[1]),
        first_panel_(uint32_t(work.origin[2]) / Packing::panel_lines),
        leads_(work.origin[3] == 0) {}

  ESTOC_DEVICE static uint32_t bytes() { return tile_bytes + side_bytes; }

  /// By the copy engine, which counts the bytes on `barrier`.
  ESTOC_DEVICE void load(int step, uint32_t tile, uint32_t side, uint32_t barrier) const {
    const uint64_t policy = isa::l2_policy(params_->read_once);
    ESTOC_UNROLL
    for (int panel = 0; panel < panels; ++panel) {
      isa::bulk_load(tile + panel * panel_codes, codes(panel, step), panel_codes, barrier, policy);
      isa::bulk_load(side + panel * panel_records, records(panel, step), panel_records, barrier,
                     policy);
    }
  }

  /// Of the blocks that read the same panels, only one does.
  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    const uint64_t policy = isa::l2_policy(params_->read_once);
    ESTOC_NO_UNROLL
    for (int panel = 0; panel < panels && leads_; ++panel) {
      const char* first = records(panel, first_step);
      isa::bulk_prefetch(first, records(panel, end_step - 1) + panel_records - first, policy);
      isa::bulk_prefetch(codes(panel, first_step), (end_step - first_step) * panel_codes, policy);
    }
  }

  /// By all of a block's threads, with `cp.async`.
  ESTOC_DEVICE void copy(int step, uint32_t tile, uint32_t side) const {
    copy_panels<panel_codes>(tile, [&](int panel) { return codes(panel, step); });
    copy_panels<panel_records>(side, [&](int panel) { return records(panel, step); });
  }

 private:
  ESTOC_DEVICE const char* start(int panel) const {
    return matrix_ + lesser(first_panel_ + panel, params_->panels - 1) * params_->panel_bytes;
  }

  ESTOC_DEVICE const char* codes(int panel, int step) const {
    return start(panel) + uint64_t(step) * panel_codes;
  }

  ESTOC_DEVICE const char* records(int panel, int step) const {
    constexpr uint32_t record_k = format.record_k();
    const uint32_t record =
        record_k == 0 ? 0 : uint32_t(step) * config.tile.k / greater(record_k, 1U);
    return start(panel) + params_->code_bytes + record * uint32_t(format.record_bytes());
  }

  template <uint32_t Bytes, class Source>
  ESTOC_DEVICE static void copy_panels(uint32_t to, const Source& source) {
    ESTOC_UNROLL
    for (uint32_t first = 0; first < panels * Bytes; first += 16 * needs.threads) {
      const uint32_t own = first + 16 * threadIdx.x;
      isa::copy_async<16>(to + own, source(own / Bytes) + own % Bytes, 16, own < panels * Bytes);
    }
  }

  const PackedParams* params_;
  const char* matrix_;
  uint32_t first_panel_;
  bool leads_;
};

}  // namespace estoc
