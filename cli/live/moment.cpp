// `fiberscope tasks`, whose moment comes from recordings, a live process or a core file.
#include <filesystem>
#include <fstream>

#include "../failure.hpp"
#include "../progress.hpp"
#include "analysis/kinds.hpp"
#include "commands.hpp"
#include "target.hpp"

namespace fiberscope {
namespace {

// Throws UserError for a file that looks like a compressed one, as systemd keeps its core files.
bool is_elf_file(const std::string& path) {
  // A pipe would lose the bytes that are read here.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  for (const auto& [start, tool] : {std::pair("\x28\xb5\x2f\xfd", "zstd"),
                                    {"\x04\x22\x4d\x18", "lz4"},
                                    {"\xfd\x37zX", "xz"},
                                    {"\x1f\x8b", "gzip"}}) {
    if (!magic.starts_with(start)) continue;
    throw UserError(
        fmt::format("{}: not a fiberscope recording or a core file, as it is compressed. Unpack it "
                    "with `{} -d`, "
                    "or ask `coredumpctl dump -o FILE` for it",
                    path, tool));
  }
  return magic == "\177ELF";
}

void check_moment(const MomentOptions& options, const Source& source, bool is_core) {
  const auto refuse_if = [](bool is_wrong, const char* message) {
    if (is_wrong) throw Failure(Failure::kUsage, message);
  };
  refuse_if(options.pid && !source.paths.empty(), "give --pid or a file, not both");
  refuse_if(is_core && source.paths.size() > 1,
            "give one core file and nothing else; its program goes after --exe");
  refuse_if(is_core && options.has_time, "a core file has one moment, so --at does nothing");
  const bool is_file_there = !source.paths.empty() && std::filesystem::exists(source.paths.front());
  if (is_core || !(options.pid || is_file_there)) return;
  refuse_if(!options.program.empty() || !options.sysroot.empty(),
            "--exe and --sysroot are for a core file");
  refuse_if(!options.pid && !options.save_as.empty(),
            "-o saves the moment of a process or a core file, and this is a recording already");
}

inspect::Inspection take_chosen_moment(const MomentOptions& options, const Source& source) {
  if (!options.pid)
    return inspect::inspect_core(source.paths.front(), {options.program, options.sysroot});
  return take_moment(find_target(*options.pid));
}

}  // namespace

ReadFrom moment_source(const MomentOptions& options, const Source& source) {
  if (!options.save_as.empty()) return {{options.save_as}};
  if (options.pid) return {{"--pid", std::to_string(*options.pid)}, false};
  ReadFrom from{source.paths, std::ranges::none_of(source.paths, is_elf_file)};
  if (!options.program.empty()) from.words.insert(from.words.end(), {"--exe", options.program});
  if (!options.sysroot.empty()) from.words.insert(from.words.end(), {"--sysroot", options.sysroot});
  return from;
}

void show_moment(const MomentOptions& options, const Source& source, const Printer& print) {
  const bool is_core = std::ranges::any_of(source.paths, is_elf_file);
  check_moment(options, source, is_core);
  if (!is_core && !options.pid) return show(source, print);
  std::optional<OutputClaim> claim;
  if (!options.save_as.empty()) {
    if (std::error_code ignored;
        is_core && std::filesystem::equivalent(options.save_as, source.paths.front(), ignored)) {
      throw UserError("the output " + options.save_as + " is the core file itself");
    }
    claim.emplace(options.save_as);
  }
  Progress progress;
  progress.begin("looking for tasks");
  const inspect::Inspection taken = take_chosen_moment(options, source);
  progress.end();
  Profile profile = read_with_names(taken, source.symbols);
  name_tasks_by_kind(profile, source.more_plumbing);
  if (claim) save_recording(taken, profile, *claim);
  Output out(stdout);
  print(out, Selection(profile, source.filter));
  out.finish();
  Output errors(stderr);
  if (claim) errors.print("fiberscope: wrote {}\n", printable(claim->shown(claim->path())));
  errors.finish();
}

}  // namespace fiberscope
