// Binds `attention` and `explain_attention`, which take the same arguments.
#include "estoc/attention.hpp"
#include "call.hpp"
#include "keywords.hpp"
#include "module.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr const char* attention_signature =
    "def attention(q, k, v, *, causal=False, scale=None, kv_lengths=None, return_lse=False, "
    "out=None, out_dtype=None, **overrides)";

constexpr const char* attention_help = R"(Return softmax(scale * q @ k.mT) @ v for each head.

The arrays are batch x heads x length x head size, all float16 or all bfloat16, with any strides and
head sizes up to 256. k and v may have fewer heads than q. scale is by default 1 / sqrt(q's head
size). kv_lengths, of int32 or int64, says how many keys each sequence has; the rest may hold
anything. With causal, the last query sees all of them, and each query before it one fewer. A query
that sees no keys gives zeros.

The result has q's type, or is float32 if out or out_dtype says so. With return_lse it comes with
the float32 logarithm of each softmax's denominator, and out may be a pair. The overrides are
operation, splits, packed_heads, max_sms and architecture.)";

constexpr const char* explain_help = R"(Say how attention would run with these arguments.

gpu is as for explain. No element is read, and nothing is compiled or launched.)";

/// A call of the library, with the arrays that it writes.
class Attention {
 public:
  Attention(nb::handle q, nb::handle k, nb::handle v, const nb::kwargs& named)
      : call_("attention", "q", q),
        made_{call_.first_view(), call_.view("k", k), call_.view("v", v)} {
    Keywords keywords("attention", named);
    AttentionOptions& options = made_.options;
    options.causal = keywords.take("causal").transform(to_flag).value_or(false);
    options.scale = keywords.take("scale").transform(to_real);
    if (const auto lengths = keywords.take("kv_lengths")) options.kv_lengths = call_.view(*lengths);
    const bool gives_lse = keywords.take("return_lse").transform(to_flag).value_or(false);
    if (const auto out = keywords.take("out")) take_out(*out, gives_lse);
    const auto type = keywords.take("out_dtype").transform(to_data_type);
    take_overrides(keywords);
    keywords.finish();

    const AttentionResults wanted = attention_results(made_, type);
    made_.out = out_.is_none() ? wanted.out : call_.given_result("out", out_, type);
    if (gives_lse) options.lse = lse_.is_none() ? wanted.lse : call_.given_result("lse", lse_, {});
  }

  nb::object run() {
    std::optional<ArrayView>& lse = made_.options.lse;
    if (out_.is_none()) out_ = call_.new_result(made_.out);
    if (lse && lse_.is_none()) lse_ = call_.new_result(*lse);
    call_.run(made_.options, [this] { attention(made_); });
    return lse ? nb::object(nb::make_tuple(out_, lse_)) : out_;
  }

  [[nodiscard]] Explanation explain(const std::string& gpu) const {
    const nb::gil_scoped_release unlocked;
    return estoc::explain(made_, gpu);
  }

 private:
  void take_out(const Argument& out, bool gives_lse) {
    out_ = nb::borrow(out.value);
    if (!gives_lse || !is_sequence(out.value)) return;
    const nb::tuple pair = to_tuple(out);
    if (pair.size() != 2) {
      out.refuse("has length " + std::to_string(pair.size()),
                 "it must hold the result and the log-sum-exp, or None for either");
    }
    out_ = pair[0];
    lse_ = pair[1];
  }

  void take_overrides(Keywords& keywords) {
    AttentionTuning& tuning = made_.options.tuning;
    operation_ = keywords.take("operation").transform(to_operation_name).value_or("");
    tuning.operation = operation_;
    tuning.splits = keywords.take("splits").transform(to_int).value_or(0);
    tuning.packed_heads = keywords.take("packed_heads").transform(to_int).value_or(0);
    tuning.max_sms = keywords.take("max_sms").transform(to_int).value_or(0);
    tuning.architecture = keywords.take("architecture").transform(to_int).value_or(0);
  }

  Call call_;
  AttentionCall made_;
  std::string operation_;
  nb::object out_ = nb::none();
  nb::object lse_ = nb::none();
};

}  // namespace

void define_attention(nb::module_& module) {
  module.def(
      "attention",
      [](nb::handle q, nb::handle k, nb::handle v, const nb::kwargs& named) {
        return Attention(q, k, v, named).run();
      },
      any("q"), any("k"), any("v"), nb::arg("keywords"), nb::sig(attention_signature),
      attention_help);
  module.def(
      "explain_attention",
      [](nb::handle q, nb::handle k, nb::handle v, nb::handle gpu, const nb::kwargs& named) {
        return Attention(q, k, v, named).explain(to_gpu({"explain_attention", "gpu", gpu}));
      },
      any("q"), any("k"), any("v"), nb::kw_only(), any("gpu") = nb::none(), nb::arg("keywords"),
      explain_help);
}

}  // namespace estoc::python
