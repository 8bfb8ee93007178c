// Markers' payloads in the Firefox Profiler's format.
#pragma once

#include <array>

#include "analysis/exports.hpp"
#include "analysis/markers.hpp"

namespace fiberscope {

// The profiler shows only the fields of a marker that its type's schema lists.
class Schemas {
 public:
  // Adds the type and the fields to an open object.
  void write_payload(Json& json, const Profile& profile, const Marker& marker) {
    Fields fields;
    for (const MarkerField& field : marker.fields) {
      const auto* integer = std::get_if<std::int64_t>(&field.value);
      json.key(key_of(fields.size()));
      // The profiler would round what JavaScript cannot hold, and show few digits of a fraction.
      constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;
      const bool is_exact =
          integer != nullptr && *integer >= -kLargestExact && *integer <= kLargestExact;
      is_exact ? json.value(*integer) : json.value(value_text(field));
      fields.emplace_back(printable(field.key), is_exact);
    }
    json.field("type", type_of(types_.try_emplace(std::move(fields), types_.size()).first->second));
    json.field("task", task_label(profile, marker.task));
    if (const std::string label_set = describe_label_set(profile, as_sample(marker));
        !label_set.empty()) {
      json.field("context", label_set);
    }
    if (marker.until && marker.end_worker != marker.worker) {
      json.field("ended", worker_label(profile, marker.end_worker));
    }
  }

  void write(Json& json) const {
    write_schema(json, "Task", "{marker.data.task}", {}, {"task", "pointer"});
    for (const auto& [fields, number] : types_) {
      write_schema(json, type_of(number), "{marker.name}", fields, {"task", "context", "ended"});
    }
  }

 private:
  // A name, and whether it is an integer.
  using Fields = std::vector<std::pair<std::string, bool>>;

  // A program's own keys could be those that the profiler reserves.
  static std::string key_of(std::size_t index) { return fmt::format("field{}", index); }
  static std::string type_of(std::size_t number) { return fmt::format("Marker{}", number); }

  static void write_schema(Json& json, const std::string& type, const char* title,
                           const Fields& fields, std::initializer_list<const char*> more) {
    const auto write_field = [&](std::string_view key, std::string_view label, bool is_integer) {
      json.object([&] {
        json.field("key", key)
            .field("label", label)
            .field("format", is_integer ? "integer" : "string");
        json.field("searchable", true);
      });
    };
    json.object([&] {
      json.field("name", type).field("chartLabel", title).field("tooltipLabel", title);
      json.field("tableLabel", "{marker.data.task}");
      json.key("display").array_of(std::array{"marker-chart", "marker-table"});
      json.key("fields").array([&] {
        for (std::size_t i = 0; i < fields.size(); ++i)
          write_field(key_of(i), fields[i].first, fields[i].second);
        for (const char* key : more) write_field(key, key, false);
      });
    });
  }

  std::map<Fields, std::size_t> types_;
};

}  // namespace fiberscope
