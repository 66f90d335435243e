// Makes a trial's operands, and checks a result against sums on the host.
#include "ops/gemm/proving_ground.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "estoc/core/numbers.hpp"
#include "estoc/host/with_type.hpp"
#include "ops/operands.hpp"
#include "runtime/fields.hpp"

namespace estoc::ops {
namespace {

constexpr unsigned char poison = 0xff;  // NaN in every floating-point format.
constexpr int64_t guard_bytes = 256;
constexpr int64_t most_bytes = int64_t{16} << 30;
constexpr int64_t sampled_products = 1 << 22;
constexpr std::array scalars{2.0F, -1.0F};

void store(DataType type, unsigned char* to, double value) {
  with_type<f16, bf16, float>(type, [&]<class T>(T) {
    const auto element = static_cast<T>(static_cast<float>(value));
    std::memcpy(to, &element, sizeof(T));
  });
}

double load(DataType type, const unsigned char* from) {
  return with_type<f16, bf16, float>(type, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), from, sizeof(T));
    return static_cast<float>(element);
  });
}

/// How many bytes the view reaches below its first element, and in all with a guard on each side.
std::pair<int64_t, int64_t> reach(const ArrayView& view) {
  int64_t below = 0;
  int64_t above = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t bytes = (view.extents[axis] - 1) * view.strides[axis] * bytes_of(view.type);
    (bytes < 0 ? below : above) += std::abs(bytes);
  }
  const int64_t first = round_up(below, guard_bytes) + guard_bytes + misalignment(view);
  return {first, round_up(first + above + bytes_of(view.type), guard_bytes) + guard_bytes};
}

int64_t total_bytes(const GemmProblem& piece) {
  return reach(piece.a.view).second + reach(piece.b.view).second + reach(piece.d.view).second +
         (piece.c ? reach(piece.c->view).second : 0);
}

/// Whole numbers from -4 to 4.
void fill(std::vector<unsigned char>& bytes, DataType type, std::uint64_t seed) {
  const std::size_t size = bytes_of(type);
  std::array<std::array<unsigned char, sizeof(float)>, 9> values{};
  for (int value = 0; value < 9; ++value) store(type, values[value].data(), value - 4);
  std::mt19937_64 random(seed);
  std::uint64_t digits = 0;
  for (std::size_t at = 0; at < bytes.size(); at += size, digits /= 9) {
    if (at % 32 == 0) digits = random();
    std::memcpy(&bytes[at], values[digits % 9].data(), size);
  }
}

}  // namespace

int64_t ProvingGround::Span::offset(const Index& index) const {
  int64_t elements = 0;
  for (int axis = 0; axis < 4; ++axis) elements += index[axis] * view.strides[axis];
  return first + elements * bytes_of(view.type);
}

double ProvingGround::Span::at(const Index& index) const {
  return load(view.type, &bytes[offset(index)]);
}

void ProvingGround::check_size(const GemmProblem& piece) {
  if (total_bytes(piece) > most_bytes || piece.k() > 1 << 26) {
    refuse("tune", "the operands span ", total_bytes(piece), " bytes, and K is ", piece.k(),
           "; the limits are 16 GiB and 2^26");
  }
}

ProvingGround::ProvingGround(runtime::Device& device, const GemmProblem& piece)
    : device_(device),
      problem_(piece),
      copies_(int(
          std::clamp<int64_t>(3 * int64_t(device.info().l2_bytes) / total_bytes(piece), 1, 256))),
      a_(make_span(problem_.a, a_buffer)),
      b_(make_span(problem_.b, b_buffer)),
      c_(problem_.c ? make_span(*problem_.c, c_buffer) : Span{}),
      out_(make_span(problem_.d, out_buffer)) {}

ProvingGround::Span ProvingGround::make_span(Operand& operand, Buffer buffer) {
  const auto [first, size] = reach(operand.view);
  Span span{operand.view, first, Bytes(size, poison),
            std::make_unique<runtime::Scratch>(device_, size * copies_, nullptr)};
  if (buffer != out_buffer) fill(span.bytes, span.view.type, buffer);
  auto* const base = static_cast<unsigned char*>(span.memory->data());
  for (int copy = 0; copy < copies_; ++copy) {
    device_.copy(base + copy * size, copy == 0 ? span.bytes.data() : base, size, nullptr);
  }
  span.view.data = base + first;
  span.view.writable = buffer == out_buffer;
  operand = {span.view, buffer};
  return span;
}

void ProvingGround::run(const runtime::Plan& plan, void* workspace, int turn, Stream stream) const {
  const auto copy_of = [&](const Span& span) {
    ArrayView view = span.view;
    view.data = static_cast<char*>(view.data) + turn % copies_ * span.bytes.size();
    return view;
  };
  const std::array buffers{copy_of(a_), copy_of(b_), copy_of(out_), plan.workspace_at(workspace),
                           copy_of(c_)};
  plan.run(std::span(buffers).first(c_buffer + (problem_.c ? 1 : 0)), scalars, stream);
}

std::string ProvingGround::mistake_at(const Index& index, double found) const {
  const auto [outer, inner, row, column] = index;
  double sum = 0;
  for (int64_t step = 0; step < problem_.k(); ++step) {
    sum += a_.at({outer, inner, row, step}) * b_.at({outer, inner, column, step});
  }
  std::array<unsigned char, sizeof(float)> rounded{};
  store(out_.view.type, rounded.data(),
        scalars[0] * sum + (problem_.c ? scalars[1] * c_.at(index) : 0));
  const double expected = load(out_.view.type, rounded.data());
  if (found == expected) return "";
  return runtime::text("out[", runtime::joined(index, ", "), "] is ", runtime::decimal(found),
                       "; it should be ", runtime::decimal(expected));
}

ProvingGround::Verdict ProvingGround::check(const runtime::Plan& plan, void* workspace) {
  Bytes result(out_.bytes.size(), poison);
  device_.copy(out_.memory->data(), result.data(), result.size(), nullptr);
  run(plan, workspace, 0, nullptr);
  device_.copy(result.data(), out_.memory->data(), result.size(), nullptr);
  if (has_passed_ && result == out_.bytes) return {};

  const auto& extents = out_.view.extents;
  const int64_t elements = extents[0] * extents[1] * extents[2] * extents[3];
  const int64_t gap = elements / std::max<int64_t>(sampled_products / problem_.k(), 16);
  std::mt19937_64 random(elements);
  int64_t next_sample = 0;
  int64_t disputes = 0;
  Bytes others = result;
  Verdict verdict;
  Index index{};
  for (int64_t count = 0; count < elements; ++count) {
    const int64_t at = out_.offset(index);
    const double found = load(out_.view.type, &result[at]);
    std::memset(&others[at], poison, bytes_of(out_.view.type));
    // Once the earlier result is known to be wrong, it is no longer worth long sums.
    const bool disputed = has_passed_ && found != out_.at(index) && disputes++ < 64;
    if (count == next_sample || count == elements - 1 || disputed || std::isnan(found)) {
      verdict.mistake = mistake_at(index, found);
      if (!verdict.mistake.empty()) break;
      if (disputed && disputes == 1) verdict.earlier_mistake = mistake_at(index, out_.at(index));
    }
    if (count == next_sample) next_sample += 1 + int64_t(random() % (2 * gap + 1));
    for (int axis = 3; axis >= 0 && ++index[axis] == extents[axis]; --axis) index[axis] = 0;
  }
  if (verdict.mistake.empty() && std::ranges::count(others, poison) != std::ssize(others)) {
    verdict.mistake = "it writes outside the result";
  }
  if (!verdict.earlier_mistake.empty()) has_passed_ = false;
  if (verdict.mistake.empty()) {
    out_.bytes = std::move(result);
    has_passed_ = true;
  }
  return verdict;
}

}  // namespace estoc::ops
