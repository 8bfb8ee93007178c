// Reads a pprof file, by the field numbers of pprof's profile.proto.
#pragma once

#include <map>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "support/process.hpp"

namespace fiberscope::test {

class ProtoMessage {
 public:
  explicit ProtoMessage(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      const std::uint32_t tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        numbers[tag] = reader.get_int64();
      } else {
        parts[tag].push_back(reader.get_string());
      }
    }
  }

  std::vector<std::int64_t> packed(std::uint32_t tag) {
    std::vector<std::int64_t> values;
    for (const std::string& bytes : parts[tag]) {
      for (const char* at = bytes.data(); at != bytes.data() + bytes.size();) {
        values.push_back(
            static_cast<std::int64_t>(protozero::decode_varint(&at, bytes.data() + bytes.size())));
      }
    }
    return values;
  }

  std::map<std::uint32_t, std::int64_t> numbers;
  std::map<std::uint32_t, Words> parts;
};

struct PprofFile {
  struct Row {
    std::set<std::string> functions;
    std::multimap<std::string, std::string> labels;
    std::vector<std::int64_t> values;
  };
  struct Mapping {
    std::int64_t start = 0;
    std::int64_t limit = 0;
    std::int64_t offset = 0;
    std::string path;
  };

  explicit PprofFile(const std::string& gzipped) {
    const TempDir folder;
    write_file(folder / "a.gz", gzipped);
    const Result unpacked = run({"gzip", "-dc", folder / "a.gz"});
    if (unpacked.status != 0) throw std::runtime_error("no pprof file: " + gzipped);
    ProtoMessage top(unpacked.out);
    texts_ = top.parts[6];
    for (const std::string& bytes : top.parts[1]) types.push_back(type_of(bytes));
    period_type = type_of(top.parts[11].at(0));
    period = top.numbers[12];
    start_ns = top.numbers[9];
    duration_ns = top.numbers[10];
    default_type = text(top.numbers[14]);
    for (const std::string& bytes : top.parts[3]) {
      auto fields = ProtoMessage(bytes).numbers;
      mappings.push_back({fields[2], fields[3], fields[4], text(fields[5])});
    }
    read_rows(top);
  }

  // Of the rows with that function in their stacks, or of all.
  [[nodiscard]] double total(std::size_t column, const std::string& function = "") const {
    double sum = 0;
    for (const Row& row : rows) {
      if (function.empty() || row.functions.contains(function))
        sum += static_cast<double>(row.values.at(column));
    }
    return sum;
  }

  [[nodiscard]] std::set<std::string> values_of(const std::string& key) const {
    std::set<std::string> values;
    for (const Row& row : rows) {
      if (const auto found = row.labels.find(key); found != row.labels.end())
        values.insert(found->second);
    }
    return values;
  }

  Words types;
  std::string period_type;
  std::string default_type;
  std::int64_t period = 0;
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::vector<Mapping> mappings;
  std::vector<Row> rows;

 private:
  [[nodiscard]] std::string text(std::int64_t index) const {
    return texts_.at(static_cast<std::size_t>(index));
  }
  [[nodiscard]] std::string type_of(const std::string& bytes) const {
    auto fields = ProtoMessage(bytes).numbers;
    return text(fields[1]) + "/" + text(fields[2]);
  }

  void read_rows(ProtoMessage& top) {
    std::map<std::int64_t, std::string> functions;
    for (const std::string& bytes : top.parts[5]) {
      auto fields = ProtoMessage(bytes).numbers;
      functions[fields[1]] = text(fields[2]);
    }
    std::map<std::int64_t, Words> locations;
    for (const std::string& bytes : top.parts[4]) {
      ProtoMessage location(bytes);
      for (const std::string& line : location.parts[4]) {
        locations[location.numbers[1]].push_back(functions.at(ProtoMessage(line).numbers[1]));
      }
    }
    for (const std::string& bytes : top.parts[2]) {
      ProtoMessage sample(bytes);
      Row& row = rows.emplace_back(Row{.values = sample.packed(2)});
      for (const std::int64_t id : sample.packed(1))
        row.functions.insert(locations.at(id).begin(), locations.at(id).end());
      for (const std::string& label : sample.parts[3]) {
        auto fields = ProtoMessage(label).numbers;
        row.labels.emplace(text(fields[1]), text(fields[2]));
      }
    }
  }

  Words texts_;
};

}  // namespace fiberscope::test
