// Runs a test in a new process whose CUDA driver is the fake one.
#pragma once

#include <dlfcn.h>

#include "runtime/fake_driver/fake_driver.hpp"
#include "runtime/scoped.hpp"

namespace estoc::testing {

/// Once the fake is loaded, the loader answers every request for libcuda.so.1 with it.
inline void with_fake_driver(const std::function<void(FakeDriver&)>& body) {
  in_new_process([&] {
    const ScopedVariable choice("ESTOC_DEVICE", nullptr);
    void* library =
        dlopen((programs_folder() / "../lib/fake-driver/libcuda.so.1").c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    body(*reinterpret_cast<decltype(&fake_driver)>(dlsym(library, "fake_driver"))());
  });
}

}  // namespace estoc::testing
