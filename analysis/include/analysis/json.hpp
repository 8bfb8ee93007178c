// Streams JSON to an Output.
#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <concepts>
#include <optional>

#include "analysis/text.hpp"

namespace fiberscope {

// A text as a JSON string, for one that is written many times.
struct Quoted {
  explicit Quoted(std::string_view text);
  std::string json;
};

class Json {
 public:
  explicit Json(Output& out) : out_(out) {}

  Json& key(std::string_view name);
  // For a name from a recording, which may be any bytes.
  Json& text_key(std::string_view name) { return key(valid_utf8(name)); }
  void value(std::string_view text);
  void value(const Quoted& text);
  void value(double number);
  void value(std::nullopt_t) { writer_.Null(); }
  template <std::integral T>
  void value(T number) {
    if constexpr (std::same_as<T, bool>) {
      writer_.Bool(number);
    } else if constexpr (std::signed_integral<T>) {
      writer_.Int64(number);
    } else {
      writer_.Uint64(number);
    }
  }
  template <typename T>
  requires std::is_enum_v<T>
  void value(T id) { writer_.Uint64(static_cast<std::uint64_t>(id)); }
  template <typename T>
  void value(const std::optional<T>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }

  template <typename T>
  Json& field(std::string_view name, const T& content) {
    key(name).value(content);
    return *this;
  }

  template <typename Fill>
  void object(Fill fill) {
    writer_.StartObject();
    fill();
    writer_.EndObject();
    pass_on();
  }
  template <typename Fill>
  void array(Fill fill) {
    writer_.StartArray();
    fill();
    writer_.EndArray();
    pass_on();
  }
  template <typename Range, typename Get = std::identity>
  void array_of(const Range& items, Get get = {}) {
    array([&] {
      for (const auto& item : items) {
        value(std::invoke(get, item));
        if (buffer_.GetSize() >= 65536) pass_on();
      }
    });
  }

 private:
  // A finished document ends its line, and another may follow.
  void pass_on();

  Output& out_;
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

}  // namespace fiberscope
