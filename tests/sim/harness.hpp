// Wraps a few lines of PTX in a kernel, and runs it on buffers that a test can inspect.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "sim/simulator.hpp"

namespace estoc::sim::testing {

using enum Fault::Kind;

constexpr std::uint64_t seed_count = 8;

/// Succeeds if `action` throws a fault of that kind whose text holds `text`.
template <class Action>
::testing::AssertionResult throws(const Action& action, Fault::Kind kind, std::string_view text) {
  try {
    action();
  } catch (const Fault& fault) {
    const bool matches = fault.kind == kind && std::string_view(fault.what()).contains(text);
    return ::testing::AssertionResult(matches) << fault.what();
  }
  return ::testing::AssertionFailure() << "there was no fault";
}

/// A body finds the addresses `%in`, `%out`, `%map` and `%shared`; the indices `%thread`, `%block`
/// and `%rank`; `%first`, true in thread 0; `%mine`, the address of `out[%block * %ntid +
/// %thread]`; and 16 each of the scratch registers `%p`, `%h` and `%d`, and 300 of `%r`.
class Harness : public ::testing::Test {
 protected:
  static constexpr std::size_t words = 1 << 15;

  struct Parameters {
    const void* in;
    void* out;
    alignas(64) std::array<std::byte, 128> map;
  };

  static std::string wrap(const std::string& body) {
    return R"(.version 9.0 .target sm_90a .address_size 64
      .extern .shared .align 1024 .b8 dynamic[];
      .visible .entry test(.param .u64 in, .param .u64 out, .param .align 64 .b8 map[128]) {
      .reg .pred %p<16>, %first; .reg .b16 %h<16>; .reg .b32 %r<300>, %thread, %block, %rank, %shared;
      .reg .b64 %d<16>, %in, %out, %map, %mine;
      ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.b64 %map, map; cvta.param.u64 %map, %map;
      mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %rank, %cluster_ctarank;
      mov.u32 %shared, dynamic; setp.eq.u32 %first, %thread, 0;
      { .reg .b32 index; mad.lo.u32 index, %block, %ntid.x, %thread; mad.wide.u32 %mine, index, 4, %out; }
      )" + body +
           "\n}";
  }

  Statistics run(const std::string& body) {
    parameters.in = in.data();
    parameters.out = out.data();
    std::vector<Region> all = regions;
    all.push_back(Region::dense(in.data(), in.size() * 4, false));
    all.push_back(Region::dense(out.data(), out.size() * 4));
    Launch complete = launch;
    complete.parameters = std::as_bytes(std::span(&parameters, 1));
    complete.memory = all;
    return Module(wrap(body)).launch("test", complete);
  }

  /// Runs the body under several schedules, each time on a zeroed `out`, and calls `check`.
  template <class Check>
  void run_seeds(const std::string& body, const Check& check) {
    for (launch.seed = 0; launch.seed < seed_count; ++launch.seed) {
      SCOPED_TRACE("seed " + std::to_string(launch.seed));
      out.assign(words, 0);
      run(body);
      check();
    }
  }

  /// Under every seed, `out[index]` must equal `expected(index)` for the first `count` words.
  template <class Expected>
  void expect_words(const std::string& body, std::uint32_t count, const Expected& expected) {
    run_seeds(body, [&] {
      for (std::uint32_t index = 0; index < count; ++index) {
        ASSERT_EQ(out[index], static_cast<std::uint32_t>(expected(index))) << "word " << index;
      }
    });
  }

  ::testing::AssertionResult faults(const std::string& body, Fault::Kind kind,
                                    std::string_view text = "") {
    return throws([&] { run(body); }, kind, text);
  }

  /// Under every seed, each time on a zeroed `out`.
  ::testing::AssertionResult always_faults(const std::string& body, Fault::Kind kind,
                                           std::string_view text = "") {
    for (launch.seed = 0; launch.seed < 2 * seed_count; ++launch.seed) {
      out.assign(words, 0);
      auto result = faults(body, kind, text);
      if (!result) return result << "\nunder seed " << launch.seed;
    }
    return ::testing::AssertionSuccess();
  }

  Parameters parameters{};
  std::vector<std::uint32_t> in = std::vector<std::uint32_t>(words);
  std::vector<std::uint32_t> out = std::vector<std::uint32_t>(words);
  std::vector<Region> regions;
  Launch launch{.shared_bytes = 1 << 16};
};

}  // namespace estoc::sim::testing
