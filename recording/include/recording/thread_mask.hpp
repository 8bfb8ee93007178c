// A set of workers, as the user writes it. The same text selects workers for sampling and in
// reports.
#pragma once

#include "recording/events.hpp"

namespace fiberscope {

class ThreadMask {
 public:
  // Every worker.
  ThreadMask() = default;
  // Comma-separated items: an id (1), a range (2-5), a hexadecimal mask of any length (0x2d), or a
  // shell pattern on the name (io-*). `name:` forces the last kind. Throws UserError.
  explicit ThreadMask(std::string_view text);

  [[nodiscard]] bool contains(WorkerId worker, const std::string& name) const;
  [[nodiscard]] bool is_everything() const { return ranges_.empty() && patterns_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add_item(std::string_view item);
  void add_bits(std::string_view digits);

  std::string text_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> ranges_;
  std::vector<std::string> patterns_;
};

// The items of a comma-separated list, with the space around them removed.
std::vector<std::string_view> split_list(std::string_view text);

}  // namespace fiberscope
