#include "output_file.hpp"

#include <unistd.h>

#include <filesystem>
#include <memory>

#include "failure.hpp"

namespace fiberscope {
namespace {

void stream_to(std::FILE* stream, const std::function<void(Output&)>& write) {
  Output out(stream);
  write(out);
  out.finish();
}

}  // namespace

void write_output(const std::string& path, const std::function<void(Output&)>& write) {
  namespace fs = std::filesystem;
  if (path.empty() || path == "-") return stream_to(stdout, write);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // /dev/stdout may lead to a regular file, which its opener wants written and not replaced.
  const bool in_place =
      exists(status) &&
      (!is_regular_file(status) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/"));
  const std::string target = is_regular_file(status) ? fs::canonical(path).string() : path;
  const std::string written = in_place ? path : fmt::format("{}.tmp{}", target, getpid());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(written.c_str(), in_place ? "ae" : "wxe"), std::fclose);
  if (!file) throw UserError("cannot write " + path + ": " + errno_text());
  try {
    stream_to(file.get(), write);
    if (!in_place && std::rename(written.c_str(), target.c_str()) != 0) {
      throw UserError("cannot write " + path + ": " + errno_text());
    }
  } catch (...) {
    if (!in_place) fs::remove(written, error);
    throw;
  }
}

}  // namespace fiberscope
