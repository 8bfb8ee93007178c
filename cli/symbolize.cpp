#include "symbolize.hpp"

#include <fstream>

#include "failure.hpp"
#include "output_file.hpp"
#include "program_files.hpp"
#include "progress.hpp"
#include "record/output_claim.hpp"

namespace fiberscope {
namespace {

void store_names_of(const std::string& path, const SymbolOptions& options,
                    const std::string& copy) {
  if (copy.empty() && is_being_written(path)) {
    throw UserError(path + " is still being written; -o FILE makes a copy of what it has so far");
  }
  Progress progress;
  progress.begin("looking up names for " + path);
  std::string bytes = read_recording_bytes(path);
  Profile profile = read_profile(bytes);
  const std::string before = encode_symbols(profile.symbols) + encode_verdicts(profile.suspects);
  const std::string after = chunks_from_files(profile, options);
  progress.end();

  // Readers let a later chunk take the place of an earlier one, and skip one that is torn.
  const bool has_more = after != before;
  if (!copy.empty()) {
    write_output(copy, [&](Output& out) { out.write(has_more ? bytes += after : bytes); });
  } else if (has_more &&
             !(std::ofstream(path, std::ios::binary | std::ios::app) << after << std::flush)) {
    throw UserError(fmt::format("cannot write {}: {}; -o FILE makes a copy", path, errno_text()));
  }
  Output errors(stderr);
  errors.print("fiberscope: {} has names for {}\n", printable(copy.empty() ? path : copy),
               format_count(profile.symbols.frames.size(), "code location"));
  for (const std::string& note : profile.symbols.notes)
    errors.print("fiberscope: {}\n", printable(note));
  errors.finish();
}

}  // namespace

void store_names(const Source& source, const std::string& copy) {
  if (!copy.empty() && source.paths.size() > 1) {
    throw Failure(Failure::kUsage,
                  "-o takes one recording; without it, each is completed in place");
  }
  for (const std::string& path : source.paths) store_names_of(path, source.symbols, copy);
}

}  // namespace fiberscope
