// Decides which global addresses a kernel may touch, and watches those that it may write.
#pragma once

#include <unordered_map>
#include <vector>

#include "shadow.hpp"
#include "simulator.hpp"

namespace estoc::sim {

enum class Access : std::uint8_t { read, write };

class GlobalMemory {
 public:
  void add(const Region& region);

  /// The host pointer, or a fault if any of the bytes is outside the regions that allow `access`.
  std::byte* at(Word address, Word bytes, Access access) {
    const Run& run = latest_[static_cast<std::size_t>(access)];
    if (address < run.begin || address >= run.end || bytes > run.end - address) {
      search(address, bytes, access);
    }
    return reinterpret_cast<std::byte*>(address);  // NOLINT(*-no-int-to-ptr)
  }

  /// As `at`, with a check for races.
  const std::byte* read(Word address, Word bytes, const Accessor& accessor) {
    const std::byte* data = at(address, bytes, Access::read);
    if (reads_writable_) record_read(address, bytes, accessor);
    return data;
  }

  /// True if the memory held something else before.
  bool write(Word address, std::span<const std::byte> values, const Accessor& accessor);

  /// What one store has left within a chunk, and the launch has not read back.
  struct Result {
    Word address = 0;
    unsigned bytes = 0;
    std::array<std::uint8_t, chunk_bytes> values{};
  };

  /// In the order of their addresses.
  [[nodiscard]] std::vector<Result> results() const;

  /// Puts back all that has been overwritten, and forgets every access.
  void undo();

 private:
  struct Page {
    static constexpr Word bytes = 512;

    std::array<Cell, bytes / chunk_bytes> cells{};
    std::array<std::byte, bytes> original;  ///< Of the written bytes.
  };

  struct Run {
    Word begin = 0;
    Word end = 0;
  };

  struct Axis {
    Word stride = 0;
    Word extent = 0;
  };

  /// Contiguous runs of bytes, repeated along axes that nest, the widest first.
  struct View {
    Run bounds;
    Word run_bytes = 0;
    std::vector<Axis> axes;
    bool writable = false;

    /// The run that holds `address`; empty if there is none.
    [[nodiscard]] Run run_at(Word address) const;
  };

  Page& page_at(Word address);
  void record_read(Word address, Word bytes, const Accessor& accessor);
  void search(Word address, Word bytes, Access access);
  [[nodiscard]] std::string explain(Word address) const;

  std::vector<View> views_;
  std::array<Run, 2> latest_{};
  bool reads_writable_ = false;  ///< Whether the latest run to be read may also be written.
  Shadow shadow_{Knowledge::global_proxy};
  std::unordered_map<Word, Page> pages_;
  std::array<std::pair<Word, Page*>, 251> recent_pages_{};  ///< A prime suits any stride.
};

}  // namespace estoc::sim
