// Runs, verifies and times a problem's kernels on one set of operands, beside cuBLAS.
#include <deque>

#include "profiler/gemm/fields.hpp"
#include "profiler/gemm/peer.hpp"
#include "profiler/gemm/reference.hpp"
#include "profiler/measure.hpp"

namespace estoc::profiler {
namespace {

/// The operands and results of one of a problem's products. Its reference points into it.
struct Product {
  Product(GemmProblem problem, const Distribution& distribution, std::uint64_t seed)
      : gemm(std::move(problem)), host(gemm, distribution, seed), found(host.d) {}

  GemmProblem gemm;
  HostOperands host;
  Matrices found;
  std::vector<DeviceOperands> copies;
  std::optional<Reference> reference;
  std::optional<Matrices> peer_result;
};

class Runner {
 public:
  Runner(const Session& session, const GemmProblem& gemm)
      : session_(session),
        options_(session.options),
        gemm_(gemm),
        copies_(copies_for(session, gemm.stored_bytes())) {
    std::vector<GemmProblem> problems = gemm.products();
    for (GemmProblem& problem : problems) {
      const std::uint64_t seed = options_.seed + products_.size();
      Product& product = products_.emplace_back(std::move(problem), options_.distribution, seed);
      while (std::ssize(product.copies) < copies_)
        product.copies.emplace_back(session.device, product.gemm, product.host);
      if (!options_.verifying) continue;
      product.reference = gemm_reference(product.gemm, product.host, seed,
                                         most_sampled_products / std::ssize(problems));
    }
    try {
      start_peer();
    } catch (const Error& error) {
      note(text("cuBLAS is left out of ", gemm.label(), ": ", error.what()));
      cublas_ = nullptr;
    }
  }

  void run(const GemmTuning& tuning, Record& record) {
    const runtime::TimedLaunch launch = is_list() ? listed(tuning) : planned(tuning, record);
    run_once(launch, &HostOperands::d);
    verify(record);
    save(record);
    const bool with_peer = cublas_ != nullptr && options_.times_peer;
    measure(session_, copies_, launch, with_peer ? peer() : nullptr, record);
  }

 private:
  [[nodiscard]] bool is_list() const { return gemm_.arrangement == Arrangement::list; }

  [[nodiscard]] std::vector<GemmCall> calls(const GemmTuning& tuning, int turn,
                                            Stream stream) const {
    std::vector<GemmCall> all;
    for (const Product& product : products_) {
      all.push_back(product.gemm.call(tuning, product.copies[turn % copies_].views));
      all.back().options.stream = stream;
    }
    return all;
  }

  [[nodiscard]] runtime::TimedLaunch planned(const GemmTuning& tuning, Record& record) const {
    const GemmPlan plan = plan_gemm(calls(tuning, 0, nullptr).front());
    record.plan = plan.description();
    const auto workspace = allocate(session_.device, plan.workspace_bytes());
    return [this, tuning, plan, workspace](int turn, Stream stream) {
      plan(calls(tuning, turn, stream).front(), workspace.get());
    };
  }

  /// The first launch allocates the workspace, which keeps that out of the timed graphs.
  [[nodiscard]] runtime::TimedLaunch listed(const GemmTuning& tuning) {
    return [this, tuning](int turn, Stream stream) {
      std::vector<GemmCall> all = calls(tuning, turn, stream);
      all.front().options.allocator = [this](std::size_t bytes) {
        std::shared_ptr<void>& workspace = list_workspaces_[bytes];
        if (workspace == nullptr) workspace = allocate(session_.device, bytes);
        return workspace.get();
      };
      grouped_gemm(all);
    };
  }

  /// D starts as a copy of `start`, and ends in each product's `found`.
  void run_once(const runtime::TimedLaunch& launch, Matrices HostOperands::* start) {
    for (const Product& product : products_) {
      const std::span before = (product.host.*start).bytes();
      session_.device.copy(product.copies[0].views.d.data, before.data(), before.size(), nullptr);
    }
    launch(0, nullptr);
    for (Product& product : products_) {
      const std::span after = product.found.bytes();
      session_.device.copy(after.data(), product.copies[0].views.d.data, after.size(), nullptr);
    }
  }

  [[nodiscard]] runtime::TimedLaunch peer() const {
    return [this](int turn, Stream stream) {
      for (const Product& product : products_) {
        queue_in_cublas(*cublas_, product.gemm, product.copies[turn % copies_].views, stream);
      }
    };
  }

  void start_peer() {
    const bool compares = options_.verifying && options_.verifies_with_peer;
    const bool wanted = compares || (options_.times_peer && is_timed(session_));
    if (!wanted || options_.mode == Mode::trace || session_.device.info().simulated) return;
    if (!gemm_.epilogue.is_none()) return note("cuBLAS is left out of problems with an epilogue");
    const bool whole = gemm_.a.type == DataType::i8 && gemm_.b.type == DataType::i8 &&
                       gemm_.d.type == DataType::i32;
    const bool narrow = std::min(bits_of(gemm_.a.type), bits_of(gemm_.b.type)) < 16;
    if (gemm_.is_scaled_or_sparse() || (narrow && !whole))
      return note("cuBLAS is left out of problems in narrow formats, but for dense s8 into s32");
    cublas_ = Cublas::load(session_.device);
    if (cublas_ == nullptr) return;
    if (gemm_.beta != 0 && gemm_.c != gemm_.d) fail("it adds to D in place, so C needs D's format");
    run_once(peer(), gemm_.beta == 0 ? &HostOperands::d : &HostOperands::c);
    for (Product& product : products_) {
      if (product.reference && !product.reference->resembles(product.found))
        fail("its result is far from the exact one");
      if (compares) product.peer_result = product.found;
    }
  }

  void verify(Record& record) const {
    record.compared_with_peer = products_.back().peer_result.has_value();
    int64_t compared = 0;
    int64_t elements = 0;
    for (std::size_t at = 0; at < products_.size(); ++at) {
      const auto& [gemm, host, found, copies, reference, peer_result] = products_[at];
      if (!reference) return;
      const Verdict verdict =
          reference->check(found, peer_result ? &*peer_result : nullptr, options_.tolerance);
      if (!verdict.mistake.empty())
        return record.judge(text(is_list() ? text("in group ", at, ", ") : "", verdict.mistake),
                            "");
      compared += verdict.compared;
      elements += reference->size();
    }
    record.judge("", verified_text(compared, elements));
  }

  void save(const Record& record) const {
    for (std::size_t at = 0; at < products_.size(); ++at) {
      const HostOperands& host = products_[at].host;
      save_operands(options_, record,
                    {{"A", &host.a.values},
                     {"B", &host.b.values},
                     {"B2", &host.second_b.values},
                     {"A_scale", &host.a.scales},
                     {"B_scale", &host.b.scales},
                     {"B2_scale", &host.second_b.scales},
                     {"C", &host.c},
                     {"bias", &host.bias},
                     {"D", &products_[at].found}},
                    is_list() ? text("_", at) : "");
    }
  }

  const Session& session_;
  const Options& options_;
  const GemmProblem& gemm_;
  int copies_;
  std::deque<Product> products_;
  std::map<std::size_t, std::shared_ptr<void>> list_workspaces_;
  const Cublas* cublas_ = nullptr;
};

}  // namespace

void run_gemm(const Session& session, const Problem& flags, const Sink& sink) {
  run_fields<gemm_fields, Runner>(session, flags, sink);
}

}  // namespace estoc::profiler
