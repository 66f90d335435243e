// Draws a layout, or which thread holds each element of a patch, as text or as SVG.
#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "estoc/core/bank_conflicts.hpp"
#include "estoc/core/error.hpp"
#include "estoc/core/layout_text.hpp"

namespace estoc {

struct PictureOptions {
  static constexpr int64_t max_side = 256;

  int64_t max_rows = 32;  ///< A larger grid is cut to its top left corner.
  int64_t max_columns = 32;
  int64_t element_bytes = 0;  ///< If given, a cell shows its bank in place of its offset.
};

/// The visible corner of a grid of labelled cells.
class Picture {
 public:
  struct Cell {
    std::string label = ".";
    int64_t hue = -1;  ///< In degrees; white if negative.
  };

  Picture(std::string title, int64_t rows, int64_t columns, const PictureOptions& options)
      : title_(std::move(title)),
        rows_(std::min(rows, options.max_rows)),
        columns_(std::min(columns, options.max_columns)) {
    for (const int64_t limit : {options.max_rows, options.max_columns}) {
      if (limit < 1 || limit > PictureOptions::max_side) {
        throw Error("A picture can show from 1 to 256 rows, and from 1 to 256 columns.");
      }
    }
    if (rows < 1 || columns < 1) throw Error("A picture needs at least one row and one column.");
    if (rows_ < rows || columns_ < columns) {
      title_ += ", cut to " + std::to_string(rows_) + "x" + std::to_string(columns_) + " of " +
                std::to_string(rows) + "x" + std::to_string(columns);
    }
    cells_.resize(rows_ * columns_);
  }

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }
  Cell& at(int64_t row, int64_t column) { return cells_.at(row * columns_ + column); }

  [[nodiscard]] std::string text() const {
    const int64_t width = label_width();
    const int64_t margin = std::ssize(std::to_string(rows_ - 1));
    std::string text = title_ + "\n" + std::string(margin + 2, ' ');
    for (int64_t column = 0; column < columns_; ++column) {
      text += padded(std::to_string(column), width + 1);
    }
    text += "\n" + padded("+", margin + 2) + std::string(columns_ * (width + 1), '-');
    for (int64_t index = 0; const Cell& cell : cells_) {
      if (index % columns_ == 0)
        text += "\n" + padded(std::to_string(index / columns_), margin) + " |";
      text += padded(cell.label, width + 1);
      ++index;
    }
    return text;
  }

  [[nodiscard]] std::string svg() const {
    constexpr int64_t letter = 8;
    constexpr int64_t height = 22;
    constexpr int64_t left = 4 * letter;
    constexpr int64_t top = 2 * height;
    const int64_t width = std::max(letter * label_width() + 6, height);
    const int64_t whole_width =
        std::max(left + columns_ * width, letter * std::ssize(title_)) + letter;
    const int64_t whole_height = top + rows_ * height + letter;
    std::ostringstream svg;
    svg.imbue(std::locale::classic());
    const auto write = [&](int64_t x, int64_t y, const std::string& label, const char* style) {
      svg << "<text x='" << x << "' y='" << y + 15 << "'" << style << ">" << escaped(label)
          << "</text>\n";
    };
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << whole_width << "' height='"
        << whole_height << "' viewBox='0 0 " << whole_width << " " << whole_height
        << "' font-family='monospace' font-size='12' text-anchor='middle'>\n"
        << "<rect width='100%' height='100%' fill='white'/>\n";
    write(letter / 2, 0, title_, " text-anchor='start'");
    for (int64_t index = 0; const Cell& cell : cells_) {
      const int64_t row = index / columns_;
      const int64_t column = index++ % columns_;
      const int64_t x = left + column * width;
      const int64_t y = top + row * height;
      if (row == 0) write(x + width / 2, height, std::to_string(column), " fill='gray'");
      if (column == 0) write(left / 2, y, std::to_string(row), " fill='gray'");
      svg << "<rect x='" << x << "' y='" << y << "' width='" << width << "' height='" << height
          << "' stroke='gray' stroke-width='0.5' fill='"
          << (cell.hue < 0 ? "white" : "hsl(" + std::to_string(cell.hue) + ",75%,82%)") << "'/>";
      write(x + width / 2, y, cell.label, "");
    }
    svg << "</svg>\n";
    return svg.str();
  }

 private:
  [[nodiscard]] int64_t label_width() const {
    std::size_t width = std::to_string(columns_ - 1).size();
    for (const Cell& cell : cells_) width = std::max(width, cell.label.size());
    return int64_t(width);
  }

  static std::string padded(const std::string& text, int64_t width) {
    return std::string(width - text.size(), ' ') + text;
  }

  static std::string escaped(const std::string& text) {
    std::string result;
    for (const char letter : text) {
      const bool special = letter == '<' || letter == '>' || letter == '&';
      result += special ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
    }
    return result;
  }

  std::string title_;
  int64_t rows_;
  int64_t columns_;
  std::vector<Cell> cells_;
};

namespace detail {

/// Steps by the golden angle, so that numbers near one another never look alike.
inline int64_t distinct_hue(int64_t number) { return number % 360 * 137 % 360; }

}  // namespace detail

/// The offsets of a layout, with its first mode down the page and the rest across. A layout of one
/// mode is a row. Colours run from blue for the least offset shown to red for the greatest.
inline Picture picture(const Layout& layout, const PictureOptions& options = {}) {
  if (options.element_bytes < 0) throw Error("An element's size cannot be negative.");
  const bool banks = options.element_bytes != 0;
  const std::string title = (banks ? "Banks of " : "") + to_string(layout);
  const int64_t rows = layout.rank() == 1 ? 1 : layout.mode(0).size();
  Picture result(title, rows, layout.size() / rows, options);
  std::vector<int64_t> offsets(result.rows() * result.columns());
  for (int64_t index = 0; int64_t& offset : offsets) {
    offset = layout(index / result.columns() + index % result.columns() * rows);
    ++index;
  }
  const auto [least, most] = std::ranges::minmax(offsets);
  for (int64_t index = 0; const int64_t offset : offsets) {
    const int64_t bank = checked_product(offset, options.element_bytes) >> 2 & (bank_count - 1);
    const double share =
        (double(offset) - double(least)) / std::max(double(most) - double(least), 1.0);
    result.at(index / result.columns(), index % result.columns()) = {
        std::to_string(banks ? bank : offset),
        banks ? detail::distinct_hue(bank) : int64_t(240 * (1 - share))};
    ++index;
  }
  return result;
}

/// Labels each element of a patch with the thread and the value that `owners` maps to its
/// column-major index. "+" marks one that has further owners, and "." one that has none.
inline Picture thread_value_picture(const Layout& owners, int64_t rows, int64_t columns,
                                    const PictureOptions& options = {}) {
  Picture result("Threads and values of " + to_string(owners), rows, columns, options);
  if (owners.rank() != 2) throw Error("A thread-value layout needs two modes: thread and value.");
  const int64_t size = owners.size();
  if (size > 1 << 20) throw Error("A picture can show at most 2^20 pairs of thread and value.");
  const int64_t threads = owners.mode(0).size();
  for (int64_t thread = 0; thread < threads; ++thread) {
    for (int64_t value = 0; value < size / threads; ++value) {
      const int64_t index = owners(thread + value * threads);
      if (index < 0 || index / rows >= columns) throw Error("The layout leaves its patch.");
      if (index % rows >= result.rows() || index / rows >= result.columns()) continue;
      Picture::Cell& cell = result.at(index % rows, index / rows);
      if (cell.hue < 0) {
        cell = {"T" + std::to_string(thread) + "V" + std::to_string(value),
                detail::distinct_hue(thread)};
      } else if (!cell.label.ends_with('+')) {
        cell.label += '+';
      }
    }
  }
  return result;
}

}  // namespace estoc
