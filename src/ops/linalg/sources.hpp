// The CUDA C++ of each solver kernel: a few lines that instantiate the device headers.
#pragma once

#include "estoc/kernel/solve/params.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// The C++ that makes it.
std::string team_source(const solve::TeamShape& team);

/// The compiler keeps to about that many registers.
runtime::KernelSource tile_source(DataType type, const solve::TileConfig& config, int registers);
runtime::KernelSource slab_source(DataType type, const solve::SlabConfig& config, int blocks);
runtime::KernelSource panel_source(DataType type, const solve::PanelConfig& config);
runtime::KernelSource flow_source(DataType type, const solve::FlowConfig& config);
runtime::KernelSource swap_source(DataType type, int batch_axes, bool vectors);
runtime::KernelSource copy_source(DataType type, const solve::CopyConfig& config);

}  // namespace estoc::ops
