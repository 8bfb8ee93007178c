#include "source_lines.hpp"

#include "analysis/source_files.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// Enough to read a loop by. The rest of a file stays out of a page that may be passed on.
constexpr std::size_t kLinesAround = 8;
// Generated code can have a whole file on one line.
constexpr std::size_t kWidestLine = 400;

struct Line {
  std::size_t file = 0;
  std::size_t number = 0;
  std::string text;
};

}  // namespace

std::uint32_t SourceLines::add(std::uint32_t path, std::uint32_t line) {
  const auto [row, is_new] = rows_.try_emplace(path, static_cast<std::uint32_t>(files_.size()));
  if (is_new) files_.push_back({path, {}});
  if (path != 0 && line != 0) files_[row->second].lines.insert(line);
  return row->second;
}

void SourceLines::write(Json& json, const PageOptions& options) const {
  SourceFiles sources(options.source_directories);
  std::vector<Line> lines;
  std::set<std::uint32_t> newer;
  for (std::size_t row = 0; options.include_source && row < files_.size(); ++row) {
    const File& file = files_[row];
    if (file.lines.empty()) continue;
    const SourceFiles::File& found = sources.find(profile_.symbols.text(file.path));
    if (found.modified_unix_ns > profile_.run.start_unix_ns) newer.insert(file.path);
    std::size_t next = 1;
    for (const std::size_t line : file.lines) {
      next = std::max(next, line - std::min(line, kLinesAround));
      for (; next <= std::min(line + kLinesAround, found.lines.size()); ++next) {
        lines.push_back({row, next, fit(without_tabs(found.lines[next - 1]), kWidestLine)});
      }
    }
  }
  write_table(json, "files", files_, [&](auto& table) {
    table.texts("path",
                [&](const File& file) { return printable(profile_.symbols.text(file.path)); });
    table.numbers("newer", [&](const File& file) { return newer.contains(file.path); });
  });
  write_table(json, "sourceLines", lines, [](auto& table) {
    table.numbers("file", &Line::file, Coding::kSteps);
    table.numbers("line", &Line::number, Coding::kSteps);
    table.texts("text", &Line::text);
  });
}

}  // namespace fiberscope
