// The formats' names and limits, and how vectors, conversions and complex numbers are written.
#include <gmock/gmock.h>

#include "core/number_checks.hpp"
#include "estoc/host/with_type.hpp"
#include "runtime/compiler.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class V>
constexpr bool laid_out(int size, int alignment) {
  return sizeof(V) == size && alignof(V) == alignment && std::is_trivially_copyable_v<V>;
}

static_assert(laid_out<Vector<float, 4>>(16, 16) && laid_out<Vector<bf16, 2>>(4, 4));
static_assert(laid_out<Vector<float, 3>>(12, 4) && laid_out<Vector<double, 8>>(64, 16));
static_assert(laid_out<Vector<i4, 32>>(16, 16) && laid_out<Vector<e2m1, 8>>(4, 4));
static_assert(laid_out<Vector<u4, 1>>(1, 1) && laid_out<Vector<u4, 12>>(6, 2));
static_assert(laid_out<Complex<float>>(8, 8) && laid_out<Vector<Complex<double>, 1>>(16, 16));
static_assert(bits_in<const i4> == 4 && bits_in<tf32> == 32 && bits_in<Vector<u4, 4>> == 16);
static_assert(lanes_in<float> == 1 && lanes_in<const Vector<i4, 8>> == 8 && !is_vector<float>);
static_assert(is_same<ElementOf<f16>, f16> && is_same<ElementOf<Vector<e2m1, 2>>, e2m1>);
static_assert(is_same<WithElement<float, int>, int> &&
              is_same<WithElement<Vector<float, 2>, int>, Vector<int, 2>>);
static_assert((2 * Vector<int, 2>{1, 2} - 1)[1] == 3);

static_assert(is_same<TypeOf<DataType(data_type_count - 1)>, int64_t> && bits_in<int64_t> == 64);

TEST(Formats, TagsAndTypesAgree) {
  std::string names;
  for (int index = 0; index < int(DataType::i64); ++index) {
    const auto type = DataType(index);
    with_type<f16, bf16, float, double, tf32, e4m3, e5m2, e2m1, int8_t, uint8_t, i4, u4, int,
              Complex<float>, Complex<double>>(type, [&]<class T>(T zero) {
      static_assert(is_same<TypeOf<data_type_of<const T>>, T>);
      EXPECT_EQ(bytes_of(type), sizeof(T));
      EXPECT_EQ(convert<Complex<double>>(zero), 0);
      names += name_of(data_type_of<T>) + (":" + std::to_string(bits_in<T>)) + " ";
    });
  }
  EXPECT_EQ(names,
            "float16:16 bfloat16:16 float32:32 float64:64 tfloat32:32 float8_e4m3fn:8 "
            "float8_e5m2:8 float4_e2m1fn:4 int8:8 uint8:8 int4:4 uint4:4 int32:32 complex64:64 "
            "complex128:128 ");
  EXPECT_THAT([] { (with_type<float, int>(DataType::i4, [](auto) {})); },
              ::testing::ThrowsMessage<Error>(HasSubstr("the type is int4")));
}

TEST(Formats, LimitsFollowFromTheDefinitions) {
  for (int index = 0; index < Conversion::real_types; ++index) {
    const auto type = DataType(index);
    SCOPED_TRACE(name_of(type));
    const Limits limits = limits_of(type);
    const Numbers::Format format = Numbers::format_of(type);
    const int unused = type == DataType::tf32 ? 13 : 0;
    EXPECT_EQ(limits.largest, format.largest);
    EXPECT_EQ(limits.lowest, format.lowest);
    EXPECT_EQ(limits.epsilon, Numbers::step_at(type, 1));
    EXPECT_EQ(limits.smallest, Numbers::value_of(type, 1 << unused));
    EXPECT_EQ(limits.smallest_normal,
              Numbers::value_of(type, 1ULL << (format.fraction_bits + unused)));
    EXPECT_EQ(limits.has_nan, std::isnan(Numbers::rounded(type, NAN)));
    EXPECT_EQ(limits.has_infinity, !is_integer(type) && type != DataType::e2m1 &&
                                       std::isinf(Numbers::rounded(type, INFINITY)));
  }
  EXPECT_EQ(limits_of(DataType::c64).epsilon, std::numeric_limits<float>::epsilon());
  EXPECT_EQ(limits_of(DataType::c128).largest, std::numeric_limits<double>::max());
}

TEST(Formats, ConvertScalarsAndOddVectors) {
  EXPECT_EQ(float(convert<bf16>(1 + 0x1p-8 + 0x1p-40)), 1 + 0x1p-7);
  EXPECT_EQ(float(convert<bf16>((1 << 30) + (1 << 22) + 1)), 0x1p30 + 0x1p23);
  EXPECT_EQ(float(convert<e4m3>(1000.0F)), 448);
  EXPECT_EQ(float(convert<f16, Rounding::up>(1.0001F)), 1 + 0x1p-10);
  EXPECT_EQ(tf32(1 + 0x3p-11F), 1 + 0x1p-9F);
  EXPECT_EQ(i4(-100), -8);
  EXPECT_EQ(u4(14.5), 14);
  EXPECT_THAT(convert<int>(convert<i4>(Vector<float, 3>{-2.5F, 9, NAN})).lanes,
              ElementsAre(-2, 7, 0));
  EXPECT_EQ(convert<Complex<float>>(Complex<double>(0.1, 1e300)), Complex<float>(0.1F, INFINITY));
  EXPECT_EQ(convert<Complex<double>>(i4(-3)), -3);
}

TEST(Vector, CalculatesWithVectorsAndScalars) {
  Vector<float, 4> vector{1, 2, 3, 4};
  EXPECT_THAT((vector + 10.0F * vector).lanes, ElementsAre(11, 22, 33, 44));
  vector[2] = 7;
  vector += {4, 3, 2, 1};
  EXPECT_THAT(vector.lanes, ElementsAre(5, 5, 9, 5));
  ((vector -= 1) *= vector) /= 2;
  EXPECT_THAT(vector.lanes, ElementsAre(8, 8, 32, 8));
  EXPECT_THAT(fma(2, 64 / vector, 1).lanes, ElementsAre(17, 17, 5, 17));
  EXPECT_THAT(clamp(abs(Vector<int, 3>{-9, 0, 4}), 1, 5).lanes, ElementsAre(5, 1, 4));
  EXPECT_THAT(lanewise([](float x, int y) { return x > float(y); }, vector, 8).lanes,
              ElementsAre(false, false, true, false));
  EXPECT_EQ(lanewise(std::plus{}, 2, filled<int>(3)), 5);
}

TEST(Vector, PacksFourBitLanesLowHalfFirst) {
  Vector<i4, 8> packed{i4(1), i4(-2), i4(3)};
  EXPECT_EQ(bits_as<uint32_t>(packed), 0x3e1);
  packed[7] = packed[1];
  packed[1] = i4(4);
  EXPECT_EQ(bits_as<uint32_t>(packed), 0xe0000341);
  EXPECT_EQ(packed[7], -2);
  EXPECT_EQ(convert<float>(packed[7]), -2);
  EXPECT_EQ(bits_as<uint16_t>(Vector<e2m1, 4>{}), 0);
  EXPECT_EQ(bits_as<uint16_t>(filled<Vector<e2m1, 3>>(e2m1(-1.5F))), 0xbbb);
}

TEST(Vector, FusesBfloat16WithoutRoundingTwice) {
  // The product lies half-way between 288 and 290, and a double's sum loses the addend.
  EXPECT_EQ(float(fma(bf16(17), bf16(17), bf16(0x1p-100))), 290);
  EXPECT_EQ(float(fma(bf16(17), bf16(17), bf16(0))), 288);
}

TEST(Complex, MixesWithRealsAndFillsVectors) {
  using Z = Complex<float>;
  Z z(3, 4);
  EXPECT_EQ(z * conj(z), squared_abs(z));
  EXPECT_EQ(1 - z, Z(-2, -4));
  EXPECT_EQ(25 / -z, Z(-3, 4));
  EXPECT_EQ(2 * Z(INFINITY, 1), Z(INFINITY, 2));
  (((z += 1) *= Z(0, 1)) -= Z(0, 2)) /= 2;
  EXPECT_EQ(z, Z(-2, 1));
  EXPECT_THAT(fma(Vector<Z, 2>{z, 1}, Z(0, 1), 1.0F).lanes, ElementsAre(Z(0, -2), Z(1, 1)));
}

std::string ptx_of(const std::string& types, const std::string& body) {
  return runtime::compile({"use",
                           "#include \"estoc/core/formats.hpp\"\n"
                           "#include \"estoc/core/math.hpp\"\nusing namespace estoc;\n"
                           "extern \"C\" __global__ void use(" +
                               types + ") { " + body + "; }"},
                          runtime::Target::simulator)
      .image;
}

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST(Vector, MovesInOneAccessAndCalculatesInPairs) {
  const std::string ptx = ptx_of("Vector<f16, 8>* a, Vector<e4m3, 8>* b, Vector<i4, 32>* c",
                                 "*b = convert<e4m3>(a[0] + a[1]); c[1] = c[0]");
  EXPECT_EQ(occurrences(ptx, "ld.global"), 3);
  EXPECT_EQ(occurrences(ptx, "st.global"), 2);
  EXPECT_EQ(occurrences(ptx, "add.f16x2"), 4);
  EXPECT_EQ(occurrences(ptx, "cvt.rn.satfinite.e4m3x2.f16x2"), 4);
}

TEST(Vector, MistakesGetAPlainSentence) {
  for (const auto& mistake : std::initializer_list<std::pair<const char*, const char*>>{
           {"convert<float>(Complex<float>{})", "cannot become a real one"},
           {"convert<i4, Rounding::up, Overflow::infinity>(1.0F)", "can only saturate"},
           {"convert<Vector<f16, 2>>(1.0F)", "takes the element types"},
           {"-Vector<e4m3, 2>{}", "has no arithmetic"},
           {"gelu(Vector<f16, 2>{})", "use convert<float> first"},
           {"maximum(1.0F, 2.0)", "must have one type"},
           {"Vector<u4, 1>{u4(1), u4(2)}", "more values than"}}) {
    try {
      ptx_of("", mistake.first);
      ADD_FAILURE() << mistake.first << " compiles";
    } catch (const Error& error) {
      const std::string text = error.what();
      const std::size_t first = text.find("error");
      EXPECT_THAT(text.substr(first, text.find('\n', first) - first), HasSubstr(mistake.second));
    }
  }
}

}  // namespace
}  // namespace estoc::testing
