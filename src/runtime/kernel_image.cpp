// Finds a kernel's compiled image in memory or on disk, and compiles it only if it is in neither.
#include "runtime/kernel_image.hpp"

#include "runtime/disk_cache.hpp"
#include "runtime/once_table.hpp"

namespace estoc::runtime {

const std::string& kernel_image(const KernelSource& source, Target target, int architecture) {
  static auto& images = *new OnceTable<std::string, std::string>;
  const std::string key = compile_key(source, target, architecture);
  return images.get(key, [&] {
    const DiskCache cache(cache_folder());
    std::optional<std::string> image = cache.load(key);
    if (!image) {
      image = compile(source, target, architecture).image;
      cache.store(key, *image);
    }
    return std::make_unique<std::string>(std::move(*image));
  });
}

}  // namespace estoc::runtime
