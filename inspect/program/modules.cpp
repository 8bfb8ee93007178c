#include "modules.hpp"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>

namespace fiberscope::inspect {
namespace {

std::string describe_build(const std::string& id) {
  return id.empty() ? "no build id" : "build id " + build_id_text(id);
}

// Without a build id, the headers are all that there is to compare.
bool is_same_build(const ImageHeaders& loaded, const ImageHeaders& file) {
  if (!loaded.build_id.empty()) return loaded.build_id == file.build_id;
  return loaded.file.e_entry == file.file.e_entry && loaded.end == file.end &&
         loaded.code.high == file.code.high;
}

}  // namespace

std::span<const std::uint8_t> LoadedModule::bytes() const {
  std::size_t size = 0;
  const char* raw = file != nullptr ? elf_rawfile(file->elf(), &size) : nullptr;
  return {reinterpret_cast<const std::uint8_t*>(raw), size};
}

Modules::Modules(Target& target) : target_(target) {
  refresh();
  if (unwinder_ == nullptr) make_unwinder();
}

void Modules::open_file(const MappedFile& mapped, LoadedModule& module) const {
  const bool is_known = !module.headers.segments.empty();
  module.problem = "it cannot be read";
  for (const std::string& place : mapped.places) {
    // The path comes from the target, and opening a device or a pipe can block or act.
    if (std::error_code ignored; !std::filesystem::is_regular_file(place, ignored)) continue;
    Descriptor descriptor(place);
    const auto headers = read_file_headers(descriptor, mapped.start);
    if (!headers || headers->file.e_machine != target_.identity().abi->machine) {
      module.problem = place + " is not a program or a library for that processor";
    } else if (is_known && !is_same_build(module.headers, *headers)) {
      module.problem =
          fmt::format("{} is another build, with {}", place, describe_build(headers->build_id));
    } else {
      module.headers = *headers;
      module.descriptor = std::move(descriptor);
      break;
    }
  }
  if (!module.descriptor && is_known) {
    module.descriptor = copy_image(target_, module.headers, mapped.start);
  }
  if (module.descriptor) module.file = ElfFile::open(module.descriptor.path());
  if (module.file == nullptr) return;
  module.tables = extra_tables(*module.file, target_.identity().root + mapped.path);
  module.code = ModuleCode::of(*module.file, module.tables);
  if (module.code != nullptr) module.problem.clear();
}

const LoadedModule* Modules::find_or_load(const MappedFile& mapped) {
  for (const LoadedModule* module : loaded_) {
    if (module->start == mapped.start && module->info.path == mapped.path) return module;
  }
  auto module = std::make_unique<LoadedModule>();
  module->start = mapped.start;
  module->headers = read_image_headers(target_.reader(), mapped.start).value_or(ImageHeaders{});
  // A file that is not code may be mapped in pieces too.
  const bool is_data = module->headers.segments.empty() &&
                       target_.value_at<Elf64_Ehdr>(mapped.start) && !mapped.is_program;
  if (is_data) return nullptr;
  open_file(mapped, *module);
  const ImageHeaders& headers = module->headers;
  if (mapped.is_program && module->code == nullptr) {
    throw UserError(fmt::format(
        "the program is {}{}, but {}. Give the file that ran with --exe, or a copy of its "
        "machine's "
        "files with --sysroot",
        mapped.path, headers.build_id.empty() ? "" : " with " + describe_build(headers.build_id),
        module->problem));
  }
  if (headers.segments.empty() && mapped.path.find(".so") == std::string::npos) return nullptr;
  module->info = {.id = static_cast<std::uint32_t>(all_.size() + 1),
                  .path = mapped.path,
                  .build_id = module->file != nullptr ? module->file->build_id() : headers.build_id,
                  .bias = headers.bias,
                  .code_low = headers.code.low,
                  .code_high = headers.code.high,
                  .code_offset = headers.code_offset};
  if (module->file != nullptr && module->info.build_id.empty()) {
    module->info.modified_ns = module->file->modified_ns();
  }
  return all_.emplace_back(std::move(module)).get();
}

bool Modules::refresh() {
  std::vector<const LoadedModule*> now;
  for (const MappedFile& mapped : target_.mapped_files()) {
    if (const LoadedModule* module = find_or_load(mapped)) now.push_back(module);
  }
  std::ranges::stable_sort(now, {}, [](const LoadedModule* one) { return one->info.code_low; });
  // A process that has exited has none.
  if (now.empty() || now == loaded_) return false;
  loaded_ = std::move(now);
  make_unwinder();
  return true;
}

void Modules::make_unwinder() {
  std::vector<fiberscope_unwind::CodeFile> files;
  for (const LoadedModule* module : loaded_) {
    files.push_back({module->bytes(), module->start, module->tables.bytes,
                     module->tables.address + module->info.bias});
  }
  unwinder_ = target_.identity().abi == &own_abi()
                  ? fiberscope_unwind::for_this_processor(files, reader())
                  : fiberscope_unwind::for_other_processor(files, reader());
}

const LoadedModule* Modules::at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      loaded_, address, {}, [](const LoadedModule* module) { return module->info.code_low; });
  if (after == loaded_.begin()) return nullptr;
  return address < (*std::prev(after))->info.code_high ? *std::prev(after) : nullptr;
}

Location Modules::locate(std::uint64_t address) const {
  const LoadedModule* module = at(address);
  return module != nullptr ? Location{module->info.id, address - module->info.bias}
                           : Location{0, address};
}

std::map<std::uint32_t, std::string> Modules::files() const {
  std::map<std::uint32_t, std::string> paths;
  for (const auto& module : all_) {
    if (module->descriptor) paths[module->info.id] = module->descriptor.path();
  }
  return paths;
}

ReadMemory Modules::reader() const {
  return [this](std::uint64_t address, void* out, std::size_t size) {
    const std::size_t done = target_.read(address, out, size);
    for (const LoadedModule* module : loaded_) {
      if (done == size || address < module->start || address >= module->headers.end) continue;
      for (const Elf64_Phdr& segment : module->headers.segments) {
        const std::uint64_t into = address + done - module->info.bias - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || into >= segment.p_filesz) continue;
        return done + module->descriptor.read_at(segment.p_offset + into,
                                                 static_cast<char*>(out) + done,
                                                 std::min(size - done, segment.p_filesz - into));
      }
    }
    return done;
  };
}

}  // namespace fiberscope::inspect
