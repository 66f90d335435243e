// Runs, verifies and times a problem's kernels on one set of operands, beside cuBLAS.
#include <cstdio>

#include "profiler/cublas.hpp"
#include "profiler/files.hpp"
#include "profiler/gemm/problem.hpp"
#include "profiler/measure.hpp"

namespace estoc::profiler {
namespace {

struct DeviceOperands {
  DeviceOperands(runtime::Device& device, const HostOperands& host)
      : a(device, host.a), b(device, host.b), c(device, host.c), d(device, host.d) {}

  DeviceMatrices a;
  DeviceMatrices b;
  DeviceMatrices c;
  DeviceMatrices d;
};

class Runner {
 public:
  Runner(const Session& session, const GemmProblem& gemm)
      : session_(session),
        options_(session.options),
        gemm_(gemm),
        host_(gemm, options_.distribution, options_.seed),
        found_(host_.d) {
    const int count = is_timed(session) ? copies_for(session, gemm.bytes()) : 1;
    while (std::ssize(copies_) < count) copies_.emplace_back(session.device, host_);
    if (options_.verifying) reference_.emplace(gemm_reference(gemm, host_, options_.seed));
    try {
      start_peer();
    } catch (const Error& error) {
      note(text("cuBLAS is left out of ", gemm.label(), ": ", error.what()));
      cublas_ = nullptr;
    }
  }

  void run(const GemmTuning& tuning, Record& record) {
    const DeviceOperands& first = copies_.front();
    GemmOptions call = gemm_.call(tuning).options;
    if (call.c) call.c = first.c.view;
    const GemmPlan plan = plan_gemm(first.a.view, first.b.view, first.d.view, call);
    const auto workspace = allocate(session_.device, plan.workspace_bytes());
    const runtime::TimedLaunch launch = [&](int turn, Stream stream) {
      const auto& [a, b, c, d] = copies_[turn % copies_.size()];
      if (gemm_.beta == 0) {
        plan(a.view, b.view, d.view, workspace.get(), stream);
      } else {
        plan(a.view, b.view, c.view, d.view, workspace.get(), stream);
      }
    };
    record.plan = plan.description();
    run_once(launch, host_.d, found_);
    verify(record);
    if (options_.saving == Saving::always ||
        (options_.saving == Saving::incorrect && record.is_wrong())) {
      save(record);
    }
    if (record.is_wrong() || !is_timed(session_)) return;
    const bool with_peer = cublas_ != nullptr && options_.times_peer;
    measure(session_, static_cast<int>(copies_.size()), launch, with_peer ? peer() : nullptr,
            record);
  }

 private:
  void run_once(const runtime::TimedLaunch& launch, const Matrices& before, Matrices& after) const {
    void* d = copies_.front().d.view.data;
    session_.device.copy(d, before.bytes().data(), before.bytes().size(), nullptr);
    launch(0, nullptr);
    session_.device.copy(after.bytes().data(), d, after.bytes().size(), nullptr);
  }

  [[nodiscard]] runtime::TimedLaunch peer() const {
    return [this](int turn, Stream stream) {
      const auto& [a, b, c, d] = copies_[turn % copies_.size()];
      cublas_->gemm(a.view, b.view, d.view, static_cast<float>(gemm_.alpha),
                    static_cast<float>(gemm_.beta), stream);
    };
  }

  void start_peer() {
    const bool compares = options_.verifying && options_.verifies_with_peer;
    const bool wanted = compares || (options_.times_peer && is_timed(session_));
    if (!wanted || options_.mode == Mode::trace || session_.device.info().simulated) return;
    cublas_ = Cublas::load(session_.device);
    if (cublas_ == nullptr) return;
    if (gemm_.beta != 0 && gemm_.c != gemm_.d) fail("it adds to D in place, so C needs D's format");
    run_once(peer(), gemm_.beta == 0 ? host_.d : host_.c, found_);
    if (reference_ && !reference_->resembles(found_)) fail("its result is far from the exact one");
    if (compares) peer_result_ = found_;
  }

  void verify(Record& record) const {
    record.disposition = Disposition::not_verified;
    if (!reference_) return;
    const Verdict verdict =
        reference_->check(found_, peer_result_ ? &*peer_result_ : nullptr, options_.tolerance);
    record.compared_with_peer = peer_result_.has_value();
    record.disposition = verdict.mistake.empty() ? Disposition::passed : Disposition::incorrect;
    record.remark = verdict.mistake.empty()
                        ? text("verified: ", verdict.compared, " of ", found_.size(),
                               " elements compared with double precision")
                        : verdict.mistake;
  }

  void save(const Record& record) const {
    const std::array<const Matrices*, 4> operands{&host_.a, &host_.b, &host_.c, &found_};
    try {
      for (std::size_t at = 0; at < operands.size(); ++at) {
        if (operands[at]->size() == 0) continue;
        write_whole(record.operation + "_estoc_" + "ABCD"[at] + ".mat", operands[at]->to_csv());
      }
    } catch (const Error& error) {
      note(error.what());
    }
  }

  const Session& session_;
  const Options& options_;
  const GemmProblem& gemm_;
  HostOperands host_;
  Matrices found_;
  std::vector<DeviceOperands> copies_;
  std::optional<Reference> reference_;
  const Cublas* cublas_ = nullptr;
  std::optional<Matrices> peer_result_;
};

}  // namespace

bool run_gemm(const Session& session, const GemmField& field, const Sink& sink) {
  std::optional<Runner> runner;
  for (auto [record, tuning] : field.entries) {
    try {
      if (!record.is_refused()) {
        if (session.options.announces_kernels) {
          std::printf("Profiling kernel: %s\n", record.operation.c_str());
          std::fflush(stdout);
        }
        if (!runner) runner.emplace(session, field.gemm);
        runner->run(tuning, record);
      }
    } catch (const std::exception& error) {
      record.disposition = Disposition::failed;
      record.remark = error.what();
    }
    if (!sink(std::move(record))) return false;
  }
  return true;
}

}  // namespace estoc::profiler
