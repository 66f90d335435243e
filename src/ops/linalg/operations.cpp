// Lists the team shapes whose rows fit in registers.
#include "ops/linalg/operations.hpp"

#include "estoc/core/architecture.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/views.hpp"

namespace estoc {
namespace {

struct TeamManifest final : Manifest {
  TeamManifest() {
    for (int threads = 2; threads <= 512; threads *= 2) {
      for (const int rows : {1, 2, 3, 4}) {
        for (const int panel : {4, 8, 16, 32}) {
          // A narrow panel suits only a narrow matrix, and a wide one needs as many rows.
          if (threads * rows < panel || threads * rows > 1024 || (rows == 3 && threads > 64))
            continue;
          auto one = std::make_unique<ops::TeamOperation>(solve::TeamShape{threads, rows, panel});
          if (one->describe().types.empty()) continue;
          teams.push_back(one.get());
          add(std::move(one));
        }
      }
    }
  }

  std::vector<const ops::TeamOperation*> teams;
};

const TeamManifest& team_manifest() {
  static const TeamManifest& only = *new TeamManifest;
  return only;
}

}  // namespace

ops::TeamOperation::TeamOperation(solve::TeamShape shape)
    : Operation("linalg",
                runtime::text("linalg_t", shape.threads, "_r", shape.rows, "_p", shape.panel)),
      shape(shape) {}

int ops::TeamOperation::panel_registers(const solve::TeamShape& shape, DataType type,
                                        bool reflects) {
  const int words = bytes_of(type) / 4;
  return words * (shape.panel * (shape.rows + (reflects ? 2 : 1)) + 6) + 2 * shape.rows + 22;
}

int ops::TeamOperation::most_registers() const {
  return std::min(255, sm_registers / shape.threads);
}

OperationDescription ops::TeamOperation::details(int /*architecture*/) const {
  using enum DataType;
  std::vector types{f32, f64, c64, c128};
  std::erase_if(
      types, [&](DataType type) { return panel_registers(shape, type, false) > most_registers(); });
  return {.types = types,
          .out_types = types,
          .architectures = runtime::simulated_architectures(),
          .tile = {shape.threads * shape.rows, shape.panel, 1},
          .warps = shape.warps(),
          .loop = "panels",
          .config = runtime::text("solve::TeamShape{.threads = ", shape.threads,
                                  ", .rows = ", shape.rows, ", .panel = ", shape.panel, "}")};
}

const std::vector<const ops::TeamOperation*>& ops::team_operations() {
  return team_manifest().teams;
}

const Manifest& linalg::manifest() { return team_manifest(); }

}  // namespace estoc
