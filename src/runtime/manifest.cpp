// Adding operations to a manifest, and finding, filtering and describing them.
#include "estoc/manifest.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <set>

#include "estoc/core/architecture.hpp"
#include "runtime/fields.hpp"
#include "runtime/plan.hpp"

namespace estoc {
namespace {

using runtime::joined;

bool matches(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> parts = runtime::split(pattern, '*');
  if (parts.size() == 1) return text == pattern;
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (std::size_t index = 1; index + 1 < parts.size(); ++index) {
    const std::size_t at = text.find(parts[index]);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + parts[index].size());
  }
  return text.ends_with(parts.back());
}

std::string type_names(const std::vector<DataType>& types) {
  std::vector<const char*> names(types.size());
  std::ranges::transform(types, names.begin(), [](DataType type) { return name_of(type); });
  return joined(names, ", ");
}

void check_architecture(int architecture) {
  if (architecture == 0 || architecture >= oldest_architecture) return;
  throw Error(runtime::text("the architecture is ", architecture,
                            "; it must be ten times a compute capability, 80 or later"));
}

}  // namespace

std::string OperationDescription::text() const {
  std::string all = name;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty() && value.front() != '0') all += runtime::labelled(label, value);
  };
  add("kind", kind);
  add("types", type_names(types));
  add("out types", type_names(out_types));
  add("layouts", joined(layouts, ", "));
  add("architectures", joined(architectures, ", "));
  add("tile", joined(tile, "x"));
  add("cluster", joined(cluster, "x"));
  add("stages", std::to_string(stages));
  add("warps", std::to_string(warps));
  add("shared bytes", std::to_string(shared_bytes));
  add("loop", loop);
  add("split", split);
  add("config", config);
  return all;
}

Operation::Operation(std::string kind, std::string name)
    : kind_(std::move(kind)), name_(std::move(name)) {
  if (name_.empty() || name_.size() > 128 || !std::ranges::all_of(name_, runtime::is_word_letter)) {
    throw Error("the operation's name is '" + name_ +
                "'; it must be 1 to 128 letters, digits and underscores");
  }
}

OperationDescription Operation::describe(int architecture) const {
  check_architecture(architecture);
  OperationDescription description = details(architecture);
  description.name = name_;
  description.kind = kind_;
  return description;
}

bool Operation::passes(const OperationFilter& filter) const {
  if (!filter.name.empty() && !matches(filter.name, name_)) return false;
  const OperationDescription own = describe(filter.architecture);
  const auto has = [](const auto& list, auto wanted) {
    return std::ranges::count(list, wanted) > 0;
  };
  const auto has_layout = [&](const std::string& each) { return matches(filter.layouts, each); };
  return (!filter.type || has(own.types, *filter.type)) &&
         (!filter.out_type || has(own.out_types, *filter.out_type)) &&
         (filter.architecture == 0 || has(own.architectures, filter.architecture)) &&
         (filter.layouts.empty() || std::ranges::any_of(own.layouts, has_layout)) &&
         std::ranges::equal(filter.tile, own.tile,
                            [](int wanted, int side) { return wanted == 0 || wanted == side; });
}

std::vector<const Operation*> Manifest::operations() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Operation*> all(operations_.size());
  std::ranges::transform(operations_, all.begin(), [](const auto& each) { return each.get(); });
  return all;
}

std::vector<const Operation*> Manifest::operations(const OperationFilter& filter) const {
  check_architecture(filter.architecture);
  if (const std::string& layouts = filter.layouts;
      layouts.find_first_not_of("rc*") != std::string::npos ||
      (!layouts.empty() && !layouts.contains('*') && layouts.size() != 3)) {
    throw Error("the layouts are '" + layouts +
                "'; they must be r or c for each of three operands, or a pattern such as 'rc*'");
  }
  std::vector<const Operation*> all = operations();
  std::erase_if(all, [&](const Operation* each) { return !each->passes(filter); });
  return all;
}

const Operation* Manifest::find(std::string_view name) const {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(operations_, name, &Operation::name);
  if (found != operations_.end()) return found->get();
  lock.unlock();
  return unlisted(name);
}

const Operation& Manifest::add(std::unique_ptr<const Operation> operation) {
  if (operation == nullptr) throw Error("the operation is null; a manifest cannot hold that");
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(operations_, operation->name(), &Operation::name) > 0) {
    throw Error("the manifest already has an operation named " + operation->name());
  }
  operations_.push_back(std::move(operation));
  ++runtime::planning_epoch;
  return *operations_.back();
}

void load_plugin(const std::string& path) {
  // The loader would search its own folders for a bare name, and take an empty one for the program.
  const std::string file = !path.contains('/') ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error("the plug-in '" + path + "' does not load: " + dlerror());
  void* const entry = dlsym(library, "estoc_add_operations");
  if (entry == nullptr) {
    throw Error("the plug-in '" + path + "' must define extern \"C\" void estoc_add_operations()");
  }
  static std::recursive_mutex mutex;
  static auto& loaded = *new std::set<void*>;
  const std::scoped_lock lock(mutex);
  if (loaded.contains(entry)) return;
  reinterpret_cast<void (*)()>(entry)();
  loaded.insert(entry);
}

}  // namespace estoc
