// The source files that the page's frames are in, and the lines around those frames.
#pragma once

#include <map>
#include <set>

#include "analysis/json.hpp"
#include "viewer/page.hpp"

namespace fiberscope {

class SourceLines {
 public:
  explicit SourceLines(const Profile& profile) : profile_(profile) { add(0, 0); }

  // Takes an index of the profile's symbol texts, and gives a row of the table "files".
  std::uint32_t add(std::uint32_t path, std::uint32_t line);

  // The tables "files" and "sourceLines". No file is read unless the options ask for source.
  void write(Json& json, const PageOptions& options) const;

 private:
  struct File {
    std::uint32_t path = 0;
    std::set<std::uint32_t> lines;
  };

  const Profile& profile_;
  std::vector<File> files_;
  std::map<std::uint32_t, std::uint32_t> rows_;
};

}  // namespace fiberscope
