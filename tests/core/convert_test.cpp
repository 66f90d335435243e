// Conversion between every two real formats, on the host and on the device.
#include "core/number_checks.hpp"
#include "runtime/views.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

/// Each `stride`th of the format's numbers and those around them at which a rounding changes.
std::vector<double> boundaries(DataType type, int stride) {
  const Numbers::Format format = Numbers::format_of(type);
  std::vector<double> all{0, 0x1p-1074, 0x1p-149, 0x1p24, 0x1p31, 0x1p128, 1e300, INFINITY, NAN};
  const auto add = [&](double x) {
    if (std::isfinite(x)) all.insert(all.end(), {x, x + Numbers::step_at(type, x) / 2});
  };
  for (const double x : {0.0, format.largest, -format.lowest}) add(x);
  add(format.largest + Numbers::step_at(type, format.largest));
  if (format.bits <= 16 || type == DataType::tf32) {
    const int unused = type == DataType::tf32 ? 13 : 0;
    const int end = 1 << (format.bits - unused - int{format.lowest < 0});
    for (int code = 0; code < end; code += end > 256 ? stride : 1) {
      add(Numbers::value_of(type, uint64_t(code) << unused));
    }
  } else {
    Random random(1);
    for (int draw = 0; draw < 30000 / stride; ++draw) {
      add(Numbers::value_of(type, random.between(0, INT32_MAX) >> random.pick({0, 0, 0, 8, 20})));
    }
  }
  return all;
}

/// Every pattern of a narrow source; of a wide one, those at and beside the target's boundaries.
Numbers inputs(DataType from, DataType to, int stride) {
  std::vector<uint64_t> codes;
  const int bits = bits_of(from);
  if (bits <= 16) {
    for (int code = 0; code < 1 << bits; code += bits == 16 ? stride : 1) codes.push_back(code);
    codes.insert(codes.end(), {0x7bff, 0x7c00, 0xfc00, 0x7f7f, 0x7f80, 0xff80, 0x8000});
  } else {
    for (const double size : boundaries(to, stride)) {
      if (from == DataType::i32 && !(size <= 0x1p31 && (size == 0 || size >= 1))) continue;
      for (const double x : {size, -size}) {
        const uint64_t code = from == DataType::f64   ? std::bit_cast<uint64_t>(x)
                              : from == DataType::i32 ? int64_t(x)
                                                      : std::bit_cast<uint32_t>(float(x));
        codes.insert(codes.end(), {code - 1, code, code + 1});
      }
    }
  }
  codes.resize(round_up<std::size_t>(codes.size(), 4));
  return {from, codes};
}

template <DataType To>
void expect_conversions_to(Place place, int stride) {
  const bool every = place == Place::device && stride == 1;
  const std::string name = runtime::text("Converting<DataType(", int(To), "), ", int{every}, ">");
  for (int source = 0; source < Conversion::real_types; ++source) {
    const Numbers from = inputs(DataType(source), To, stride);
    for (int mode = 0; mode < Conversion::modes; ++mode) {
      const int variant = source * Conversion::modes + mode;
      const Conversion how(variant);
      if (!how.is_tried(To, every)) continue;
      const Numbers found = from.through<Converting<To>>(place, name, variant, 4, To, 4);
      const bool usual = how.overflow == Overflow::usual;
      const bool saturate = usual ? bits_of(To) <= 8 : how.overflow == Overflow::saturate;
      for (int64_t index = 0; index < from.size(); ++index) {
        const double x = from[index];
        const bool copied = usual && how.from == To;
        const double wanted = copied ? x : Numbers::rounded(To, x, how.rounding, saturate);
        const bool stray_bits = To == DataType::tf32 && !copied && found.code(index) % 8192 != 0;
        if (identical(found[index], wanted) && !stray_bits) continue;
        ADD_FAILURE() << name_of(how.from) << std::hexfloat << " " << x << " to " << name_of(To)
                      << " with rounding " << int(how.rounding) << " and overflow "
                      << int(how.overflow) << " gives " << found[index] << ", not " << wanted;
        break;
      }
    }
  }
}

void expect_conversions(Place place, int stride) {
  [&]<int... To>(std::integer_sequence<int, To...>) {
    (expect_conversions_to<DataType(To)>(place, stride), ...);
  }(std::make_integer_sequence<int, Conversion::real_types>{});
}

using Convert = InBothPlaces;
using FullConvert = InBothPlaces;

TEST_P(Convert, RoundsOnceInEveryMode) { expect_conversions(GetParam(), 61); }

TEST_P(FullConvert, RoundsEveryPatternAndBoundary) { expect_conversions(GetParam(), 1); }

ESTOC_TEST_IN_BOTH_PLACES(Convert);
ESTOC_TEST_IN_BOTH_PLACES(FullConvert);

}  // namespace
}  // namespace estoc::testing
