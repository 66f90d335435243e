// The results as one page with charts, which loads nothing and runs no script.
#include <algorithm>
#include <cmath>

#include "profiler/charts.hpp"
#include "profiler/family.hpp"
#include "profiler/reports.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

constexpr std::size_t most_bars = 24;
constexpr std::size_t most_rows = 2000;
constexpr std::size_t most_details = 100;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Estoc profile</title><style>
:root{color-scheme:light dark;--ink:#1b2230;--soft:#5b6577;--line:#dde1e8;--page:#fff;--card:#f4f6f9;
--own:#2563c9;--peer:#e08a1e;--bad:#c62828}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ef;--soft:#9aa4b5;--line:#333b49;--page:#14181f;
--card:#1d232d;--own:#6ea2f5;--peer:#eda94e;--bad:#ff7b72}}
body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);max-width:1080px;
margin:2em auto;padding:0 1em}
h1{margin:0}h2{margin:1.8em 0 .2em;font-size:1.2em}p{color:var(--soft);margin:.3em 0 .8em}
.tiles{display:flex;flex-wrap:wrap;gap:12px}
.tiles div{flex:1 1 150px;background:var(--card);padding:12px 16px;border-radius:8px;color:var(--soft)}
.tiles b{display:block;font-size:1.6em;color:var(--ink)}
.wide{overflow-x:auto}svg{width:100%;min-width:720px;font-size:13px}
svg text{fill:var(--soft)}.grid{stroke:var(--line)}.limit{stroke:var(--ink);fill:none;stroke-width:1.5}
.own{fill:var(--own)}.peer{fill:var(--peer)}circle{fill-opacity:.8}
table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:4px 8px;border-bottom:1px solid var(--line);text-align:right;white-space:nowrap}
th:nth-child(-n+2),td:nth-child(-n+2){text-align:left}.bad,.bad b{color:var(--bad)!important}
summary{cursor:pointer;padding:6px 0}details{border-bottom:1px solid var(--line)}
pre{background:var(--card);padding:12px;border-radius:8px;overflow-x:auto;font-size:13px}
</style></head><body><h1>Estoc profile</h1>
)";

std::string element(std::string_view tag, std::string_view words, bool bad = false) {
  return text("<", tag, bad ? " class=\"bad\">" : ">", escape_markup(words), "</", tag, ">");
}

std::string tile(const std::string& figure, const std::string& meaning, bool bad = false) {
  return text("<div>", element("b", figure, bad), escape_markup(meaning), "</div>");
}

std::string cut_short(std::size_t count, std::size_t most) {
  return count <= most ? "" : text(" Only the first ", most, " of ", count, " problems are here.");
}

std::string marked_name(const Record& record) {
  return record.operation + (record.planned ? " ★" : "");
}

double teraflops(const Record& record, double seconds) { return record.flops / seconds / 1e12; }

/// A record that has a time.
struct Timed {
  const Record& record;
  double seconds;
};

std::string tiles(const Results& results, std::size_t problems, std::span<const Timed> winners) {
  const auto wrong = std::ranges::count_if(results.records, &Record::is_wrong);
  const auto passed =
      std::ranges::count(results.records, Disposition::passed, &Record::disposition);
  std::string all = tile(text(problems), problems == 1 ? "problem" : "problems") +
                    tile(text(passed), "verified results") +
                    tile(text(wrong), "wrong or failed", wrong > 0);
  double fastest = 0;
  double logarithms = 0;
  int compared = 0;
  for (const auto& [record, seconds] : winners) {
    fastest = std::max(fastest, teraflops(record, seconds));
    const std::optional<double> peer_seconds = record.peer_seconds;
    if (!peer_seconds) continue;
    logarithms += std::log(*peer_seconds / seconds);
    ++compared;
  }
  if (fastest > 0) all += tile(significant(fastest, 3), "TFLOP/s at best");
  if (compared > 0) {
    all += tile(fixed(std::exp(logarithms / compared), 2) + "×",
                results.family->peer + "'s speed (geometric mean)");
  }
  return "<div class=\"tiles\">" + all + "</div>\n";
}

std::string speed_chart(const Results& results, std::span<const Timed> winners) {
  const std::string& peer = results.family->peer;
  std::vector<Bar> bars;
  std::vector<Dot> dots;
  for (const auto& [record, seconds] : winners) {
    const double peer_seconds = record.peer_seconds.value_or(INFINITY);
    bars.push_back({record.problem, teraflops(record, seconds), teraflops(record, peer_seconds)});
    if (!record.peer_seconds) continue;
    dots.push_back({record.flops, peer_seconds / seconds,
                    record.problem + ": " + fixed(peer_seconds / seconds, 3)});
  }
  if (bars.size() <= most_bars) {
    return "<h2>Speed</h2><p>TFLOP/s of each problem's best kernel.</p>" +
           bar_chart(bars, dots.empty() ? "" : peer);
  }
  if (dots.empty()) return "";
  return element("h2", "Speed-up over " + peer) +
         "<p>Each problem's best kernel. Above the line it is the faster.</p>" +
         scatter_chart(dots, {"Flops", "Speed-up", ""}, [](double) { return 1.0; }, dots[0].x);
}

std::string kernels_chart(const Results& results, const Contest& contest) {
  std::vector<Bar> bars;
  std::string peer;
  for (const Record* record : contest.entries) {
    if (!record->seconds || bars.size() == most_bars) break;
    bars.push_back({marked_name(*record), teraflops(*record, *record->seconds), 0});
    if (bars.size() > 1 || !record->peer_seconds) continue;
    bars[0].peer = teraflops(*record, *record->peer_seconds);
    peer = results.family->peer;
  }
  return "<h2>Speed</h2>" +
         element("p", "TFLOP/s of the fastest kernels on " + contest.entries[0]->problem + ".") +
         bar_chart(bars, peer);
}

/// What can be drawn without a time.
std::string intensity_chart(std::span<const Record* const> leaders) {
  std::vector<Bar> bars;
  for (const Record* record : leaders) {
    if (bars.size() < most_bars)
      bars.push_back({record->problem, record->flops / record->bytes, 0});
  }
  return "<h2>Arithmetic intensity</h2><p>Flops for each byte of the operands." +
         cut_short(leaders.size(), most_bars) + "</p>" + bar_chart(bars, "");
}

std::string roofline_chart(const Results& results, std::span<const Timed> winners) {
  Roofline roof = results.roofline;
  double peak = 0;
  for (const Timed& winner : winners) peak = std::max(peak, winner.record.peak);
  roof.flops_per_second *= peak;
  std::vector<Dot> dots;
  std::string peer;
  for (const bool of_peer : {true, false}) {
    for (const auto& [record, seconds] : winners) {
      if (of_peer && !record.peer_seconds) continue;
      if (of_peer) peer = results.family->peer;
      const double rate = teraflops(record, of_peer ? record.peer_seconds.value_or(0) : seconds);
      dots.push_back({record.flops / record.bytes, rate,
                      text(record.problem, ": ", significant(rate, 4), " TFLOP/s"), of_peer});
    }
  }
  const auto limit = [&](double intensity) {
    return std::min(roof.flops_per_second, intensity * roof.bytes_per_second) / 1e12;
  };
  return text("<h2>Roofline</h2><p>The line is the limit of ",
              fixed(roof.bytes_per_second / 1e9, 0), " GB/s and ",
              fixed(roof.flops_per_second / 1e12, 0), " TFLOP/s.</p>",
              scatter_chart(dots, {"Flops per byte", "TFLOP/s", peer}, limit,
                            roof.flops_per_second / roof.bytes_per_second));
}

/// A row for each record. It starts with the problem and the kernel, or else the kernel and its
/// plan.
std::string table(const Results& results, std::span<const Record* const> records, bool by_problem) {
  const bool timed =
      std::ranges::any_of(records, [](auto* one) { return one->seconds.has_value(); });
  std::string rows = text("<tr><th>", by_problem ? "Problem</th><th>Kernel" : "Kernel</th><th>Plan",
                          "</th><th>Result</th>");
  if (timed) {
    rows += "<th>µs</th><th>TFLOP/s</th><th>GB/s</th><th>Roofline</th>" +
            element("th", "vs " + results.family->peer);
  }
  for (const Record* record : records) {
    const std::string kernel = marked_name(*record);
    const std::string plan = replace_all(record->plan, record->operation, "");
    rows +=
        text("</tr>\n<tr title=\"", escape_markup(record->remark), "\">",
             element("td", by_problem ? record->problem : kernel),
             element("td", by_problem
                               ? kernel
                               : plan.substr(std::min(plan.find_first_not_of(", "), plan.size()))),
             element("td", disposition_of(*record, true), record->is_wrong()));
    if (!record->seconds) {
      if (timed) rows += "<td colspan=\"5\"></td>";
      continue;
    }
    const double seconds = *record->seconds;
    const auto share = results.roofline.share(*record);
    for (const std::string& cell :
         {fixed(seconds * 1e6, 2), fixed(teraflops(*record, seconds), 1),
          fixed(record->bytes / seconds / 1e9, 0), share ? fixed(100 * *share, 0) + "%" : "",
          record->peer_seconds ? fixed(*record->peer_seconds / seconds, 2) + "×" : ""}) {
      rows += element("td", cell);
    }
  }
  return "<div class=\"wide\"><table>" + rows + "</tr></table></div>\n";
}

std::string troubles(const Results& results) {
  std::string items;
  std::size_t count = 0;
  for (const Record& record : results.records) {
    const bool nothing_ran = record.is_refused() && record.operation.empty();
    if ((!record.is_wrong() && !nothing_ran) || ++count > most_details) continue;
    items += element("li", text(record.problem, " ", record.operation, ": ", record.remark),
                     record.is_wrong());
  }
  return items.empty() ? "" : "<h2>Wrong or not run</h2><ul>" + items + "</ul>\n";
}

std::string details(const Results& results, const Contest& contest, bool open) {
  const Record* best = contest.winner;
  const bool has_code = best != nullptr && !best->config.empty();
  return text(open ? "<details open>" : "<details>",
              element("summary", contest.entries[0]->problem),
              table(results, contest.entries, false),
              has_code ? element("pre", results.family->config_preamble(results.architecture) +
                                            "\n" + best->config)
                       : "",
              "</details>\n");
}

}  // namespace

std::string html_report(const Results& results) {
  const std::vector<Contest> all = contests(results);
  std::vector<Timed> winners;
  std::vector<const Record*> leaders;
  for (const Contest& contest : all) {
    const Record* best = contest.entries[0];
    if (best->seconds) winners.push_back({*best, *best->seconds});
    if (leaders.size() < most_rows) leaders.push_back(best);
  }
  std::string subtitle = results.family->name + " on " + results.device;
  for (const auto& [name, value] : results.tags) subtitle += text(" · ", name, ": ", value);
  if (results.simulated) subtitle += ". The simulator has no GPU speed, so nothing was timed.";

  std::string page =
      text(head, element("p", subtitle), tiles(results, all.size(), winners), troubles(results));
  if (winners.empty()) {
    page += intensity_chart(leaders);
  } else {
    page += all.size() == 1 ? kernels_chart(results, all[0]) : speed_chart(results, winners);
  }
  if (!winners.empty() && results.roofline.is_known()) page += roofline_chart(results, winners);
  page +=
      text("<h2>", winners.empty() ? "Problems" : "Best kernels",
           "</h2><p>★ marks the planner's choice.", cut_short(all.size(), most_rows), "</p>",
           table(results, leaders, true), "<h2>Every kernel</h2><p>Open a problem for its kernels",
           results.family->config_preamble != nullptr ? ", and C++ for the first." : ".",
           cut_short(all.size(), most_details), "</p>");
  for (const Contest& contest : std::span(all).first(std::min(all.size(), most_details))) {
    page += details(results, contest, all.size() == 1);
  }
  return page + "</body></html>\n";
}

}  // namespace estoc::profiler
