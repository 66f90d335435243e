// Writes the solvers' configurations out as C++.
#include "ops/linalg/sources.hpp"

#include "ops/expression.hpp"
#include "ops/gemm/sources.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {
namespace {

using ops::spelled;
using runtime::text;

constexpr std::array task_names{"cholesky",
                                "lu",
                                "geqrf",
                                "qr",
                                "solve",
                                "least_squares",
                                "least_norm",
                                "triangular",
                                "cholesky_solve",
                                "lu_solve",
                                "transposed_lu_solve",
                                "householder_product"};

std::string spelled(solve::Task task) { return text("Task::", task_names.at(int(task))); }
std::string spelled(solve::Strip strip) { return text("{", strip.lanes, ", ", strip.run, "}"); }

std::string spelled(solve::Part part) {
  return text("Part::", std::array{"whole", "lower", "upper"}[int(part)]);
}

std::string spelled(solve::Diagonal diagonal) {
  return text("Diagonal::", std::array{"unit", "stored", "inverted"}[int(diagonal)]);
}

std::string spelled(solve::Access access) {
  return text(
      "{solve::Order::", std::array{"absent", "vectors", "rows", "columns"}[int(access.order)],
      ", ", spelled(access.conjugated), "}");
}

std::string spelled(const solve::TeamShape& team) { return team_source(team); }

std::string fields(const auto& first, const auto&... others) {
  return text("{", spelled(first), text(", ", spelled(others))..., "}");
}

runtime::KernelSource solver_kernel(const std::string& name, const char* header,
                                    const std::string& bounds, const char* params,
                                    const std::string& function) {
  return kernel({.name = "estoc_" + name,
                 .header = header,
                 .bounds = bounds,
                 .params = params,
                 .function = function,
                 .definitions = "using namespace estoc::solve;\n",
                 .family = "solve"});
}

std::string element(DataType type) {
  const char* real = real_type(type) == DataType::f32 ? "float" : "double";
  return is_complex(type) ? text("Complex<", real, ">") : real;
}

}  // namespace

std::string team_source(const solve::TeamShape& team) {
  return "TeamShape" +
         fields(team.threads, team.rows, team.panel, team.strip, team.sweep, team.grain);
}

runtime::KernelSource tile_source(DataType type, const solve::TileConfig& config, int registers) {
  const int threads = config.teams * config.team.threads;
  const int blocks = std::clamp(sm_registers / (threads * round_up(registers, 8)), 1,
                                std::min(16, 1536 / threads));
  return solver_kernel(task_names.at(int(config.task)), "tile_kernel.hpp",
                       text(threads, ", ", blocks), "TileParams",
                       text("solve_tiles<", element(type), ", TileConfig",
                            fields(config.task, config.team, config.strip, config.teams,
                                   config.batch_axes, config.a, config.factors, config.b, config.x,
                                   config.read, config.written, config.diagonal, config.pivoting),
                            ">"));
}

runtime::KernelSource slab_source(DataType type, const solve::SlabConfig& config, int blocks) {
  return solver_kernel(
      text(task_names.at(int(config.task)), "_slabs"), "slab_kernel.hpp",
      text(config.team.threads, ", ", blocks), "SlabParams",
      text("solve_slabs<", element(type), ", SlabConfig",
           fields(config.task, config.team, config.alone, config.batch_axes, config.from, config.to,
                  config.panels, config.read, config.diagonal, config.pivoting),
           ">"));
}

runtime::KernelSource panel_source(DataType type, const solve::PanelConfig& config) {
  return solver_kernel(
      text(task_names.at(int(config.task)), "_panel"), "panel_kernel.hpp",
      text(config.team.threads, ", 1"), "PanelParams",
      text("factor_panels<", element(type), ", PanelConfig",
           fields(config.task, config.team, config.batch_axes, config.vectors, config.staged,
                  config.steps, config.streams, config.clustered, config.pivoting),
           ">"));
}

runtime::KernelSource flow_source(DataType type, const solve::FlowConfig& config) {
  return solver_kernel("cholesky_flow", "flow_kernel.hpp", text(solve::FlowParams::threads, ", 1"),
                       "FlowParams",
                       text("factor_in_flow<", element(type), ", FlowConfig",
                            fields(config.batch_axes, config.a, config.factors), ">"));
}

runtime::KernelSource swap_source(DataType type, int batch_axes, bool vectors) {
  return solver_kernel(
      "swap_rows", "swap_kernel.hpp", text(solve::SwapParams::threads), "SwapParams",
      text("swap_global_rows<", element(type), ", ", batch_axes, ", ", spelled(vectors), ">"));
}

runtime::KernelSource copy_source(DataType type, const solve::CopyConfig& config) {
  return solver_kernel("copy_tiles", "copy_kernel.hpp", text(solve::CopyParams::threads),
                       "CopyParams",
                       text("copy_tiles<", element(type), ", CopyConfig",
                            fields(config.batch_axes, config.from, config.to, config.part,
                                   config.unit_diagonal, config.in_place),
                            ">"));
}

}  // namespace estoc::ops
