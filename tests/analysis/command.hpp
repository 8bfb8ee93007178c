// Runs reading commands and looks at what they print.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "made_up.hpp"
#include "support/process.hpp"

namespace fiberscope::test {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Value = nlohmann::json;

inline std::string output_of(const Words& arguments) {
  const Result result = fiberscope(arguments);
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

inline std::vector<Value> jsonl(const Words& arguments) {
  std::vector<Value> objects;
  std::istringstream text(output_of(Words{"export", "--format", "jsonl"} + arguments));
  for (std::string line; std::getline(text, line);) objects.push_back(Value::parse(line));
  return objects;
}

inline Value json_of(const Words& arguments) {
  return Value::parse(output_of(arguments + Words{"--json"}));
}

// Each object as its values under `keys`, with times in milliseconds.
inline Words rows(const Value& objects, const Words& keys) {
  Words all;
  for (const Value& object : objects) {
    std::ostringstream row;
    for (const std::string& key : keys) {
      const Value value = object.value(key, Value());
      if (&key != &keys.front()) row << ' ';
      if (key.ends_with("_ns") && value.is_number()) {
        row << value.get<double>() / 1e6;
      } else {
        row << (value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
    all.push_back(row.str());
  }
  return all;
}

// With one space between words, so that the width of a column is free to change.
inline Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    lines.emplace_back();
    for (std::string word; words >> word;) lines.back() += (lines.back().empty() ? "" : " ") + word;
  }
  return lines;
}

// The lines after the first that begins with `title` and `skipped` more, up to an empty one.
inline Words rows_under(const std::string& title, const std::string& text, int skipped = 1) {
  const Words lines = lines_of(text);
  auto line = lines.begin();
  while (line != lines.end() && !line->starts_with(title)) ++line;
  if (lines.end() - line <= skipped) return {"no '" + title + "' in:\n" + text};
  line += skipped + 1;
  return {line, std::find(line, lines.end(), "")};
}

inline void expect_refusal(const Words& arguments, int status, const std::string& message) {
  const Result result = fiberscope(arguments);
  EXPECT_EQ(result.status, status) << result;
  EXPECT_THAT(result.err, HasSubstr(message));
  EXPECT_EQ(result.out, "");
}

class Reading : public testing::Test {
 protected:
  std::string report(const Words& flags) { return output_of(Words{"report", server} + flags); }

  TempDir folder;
  std::string server = save_server(folder / "server.fscope");
};

}  // namespace fiberscope::test
