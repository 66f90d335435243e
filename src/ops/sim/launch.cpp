// Takes a user's kernel from its source to a run in the simulator.
#include <algorithm>

#include "ops/sim/arguments.hpp"
#include "ops/sim/standard_headers.hpp"
#include "runtime/compiler.hpp"
#include "sim/fault.hpp"
#include "sim/lexer.hpp"

namespace estoc::sim {
namespace {

constexpr std::size_t max_cuda_bytes = std::size_t{1} << 22;

/// PTX starts with a directive, and C++ cannot start with a dot.
bool is_ptx(std::string_view source) {
  try {
    return Lexer(source).at(Token::Class::dotted);
  } catch (const Fault&) {
    return false;
  }
}

Module load(std::string_view source, std::string_view kernel) {
  try {
    return is_ptx(source) ? Module(source) : Module(compile(source, kernel));
  } catch (const Fault& fault) {
    throw Error(join("launch: source is ", fault.what()));
  }
}

void require_kernel(const Module& module, std::string_view kernel) {
  const std::vector<std::string> names = module.kernels();
  if (std::ranges::binary_search(names, kernel)) return;
  std::string list = names.empty() ? "none" : names[0];
  constexpr std::size_t shown = 8;
  for (std::size_t index = 1; index < std::min(names.size(), shown); ++index)
    list += ", " + names[index];
  throw Error(join("launch: kernel is '", kernel,
                   "'; it must be an extern \"C\" kernel of the source, which has ", list,
                   names.size() > shown ? " and more" : ""));
}

/// As many as an H100 holds, if registers do not limit them.
unsigned resident_blocks(const KernelFacts& facts, Dim3 block, unsigned shared_bytes) {
  const std::uint64_t warps = (std::uint64_t{block.x} * block.y * block.z + 31) / 32;
  const std::uint64_t by_memory =
      sm_shared_bytes(hopper) / (reserved_shared_bytes + facts.static_shared_bytes + shared_bytes);
  return 132 * static_cast<unsigned>(std::min({64 / std::max<std::uint64_t>(warps, 2), by_memory}));
}

}  // namespace

std::string compile(std::string_view source, std::string_view name, int architecture) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  if (source.size() > max_cuda_bytes) {
    throw Error(
        join("compile: source has ", source.size(), " bytes; CUDA C++ may have ", max_cuda_bytes));
  }
  if (const std::size_t place = source.find('\0'); place != std::string_view::npos) {
    throw Error(join("compile: source has a zero byte at offset ", place, "; it must be text"));
  }
  const bool usable = !name.empty() && name.size() < 200 && std::ranges::all_of(name, is_plain);
  // No cache: the source may include files that change.
  return runtime::compile({std::string(usable ? name : "kernel"), std::string(source)},
                          runtime::Target::simulator, architecture, {standard_headers(), true})
      .image;
}

Statistics launch(std::string_view source, std::string_view kernel, Dim3 grid, Dim3 block,
                  const std::vector<Argument>& args, const Options& options) {
  const Module module = load(source, kernel);
  require_kernel(module, kernel);
  const std::vector<std::byte> parameters = lay_out(args, module.parameters(kernel), kernel);
  std::vector<Region> memory = options.memory;
  for (const Argument& argument : args) {
    memory.insert(memory.end(), argument.memory.begin(), argument.memory.end());
  }
  const KernelFacts facts = module.facts(kernel);
  const auto [x, y, z] = options.cluster;
  const bool stated = x != 1 || y != 1 || z != 1;
  return module.launch(kernel,
                       {.grid = grid,
                        .block = block,
                        .cluster = stated ? options.cluster : facts.cluster.value_or(Dim3{}),
                        .shared_bytes = options.shared_bytes,
                        .parameters = parameters,
                        .memory = memory,
                        .seed = options.seed,
                        .resident_blocks = resident_blocks(facts, block, options.shared_bytes),
                        .step_limit = options.max_steps,
                        .exit_limit = options.max_steps,
                        .print = options.print,
                        .poll = options.poll});
}

}  // namespace estoc::sim
