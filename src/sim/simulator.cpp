// Refuses a launch that a GPU would refuse, and starts any other.
#include "simulator.hpp"

#include <algorithm>
#include <cstring>

#include "machine.hpp"

namespace estoc::sim {
namespace {

void require(bool condition, const std::string& text) {
  if (!condition) throw Fault(Kind::misuse, text);
}

std::string to_text(Dim3 size) { return join(size.x, "x", size.y, "x", size.z); }

void require_size(const char* name, Dim3 size, Dim3 limit, std::uint64_t volume_limit) {
  require(size.x <= limit.x && size.y <= limit.y && size.z <= limit.z && volume(size) > 0 &&
              volume(size) <= volume_limit,
          join("a ", name, " of ", to_text(size), " is empty or too large"));
}

void check_attributes(const Kernel& kernel, const Launch& launch) {
  for (const auto& [name, stated] : kernel.attributes) {
    const bool kept = (name != ".maxntid" || volume(launch.block) <= volume(stated)) &&
                      (name != ".reqntid" || to_text(launch.block) == to_text(stated)) &&
                      (name != ".maxclusterrank" || volume(launch.cluster) <= stated.x) &&
                      (name != ".reqnctapercluster" || to_text(launch.cluster) == to_text(stated));
    require(kept,
            join("blocks of ", to_text(launch.block), " in clusters of ", to_text(launch.cluster),
                 " break the kernel's ", name, " ", to_text(stated)));
  }
}

void check_launch(const Kernel& kernel, const Launch& launch) {
  require_size("grid", launch.grid, {0x7fffffff, 65535, 65535}, ~std::uint64_t{0});
  require_size("block", launch.block, {1024, 1024, 64}, 1024);
  require_size("cluster", launch.cluster, {16, 16, 16}, 16);
  require(launch.grid.x % launch.cluster.x == 0 && launch.grid.y % launch.cluster.y == 0 &&
              launch.grid.z % launch.cluster.z == 0,
          join("clusters of ", to_text(launch.cluster), " do not divide a grid of ",
               to_text(launch.grid)));
  const std::uint64_t shared_bytes = kernel.static_shared_bytes + launch.shared_bytes;
  require(shared_bytes <= SharedMemory::max_bytes,
          join(shared_bytes, " bytes of shared memory exceed ", SharedMemory::max_bytes));
  require(kernel.local_bytes <= Stack::max_bytes,
          join(kernel.local_bytes, " bytes of local memory exceed ", Stack::max_bytes));
  require(launch.parameters.size() >= kernel.parameter_bytes,
          join("the kernel takes ", kernel.parameter_bytes, " bytes of parameters but got ",
               launch.parameters.size()));
  check_attributes(kernel, launch);
}

const Kernel& find_kernel(const Program& program, std::string_view name) {
  const auto found = program.kernels.find(name);
  require(found != program.kernels.end(), join("the module has no kernel named '", name, "'"));
  return found->second;
}

}  // namespace

Variables::Variables(std::shared_ptr<const Program> program)
    : program_(std::move(program)), storage_(std::make_shared<AlignedBytes>(program_->image)) {
  for (const auto& [offset, bytes, target, shift] : program_->relocations) {
    const Word part = (storage_->address() + target) >> shift;
    std::memcpy(storage_->data() + offset, &part, bytes);
  }
}

std::span<std::byte> Variables::find(std::string_view name) const {
  const auto found = std::ranges::find(program_->variables, name, &ModuleVariable::name);
  if (found == program_->variables.end()) return {};
  return {storage_->data() + found->offset, found->bytes};
}

Module::Module(std::string_view ptx) : program_(std::make_shared<const Program>(parse(ptx))) {}

std::vector<std::string> Module::kernels() const {
  std::vector<std::string> names;
  names.reserve(program_->kernels.size());
  for (const auto& [name, kernel] : program_->kernels) names.push_back(name);
  return names;
}

const std::vector<Parameter>& Module::parameters(std::string_view kernel) const {
  return find_kernel(*program_, kernel).parameters;
}

KernelFacts Module::facts(std::string_view kernel) const {
  const Kernel& entry = find_kernel(*program_, kernel);
  KernelFacts facts;
  facts.static_shared_bytes = entry.static_shared_bytes;
  facts.local_bytes = entry.local_bytes;
  for (const auto& [name, stated] : entry.attributes) {
    if (name == ".maxntid" || name == ".reqntid") facts.max_threads = volume(stated);
    if (name == ".reqnctapercluster") facts.cluster = stated;
  }
  return facts;
}

void Module::check(std::string_view kernel, const Launch& launch) const {
  check_launch(find_kernel(*program_, kernel), launch);
}

Statistics Module::launch(std::string_view kernel, const Launch& launch) const {
  const Kernel& entry = find_kernel(*program_, kernel);
  check_launch(entry, launch);
  const Variables variables = launch.variables != nullptr ? *launch.variables : new_variables();
  require(variables.program_ == program_, "the variables are those of another module");
  Launch complete = launch;
  complete.variables = &variables;
  Grid grid(*program_, entry, complete);
  schedule(grid);
  Statistics statistics{grid.steps};
  grid.traffic.report(*program_, statistics);
  require_defined_results(grid);
  return statistics;
}

}  // namespace estoc::sim
