#include "reading.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "analysis/kinds.hpp"
#include "failure.hpp"
#include "output_file.hpp"
#include "program_files.hpp"
#include "progress.hpp"

namespace fiberscope {
namespace {

constexpr std::array kFormats = {
    ExportFormat{"jsonl", export_jsonl, true},
    ExportFormat{"collapsed", export_collapsed, false, true},
    ExportFormat{"pprof", export_pprof, true, true},
    ExportFormat{"firefox", export_firefox},
    ExportFormat{"speedscope", export_speedscope, false, true},
    ExportFormat{"chrome", export_chrome},
};

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code ignored;
  return std::filesystem::equivalent(left, right, ignored);
}

void refuse_repeats(const std::vector<std::string>& paths) {
  std::map<std::pair<dev_t, ino_t>, const std::string*> seen;
  for (const std::string& path : paths) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0) continue;
    const auto [earlier, is_new] = seen.try_emplace({file.st_dev, file.st_ino}, &path);
    if (!is_new) {
      throw UserError(fmt::format("{} and {} are one file, whose samples would count twice",
                                  *earlier->second, path));
    }
  }
}

Merged load_all(const std::vector<std::string>& paths, const Source& source, Progress& progress) {
  refuse_repeats(paths);
  std::vector<LoadedFile> files;
  for (const std::string& path : paths) {
    const std::string which =
        paths.size() == 1 ? path : fmt::format("{} of {}", files.size() + 1, paths.size());
    progress.begin("reading " + which);
    files.push_back({path, read_profile_file(path)});
    progress.begin("looking up names for " + which);
    consult_files(files.back().profile, source.symbols, &progress);
  }
  progress.begin("adding up");
  Merged merged = merge(std::move(files));
  name_tasks_by_kind(merged.profile, source.more_plumbing);
  return merged;
}

void print_after(Progress& progress, const std::function<void(Output&)>& print) {
  Output out(stdout);
  out.before_writing([&] { progress.end(); });
  print(out);
  out.finish();
}

}  // namespace

Merged load(const Source& source) {
  Progress progress;
  return load_all(source.paths, source, progress);
}

void show(const Source& source, const Printer& print) {
  Progress progress;
  const Merged merged = load_all(source.paths, source, progress);
  print_after(progress, [&](Output& out) { print(out, Selection(merged, source.filter)); });
}

void show_info(const std::vector<std::string>& paths, bool json) {
  for (const std::string& path : paths) {
    Progress progress;
    progress.begin("reading " + path);
    Profile profile = read_profile_file(path);
    inspect::judge_exits(profile, locate_modules(profile, {}));
    // Event loops are known by the names of their frames. Other missing names do not matter here.
    if (const auto& frames = profile.symbols.frames; frames.lower_bound({1, 0}) == frames.end()) {
      const std::vector<std::string> notes = profile.symbols.notes;
      symbolize(profile, {});
      profile.symbols.notes = notes;
    }
    print_after(progress, [&](Output& out) {
      if (!json && &path != &paths.front()) out.write("\n");
      (json ? print_info_json : print_info)(out, profile);
    });
  }
}

void show_diff(const Source& source, const DiffOptions& options) {
  Progress progress;
  const Merged before = load_all({source.paths.at(0)}, source, progress);
  const Merged after = load_all({source.paths.at(1)}, source, progress);
  // How long tasks wait depends on the machine's load too much to be compared unasked.
  Filter filter = source.filter;
  if (filter.states == Filter().states) filter.states = parse_states("running");
  print_after(progress, [&](Output& out) {
    print_diff(out, Selection(before, filter), Selection(after, filter), options);
  });
}

const ExportFormat* find_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &ExportFormat::name);
  if (found == kFormats.end())
    throw UserError(fmt::format("'{}' is not one of {}", name, format_names()));
  return found;
}

std::string format_names() {
  std::string names;
  for (const ExportFormat& format : kFormats) (names += names.empty() ? "" : ", ") += format.name;
  return names;
}

void run_export(const Source& source, const ExportRequest& request) {
  for (const std::string& path : source.paths) {
    if (is_same_file(path, request.path)) {
      throw UserError("the output " + request.path + " is the recording itself");
    }
  }
  const bool asks_for_task_labels =
      request.format->write == export_pprof && request.options.by == Grouping{Dimension::kTask};
  if (!request.options.by.empty() && request.format->has_own_labels && !asks_for_task_labels) {
    throw Failure(Failure::kUsage,
                  fmt::format("--by does nothing for {}, whose samples carry all that it groups by",
                              request.format->name));
  }
  if (source.filter.measure != Measure::kTime && !request.format->has_bytes) {
    throw Failure(Failure::kUsage,
                  "--alloc and --live are for pprof, collapsed and speedscope; jsonl has the "
                  "allocations without them");
  }
  Progress progress;
  const Merged merged = load_all(source.paths, source, progress);
  const Selection selection(merged, source.filter);
  progress.begin(fmt::format("writing {}", request.format->name));
  Output errors(stderr);
  ExportOptions options = request.options;
  options.note = [&](const std::string& text) { errors.print("fiberscope: {}\n", text); };
  write_output(request.path, [&](Output& out) {
    // A pipe may lead to the terminal.
    if (request.path.empty() || request.path == "-") out.before_writing([&] { progress.end(); });
    request.format->write(out, selection, options);
  });
  progress.end();
  print_warnings(errors, merged.profile, "fiberscope: ");
  errors.finish();
}

}  // namespace fiberscope
