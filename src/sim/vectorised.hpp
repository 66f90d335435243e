// Runs the simulator's hottest loops with the processor's wide vectors, where it has them.
#pragma once

namespace estoc::sim {

/// `Function` must be marked `always_inline`. The compiler may fuse its multiplies and adds.
template <auto Function, class... Arguments>
void vectorised(Arguments&&... arguments) {
#ifdef __x86_64__
  struct Wide {
    [[gnu::target("avx2,fma")]] static void run(Arguments&... all) { Function(all...); }
  };
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return Wide::run(arguments...);
#endif
  Function(arguments...);
}

}  // namespace estoc::sim
