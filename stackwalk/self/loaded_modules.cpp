#include "stackwalk/self/loaded_modules.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <climits>
#include <string_view>

#include "module_path.hpp"
#include "stackwalk/export_table.hpp"
#include "stackwalk/self/added_tables.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {
namespace {

struct Object {
  std::shared_ptr<Module> module;
  std::vector<std::string> names;  // What a DT_NEEDED entry may call it.
  std::vector<std::string> needed;
  std::span<const ElfW(Phdr)> headers;
  std::uintptr_t debug_record = 0;  // Its DT_DEBUG, which the loader sets only in the program.
};

// glibc 2.35 and later chain a record for each namespace of dlmopen to the first one.
struct NamespaceRecord {
  r_debug debug;
  std::uintptr_t next;  // Only from version 2 on.
};

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

void read_dynamic_section(const ElfW(Dyn) * entries, std::uintptr_t bias, Object& object) {
  std::uintptr_t strings = 0;
  for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_DEBUG) object.debug_record = entry->d_un.d_ptr;
  }
  object.module->dynamic_section = address_of(entries);
  strings = dynamic_pointer(strings, address_of(entries), bias);
  for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    const auto* text = reinterpret_cast<const char*>(strings + entry->d_un.d_val);
    if (entry->d_tag == DT_NEEDED) object.needed.emplace_back(text);
    if (entry->d_tag == DT_SONAME) object.names.emplace_back(text);
  }
}

Object describe(const dl_phdr_info& info) {
  const std::span headers(info.dlpi_phdr, info.dlpi_phnum);
  const std::string name = info.dlpi_name;
  Object object{describe_permanent(info.dlpi_addr, headers),
                {name, name.substr(name.rfind('/') + 1)},
                {},
                headers};
  object.module->path = name;
  for (const auto& header : headers) {
    if (header.p_type != PT_DYNAMIC) continue;
    read_dynamic_section(reinterpret_cast<const ElfW(Dyn)*>(info.dlpi_addr + header.p_vaddr),
                         info.dlpi_addr, object);
  }
  return object;
}

std::vector<Object> loaded_objects() {
  std::vector<Object> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* out) {
        static_cast<std::vector<Object>*>(out)->push_back(describe(*info));
        return 0;
      },
      &objects);
  return objects;
}

// Objects loaded with the program can never be unloaded. They come first in the loader's list, and
// end with the last one that any of them needs.
std::size_t count_permanent(const std::vector<Object>& objects) {
  std::size_t count = 1;
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::string& name : objects[i].needed) {
      const auto found = std::ranges::find_if(objects, [&](const Object& object) {
        return std::ranges::find(object.names, name) != object.names.end();
      });
      if (found == objects.end()) continue;
      count = std::max(count, static_cast<std::size_t>(found - objects.begin()) + 1);
    }
  }
  return count;
}

}  // namespace

LoadedModules::LoadedModules() {
  std::vector<Object> objects = loaded_objects();
  objects.resize(count_permanent(objects));
  first_namespace_ = objects.front().debug_record;
  for (Object& object : objects) {
    adopt(*object.module, object.module->path, object.headers);
    permanent_.push_back(std::move(object.module));
    last_permanent_ = last_permanent_ == nullptr ? _r_debug.r_map : last_permanent_->l_next;
  }
  refresh();
}

void LoadedModules::adopt(Module& module, const std::string& name,
                          std::span<const ElfW(Phdr)> headers) {
  module.id = next_id_++;
  const MappedFile file = find_mapped_file(name, module.bias, headers);
  module.path = file.path;
  if (module.build_id.empty()) module.modified_ns = file.modified_ns();
  module.added_tables = &own_added_tables();
}

bool LoadedModules::refresh() {
  constexpr int kMaxNamespaces = 16;  // glibc's limit.
  ModuleList found;
  if (const auto last = safe_read<link_map>(address_of(last_permanent_))) {
    follow_list(address_of(last->l_next), found);
  }
  auto space = first_namespace_ != 0 ? safe_read<NamespaceRecord>(first_namespace_) : std::nullopt;
  for (int i = 1; i < kMaxNamespaces && space && space->debug.r_version >= 2 && space->next != 0;
       ++i) {
    space = safe_read<NamespaceRecord>(space->next);
    if (space) follow_list(address_of(space->debug.r_map), found);
  }
  const bool changed = found != unloadable_;
  unloadable_ = std::move(found);
  return changed;
}

void LoadedModules::follow_list(std::uintptr_t node, ModuleList& found) {
  // The list may be freed as we read it, and then may loop. An object takes about four of the
  // 65,530 mappings that Linux allows by default.
  constexpr int kMaxObjects = 16384;
  std::optional<link_map> link;
  for (int i = 0; i < kMaxObjects && node != 0; ++i, node = address_of(link->l_next)) {
    link = safe_read<link_map>(node);
    if (!link) break;
    // The loader itself is in every namespace's list.
    if (std::ranges::count(permanent_, address_of(link->l_ld), &Module::dynamic_section) != 0)
      continue;
    const auto known =
        std::ranges::find(unloadable_, address_of(link->l_ld), &Module::dynamic_section);
    if (known != unloadable_.end() && (*known)->still_loaded(own_memory())) {
      found.push_back(*known);
    } else if (const auto headers = header_reader_.read(node, *link); !headers.empty()) {
      auto module = describe_unloadable(link->l_addr, headers, own_memory());
      if (module == nullptr) continue;
      // Another module may have taken this record. The name is this one's if the record is
      // unchanged before it is read, and the module is still there afterwards.
      const auto again = safe_read<link_map>(node);
      if (!again || again->l_addr != link->l_addr || again->l_ld != link->l_ld) continue;
      const std::string name = safe_read_string(address_of(again->l_name), PATH_MAX);
      if (name.empty() || !module->still_loaded(own_memory())) continue;
      adopt(*module, name, headers);
      found.push_back(std::move(module));
    }
  }
}

bool LoadedModules::only_permanent() const noexcept {
  return _r_debug.r_state == r_debug::RT_CONSISTENT && last_permanent_->l_next == nullptr;
}

ModuleList LoadedModules::list() const {
  ModuleList all = permanent_;
  all.insert(all.end(), unloadable_.begin(), unloadable_.end());
  return all;
}

}  // namespace fiberscope
