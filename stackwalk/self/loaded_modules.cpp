#include "stackwalk/self/loaded_modules.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "stackwalk/self/added_tables.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {
namespace {

struct Object {
  std::shared_ptr<Module> module;
  std::vector<std::string> names;  // What a DT_NEEDED entry may call it.
  std::vector<std::string> needed;
};

std::string absolute_path(const std::string& name) {
  // Without a buffer, realpath would call the program's allocator.
  std::array<char, PATH_MAX> room{};
  const char* path = realpath(name.empty() ? "/proc/self/exe" : name.c_str(), room.data());
  return path != nullptr ? path : name;
}

void read_dynamic_section(const ElfW(Dyn) * entries, std::uintptr_t bias, Object& object) {
  std::uintptr_t strings = 0;
  for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  // The loader relocates this entry only where the section is writable, which the vDSO's is not.
  // The strings lie near the section, so the nearer of the two readings is the right one. To
  // compare with the bias would not do, since that may be small, or even negative.
  const auto distance = [&](std::uintptr_t address) {
    return std::abs(
        static_cast<std::intptr_t>(address - reinterpret_cast<std::uintptr_t>(entries)));
  };
  if (distance(strings + bias) < distance(strings)) strings += bias;
  for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    const auto* text = reinterpret_cast<const char*>(strings + entry->d_un.d_val);
    if (entry->d_tag == DT_NEEDED) object.needed.emplace_back(text);
    if (entry->d_tag == DT_SONAME) object.names.emplace_back(text);
  }
}

Object describe(const dl_phdr_info& info) {
  const std::span headers(info.dlpi_phdr, info.dlpi_phnum);
  const std::string name = info.dlpi_name;
  Object object{
      describe_permanent(info.dlpi_addr, headers), {name, name.substr(name.rfind('/') + 1)}, {}};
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
  for (Object& object : objects) {
    adopt(*object.module, object.module->path);
    permanent_.push_back(std::move(object.module));
    last_permanent_ = last_permanent_ == nullptr ? _r_debug.r_map : last_permanent_->l_next;
  }
  refresh();
}

void LoadedModules::adopt(Module& module, const std::string& name) {
  module.id = next_id_++;
  module.path = absolute_path(name);
  module.added_tables = &own_added_tables();
}

bool LoadedModules::refresh() {
  // The list may be freed as we read it, and then may loop. An object takes about four of the
  // 65,530 mappings that Linux allows by default.
  constexpr int kMaxObjects = 16384;
  const auto address_of = [](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  };
  ModuleList found;
  auto link = safe_read<link_map>(address_of(last_permanent_));
  for (int i = 0; i < kMaxObjects && link && link->l_next != nullptr; ++i) {
    const std::uintptr_t node = address_of(link->l_next);
    link = safe_read<link_map>(node);
    if (!link) break;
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
      adopt(*module, name);
      found.push_back(std::move(module));
    }
  }
  const bool changed = found != unloadable_;
  unloadable_ = std::move(found);
  return changed;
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
