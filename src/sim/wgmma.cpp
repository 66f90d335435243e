// The life of a wgmma: four warps issue it, and it runs when the first of them waits for it.
#include <algorithm>

#include "decoder.hpp"
#include "tensor_core.hpp"

namespace estoc::sim {
namespace {

/// What the text of a `wgmma.mma_async` says.
struct Form {
  explicit Form(Decoder& decoder)
      : sparse(decoder.take("sp")),
        shape(decoder.matrix_shape()),
        arithmetic{decoder.type(), decoder.type(), decoder.type(), shape.k} {
    const bool whole = !arithmetic.sum.is_float();
    if (shape.m != product_rows || shape.k * arithmetic.a.bits != (sparse ? 512 : 256) ||
        arithmetic.a.bits < 8 || (sparse && arithmetic.a.bits > 16)) {
      unsupported_form();
    }
    if (arithmetic.a.bits == 8) arithmetic.fraction_bits = 13;
    arithmetic.saturating = whole && decoder.take("satfinite");
    accumulator = decoder.targets();
    a = decoder.sources();
    if (shape.n % (whole && shape.n > 24 ? 16 : 8) != 0 || shape.n > max_product_columns ||
        accumulator.size() * 64 != shape.n * arithmetic.sum.bits ||
        (a.size() != 1 && a.size() != 4)) {
      fail(Kind::malformed, "the operands do not fit the shape");
    }
    b = decoder.source();
    if (sparse) {
      places = decoder.source();
      selector = static_cast<unsigned>(decoder.constant());
      if (selector > (arithmetic.a.bits == 16 ? 1U : 0U))
        fail(Kind::malformed, "the sparsity selector is out of range");
    }
    accumulate = decoder.predicate();
    for (int operand = 0; operand < 2 && !whole; ++operand) {
      const auto sign = static_cast<std::int32_t>(decoder.constant());
      if (sign != 1 && sign != -1) fail(Kind::malformed, "a scale must be 1 or -1");
      arithmetic.negated ^= sign < 0;
    }
    if (arithmetic.a.bits != 16) return;
    transposed_a = a.size() == 1 && decoder.constant() != 0;
    transposed_b = decoder.constant() != 0;
  }

  bool sparse;
  MatrixShape shape;
  Arithmetic arithmetic;
  std::vector<Slot> accumulator;
  std::vector<Slot> a;  ///< A descriptor, or four registers.
  Slot b = 0;
  Slot places = 0;
  unsigned selector = 0;
  Predicate accumulate;
  bool transposed_a = false;
  bool transposed_b = false;
};

}  // namespace

struct MatrixProduct {
  /// What one warp brings.
  struct Share {
    std::vector<Row*> accumulator;
    std::vector<Row> fragment;
    bool accumulate = false;
    Row places{};
  };

  const Form* form;
  Site site;
  std::array<Word, 2> descriptors;
  std::array<Share, Warpgroup::size> shares{};
  std::array<Accessor, Warpgroup::size> readers{};
};

namespace {

constexpr unsigned strips_per_warp = product_rows / Warpgroup::size / strip_width;

Warpgroup& warpgroup_of(Warp& warp) {
  auto& warpgroups = warp.block.warpgroups;
  if (warp.index / Warpgroup::size >= warpgroups.size() || warp.live != all_lanes) {
    fail(Kind::misuse, "the warp is not part of a whole warpgroup of 128 threads");
  }
  return warpgroups[warp.index / Warpgroup::size];
}

void issue(Warp& warp, const Form& form) {
  Warpgroup& group = warpgroup_of(warp);
  const unsigned member = warp.index % Warpgroup::size;
  const bool from_registers = form.a.size() > 1;
  const std::array descriptors{from_registers ? 0 : warp.uniform(form.a[0]), warp.uniform(form.b)};
  const std::size_t position = group.members[member].issued++ - group.dropped;
  if (position == group.products.size()) {
    require_short_queue(position, "wgmma of one warpgroup");
    group.products.push_back(
        std::make_shared<MatrixProduct>(MatrixProduct{&form, warp.grid.site, descriptors}));
  }
  MatrixProduct& product = *group.products[position];
  if (product.form != &form || product.descriptors != descriptors) {
    fail(Kind::misuse, "warp ", product.site.warp->index,
         " of the same warpgroup issued a different wgmma, or gave it other descriptors");
  }
  if (!group.agent) group.agent = warp.cluster.new_agent();
  Accessor& reader = product.readers[member];
  reader = warp.late_accessor(all_lanes).ending(*group.agent, group.members[member].issued);
  reader.asynchronous_proxy = reader.reads_blindly = true;
  warp.latest_product = reader.record;
  MatrixProduct::Share& share = product.shares[member];
  share.accumulate = warp.test(form.accumulate) != 0;
  if (from_registers) {
    for (const Slot slot : form.a) share.fragment.push_back(warp.read(slot));
  }
  if (form.sparse) share.places = warp.read(form.places);
  share.accumulator.resize(form.accumulator.size());
  std::ranges::transform(form.accumulator, share.accumulator.begin(),
                         [&warp](Slot slot) { return &warp.lend(slot); });
}

/// Each warp reads its own rows of A, and all of B.
void compute(SharedMemory& memory, MatrixProduct& product) {
  const Form& form = *product.form;
  std::array<Strip, product_rows / strip_width> a;
  Panel panel;
  const auto b = std::span(panel).first(form.shape.n / strip_width);
  if (form.a.size() == 1) {
    read_panel(memory, product.readers, product.descriptors[0], form.transposed_a,
               form.arithmetic.a, a);
  }
  for (unsigned member = 1; member < Warpgroup::size; ++member) {
    product.readers[member - 1].partner = &product.readers[member];
  }
  read_panel(memory, std::span(product.readers).first(1), product.descriptors[1], form.transposed_b,
             form.arithmetic.b, b, form.sparse);
  for (unsigned member = 0; member < Warpgroup::size; ++member) {
    const auto& [accumulator, fragment, accumulate, places] = product.shares[member];
    const auto rows = std::span(a).subspan(member * strips_per_warp, strips_per_warp);
    if (!fragment.empty()) {
      read_fragment(std::array{&fragment[0], &fragment[1], &fragment[2], &fragment[3]},
                    form.arithmetic.a, rows);
    }
    if (form.sparse) expand(places, form.selector, form.arithmetic.a, rows);
    if (!accumulate) {
      for (Row* row : accumulator) *row = {};
    }
    multiply(form.arithmetic, rows, b, accumulator);
  }
}

/// Gives back the registers of the products before `end`, but for those that later ones use too.
void retire(Warp& warp, Warpgroup& group, Warpgroup::Member& self, std::size_t end) {
  const auto for_each_register = [&](std::size_t from, std::size_t to, const auto& function) {
    const Form* previous = nullptr;
    for (std::size_t count = from; count < to; ++count) {
      const Form* form = group.products[count - group.dropped]->form;
      if (previous == nullptr || previous->accumulator != form->accumulator) {
        std::ranges::for_each(form->accumulator, function);
      }
      previous = form;
    }
  };
  for_each_register(self.retired, end, [&warp](Slot slot) { warp.give_back(slot); });
  for_each_register(end, self.issued, [&warp](Slot slot) { warp.lend(slot); });
  self.retired = end;
  const std::size_t by_all =
      std::ranges::min_element(group.members, {}, &Warpgroup::Member::retired)->retired;
  for (; group.dropped < by_all; ++group.dropped) group.products.pop_front();
}

/// One warp's wait covers the whole warpgroup's reads of shared memory, as on the hardware, and so
/// it comes after whatever the other warps did before they issued them.
void wait(Warp& warp, std::size_t spared) {
  Warpgroup& group = warpgroup_of(warp);
  Warpgroup::Member& self = group.members[warp.index % Warpgroup::size];
  if (self.group_ends.size() <= spared) return;
  const std::size_t end = self.group_ends[self.group_ends.size() - 1 - spared];
  if (std::ranges::any_of(group.members, [end](const auto& other) { return other.issued < end; })) {
    warp.stall(warp.active, [] { return "the rest of its warpgroup to issue the same wgmma"; });
    return;
  }
  for (; group.computed < end; ++group.computed) {
    MatrixProduct& product = *group.products[group.computed - group.dropped];
    warp.grid.watchdog.charge(Word{4} * product.form->shape.n);
    Task{product.site, [&] { compute(warp.block.memory, product); }}(warp.grid);
  }
  if (group.agent && end > self.retired) {
    for (const Accessor& reader : group.products[end - 1 - group.dropped]->readers) {
      warp.order.acquire(all_lanes, reader.viewpoint->known);
      warp.order.learn(all_lanes, reader.record.warp, reader.viewpoint->own);
    }
    warp.order.learn(all_lanes, *group.agent, {static_cast<Time>(end)});
  }
  while (self.group_ends.size() > spared) self.group_ends.pop_front();
  retire(warp, group, self, end);
}

void commit(Warp& warp) {
  Warpgroup::Member& self = warpgroup_of(warp).members[warp.index % Warpgroup::size];
  require_short_queue(self.group_ends.size(), "groups of wgmma");
  self.group_ends.push_back(self.issued);
}

Action step_of(Decoder& decoder) {
  if (decoder.take("fence")) return warpgroup_of;
  if (decoder.take("commit_group")) return commit;
  if (decoder.take("wait_group")) {
    return [spared = decoder.constant()](Warp& warp) { wait(warp, spared); };
  }
  decoder.require("mma_async");
  return [form = Form(decoder)](Warp& warp) { issue(warp, form); };
}

Action wgmma(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  return [step = step_of(decoder)](Warp& warp) {
    if (!warp.converge()) return;
    warp.order.synchronise(warp.live);
    step(warp);
  };
}

}  // namespace

void add_matrix_instructions(InstructionSet& set) { set["wgmma"] = wgmma; }

}  // namespace estoc::sim
