// Gives names to a recording's addresses, from the files that the program ran.
#pragma once

#include <memory>

#include "recording/profile.hpp"

namespace fiberscope {

// Somewhere that has files by build id, for when this machine has not.
class DebugServer {
 public:
  enum class Kind { kDebugFile, kBinary };

  virtual ~DebugServer() = default;
  // The path of a local copy, or nothing. `module` is the path of the module that it is for.
  virtual std::string fetch(Kind kind, const std::string& build_id, const std::string& module) = 0;
  // Why some file that the server may have was not had. Empty if there was no such file.
  [[nodiscard]] virtual std::string trouble() const = 0;
};

// Modules' files and tables, kept open for a caller that names one recording after another.
class OpenModules;
std::shared_ptr<OpenModules> make_open_modules();

struct SymbolOptions {
  // Searched before /usr/lib/debug. With any, names that the recording lacks lines for are looked
  // up again.
  std::vector<std::string> debug_directories;
  // By module id: where to read a module whose own path does not lead to it from here, because it
  // is in a container or a sysroot, or has been deleted.
  std::map<std::uint32_t, std::string> module_files;
  // What the program's own paths begin with, seen from here. Its debug files and its map of
  // generated code are looked for there.
  std::string root;
  // The recorded process as it is known here, if that is not by the id in the recording.
  std::uint32_t pid = 0;
  // Tried for any module whose own file is missing or of another build.
  std::vector<std::string> spare_files;
  // Without one, nothing leaves the machine.
  DebugServer* server = nullptr;
  std::shared_ptr<OpenModules> open_modules;  // Optional. For one thread at a time.
};

// By module id: a path that leads to the build that ran, for each module that has one.
std::map<std::uint32_t, std::string> locate_modules(const Profile& profile,
                                                    const SymbolOptions& options);

// Fills in what the recording's own symbols leave out. A file that is not the one that ran is
// refused, with a note; its functions then have the names that the process's memory had, or else
// read as module+offset. Returns whether it added any name.
bool symbolize(Profile& profile, const SymbolOptions& options);

}  // namespace fiberscope
