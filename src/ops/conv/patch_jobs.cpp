// Tries slices and cells, and works out which units their columns read.
#include "ops/conv/patch_jobs.hpp"

#include <map>
#include <numeric>

namespace estoc::ops {
namespace {

using convolution::PatchColumn;
using convolution::PatchLayout;

constexpr int most_channels = 128;
constexpr int64_t most_reach = 1 << 10;

int floor_div(int value, int divisor) { return (value - (value < 0 ? divisor - 1 : 0)) / divisor; }

std::vector<PatchSlice> slices_of(const Convolution& convolution) {
  const int groups = int(convolution.groups());
  const int read = int(convolution.read());
  const int written = int(convolution.written());
  std::vector<PatchSlice> all;
  int before = 0;
  for (const int width : {16, 32, 64}) {
    const int some = round_up(ceil_div(width, read), 8 / std::gcd(read, 8));
    if (some < groups && some != std::exchange(before, some) &&
        some * int64_t{std::max(read, written)} <= most_channels)
      all.push_back({some * read, some * read, some * written});
  }
  if (int64_t{groups} * read > most_channels) return all;
  std::vector<int> held{groups * read, round_up(groups * read, 8)};
  if (groups == 1 && read == 3) held.insert(held.begin() + 1, 4);
  held.erase(std::ranges::unique(held).begin(), held.end());
  for (const int channels : held) {
    if (int64_t{groups} * written <= most_channels) all.push_back({channels, 0, groups * written});
    for (int some = 16; some < written && some <= most_channels && groups == 1; some *= 2)
      all.push_back({channels, 0, some});
  }
  return all;
}

/// The positions, from a cell's corner, that one of its places reads along an axis.
std::vector<int> positions_read(const Sweep& sweep, bool transposed, int place) {
  std::vector<int> all;
  for (int64_t tap = 0; tap < sweep.taps; ++tap) {
    const int64_t reach = sweep.first + tap * sweep.dilation;
    if (!transposed) all.push_back(int(reach + place * sweep.stride));
    if (transposed && (place - reach) % sweep.stride == 0)
      all.push_back(int((place - reach) / sweep.stride));
  }
  return all;
}

/// Columns that read the same channels come together, for all of the cell's places.
std::vector<PatchColumn> columns_of(const PatchJobs& jobs, int group_width) {
  const int written = jobs.slice.written;
  const int together = written % std::lcm(8, group_width) == 0 ? std::lcm(8, group_width) : written;
  std::vector<PatchColumn> all;
  for (int first = 0; first < written; first += together) {
    Coord<3, int> at{};
    do {
      for (int channel = first; channel < first + together; ++channel)
        all.push_back({{uint8_t(at[0]), uint8_t(at[1]), uint8_t(at[2])}, uint8_t(channel)});
    } while (at.advance(jobs.cell));
  }
  all.resize(round_up<std::size_t>(all.size(), 8L * jobs.bands), {{}, PatchColumn::none});
  return all;
}

std::vector<PatchJobs::Unit> units_of(const Convolution& convolution, const PatchJobs& jobs,
                                      std::span<const PatchColumn> columns) {
  const int read = int(convolution.read());
  const int written = int(convolution.written());
  std::vector<PatchJobs::Unit> all;
  // Neighbouring columns of one place read one range of channels.
  for (auto first = columns.begin();
       first != columns.end() && first->channel != PatchColumn::none;) {
    const auto last =
        std::adjacent_find(first, columns.end(), [](PatchColumn one, PatchColumn next) {
          return next.channel != one.channel + 1 || !std::ranges::equal(one.place, next.place);
        });
    const auto end = last == columns.end() ? last : last + 1;
    const int low = first->channel / written * read;
    const int high = ((end - 1)->channel / written + 1) * read - 1;
    const auto positions = [&](int axis) {
      return positions_read(convolution.sweeps[axis], convolution.pass == ConvPass::grad_input,
                            first->place[axis]);
    };
    const std::array<std::vector<int>, 3> reached{positions(0), positions(1), positions(2)};
    for (const int z : reached[0]) {
      for (const int y : reached[1]) {
        for (const int x : reached[2]) {
          for (int unit = floor_div(x * jobs.slice.held + low, 8);
               8 * unit <= x * jobs.slice.held + high; ++unit)
            all.push_back({z, y, unit});
        }
      }
    }
    first = end;
  }
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

/// Gives false if the tables have no room for them.
bool list_jobs(const Convolution& convolution, PatchJobs& jobs) {
  const std::size_t width = 8L * jobs.bands;
  jobs.columns =
      columns_of(jobs, int(std::min<int64_t>(convolution.written(), jobs.slice.written)));
  const std::size_t count = jobs.columns.size() / width;
  if (jobs.columns.size() > PatchLayout::most_columns) return false;
  jobs.low.fill(1 << 30);
  jobs.high.fill(-(1 << 30));
  for (std::size_t job = 0; job < count; ++job) {
    const auto& units = jobs.units.emplace_back(
        units_of(convolution, jobs, std::span(jobs.columns).subspan(job * width, width)));
    jobs.longest = std::max(jobs.longest, int(units.size()));
    if (count * jobs.longest > PatchLayout::most_units) return false;
    for (PatchJobs::Unit unit : units) {
      unit[2] = floor_div(unit[2], jobs.cell_units);
      for (int axis = 0; axis < 3; ++axis) {
        jobs.low[axis] = std::min(jobs.low[axis], unit[axis]);
        jobs.high[axis] = std::max(jobs.high[axis], unit[axis]);
      }
    }
  }
  return jobs.longest > 0;
}

void add_cell(std::vector<PatchJobs>& all, const Convolution& convolution, PatchSlice slice,
              Coord<3, int> times) {
  const bool transposed = convolution.pass == ConvPass::grad_input;
  PatchJobs jobs{slice, times, times, 0, 0};
  for (int axis = 0; axis < 3; ++axis)
    (transposed ? jobs.cell : jobs.advance)[axis] *= int(convolution.sweeps[axis].stride);
  const int aligned = 8 / std::gcd(jobs.advance[2] / times[2] * slice.held, 8);
  jobs.cell[2] *= aligned;
  jobs.advance[2] *= aligned;
  jobs.cell_units = jobs.advance[2] * slice.held / 8;
  const int64_t columns = jobs.cell.product() * slice.written;
  if (columns > PatchLayout::most_columns || jobs.cell[2] > 255) return;
  for (const int bands : {1, 2, 3, 4, 8, 16}) {
    // A job that is mostly empty, or that cuts the columns unevenly, is never the fastest.
    if (bands > 1 && 3 * round_up<int64_t>(columns, 8L * bands) > 4 * round_up<int64_t>(columns, 8))
      continue;
    PatchJobs own = jobs;
    own.bands = bands;
    if (list_jobs(convolution, own)) all.push_back(std::move(own));
  }
}

std::vector<PatchJobs> list_all(const Convolution& convolution) {
  std::vector<PatchJobs> all;
  const auto is_near = [](const Sweep& sweep) {
    return std::max({sweep.stride, -sweep.first, sweep.taps * sweep.dilation}) < most_reach &&
           sweep.stride <= 32;
  };
  if (!std::ranges::all_of(convolution.sweeps, is_near) ||
      convolution.taps() * convolution.read() > 8 * PatchLayout::most_units)
    return all;
  for (const PatchSlice& slice : slices_of(convolution)) {
    for (const int down : {1, 2, 4}) {
      for (const int across : {1, 2, 4}) {
        // Places share their units only if one of them has too few columns to keep the tensor cores
        // busy.
        const int64_t most = 32 / round_up<int64_t>(std::min<int64_t>(convolution.written(), 32),
                                                    convolution.groups() > 1 ? 8 : 1);
        if (down * across <= most && (down == 1 || convolution.axes > 1))
          add_cell(all, convolution, slice, {1, down, across});
      }
    }
  }
  return all;
}

}  // namespace

const std::vector<PatchJobs>& patch_jobs(const Convolution& convolution) {
  constexpr std::size_t most_known = 64;
  thread_local std::map<std::string, std::vector<PatchJobs>> known;
  PlanKey key;
  key.add({convolution.pass == ConvPass::grad_input ? 1 : 0, convolution.axes, convolution.groups(),
           convolution.read(), convolution.written()});
  for (const Sweep& sweep : convolution.sweeps)
    key.add({sweep.taps, sweep.stride, sweep.dilation, sweep.first});
  std::string geometry(key.bytes());
  if (const auto found = known.find(geometry); found != known.end()) return found->second;
  if (known.size() == most_known) known.clear();
  return known.emplace(std::move(geometry), list_all(convolution)).first->second;
}

}  // namespace estoc::ops
