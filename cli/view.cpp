#include "view.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/environment.hpp"
#include "output_file.hpp"

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

bool is_file(const std::string& output) {
  std::error_code ignored;
  return output != "-" && fs::is_regular_file(output, ignored);
}

bool begins_with(const std::string& path, std::string_view magic) {
  std::string start(magic.size(), '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start == magic;
}

// Only ".fscope" is replaced, so that the files of a run's other processes get a page each.
std::string page_beside(const std::string& recording) {
  fs::path page = recording;
  return page.extension() == ".fscope" ? page.replace_extension(".html") : page += ".html";
}

void check_replaceable(const std::string& page, bool named_by_user) {
  if (!is_file(page)) return;
  if (begins_with(page, kFileMagic)) throw UserError("the output " + page + " is a recording");
  if (!named_by_user && !begins_with(page, kPageMagic)) {
    throw UserError(page + " exists and fiberscope did not write it; name the page with -o");
  }
}

// Without a display, xdg-open would start a text browser, which cannot show the page.
std::string find_browser() {
  if (std::string chosen = environment_variable("BROWSER"); !chosen.empty()) return chosen;
  return environment_variable("DISPLAY").empty() && environment_variable("WAYLAND_DISPLAY").empty()
             ? ""
             : "xdg-open";
}

// Returns zero or an errno value. The browser outlives the command, and keeps off its terminal.
int start_browser(std::string browser, std::string page) {
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<char*, 3> arguments = {browser.data(), page.data(), nullptr};
  const int error =
      posix_spawnp(nullptr, browser.c_str(), &streams, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  return error;
}

void announce(Output& errors, const std::string& page, bool open) {
  errors.print("fiberscope: wrote {} ({})\n", printable(page), format_bytes(fs::file_size(page)));
  const std::string browser = find_browser();
  if (!open || browser.empty()) return;
  if (const int error = start_browser(browser, fs::absolute(page))) {
    errors.print("fiberscope: cannot start {}: {}; open the page in a browser\n",
                 printable(browser), std::generic_category().message(error));
  }
}

}  // namespace

void run_view(const Source& source, const ViewRequest& request) {
  const std::string page = request.path.empty() ? page_beside(source.paths.front()) : request.path;
  check_replaceable(page, !request.path.empty());

  const Merged merged = load(source);
  const Selection selection(merged, source.filter);
  write_output(page, [&](Output& out) { write_page(out, selection, request.page); });

  Output errors(stderr);
  print_warnings(errors, merged.profile, "fiberscope: ");
  if (is_file(page)) announce(errors, page, !request.no_open);
  errors.finish();
}

}  // namespace fiberscope
