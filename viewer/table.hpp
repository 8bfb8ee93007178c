// The page's data is tables of columns, which page/data/columns.js decodes.
//
// A column is base64, so no name from a recording can be taken for markup. Numbers are multiples
// of the column's `unit`. If it has `bits`, each takes that many, lowest first, and counts up from
// `least`; otherwise they are zigzag varints. Reals are little-endian doubles, and texts are lines
// of UTF-8.
#pragma once

#include <functional>
#include <iterator>
#include <vector>

#include "analysis/json.hpp"

namespace fiberscope {

std::string base64(std::string_view bytes);

enum class Coding : std::uint8_t {
  kPlain,
  kSteps,  // Each as its distance from the one before: for columns that are nearly sorted.
};

// The page reads numbers as doubles, which are exact up to 2^53.
void write_numbers(Json& json, std::vector<std::int64_t> numbers, Coding coding);

template <typename Rows>
class Table {
 public:
  Table(Json& json, const Rows& rows) : json_(json), rows_(rows) {}

  template <typename Get>
  void numbers(std::string_view name, Get get, Coding coding = Coding::kPlain) {
    std::vector<std::int64_t> column;
    column.reserve(std::size(rows_));
    for (const auto& row : rows_)
      column.push_back(static_cast<std::int64_t>(std::invoke(get, row)));
    write_numbers(json_.key(name), std::move(column), coding);
  }

  template <typename Get>
  void reals(std::string_view name, Get get) {
    std::string bytes;
    for (const auto& row : rows_) {
      const double value = std::invoke(get, row);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    write_bytes(name, bytes);
  }

  // The texts must be printable(), which leaves no line breaks in them.
  template <typename Get>
  void texts(std::string_view name, Get get) {
    std::string lines;
    for (const auto& row : rows_) (lines += std::invoke(get, row)) += '\n';
    write_bytes(name, lines);
  }

 private:
  void write_bytes(std::string_view name, const std::string& bytes) {
    json_.key(name).object([&] { json_.field("data", base64(bytes)); });
  }

  Json& json_;
  const Rows& rows_;
};

// `fill` is given the Table, and adds its columns.
template <typename Rows, typename Fill>
void write_table(Json& json, std::string_view name, const Rows& rows, Fill fill) {
  json.key(name).object([&] {
    json.field("rows", std::size(rows));
    Table table(json, rows);
    json.key("columns").object([&] { fill(table); });
  });
}

}  // namespace fiberscope
