#include "analysis/symbolize.hpp"

#include <algorithm>
#include <set>

#include "analysis/names.hpp"
#include "analysis/text.hpp"
#include "debug_info.hpp"
#include "function_table.hpp"

namespace fiberscope {
namespace {

struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;
  std::string problem;
  std::string refused;
};

ModuleFiles find_files(const ModuleInfo& module, const SymbolOptions& options) {
  ModuleFiles files;
  const bool is_vdso = module.path.starts_with("linux-");
  files.binary = is_vdso ? ElfFile::own_vdso() : ElfFile::open(module.path);
  if (!files.binary) {
    files.problem = "it cannot be read";
  } else if (!files.binary->is_build(module.build_id, module.modified_ns)) {
    files.problem = "it has changed since the recording";
    files.binary.reset();
  }
  if (!files.binary || !files.binary->has_debug_info()) {
    DebugSearch search = find_debug_file(module.path, module.build_id, files.binary.get(),
                                         options.debug_directories);
    files.debug = std::move(search.file);
    if (!files.debug) files.refused = search.refused;
  }
  return files;
}

bool name_addresses(const ModuleFiles& files, const std::vector<Location>& locations,
                    SymbolTable& symbols) {
  const FunctionTable functions({files.binary.get(), files.debug.get()});
  DebugInfo debug(files.debug ? *files.debug : *files.binary);
  bool added = false;
  for (const Location& location : locations) {
    std::vector<DebugInfo::Frame> frames = debug.frames_at(location.address);
    if (frames.empty()) frames.emplace_back();
    if (const std::string_view symbol = functions.find(location.address); !symbol.empty()) {
      frames.back().function = demangle(symbol);
    }
    std::erase_if(frames, [](const auto& frame) { return frame.function.empty(); });
    if (frames.empty()) continue;
    std::vector<SourceFrame> named;
    named.reserve(frames.size());
    for (const auto& frame : frames) {
      named.push_back({symbols.intern(frame.function), symbols.intern(frame.file), frame.line});
    }
    symbols.frames[location] = std::move(named);
    added |= frames.back().function != FunctionTable::kStubs;
  }
  return added;
}

// Takes the place of what an earlier search said about the module.
void note_outcome(const ModuleInfo& module, const ModuleFiles& files, bool lacks_names,
                  std::vector<std::string>& notes) {
  const std::string no_names = "no names for " + module.path + ": ";
  const std::string no_lines = "no lines for " + module.path + ": ";
  std::erase_if(notes, [&](const std::string& note) {
    return note.starts_with(no_names) || note.starts_with(no_lines);
  });
  const std::string build =
      module.build_id.empty() ? "" : " (build id " + to_hex(module.build_id) + ")";
  const std::string refusal = files.refused + " is from another build";
  if (lacks_names) {
    notes.push_back(no_names + (files.problem.empty() ? "it is stripped" : files.problem) + build +
                    (files.refused.empty() ? "; see --debug-dir" : ", and " + refusal));
  } else if (!files.refused.empty()) {
    notes.push_back(no_lines + refusal);
  }
}

}  // namespace

bool symbolize(Profile& profile, const SymbolOptions& options) {
  SymbolTable& symbols = profile.symbols;
  const bool look_again = !options.debug_directories.empty();
  // A module that has been through this has all the names that its files could give.
  std::set<std::uint32_t> done;
  for (const auto& [location, frames] : symbols.frames) {
    if (!frames.empty() && symbols.text(frames.back().function) != FunctionTable::kStubs) {
      done.insert(location.module);
    }
  }

  std::map<std::uint32_t, std::vector<Location>> wanted;
  for (const StackNode& node : profile.nodes) {
    if (!profile.modules.contains(node.location.module)) continue;
    if (!look_again && done.contains(node.location.module)) continue;
    const auto known = symbols.frames.find(node.location);
    if (known == symbols.frames.end() || known->second.empty() || known->second[0].line == 0) {
      wanted[node.location.module].push_back(node.location);
    }
  }

  bool added = false;
  for (auto& [id, locations] : wanted) {
    std::ranges::sort(locations);
    locations.erase(std::unique(locations.begin(), locations.end()), locations.end());
    const ModuleInfo& module = profile.modules.at(id);
    const ModuleFiles files = find_files(module, options);
    const bool named = (files.binary || files.debug) && name_addresses(files, locations, symbols);
    added |= named;
    // Most systems have stripped libraries, and a note for each would be noise.
    const bool is_program = id == profile.modules.begin()->first;
    const bool lacks_names =
        !named && !done.contains(id) && (is_program || !files.binary || !files.refused.empty());
    note_outcome(module, files, lacks_names, symbols.notes);
  }
  return added;
}

}  // namespace fiberscope
