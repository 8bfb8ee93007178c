#include "recording/thread_mask.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

namespace fiberscope {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::optional<std::uint32_t> number_in(std::string_view text, int base) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

}  // namespace

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (std::size_t comma = 0; comma != std::string_view::npos; text.remove_prefix(comma + 1)) {
    comma = text.find(',');
    items.push_back(trimmed(text.substr(0, comma)));
  }
  return items;
}

ThreadMask::ThreadMask(std::string_view text) : text_(text) {
  try {
    for (const std::string_view item : split_list(text)) add_item(item);
    if (is_everything()) throw UserError("it selects no worker");
  } catch (const UserError& error) {
    throw UserError("bad thread mask '" + text_ + "': " + error.what() +
                    "; write ids and ranges (0,2-5), a hex mask (0x3d) or a name pattern ('io-*')");
  }
}

void ThreadMask::add_item(std::string_view item) {
  constexpr std::string_view kNamePrefix = "name:";
  if (item.empty() || item == kNamePrefix) throw UserError("an item is empty");
  if (item.starts_with("0x") || item.starts_with("0X")) return add_bits(item.substr(2));
  if (item.find_first_of("0123456789-+") != 0) {
    patterns_.emplace_back(item.substr(item.starts_with(kNamePrefix) ? kNamePrefix.size() : 0));
    return;
  }
  const std::size_t dash = item.find('-');
  const auto first = number_in(trimmed(item.substr(0, dash)), 10);
  const auto last =
      dash == std::string_view::npos ? first : number_in(trimmed(item.substr(dash + 1)), 10);
  if (!first || !last) throw UserError("'" + std::string(item) + "' is not a worker id or a range");
  if (*first > *last) throw UserError("the range " + std::string(item) + " runs backwards");
  ranges_.emplace_back(*first, *last);
}

void ThreadMask::add_bits(std::string_view digits) {
  if (digits.empty()) throw UserError("no digits follow 0x");
  for (std::uint32_t id = 0; !digits.empty(); digits.remove_suffix(1)) {
    const auto nibble = number_in(digits.substr(digits.size() - 1), 16);
    if (!nibble) throw UserError("only hexadecimal digits may follow 0x");
    for (std::uint32_t bit = 1; bit < 16; bit <<= 1, ++id) {
      if ((*nibble & bit) != 0) ranges_.emplace_back(id, id);
    }
  }
}

bool ThreadMask::contains(WorkerId worker, const std::string& name) const {
  const auto id = static_cast<std::uint32_t>(worker);
  const auto in_range = [&](const auto& range) { return id >= range.first && id <= range.second; };
  const auto matches = [&](const std::string& pattern) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return is_everything() || std::ranges::any_of(ranges_, in_range) ||
         std::ranges::any_of(patterns_, matches);
}

}  // namespace fiberscope
