#include "debug_info.hpp"

#include <dwarf.h>

#include <algorithm>

#include "analysis/names.hpp"

namespace fiberscope {
namespace {

// Bounds recursion and chains of references in a malformed file.
constexpr int kDeepest = 200;

template <typename Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

bool is_type(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute storage;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, attribute, &storage), &value);
  return value;
}

std::pair<Dwarf_Word, Dwarf_Word> position_of(Dwarf_Die& die) {
  return {number_of(die, DW_AT_decl_line), number_of(die, DW_AT_decl_column)};
}

// The declaration, which is what lies inside the function's namespace or class.
Dwarf_Die declaration_of(Dwarf_Die die) {
  Dwarf_Attribute link;
  for (int step = 0; step < kDeepest; ++step) {
    const bool refers = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
    if (!refers || dwarf_formref_die(&link, &die) == nullptr) break;
  }
  return die;
}

// Appends the inlined calls at `address`, outermost first.
void find_inlined(Dwarf_Die scope, std::uint64_t address, std::vector<Dwarf_Die>& calls) {
  for (bool deeper = true; deeper;) {
    deeper = false;
    for_each_child(scope, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      deeper = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
               dwarf_haspc(&child, address) == 1;
      if (deeper) scope = child;
      if (deeper && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      return !deeper;
    });
  }
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  Dwarf_Attribute storage;
  const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &storage));
  return file[0] == '/' || directory == nullptr || directory[0] != '/'
             ? file
             : std::string(directory) + "/" + file;
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file, const ElfFile* supplement)
    : code_(file),
      unpacked_(file),
      dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr)),
      line_section_(file.section_bytes(".debug_line"), 0) {
  if (line_section_.empty()) line_section_ = {file.section_bytes(".zdebug_line"), 0};
  if (dwarf_ != nullptr && supplement != nullptr) {
    supplement_unpacked_.emplace(*supplement);
    supplement_ = dwarf_begin_elf(supplement->elf(), DWARF_C_READ, nullptr);
    if (supplement_ != nullptr) dwarf_setalt(dwarf_, supplement_);
  }
  // Not from .debug_aranges, which Clang does not write.
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    add_spans(die, unit_spans_);
  }
  std::ranges::stable_sort(unit_spans_, {}, &Span::low);
}

DebugInfo::~DebugInfo() {
  dwarf_end(dwarf_);
  dwarf_end(supplement_);
}

std::string DebugInfo::problem() const {
  const std::string& section = unpacked_.failed().empty() && supplement_unpacked_
                                   ? supplement_unpacked_->failed()
                                   : unpacked_.failed();
  if (section.empty()) return {};
  return "its section " + section + " is damaged, or compressed with neither zlib nor zstd";
}

void DebugInfo::add_spans(Dwarf_Die& die, std::vector<Span>& spans) const {
  Dwarf_Addr base = 0;
  Dwarf_Addr low = 0;
  Dwarf_Addr high = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &low, &high)) > 0;) {
    if (high > low && code_.contain(low)) spans.push_back({low, high, die});
  }
}

const DebugInfo::Span* DebugInfo::find_span(const std::vector<Span>& spans, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::low);
  if (after == spans.begin()) return nullptr;
  // Every unit that had a copy of an inline function may claim the one that was kept: the first.
  const auto first = std::ranges::lower_bound(spans, std::prev(after)->low, {}, &Span::low);
  const auto found =
      std::find_if(first, after, [&](const Span& span) { return address < span.high; });
  return found != after ? &*found : nullptr;
}

DebugInfo::Unit& DebugInfo::unit_of(Dwarf_Die& die) {
  Dwarf_Die top{};
  dwarf_diecu(&die, &top, nullptr, nullptr);
  const auto [entry, is_new] = units_.try_emplace(top.addr);
  if (is_new && top.addr != nullptr) {
    index(top, nullptr, entry->second, 0);
    std::ranges::sort(entry->second.functions, {}, &Span::low);
  }
  return entry->second;
}

void DebugInfo::index(Dwarf_Die& parent, const Dwarf_Die* scope, Unit& unit, int depth) {
  if (depth > kDeepest) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_spans(child, unit.functions);
    if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || is_type(tag)) {
      if (scope != nullptr) unit.scopes.emplace(child.addr, *scope);
      if (is_type(tag) && dwarf_diename(&child) == nullptr) {
        unit.closures[scope != nullptr ? scope->addr : nullptr].insert(position_of(child));
      }
      index(child, &child, unit, depth + 1);
    } else if (tag == DW_TAG_lexical_block) {
      index(child, scope, unit, depth + 1);
    }
    return true;
  });
}

std::string DebugInfo::name_of(Dwarf_Die die, int depth) {
  Dwarf_Attribute storage;
  const int tag = dwarf_tag(&die);
  if (const char* mangled =
          dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &storage));
      mangled != nullptr && mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R')) {
    if (std::string name = demangle(mangled); !may_lack_own_name(name)) return name;
  }
  // GCC gives no linkage name to what is local to a file, lambdas included.
  Dwarf_Die declaration = declaration_of(die);
  Unit& unit = unit_of(declaration);
  const auto scope = unit.scopes.find(declaration.addr);
  const bool is_global = scope == unit.scopes.end();
  std::string own;
  if (const char* given = dwarf_diename(&die)) {
    own = given;
  } else if (tag == DW_TAG_namespace) {
    own = "(anonymous namespace)";
  } else if (is_type(tag)) {
    const auto& closures = unit.closures[is_global ? nullptr : scope->second.addr];
    const auto before = std::distance(closures.begin(), closures.lower_bound(position_of(die)));
    own = "{lambda#" + std::to_string(before + 1) + "}";
  }
  return is_global || depth > kDeepest ? own : name_of(scope->second, depth + 1) + "::" + own;
}

std::uint32_t DebugInfo::first_line_of(Dwarf_Die function) {
  int line = 0;
  if (dwarf_decl_line(&function, &line) == 0) return static_cast<std::uint32_t>(line);
  // GCC gives a lambda's line only to its type.
  Dwarf_Die declaration = declaration_of(function);
  const auto& scopes = unit_of(declaration).scopes;
  const auto scope = scopes.find(declaration.addr);
  Dwarf_Die type = scope != scopes.end() ? scope->second : declaration;
  return static_cast<std::uint32_t>(is_type(dwarf_tag(&type)) ? position_of(type).first : 0);
}

std::optional<LineTable::Row> DebugInfo::line_at(Dwarf_Die& unit, std::uint64_t address) {
  if (dwarf_hasattr(&unit, DW_AT_stmt_list) == 0) return std::nullopt;
  const ByteReader bytes = line_section_.from(number_of(unit, DW_AT_stmt_list));
  return line_tables_.try_emplace(unit.addr, bytes, code_).first->second.find(address);
}

std::vector<DebugInfo::Frame> DebugInfo::frames_at(std::uint64_t address) {
  const Span* unit_span = find_span(unit_spans_, address);
  if (unit_span == nullptr) return {};
  Dwarf_Die unit = unit_span->die;

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const auto path_of = [&](Dwarf_Word file) {
    return source_path(unit, dwarf_filesrc(files, file, nullptr, nullptr));
  };
  Frame place;
  if (const auto row = line_at(unit, address)) place = {{}, path_of(row->file), row->line};
  // With -gsplit-dwarf the lines are here, and the functions in a .dwo file if it is still there.
  std::uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  const bool is_split = type == DW_UT_skeleton && split.addr != nullptr;
  const Span* function = find_span(unit_of(is_split ? split : unit).functions, address);
  if (function == nullptr) return {place};

  std::vector<Dwarf_Die> calls;
  find_inlined(function->die, address, calls);
  std::vector<Frame> frames;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    frames.push_back({abridged(name_of(*call)), place.file, place.line, first_line_of(*call)});
    place.file = path_of(number_of(*call, DW_AT_call_file));
    place.line = static_cast<std::uint32_t>(number_of(*call, DW_AT_call_line));
  }
  frames.push_back(
      {abridged(name_of(function->die)), place.file, place.line, first_line_of(function->die)});
  return frames;
}

}  // namespace fiberscope
