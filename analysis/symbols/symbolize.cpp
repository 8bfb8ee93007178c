#include "analysis/symbolize.hpp"

#include <algorithm>

#include "analysis/names.hpp"
#include "analysis/text.hpp"
#include "file_segments.hpp"
#include "open_modules.hpp"
#include "perf_map.hpp"
#include "stackwalk/export_table.hpp"

namespace fiberscope {
namespace {

// Whether it says more than a stripped file can.
bool is_real_name(std::string_view name, const ModuleInfo& module) {
  return name != FunctionTable::kStubs && !is_address_name(name, module.path);
}

// Takes the place of what an earlier search said about the same subject. An empty text says
// nothing.
void replace_note(SymbolTable& symbols, const std::string& subject, const std::string& text) {
  std::erase_if(symbols.notes, [&](const std::string& note) { return note.starts_with(subject); });
  if (!text.empty()) symbols.notes.push_back(subject + text);
}

// Names the addresses of one module.
class ModuleNamer {
 public:
  ModuleNamer(Profile& profile, const ModuleInfo& module)
      : profile_(profile), symbols_(profile.symbols), module_(module) {
    for (auto known = symbols_.frames.lower_bound({module.id, 0});
         known != symbols_.frames.end() && known->first.module == module.id; ++known) {
      if (known->second.empty()) continue;
      had_names_ = had_names_ || is_real_name(symbols_.text(known->second.back().function), module);
      had_lines_ = had_lines_ || known->second.back().line != 0;
    }
  }

  // A module that has names has all that its files could give, unless there are new places to look.
  [[nodiscard]] bool may_gain(const SymbolOptions& options) const {
    return !had_names_ || !options.debug_directories.empty() ||
           (options.server != nullptr && !had_lines_);
  }

  // Returns whether it added a real name.
  bool name(const std::vector<std::uint64_t>& addresses, const SymbolOptions& options) {
    const std::shared_ptr<OpenModule> opened = open_module(module_, profile_.header.pid, options);
    const ModuleFiles& files = opened->files;
    if (opened->debug) name_from_files(*opened, addresses);
    if (files.binary && elf_nextscn(files.binary->elf(), nullptr) == nullptr) {
      name_from_segments(*files.binary, addresses);
    }
    const bool named_by_files = added_;
    name_from_memory(addresses);
    note_outcome(files, named_by_files);
    return added_;
  }

 private:
  void name_from_files(OpenModule& opened, const std::vector<std::uint64_t>& addresses) {
    lines_problem_ = opened.debug->problem();
    for (const std::uint64_t address : addresses) {
      std::vector<DebugInfo::Frame> frames = opened.debug->frames_at(address);
      if (frames.empty()) frames.emplace_back();
      std::string& function = frames.back().function;
      const std::optional<AddressRange> entry = opened.entries.function_at(address);
      if (const std::string_view symbol = opened.functions.find(address, entry); !symbol.empty()) {
        if (function.empty() || !may_lack_own_name(readable(symbol))) function = readable(symbol);
      } else if (function.empty() && entry) {
        function = address_name(module_.path, entry->low);
      }
      std::erase_if(frames, [](const auto& frame) { return frame.function.empty(); });
      if (!frames.empty()) store(address, frames);
    }
  }

  // A file without sections still has the table of exports that the loader uses.
  void name_from_segments(const ElfFile& binary, const std::vector<std::uint64_t>& addresses) {
    const FileSegments segments(binary, module_.bias);
    const ExportTable exports(segments.address_of(PT_DYNAMIC), module_.bias, segments);
    for (const std::uint64_t address : addresses) {
      const AddressRange function = exports.function_at(address);
      if (!function.contains(address) || is_named(address)) continue;
      const std::string symbol = exports.name_at(function.low);
      if (!symbol.empty()) store(address, {{readable(symbol)}});
    }
  }

  // For what the files left without a real name.
  void name_from_memory(const std::vector<std::uint64_t>& addresses) {
    for (const std::uint64_t address : addresses) {
      const LoadedFunction* function = profile_.loaded_function({module_.id, address});
      if (function == nullptr) continue;
      if (!function->name.empty() && !is_named(address)) {
        store(address, {{readable(function->name)}});
      } else if (name_at(address).empty()) {
        store(address, {{address_name(module_.path, function->address)}});
      }
    }
  }

  // Addresses come in order, so those of one function follow one another.
  const std::string& readable(std::string_view symbol) {
    if (symbol != last_symbol_) {
      last_symbol_ = symbol;
      last_name_ = demangle(symbol);
    }
    return last_name_;
  }

  // Of the function that is not inlined. Empty if it has none yet.
  [[nodiscard]] std::string_view name_at(std::uint64_t address) const {
    const auto known = symbols_.frames.find({module_.id, address});
    if (known == symbols_.frames.end() || known->second.empty()) return {};
    return symbols_.text(known->second.back().function);
  }

  [[nodiscard]] bool is_named(std::uint64_t address) const {
    const std::string_view name = name_at(address);
    return !name.empty() && !is_address_name(name, module_.path);
  }

  void store(std::uint64_t address, const std::vector<DebugInfo::Frame>& frames) {
    const bool is_real = is_real_name(frames.back().function, module_);
    // The file that gave the earlier name may have been stripped since.
    if (!is_real && !name_at(address).empty()) return;
    std::vector<SourceFrame>& stored = symbols_.frames[{module_.id, address}];
    stored.clear();
    for (const auto& frame : frames) {
      stored.push_back({symbols_.intern(frame.function), symbols_.intern(frame.file), frame.line,
                        frame.first_line});
    }
    added_ |= is_real;
  }

  void note_outcome(const ModuleFiles& files, bool named_by_files) {
    const bool has_files = files.with_lines() != nullptr;
    const std::string refusal = files.refused + " is from another build";
    const std::string why =
        (files.problem.empty() ? "it is stripped" : files.problem) +
        (module_.build_id.empty() ? "" : " (build id " + to_hex(module_.build_id) + ")") +
        (files.refused.empty() ? "; see --debug-dir" : ", and " + refusal);
    // Most systems have stripped libraries, and a note for each would be noise.
    const bool is_program = module_.id == profile_.modules.begin()->first;
    const bool lacks_names =
        !added_ && !had_names_ && (is_program || !files.binary || !files.refused.empty());
    replace_note(symbols_, "no names for " + module_.path + ": ", lacks_names ? why : "");
    if (named_by_files || !had_names_) {
      replace_note(symbols_, "only exported names for " + module_.path + ": ",
                   added_ && !has_files ? why : "");
    }
    const bool tells_refusal = !files.refused.empty() && (had_names_ || named_by_files);
    replace_note(symbols_, "no lines for " + module_.path + ": ",
                 tells_refusal ? refusal : lines_problem_);
  }

  const Profile& profile_;
  SymbolTable& symbols_;
  const ModuleInfo& module_;
  bool had_names_ = false;
  bool had_lines_ = false;
  bool added_ = false;
  std::string lines_problem_;
  std::string last_symbol_;
  std::string last_name_;
};

bool name_generated_code(Profile& profile, const std::vector<std::uint64_t>& addresses,
                         const SymbolOptions& options) {
  const GeneratedNames names = read_perf_map(profile, options.root, addresses);
  SymbolTable& symbols = profile.symbols;
  const std::string subject = "no names for generated code: ";
  // Names that the recording has came from the right file, whatever has taken its place.
  const bool had_names = !symbols.frames.empty() && symbols.frames.begin()->first.module == 0;
  if (!names.by_address.empty() || (!names.refusal.empty() && !had_names)) {
    replace_note(symbols, subject, names.refusal);
  }
  for (const auto& [address, name] : names.by_address) {
    // Compilers that are built on LLVM write symbols.
    const bool is_symbol = name.starts_with("_Z") && name.find(' ') == std::string::npos;
    symbols.frames[{0, address}] = {{symbols.intern(is_symbol ? demangle(name) : name)}};
  }
  return !names.by_address.empty();
}

// For each module that is chosen, the addresses that have no line yet. For module 0, which is all
// other code, those that have no name.
template <typename Chosen>
std::map<std::uint32_t, std::vector<std::uint64_t>> addresses_to_name(const Profile& profile,
                                                                      Chosen is_chosen) {
  std::map<std::uint32_t, std::vector<std::uint64_t>> wanted;
  for (const StackNode& node : profile.nodes) {
    const Location at = node.location;
    if (at == Location{} || !is_chosen(at.module)) continue;
    const auto known = profile.symbols.frames.find(at);
    if (known == profile.symbols.frames.end() || known->second.empty() ||
        (at.module != 0 && known->second[0].line == 0)) {
      wanted[at.module].push_back(at.address);
    }
  }
  for (auto& [module, addresses] : wanted) {
    std::ranges::sort(addresses);
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  }
  return wanted;
}

}  // namespace

bool symbolize(Profile& profile, const SymbolOptions& options) {
  std::map<std::uint32_t, ModuleNamer> namers;
  for (const auto& [id, module] : profile.modules) {
    if (ModuleNamer namer(profile, module); namer.may_gain(options)) namers.emplace(id, namer);
  }
  const auto is_chosen = [&](std::uint32_t id) { return id == 0 || namers.contains(id); };
  bool added = false;
  for (const auto& [id, addresses] : addresses_to_name(profile, is_chosen)) {
    added |= id == 0 ? name_generated_code(profile, addresses, options)
                     : namers.at(id).name(addresses, options);
  }
  if (options.server != nullptr) {
    replace_note(profile.symbols, "debuginfod: ", options.server->trouble());
  }
  return added;
}

}  // namespace fiberscope
