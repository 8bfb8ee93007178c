#include "analysis/json.hpp"

#include <cmath>

namespace fiberscope {
namespace {

void write_string(rapidjson::Writer<rapidjson::StringBuffer>& writer, std::string_view text) {
  const std::string valid = valid_utf8(text);
  writer.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
}

}  // namespace

Quoted::Quoted(std::string_view text) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer(buffer);
  write_string(writer, text);
  json.assign(buffer.GetString(), buffer.GetSize());
}

Json& Json::key(std::string_view name) {
  writer_.Key(name.data(), static_cast<rapidjson::SizeType>(name.size()));
  return *this;
}

void Json::value(std::string_view text) { write_string(writer_, text); }

void Json::value(const Quoted& text) {
  writer_.RawValue(text.json.data(), text.json.size(), rapidjson::kStringType);
}

void Json::value(double number) { std::isfinite(number) ? writer_.Double(number) : writer_.Null(); }

void Json::pass_on() {
  out_.write({buffer_.GetString(), buffer_.GetSize()});
  buffer_.Clear();
  if (!writer_.IsComplete()) return;
  out_.write("\n");
  writer_.Reset(buffer_);
}

}  // namespace fiberscope
