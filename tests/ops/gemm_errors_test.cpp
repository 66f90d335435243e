// Bad input is refused with a message that names operand, value and rule, and nothing is written.
#include "runtime/scoped.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

constexpr DataType bf16 = DataType::bf16;

ArrayView moved(ArrayView view, int64_t bytes) {
  view.data = static_cast<char*>(view.data) + bytes;
  return view;
}

/// A good call, in which `a` needs a padded copy.
struct Call {
  GemmCase test{{.a = matrix(bf16, 8, 15),
                 .b = matrix(bf16, 15, 16, false, 8),
                 .out = matrix(bf16, 8, 16),
                 .c = matrix(bf16, 8, 16),
                 .tuning = {.in_place = false}}};
  ArrayView a = test.a.on_device();
  ArrayView b = test.b.on_device();
  ArrayView out = test.out.on_device();
  GemmOptions options = test.options();
  ArrayView c = options.c.value_or(ArrayView{});
  void* workspace = nullptr;

  GemmOptions& with_c() {
    options.c = c;
    return options;
  }

  void expect_refusal(const std::string& text, const std::function<void()>& action) {
    const std::vector<unsigned char> before = test.out.bytes();
    EXPECT_THAT(action, fails_with("gemm: " + text));
    test.out.fetch();
    EXPECT_TRUE(test.out.bytes() == before) << "out was written: " << text;
  }
};

struct Mistake {
  void (*make)(Call&);
  const char* text;
};

// clang-format off
const Mistake mistakes[] = {
  {[](Call& call) { call.a.rank = 0; }, "a is a scalar; it must have at least one axis"},
  {[](Call& call) { call.b.rank = 9; }, "b has 9 axes; an operand may have at most 8"},
  {[](Call& call) { call.c.rank = -1; }, "c has -1 axes; an operand may have at most 8"},
  {[](Call& call) { call.out.extents[0] = -8; }, "out is -8x16; extents may not be negative"},
  {[](Call& call) { call.a.strides[0] = INT64_MIN; },
   "a is 8x15 with strides (-9223372036854775808, 1); an operand may have, and span, at most 2^56"},
  {[](Call& call) { call.a.extents[0] = call.b.extents[1] = int64_t{1} << 40; },
   "a @ b is 1099511627776x1099511627776"},
  {[](Call& call) { call.b.type = DataType::i64; }, "b is int64; it must be a float of 8 to 64 bits"},
  {[](Call& call) { call.a.type = DataType::e4m3; },
   "a is float8_e4m3fn but b is bfloat16; a and b must have the same type"},
  {[](Call& call) { call.b.type = DataType::i4; }, "b is int4; it must be a float of 8 to 64 bits"},
  {[](Call& call) { call.out.type = DataType::tf32; }, "out is tfloat32 but a and b are bfloat16"},
  {[](Call& call) { call.c.type = DataType::e2m1; }, "c is float4_e2m1fn but a and b are bfloat16"},
  {[](Call& call) { call.b.type = DataType::f16; },
   "a is bfloat16 but b is float16; a and b must have the same type"},
  {[](Call& call) { call.out.type = DataType::f16; },
   "out is float16 but a and b are bfloat16; out must be bfloat16 or float32"},
  {[](Call& call) { call.c.type = DataType::f64; },
   "c is float64 but a and b are bfloat16; c must be bfloat16 or float32"},
  {[](Call& call) { call.a.rank = 1; },
   "a is a vector of 8 but b is 15x16; a's columns must equal b's rows"},
  {[](Call& call) {
     call.a.rank = call.b.rank = 3;
     call.a.extents = {2, 1, 1};
     call.b.extents = {3, 1, 1};
   }, "a is 2x1x1 but b is 3x1x1; their batch axes must broadcast, by being equal or 1"},
  {[](Call& call) { call.out.rank = 1; },
   "out is a vector of 8 but a @ b is 8x16; out must have the product's shape"},
  {[](Call& call) { call.c.extents[0] = 2; },
   "c is 2x16 but a @ b is 8x16; c must broadcast to the product's shape"},
  {[](Call& call) { call.out.writable = false; }, "out is read-only; it must be writable"},
  {[](Call& call) { call.out.strides[0] = 15; },
   "out is 8x16 with strides (15, 1); its elements may not overlap one another"},
  {[](Call& call) { call.b = moved(call.b, 1); },
   "b's address is 1 past a multiple of 2; bfloat16 elements must be aligned to their size"},
  {[](Call& call) { call.a.place = 0; call.b.place = ArrayView::on_host; },
   "a is on GPU 0 but b is on the host; all operands must be on the same device"},
  {[](Call& call) { call.options.alpha = 1e39; },
   "alpha is 1e+39; it must be within the range of float32"},
  {[](Call& call) { call.options.beta = -1e300; },
   "beta is -1e+300; it must be within the range of float32"},
  {[](Call& call) { call.options.tuning.operation = "none"; },
   "the operation is 'none'; it must be a name in the manifest"},
  {[](Call& call) { call.options.tuning.split_k = -1; }, "split_k is -1; it may not be negative"},
  {[](Call& call) { call.options.tuning.max_sms = -1; }, "max_sms is -1; it may not be negative"},
  {[](Call& call) { call.options.tuning.split_k = 2; },
   "the manifest cannot run K = 15 with split_k = 2"},
  {[](Call& call) { call.options.tuning.split_k = INT32_MAX; },
   "the manifest cannot run K = 15 with split_k = 2147483647"},
};

/// A plan cannot rule these out in advance.
const Mistake mistaken_addresses[] = {
  {[](Call& call) { call.a.place = runtime::place_of(call.a.data); call.a.data = nullptr; },
   "a is 8x15 but its data is null; only an empty operand may have no memory"},
  {[](Call& call) { call.a.data = moved(call.out, 240).data; },
   "out overlaps a in memory; out may share no element with a"},
  {[](Call& call) { call.b.data = call.out.data; },
   "out overlaps b in memory; out may share no element with b"},
  {[](Call& call) { call.c = moved(call.out, 32); },
   "out overlaps c in memory; out must be exactly c, or share no element with it"},
};

const Mistake departures_from_the_plan[] = {
  {[](Call& call) { call.a.extents[0] = 7; },
   "a is bfloat16, 7x15, with strides (15, 1), 0 bytes past a multiple of 16; "
   "the plan needs bfloat16, 8x15, with strides (15, 1), 0 bytes past a multiple of 16"},
  {[](Call& call) { call.b.strides[1] = 8; }, "b is bfloat16, 15x16, with strides (1, 8), 0 bytes"},
  {[](Call& call) { call.c.type = DataType::f16; }, "c is float16, 8x16"},
  {[](Call& call) { call.out = moved(call.out, 2); },
   "out is bfloat16, 8x16, with strides (16, 1), 2 bytes past"},
  {[](Call& call) { call.a.rank = 99; }, "a has 99 axes"},
  {[](Call& call) { call.out.writable = false; }, "out is read-only; it must be writable"},
  {[](Call& call) { call.b.place = 77; }, "b is on GPU 77 but the plan was made for operands "},
  {[](Call& call) { call.workspace = nullptr; },
   "the workspace is null; this problem needs 256 bytes, aligned to 256"},
  {[](Call& call) { call.workspace = moved(call.c, 16).data; }, "the workspace is misaligned"},
  {[](Call& call) { call.workspace = call.out.data; }, "the workspace overlaps out in memory"},
  {[](Call& call) { call.workspace = call.a.data; }, "the workspace overlaps a in memory"},
  {[](Call& call) { call.workspace = call.b.data; }, "the workspace overlaps b in memory"},
  {[](Call& call) { call.workspace = call.c.data; }, "the workspace overlaps c in memory"},
};
// clang-format on

TEST(Errors, StopACallAndItsPlanning) {
  ASSERT_TRUE(Call().test.run()) << "This leaves a plan in the cache, which must hide no mistake.";
  for (const auto list : {std::span<const Mistake>(mistakes), {mistaken_addresses}}) {
    for (const auto& [make, text] : list) {
      Call call;
      make(call);
      call.expect_refusal(text, [&] { gemm(call.a, call.b, call.out, call.with_c()); });
      call.expect_refusal(text, [&] { plan_gemm(call.a, call.b, call.out, call.with_c()); });
    }
  }
}

TEST(Errors, StopTheRunOfAPlan) {
  Call planned;
  planned.options.tuning = tuning_for(Split::none);
  const GemmPlan plan = plan_gemm(planned.a, planned.b, planned.out, planned.options);
  TestArray workspace = workspace_of(plan.workspace_bytes());
  for (const auto list :
       {std::span<const Mistake>(departures_from_the_plan), {mistaken_addresses}}) {
    for (const auto& [make, text] : list) {
      Call call;
      call.workspace = workspace.on_device().data;
      make(call);
      call.expect_refusal(text, [&] { plan(call.a, call.b, call.c, call.out, call.workspace); });
    }
  }
}

TEST(Errors, APlanTakesACOnlyIfItWasMadeWithOne) {
  Call call;
  const GemmPlan with = plan_gemm(call.a, call.b, call.out, call.options);
  const GemmPlan without = plan_gemm(call.a, call.b, call.out);
  call.expect_refusal("the plan was made with an array as c; it must be run the same way",
                      [&] { with(call.a, call.b, call.out, nullptr); });
  call.expect_refusal("the plan was made without an array as c; it must be run the same way",
                      [&] { without(call.a, call.b, call.c, call.out, nullptr); });
}

TEST(Errors, ThatNeedAGpu) {
  if (test_device().info().simulated) GTEST_SKIP() << "there is no GPU";
  Call call;
  call.expect_refusal("the operands are on the host; a plan needs them on a GPU", [&] {
    plan_gemm(call.test.a.on_host(), call.test.b.on_host(), call.test.out.on_host());
  });
  call.options.allocator = [](std::size_t) -> void* { return nullptr; };
  call.expect_refusal("the workspace is null",
                      [&] { gemm(call.a, call.b, call.out, call.options); });
}

}  // namespace
}  // namespace estoc::testing
