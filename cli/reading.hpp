// The commands that read a recording. Each throws UserError.
#pragma once

#include <functional>

#include "analysis/comparison.hpp"
#include "analysis/exports.hpp"
#include "analysis/reports.hpp"
#include "analysis/symbolize.hpp"

namespace fiberscope {

struct Source {
  std::vector<std::string> paths;  // At least one.
  Filter filter;
  SymbolOptions symbols;
  std::vector<std::string> more_plumbing;
};

// The recordings as one, with their symbols.
Merged load(const Source& source);

using Printer = std::function<void(Output&, const Selection&)>;
// To standard output.
void show(const Source& source, const Printer& print);
void show_info(const std::vector<std::string>& paths, bool json);
// The source names two recordings: before and after.
void show_diff(const Source& source, const DiffOptions& options);

struct ExportFormat {
  std::string_view name;
  void (*write)(Output&, const Selection&, const ExportOptions&);
  bool has_own_labels = false;
  bool has_bytes = false;
};
const ExportFormat* find_format(std::string_view name);
std::string format_names();

struct ExportRequest {
  const ExportFormat* format = nullptr;
  std::string path;  // Standard output if empty.
  ExportOptions options;
};
void run_export(const Source& source, const ExportRequest& request);

}  // namespace fiberscope
