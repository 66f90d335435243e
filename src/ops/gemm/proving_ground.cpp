// Puts a trial's operands on the device, and compares the results of its plans.
#include "ops/gemm/proving_ground.hpp"

#include <algorithm>
#include <cmath>

#include "ops/elements.hpp"
#include "ops/operands.hpp"
#include "runtime/fields.hpp"

namespace estoc::ops {
namespace {

constexpr unsigned char poison = TrialArray::poison;
constexpr int64_t most_bytes = int64_t{16} << 30;
constexpr int64_t sampled_products = 1 << 22;

int64_t total_bytes(const GemmProblem& piece) {
  int64_t total = 0;
  for (const TrialArray& array : trial_arrays(piece)) total += array.size;
  return total;
}

/// Whether one step of their type, or none, parts the two elements.
bool are_neighbours(DataType type, const void* first, const void* second) {
  std::array<int64_t, 2> bits{};
  std::memcpy(bits.data(), first, bytes_of(type));
  std::memcpy(&bits[1], second, bytes_of(type));
  return std::abs(bits[0] - bits[1]) <= 1;
}

}  // namespace

void ProvingGround::check_size(const GemmProblem& piece) {
  if (total_bytes(piece) > most_bytes || piece.k() > 1 << 26) {
    refuse("tune", "the operands span ", total_bytes(piece), " bytes, and K is ", piece.k(),
           "; the limits are 16 GiB and 2^26");
  }
}

ProvingGround::ProvingGround(runtime::Device& device, const GemmProblem& piece,
                             std::vector<float> scalars)
    : device_(device),
      problem_(piece),
      scalars_(trial_scalars(piece, std::move(scalars))),
      copies_(int(
          std::clamp<int64_t>(3 * int64_t(device.info().l2_bytes) / total_bytes(piece), 1, 256))) {
  for (TrialArray& array : trial_arrays(piece)) {
    device.while_current([&] { fill(array, piece); });
    place(std::move(array));
  }
  if (problem_.fusion) {
    // The piece stands alone, so its reductions go on from no other's.
    for (Outcome& result : problem_.fusion->results) {
      result.carry.reset();
      if (result.indices) result.indices->view.data = nullptr;
    }
  }
  for (const auto& [operand, role] : problem_.operands()) {
    if (operand->buffer == no_buffer) continue;
    operand->view.data = placed(operand->buffer).view.data;
    operand->view.place = device.info().place;
  }
  if (!problem_.routing) return;
  Routing& routing = *problem_.routing;
  const auto move = [&](Operand& indices) {
    indices.view.data = placed(indices.buffer).view.data;
    indices.view.strides[0] = 1;
  };
  move(routing.ends);
  if (routing.gather) move(*routing.gather);
  if (routing.scatter) move(*routing.scatter);
}

void ProvingGround::place(TrialArray array) {
  auto memory = std::make_unique<runtime::Scratch>(device_, array.size * copies_, nullptr);
  auto* const base = static_cast<unsigned char*>(memory->data());
  for (int copy = 0; copy < copies_; ++copy) {
    device_.copy(base + copy * array.size, copy == 0 ? array.bytes.data() : base, array.size,
                 nullptr);
  }
  array.view.data = base + array.first;
  array.view.writable = array.result >= 0;
  arrays_.push_back({std::move(array), std::move(memory)});
}

const ProvingGround::Placed& ProvingGround::placed(int buffer) const {
  return *std::ranges::find(arrays_, buffer, &Placed::buffer);
}

void ProvingGround::run(const runtime::Plan& plan, void* workspace, int turn, Stream stream) const {
  const int last = std::ranges::max_element(arrays_, {}, &Placed::buffer)->buffer;
  std::vector<ArrayView> buffers(std::max<int>(last, workspace_buffer) + 1,
                                 TensorView<float, 1>{nullptr, {0}, {1}});
  for (const Placed& array : arrays_) {
    ArrayView& view = buffers[array.buffer] = array.view;
    view.data = static_cast<char*>(view.data) + turn % copies_ * array.size;
  }
  buffers[workspace_buffer] = plan.workspace_at(workspace);
  plan.run(buffers, scalars_, stream);
}

double ProvingGround::exact_element(const Index& index) const {
  const auto [outer, inner, row, column] = index;
  const Placed& a = placed(a_buffer);
  const Placed& b = placed(b_buffer);
  double sum = 0;
  for (int64_t step = 0; step < problem_.k(); ++step) {
    sum += a.at({outer, inner, row, step}) * b.at({outer, inner, column, step});
  }
  const double addend = problem_.c ? scalars_[beta_scalar] * placed(c_buffer).at(index) : 0;
  return round_to(problem_.d.view.type, scalars_[alpha_scalar] * sum + addend);
}

/// As a share of the result's largest element. A reduction sums in each kernel's own order, and the
/// compiler may fuse an epilogue's products and sums in one kernel and not in another.
double ProvingGround::share_of_slack(const Placed& result) const {
  if (!problem_.fusion) return 0;
  const Fold fold = problem_.fusion->results[result.result].fold;
  if (fold == Fold::sum) return 0x1p-12;
  return finds_index(fold) || problem_.fusion->epilogue->code.empty() ? 0 : 0x1p-20;
}

std::string ProvingGround::mistake_at(const Placed& result, const Index& index,
                                      const Bytes& found) const {
  if (!has_judge() && !has_passed_) return "";
  const DataType type = result.view.type;
  const int64_t at = result.offset(index);
  const double value = load_element(type, &found[at]);
  const double expected = has_judge() ? exact_element(index) : result.at(index);
  if (value == expected || (std::isnan(value) && std::isnan(expected))) return "";
  if (result.slack > 0 && (std::abs(value - expected) <= result.slack ||
                           are_neighbours(type, &found[at], &result.bytes[at]))) {
    return "";
  }
  const bool several = problem_.fusion && problem_.fusion->results.size() > 1;
  return runtime::text("out[", several ? runtime::text(result.result, "][") : "",
                       runtime::joined(index, ", "), "] is ", runtime::decimal(value),
                       has_judge() ? "; it should be " : "; the cost model's choice gives ",
                       runtime::decimal(expected));
}

ProvingGround::Verdict ProvingGround::compare(Placed& result, const Bytes& found) const {
  const DataType type = result.view.type;
  const auto& extents = result.view.extents;
  const int64_t elements = extents[0] * extents[1] * extents[2] * extents[3];
  const int64_t gap = elements / std::max<int64_t>(sampled_products / problem_.k(), 16);
  std::mt19937_64 random(elements);
  int64_t next_sample = 0;
  int64_t disputes = 0;
  double largest = 0;
  Bytes others = found;
  Verdict verdict;
  Index index{};
  for (int64_t count = 0; count < elements; ++count) {
    const int64_t at = result.offset(index);
    const double value = load_element(type, &found[at]);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    std::memset(&others[at], poison, bytes_of(type));
    // Once the earlier result is known to be wrong, it is no longer worth long sums.
    const bool disputed =
        has_passed_ && value != result.at(index) && (!has_judge() || disputes++ < 64);
    if (count == next_sample || count == elements - 1 || disputed || std::isnan(value)) {
      verdict.mistake = mistake_at(result, index, found);
      if (!verdict.mistake.empty()) return verdict;
      if (disputed && disputes == 1)
        verdict.earlier_mistake = mistake_at(result, index, result.bytes);
    }
    if (count == next_sample) next_sample += 1 + int64_t(random() % (2 * gap + 1));
    for (int axis = 3; axis >= 0 && ++index[axis] == extents[axis]; --axis) index[axis] = 0;
  }
  if (std::ranges::count(others, poison) != std::ssize(others))
    verdict.mistake = "it writes outside the result";
  if (!has_passed_) result.slack = share_of_slack(result) * largest;
  return verdict;
}

ProvingGround::Verdict ProvingGround::check(const runtime::Plan& plan, void* workspace) {
  std::vector<std::pair<Placed*, Bytes>> results;
  for (Placed& array : arrays_) {
    if (array.result < 0) continue;
    const Bytes& start = results.emplace_back(&array, Bytes(array.size, poison)).second;
    device_.copy(array.memory->data(), start.data(), start.size(), nullptr);
  }
  run(plan, workspace, 0, nullptr);
  Verdict verdict;
  for (auto& [result, found] : results) {
    device_.copy(found.data(), result->memory->data(), found.size(), nullptr);
    if (!has_passed_ || found != result->bytes) verdict = compare(*result, found);
    if (!verdict.earlier_mistake.empty()) has_passed_ = false;
    if (!verdict.mistake.empty()) return verdict;
  }
  if (!std::exchange(has_passed_, true)) {
    for (auto& [result, found] : results) result->bytes = std::move(found);
  }
  return verdict;
}

}  // namespace estoc::ops
