// An operand's type and layout, in cutlass_profiler's spellings such as `f16:column`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "estoc/core/data_type.hpp"

namespace estoc::profiler {

struct Format {
  DataType type = DataType::bf16;
  bool row_major = true;

  bool operator==(const Format&) const = default;
};

std::string to_string(DataType type);
std::string to_string(Format format);

/// What a flag says of an operand. A part is `*` for every choice, and empty if it was left out.
struct FormatPattern {
  std::string type;
  std::string layout;
};

/// These two throw, naming `subject`, for a word that is no type or layout.
std::string type_name(std::string_view subject, std::string_view word);
FormatPattern parse_format(std::string_view subject, std::string_view text);

/// Throws for a type that only CUTLASS has.
DataType type_named(std::string_view name);

/// The choices that a pattern leaves, where `*` stands for `all` types.
std::vector<Format> formats_of(const FormatPattern& pattern, Format otherwise,
                               std::span<const DataType> all);

}  // namespace estoc::profiler
