// A vendor's library, loaded at run time.
#pragma once

#include <dlfcn.h>

#include <string>

#include "profiler/text.hpp"

namespace estoc::profiler {

/// It stays loaded. Both members throw `Error` with the loader's reason.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) fail("cannot load ", dlerror());
  }

  template <class Signature>
  [[nodiscard]] Signature* function(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail("cannot load ", dlerror());
    return reinterpret_cast<Signature*>(symbol);
  }

 private:
  void* handle_;
};

}  // namespace estoc::profiler
