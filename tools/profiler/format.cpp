// Reads and writes the names of types and layouts.
#include "profiler/format.hpp"

#include <algorithm>
#include <array>

#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

/// In the order of `DataType`, whose last, int64, no operand has.
constexpr std::array<std::string_view, data_type_count - 1> type_names{
    "f16", "bf16", "f32", "f64", "tf32", "fe4m3", "fe5m2", "fe2m1",
    "s8",  "u8",   "s4",  "u4",  "s32",  "cf32",  "cf64"};

constexpr std::string_view only_in_cutlass =
    "void b1 u2 u16 u32 u64 s2 s16 s64 f8 f6 f4 fe2m3 fe3m2 fue8m0 fue4m3 cf16 cbf16 ctf32 cu2 cu4 "
    "cu8 cu16 cu32 cu64 cs2 cs4 cs8 cs16 cs32 cs64";

}  // namespace

std::string to_string(DataType type) { return std::string(type_names.at(static_cast<int>(type))); }

std::string to_string(Format format) {
  return to_string(format.type) + (format.row_major ? ":row" : ":column");
}

std::string type_name(std::string_view subject, std::string_view word) {
  std::string name = lower(word);
  for (int tag = 0; tag < std::ssize(type_names); ++tag) {
    const auto type = static_cast<DataType>(tag);
    std::string known = to_string(type);
    const bool alias = known == "f" + name ? name[0] == 'e' : known == replace_all(name, "fp", "f");
    if (name == name_of(type) || alias) return known;
  }
  if (std::ranges::count(split(only_in_cutlass, ' '), name) > 0) return name;
  fail(subject, " has the type '", word, "'; it must be one such as f16, bf16, f32, fe4m3 or s8");
}

FormatPattern parse_format(std::string_view subject, std::string_view text) {
  auto parts = split(text, ':');
  if (parts.size() > 2) {
    fail(subject, " is '", text, "'; it must be type:layout, as the operands are always dense");
  }
  parts.resize(2);
  if (!parts[0].empty() && parts[0] != "*") parts[0] = type_name(subject, parts[0]);
  const std::string layout = lower(parts[1]);
  if (layout == "row" || layout == "t") return {parts[0], "row"};
  if (layout == "column" || layout == "col" || layout == "n") return {parts[0], "column"};
  if (layout == "*" || layout.empty()) return {parts[0], layout};
  fail(subject, " has the layout '", parts[1], "'; it must be row, column or *");
}

DataType type_named(std::string_view name) {
  const auto* found = std::ranges::find(type_names, name);
  if (found == type_names.end()) fail("Estoc has no type ", name);
  return static_cast<DataType>(found - type_names.begin());
}

std::vector<Format> formats_of(const FormatPattern& pattern, Format otherwise,
                               std::span<const DataType> all) {
  std::vector types(all.begin(), all.end());
  if (pattern.type != "*")
    types = {pattern.type.empty() ? otherwise.type : type_named(pattern.type)};
  std::vector<Format> formats;
  for (const DataType type : types) {
    if (pattern.layout == "*") formats.push_back({type, false});
    formats.push_back(
        {type, pattern.layout.empty() ? otherwise.row_major : pattern.layout != "column"});
  }
  return formats;
}

}  // namespace estoc::profiler
