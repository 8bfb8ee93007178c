#include "reading.hpp"

#include <algorithm>
#include <filesystem>

#include "output_file.hpp"

namespace fiberscope {
namespace {

constexpr std::array kFormats = {
    ExportFormat{"jsonl", export_jsonl},
    ExportFormat{"collapsed", export_collapsed},
};

}  // namespace

Profile load(const Source& source) {
  Profile profile = read_profile_file(source.paths.front());
  symbolize(profile, source.symbols);
  return profile;
}

void show(const Source& source, const Printer& print) {
  const Profile profile = load(source);
  Output out(stdout);
  print(out, Selection(profile, source.filter));
  out.finish();
}

void show_info(const std::string& path, bool json) {
  const Profile profile = read_profile_file(path);
  Output out(stdout);
  (json ? print_info_json : print_info)(out, profile);
  out.finish();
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
  std::error_code ignored;
  if (std::filesystem::equivalent(source.paths.front(), request.path, ignored)) {
    throw UserError("the output " + request.path + " is the recording itself");
  }
  const Profile profile = load(source);
  const Selection selection(profile, source.filter);
  write_output(request.path,
               [&](Output& out) { request.format->write(out, selection, request.options); });
  Output errors(stderr);
  print_warnings(errors, profile, "fiberscope: ");
  errors.finish();
}

}  // namespace fiberscope
