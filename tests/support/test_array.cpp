// Element access and guard zones of `TestArray`.
#include "support/test_array.hpp"

#include <algorithm>

#include "estoc/core/numbers.hpp"
#include "estoc/host/with_type.hpp"

namespace estoc::testing {
namespace {

constexpr int64_t guard_elements = 512;
constexpr unsigned char poison = 0xff;

}  // namespace

runtime::Device& test_device() { return runtime::device_at(ArrayView::on_host); }

double rounded(DataType type, double value) {
  return with_type<f16, bf16, float, double>(type, [&]<class T>(T) { return double(T(value)); });
}

void for_each_index(const Index& extents, const std::function<void(const Index&)>& visit) {
  if (std::ranges::count(extents, 0) > 0) return;
  Index index(extents.size());
  for (;;) {
    visit(index);
    auto axis = std::ssize(index) - 1;
    for (; axis >= 0 && ++index[axis] == extents[axis]; --axis) index[axis] = 0;
    if (axis < 0) return;
  }
}

TestArray::TestArray(const ArraySpec& spec) : spec_(spec), first_(guard_elements + spec.offset) {
  if (spec_.strides.empty()) {
    spec_.strides.assign(spec.extents.size(), 1);
    for (auto axis = std::ssize(spec.extents) - 1; axis > 0; --axis) {
      spec_.strides[axis - 1] = spec_.strides[axis] * spec.extents[axis];
    }
  }
  int64_t above = 0;
  for (std::size_t axis = 0; axis < spec.extents.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(spec.extents[axis] - 1, 0) * spec_.strides[axis];
    (reach < 0 ? first_ : above) += std::abs(reach);
  }
  bytes_.assign((first_ + above + guard_elements) * bytes_of(spec.type), poison);
}

int64_t TestArray::position(const Index& index) const {
  int64_t element = first_;
  const std::size_t skipped = index.size() - spec_.extents.size();
  for (std::size_t axis = 0; axis < spec_.extents.size(); ++axis) {
    if (spec_.extents[axis] != 1) element += index[skipped + axis] * spec_.strides[axis];
  }
  return element * bytes_of(spec_.type);
}

void TestArray::fill(const std::function<double()>& next) {
  for_each_index(spec_.extents, [&](const Index& index) { set(index, next()); });
}

void TestArray::set(const Index& index, double value) {
  with_type<f16, bf16, float, double>(
      spec_.type, [&]<class T>(T) { *reinterpret_cast<T*>(&bytes_[position(index)]) = T(value); });
}

double TestArray::at(const Index& index) const {
  return with_type<f16, bf16, float, double>(spec_.type, [&]<class T>(T) {
    return double(*reinterpret_cast<const T*>(&bytes_[position(index)]));
  });
}

bool TestArray::guards_intact() const {
  std::vector<unsigned char> rest = bytes_;
  for_each_index(spec_.extents, [&](const Index& index) {
    std::fill_n(&rest[position(index)], bytes_of(spec_.type), poison);
  });
  return std::ranges::count(rest, poison) == std::ssize(rest);
}

ArrayView TestArray::view_at(void* base) const {
  ArrayView view;
  view.data = static_cast<char*>(base) + first_ * bytes_of(spec_.type);
  view.type = spec_.type;
  view.rank = static_cast<int>(spec_.extents.size());
  std::ranges::copy(spec_.extents, view.extents.begin());
  std::ranges::copy(spec_.strides, view.strides.begin());
  return view;
}

ArrayView TestArray::on_host() { return view_at(bytes_.data()); }

ArrayView TestArray::on_device() {
  if (!device_) device_ = std::make_unique<runtime::Scratch>(test_device(), bytes_.size(), nullptr);
  test_device().copy(device_->data(), bytes_.data(), bytes_.size(), nullptr);
  return view_at(device_->data());
}

void TestArray::fetch() {
  test_device().copy(bytes_.data(), device_->data(), bytes_.size(), nullptr);
}

}  // namespace estoc::testing
