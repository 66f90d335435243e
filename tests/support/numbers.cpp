// Lays out guarded batches, and checks their products.
#include "support/numbers.hpp"

#include "runtime/views.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

ArraySpec spec_of(DataType type, Index extents, const Storage& storage) {
  const int64_t parts = is_complex(type) ? 2 : 1;
  const int near = storage.by_columns ? 2 : 3;
  const int far = 5 - near;
  Index strides(5, 1);
  strides[near] = parts * storage.step;
  strides[far] = extents[near] * std::abs(strides[near]) + parts * storage.line_gap;
  strides[1] = extents[far] * strides[far] + parts * storage.matrix_gap;
  strides[0] = extents[1] * strides[1] + parts * storage.matrix_gap;
  if (storage.planar) strides[4] = extents[0] * strides[0];
  extents.push_back(storage.planar ? 2 : parts);
  return {real_type(type), extents, strides, parts * storage.offset};
}

long double epsilon_of(DataType type) {
  return type == f64 ? 0x1p-52 : type == f32 ? 0x1p-23 : type == f16 ? 0x1p-10 : 0x1p-7;
}

}  // namespace

Numbers::Numbers(DataType type, const Index& extents, const Storage& storage)
    : array(spec_of(type, extents, storage)), type_(type), conjugated_(storage.conjugated) {}

Numbers&& Numbers::filled(Random& random) && {
  array.fill([&] { return double(random.between(-999'999'999, 999'999'999)) / 499'999'999; });
  return std::move(*this);
}

ArrayView Numbers::view() {
  ArrayView view = part(0);
  view.type = type_;
  view.conjugated = conjugated_;
  for (int64_t& stride : view.strides) stride /= is_complex(type_) ? 2 : 1;
  return view;
}

ArrayView Numbers::part(int index) {
  return runtime::remove_axis(runtime::slice(array.on_device(), 4, index, index + 1), 4);
}

Exact Numbers::at(Index index) const {
  index.push_back(0);
  const double real = array.at(index);
  index.back() = 1;
  const double imag = array.extents()[4] == 2 ? array.at(index) : 0;
  return {real, conjugated_ ? -imag : imag};
}

::testing::AssertionResult is_product(Numbers& out, const Numbers& a, const Numbers& b,
                                      const Numbers* c, Scalar alpha, Scalar beta) {
  out.array.fetch();
  if (!out.array.guards_intact()) return ::testing::AssertionFailure() << "a guard was written";
  const DataType type = out.array.on_host().type;
  const int64_t depth = a.array.extents()[3];
  const auto size = [](Exact z) { return std::abs(z.real()) + std::abs(z.imag()); };
  const Exact scale(alpha.real, alpha.imag);
  ::testing::AssertionResult result = ::testing::AssertionSuccess();
  for_each_index(
      {out.array.extents().begin(), out.array.extents().end() - 1}, [&](const Index& at) {
        Exact exact = c != nullptr ? Exact(beta.real, beta.imag) * c->at(at) : 0;
        long double magnitude = size(exact);
        for (int64_t k = 0; k < depth; ++k) {
          const Exact term =
              scale * a.at({at[0], at[1], at[2], k}) * b.at({at[0], at[1], k, at[3]});
          exact += term;
          magnitude += size(term);
        }
        const long double bound =
            (2 * depth + 8) * epsilon_of(type == f64 ? f64 : f32) * magnitude +
            epsilon_of(type) / 2 * (size(exact) + (type == f16 ? 0x1p-13 : 0));
        if (!result || size(out.at(at) - exact) <= bound) return;
        result = ::testing::AssertionFailure()
                 << out.at(at) << " is not " << exact << " at " << ::testing::PrintToString(at);
      });
  return result;
}

}  // namespace estoc::testing
