// The GEMM's operations: the library's own, and the two ways to add one.
#pragma once

#include "estoc/gemm.hpp"
#include "estoc/kernel/gemm/config.hpp"
#include "estoc/manifest.hpp"

namespace estoc {

/// A `ConfiguredGemm`, a `CustomGemm`, the `TinyGemm` or the `ThinGemm`. It must be in
/// `gemm_manifest()` to be asked or run.
class ESTOC_API GemmOperation : public Operation {
 public:
  /// Why it cannot run the call, as a sentence; or empty if it can. It compiles nothing, and the
  /// views need no data. `gpu` is as for `explain`.
  [[nodiscard]] std::string refusal(const GemmCall& call, std::string_view gpu = {}) const;

  /// `gemm`, with this operation whatever the cost model says.
  void run(const Factor& a, const Factors& b, const ArrayViews& out,
           GemmOptions options = {}) const;

 private:
  friend class ConfiguredGemm;
  friend class CustomGemm;
  friend class ThinGemm;
  friend class TinyGemm;
  explicit GemmOperation(std::string name) : Operation("gemm", std::move(name)) {}
};

/// The library's kernel with one tile, cluster and schedule. It is specialised to the GPU and to
/// the operands' types and layouts, and compiled, when a call first needs it.
class ESTOC_API ConfiguredGemm final : public GemmOperation {
 public:
  /// Throws if no kernel can have the config. Without a name, it makes one from the config.
  explicit ConfiguredGemm(const GemmConfig& config, std::string name = {});

  /// Its architecture, and the fields that follow from the operands, play no part.
  [[nodiscard]] const GemmConfig& config() const { return config_; }

 private:
  [[nodiscard]] OperationDescription details(int architecture) const override;

  GemmConfig config_;
};

/// The library's kernel for batches of matrices with sides and K of up to 64, many to a block. It
/// is compiled for each shape, so the planner tries it unasked only on 256 matrices or more.
class ESTOC_API TinyGemm final : public GemmOperation {
 public:
  TinyGemm() : GemmOperation("gemm_tiny") {}

 private:
  [[nodiscard]] OperationDescription details(int architecture) const override;
};

/// The library's kernel for 16 bits and a K of up to 128. It reads operands of any strides in
/// place, so it needs one launch and no workspace.
class ESTOC_API ThinGemm final : public GemmOperation {
 public:
  ThinGemm() : GemmOperation("gemm_thin") {}

 private:
  [[nodiscard]] OperationDescription details(int architecture) const override;
};

/// A problem as a `CustomGemm` sees it: checked, not empty, and with two batch axes, of stride 0
/// where they are broadcast. Then `a` is M by K, `b` is K by N, and `c` and `out` are M by N.
struct GemmOperands {
  ArrayView a;  ///< Each view's `place` is the GPU, or the host in the simulator.
  ArrayView b;
  ArrayView out;
  std::optional<ArrayView> c;  ///< Absent unless it must be read. It may be `out`.
  int architecture = 0;
};

/// A GEMM that the user launches. Any thread may call its members. The answers of all but `launch`
/// are kept for later calls, so they may not read the data, nor depend on more of an address than
/// its offset from 16 bytes.
class ESTOC_API CustomGemm : public GemmOperation {
 public:
  explicit CustomGemm(std::string name) : GemmOperation(std::move(name)) {}

  /// Why it cannot run the problem, as a sentence; or empty if it can.
  [[nodiscard]] virtual std::string check(const GemmOperands& operands) const = 0;

  /// The time that the planner compares with the others'. With infinity, it runs only by name or
  /// by winning in `tune`.
  [[nodiscard]] virtual double microseconds(const GemmOperands& operands) const = 0;

  [[nodiscard]] virtual std::size_t workspace_bytes(const GemmOperands& /*operands*/) const {
    return 0;
  }

  /// Queues `out = alpha * a @ b + beta * c` on `stream`, which may be capturing a graph. The
  /// operands' GPU is current. `workspace` is uninitialised, and aligned to 256 bytes.
  virtual void launch(const GemmOperands& operands, float alpha, float beta, void* workspace,
                      Stream stream) const = 0;
};

class ESTOC_API GemmManifest final : public Manifest {
 public:
  const GemmOperation& append(const GemmConfig& config, std::string name = {});
  const GemmOperation& append(std::unique_ptr<const GemmOperation> operation);

  /// Throws if no operation has that name.
  [[nodiscard]] const GemmOperation& at(std::string_view name) const;

 private:
  /// The other widths and clusters of each fitted operation.
  [[nodiscard]] const Operation* unlisted(std::string_view name) const override;
};

/// The operations among which every GEMM of this process chooses.
ESTOC_API GemmManifest& gemm_manifest();

/// Reads fields such as "tile=128x64x64 cluster=2x1 ping_pong=true", apart by spaces or commas. The
/// others are `loop`, `warps`, `consumers`, `split`, `blocks_per_sm` and `widest`.
ESTOC_API GemmConfig parse_gemm_config(std::string_view text);

/// All of those fields, as `parse_gemm_config` reads them.
ESTOC_API std::string gemm_config_text(const GemmConfig& config);

}  // namespace estoc
