// Exact bounds checks against strided views, and the pages that remember accesses.
#include "global_memory.hpp"

#include <algorithm>
#include <cstring>

#include "fault.hpp"

namespace estoc::sim {

void GlobalMemory::add(const Region& region) {
  if (region.rank < 0 || region.rank > Region::max_rank || region.element_bytes <= 0) {
    throw Fault(Kind::misuse, join("a region has rank ", region.rank, " and elements of ",
                                   region.element_bytes, " bytes"));
  }
  const auto element = static_cast<Word>(region.element_bytes);
  Word begin = reinterpret_cast<Word>(region.base);
  std::vector<Axis> axes;
  for (std::size_t index = 0; index < static_cast<std::size_t>(region.rank); ++index) {
    if (region.extents[index] <= 0) return;
    Axis axis{static_cast<Word>(region.strides[index]) * element,
              static_cast<Word>(region.extents[index])};
    if (region.strides[index] < 0) {
      axis.stride = 0 - axis.stride;
      begin -= axis.stride * (axis.extent - 1);
    }
    if (axis.extent > 1 && axis.stride != 0) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, &Axis::stride);
  View view{{}, element, {}, region.writable};
  Word span = element;
  for (const Axis& axis : axes) {
    const bool nests = axis.stride > span || (axis.stride == span && !view.axes.empty());
    span += axis.stride * (axis.extent - 1);
    if (nests) {
      view.axes.insert(view.axes.begin(), axis);
    } else {
      view.axes.clear();
      view.run_bytes = span;
    }
  }
  view.bounds = {begin, begin + span};
  views_.push_back(std::move(view));
}

GlobalMemory::Run GlobalMemory::View::run_at(Word address) const {
  if (address < bounds.begin || address >= bounds.end) return {};
  Word offset = address - bounds.begin;
  for (const Axis& axis : axes) {
    if (offset / axis.stride >= axis.extent) return {};
    offset %= axis.stride;
  }
  return offset < run_bytes ? Run{address - offset, address - offset + run_bytes} : Run{};
}

void GlobalMemory::search(Word address, Word bytes, Access access) {
  // An access may span runs of several views that touch each other.
  for (Word next = address; next - address < bytes;) {
    Run run;
    for (const View& view : views_) {
      if (access == Access::read || view.writable) run = view.run_at(next);
      if (run.end != 0) break;
    }
    if (run.end == 0) {
      fail(Kind::out_of_bounds, access == Access::read ? "a read of " : "a write of ", bytes,
           " bytes at global address ", hex(address), " ", explain(next));
    }
    latest_[static_cast<std::size_t>(access)] = run;
    next = run.end;
  }
  if (access == Access::write) return;
  const Run run = latest_[static_cast<std::size_t>(access)];
  reads_writable_ = std::ranges::any_of(views_, [&](const View& view) {
    return view.writable && view.bounds.begin < run.end &&
           std::min(address, run.begin) < view.bounds.end;
  });
}

GlobalMemory::Page& GlobalMemory::page_at(Word address) {
  const Word number = address / Page::bytes;
  auto& recent = recent_pages_[number % recent_pages_.size()];
  if (recent.first != number || recent.second == nullptr) recent = {number, &pages_[number]};
  return *recent.second;
}

void GlobalMemory::record_read(Word address, Word bytes, const Accessor& accessor) {
  for_each_chunk(address, bytes, [&](Word chunk, ByteMask mask) {
    shadow_.read(page_at(chunk).cells[chunk % Page::bytes / chunk_bytes], chunk, mask, accessor);
  });
}

bool GlobalMemory::write(Word address, std::span<const std::byte> values,
                         const Accessor& accessor) {
  std::byte* data = at(address, values.size(), Access::write);
  for_each_chunk(address, values.size(), [&](Word chunk, ByteMask mask) {
    Page& page = page_at(chunk);
    Cell& cell = page.cells[chunk % Page::bytes / chunk_bytes];
    for (const unsigned byte : each(mask & ~cell.written)) {
      page.original[chunk % Page::bytes + byte] = data[chunk + byte - address];
    }
    const Word first = chunk + first_lane(mask) - address;
    shadow_.write(cell, chunk, mask, accessor, data + first, &values[first]);
  });
  return overwrite(data, values);
}

std::vector<GlobalMemory::Result> GlobalMemory::results() const {
  std::vector<Result> results;
  for (const auto& [number, page] : pages_) {
    Word chunk = number * Page::bytes;
    for (const Cell& cell : page.cells) {
      ByteMask taken = 0;
      shadow_.for_each_access(cell.reads, [&](ByteMask bytes) { taken |= bytes; });
      shadow_.for_each_access(cell.writes, [&](ByteMask bytes) {
        const Lanes left = bytes & ~taken;
        taken |= bytes;
        if (left == 0) return;
        Result& result = results.emplace_back(Result{chunk + first_lane(left)});
        for (const unsigned byte : each(left)) {
          result.values[result.bytes++] = *reinterpret_cast<const std::uint8_t*>(chunk + byte);
        }
      });
      chunk += chunk_bytes;
    }
  }
  std::ranges::sort(results, {}, &Result::address);
  return results;
}

void GlobalMemory::undo() {
  for (const auto& [number, page] : pages_) {
    for (Word byte = 0; byte < Page::bytes; ++byte) {
      if ((page.cells[byte / chunk_bytes].written >> byte % chunk_bytes & 1) == 0) continue;
      *reinterpret_cast<std::byte*>(number * Page::bytes + byte) = page.original[byte];
    }
  }
  shadow_ = Shadow(Knowledge::global_proxy);
  pages_.clear();
  recent_pages_ = {};
}

std::string GlobalMemory::explain(Word address) const {
  std::string text = "is outside every region";
  Word nearest = Word{1} << 20;
  for (const View& view : views_) {
    const auto [begin, end] = view.bounds;
    const std::string region = join("the region [", hex(begin), ", ", hex(end), ")");
    if (view.run_at(address).end != 0) return join("is in ", region, ", which is read-only");
    const Word distance = address < begin ? begin - address : std::max(address + 1, end) - end;
    if (distance >= nearest) continue;
    nearest = distance;
    if (distance == 0) {
      text = join("touches a gap at offset ", address - begin, " of ", region);
    } else {
      text = address < begin ? join("is ", distance, " bytes before ", region)
                             : join("touches byte ", distance - 1, " after ", region);
    }
  }
  return text;
}

}  // namespace estoc::sim
