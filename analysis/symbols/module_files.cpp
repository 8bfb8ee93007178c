#include "module_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/patterns.hpp"
#include "analysis/text.hpp"
#include "elf/module_cache.hpp"

namespace fiberscope {
namespace {

// The names by which a running process's files can be read although they are deleted, or in a
// container. Most of /proc/PID/map_files needs privileges.
std::vector<std::string> paths_through_process(const ModuleInfo& module, std::uint32_t pid) {
  const std::string process = fmt::format("/proc/{}", pid);
  std::vector<std::string> paths = {process + "/exe", process + "/root" + module.path};
  std::error_code error;
  for (std::filesystem::directory_iterator entry(process + "/map_files", error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string range = entry->path().filename();
    char* dash = nullptr;
    const std::uint64_t low = std::strtoull(range.c_str(), &dash, 16);
    if (*dash == '-' && low <= module.code_low &&
        module.code_low < std::strtoull(dash + 1, nullptr, 16)) {
      paths.push_back(entry->path());
    }
  }
  return paths;
}

std::unique_ptr<ElfFile> first_of_build(const std::vector<std::string>& paths,
                                        const ModuleInfo& module) {
  for (const std::string& path : paths) {
    auto file = ElfFile::open(path);
    if (file && file->is_build(module.build_id, module.modified_ns)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> download(DebugServer* server, DebugServer::Kind kind,
                                  const std::string& build_id, const std::string& path) {
  if (server == nullptr || build_id.empty() || is_profilers_own(base_name(path))) return nullptr;
  auto file = ElfFile::open(server->fetch(kind, build_id, path));
  return file && file->build_id() == build_id ? std::move(file) : nullptr;
}

void find_binary(const ModuleInfo& module, std::uint32_t pid, const SymbolOptions& options,
                 ModuleFiles& files) {
  const bool is_vdso = module.path.starts_with("linux-");
  if (const auto given = options.module_files.find(module.id);
      given != options.module_files.end()) {
    files.binary = ElfFile::open(given->second);
  } else {
    files.binary = is_vdso ? ElfFile::own_vdso() : ElfFile::open(module.path);
  }
  if (files.binary && files.binary->is_build(module.build_id, module.modified_ns)) return;
  const bool is_other_build = files.binary != nullptr;
  files.binary = first_of_build(options.spare_files, module);
  if (!files.binary) files.binary = first_of_build({cached_binary(module.build_id)}, module);
  if (!files.binary) {
    files.binary =
        first_of_build(paths_through_process(module, options.pid != 0 ? options.pid : pid), module);
  }
  if (files.binary) return;
  files.problem = is_other_build ? "it has changed since the recording" : "it cannot be read";
}

// On this machine, then in the program's own root, in the cache, and on the server.
DebugSearch search_everywhere(const std::string& path, const std::string& build_id,
                              const ElfFile* binary, const SymbolOptions& options) {
  DebugSearch search = find_debug_file(path, build_id, binary, options.debug_directories);
  if (!search.file && !options.root.empty()) {
    DebugSearch inside =
        find_debug_file(options.root + path, build_id, binary, {options.root + "/usr/lib/debug"});
    if (inside.file || search.refused.empty()) search = std::move(inside);
  }
  if (!search.file)
    search.file = first_of_build({cached_debug_file(build_id)}, {.build_id = build_id});
  if (!search.file || !search.file->has_debug_info()) {
    auto served = download(options.server, DebugServer::Kind::kDebugFile, build_id, path);
    if (served) search.file = std::move(served);
  }
  return search;
}

// The link is a path, which may be relative to the file that has it, a zero, and a build id.
std::unique_ptr<ElfFile> find_supplement(const ElfFile& file, const SymbolOptions& options) {
  const std::span<const std::uint8_t> link = file.section_bytes(".gnu_debugaltlink");
  const auto zero = std::ranges::find(link, 0);
  if (zero == link.end()) return nullptr;
  const std::string name(link.begin(), zero);
  const std::string build_id(zero + 1, link.end());
  std::error_code ignored;
  const std::string path = std::filesystem::canonical(file.path(), ignored).parent_path() / name;
  if (auto found = first_of_build({path, options.root + name}, {.build_id = build_id}))
    return found;
  return search_everywhere(path, build_id, nullptr, options).file;
}

}  // namespace

std::map<std::uint32_t, std::string> locate_modules(const Profile& profile,
                                                    const SymbolOptions& options) {
  std::map<std::uint32_t, std::string> paths = options.module_files;
  for (const auto& [id, module] : profile.modules) {
    ModuleFiles files;
    find_binary(module, profile.header.pid, options, files);
    if (files.binary && !files.binary->path().empty()) paths[id] = files.binary->path();
  }
  return paths;
}

ModuleFiles find_module_files(const ModuleInfo& module, std::uint32_t pid,
                              const SymbolOptions& options) {
  ModuleFiles files;
  find_binary(module, pid, options, files);
  if (!files.binary || !files.binary->has_debug_info()) {
    DebugSearch search =
        search_everywhere(module.path, module.build_id, files.binary.get(), options);
    files.debug = std::move(search.file);
    if (!files.debug) files.refused = search.refused;
  }
  if (!files.binary && !files.debug) {
    files.binary =
        download(options.server, DebugServer::Kind::kBinary, module.build_id, module.path);
    if (files.binary) files.problem.clear();
  }
  if (const ElfFile* file = files.with_lines()) files.supplement = find_supplement(*file, options);
  return files;
}

}  // namespace fiberscope
