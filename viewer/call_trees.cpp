#include "call_trees.hpp"

#include <numeric>

#include "analysis/names.hpp"
#include "source_lines.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// A place is a line of a function. Both trees share these, so that one search serves both.
class Places {
 public:
  explicit Places(const Profile& profile) : source_(profile) {}

  std::uint32_t row_of(const Stacks& stacks, const StackFrame& frame) {
    const Place place{names_.intern(stacks.name(frame.function)),
                      source_.add(frame.file, frame.line), frame.line};
    if (stacks.is_verbatim(frame.function)) verbatim_.insert(place.function);
    const auto [row, is_new] = rows_.try_emplace({place.function, place.file, place.line},
                                                 static_cast<std::uint32_t>(places_.size()));
    if (is_new) places_.push_back(place);
    return row->second;
  }

  void write(Json& json, const PageOptions& options) const;

 private:
  struct Place {
    std::uint32_t function = 0;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
  };

  SymbolTable names_;
  std::unordered_set<std::uint32_t> verbatim_;
  SourceLines source_;
  std::vector<Place> places_{1};
  std::map<std::array<std::uint32_t, 3>, std::uint32_t> rows_;
};

// Node 0 is the root, and a caller comes before its callees.
class Tree {
 public:
  Tree(const Profile& profile, bool fold_plumbing, Places& places)
      : stacks_(profile, {.fold_plumbing = fold_plumbing, .mark_losses = true}), places_(places) {}

  std::uint32_t leaf_of(StackKey key) {
    const auto frames = stacks_.frames(key);
    std::uint32_t node = 0;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      const std::uint32_t place = place_of(*frame);
      const auto [callee, is_new] = callees_.try_emplace(std::uint64_t{node} << 32 | place,
                                                         static_cast<std::uint32_t>(nodes_.size()));
      if (is_new) nodes_.push_back({node, place});
      node = callee->second;
    }
    return node;
  }

  void write(Json& json, std::string_view name) const {
    write_table(json, name, nodes_, [](auto& table) {
      table.numbers("caller", &Node::caller, Coding::kSteps);
      table.numbers("place", &Node::place);
    });
  }

 private:
  struct Node {
    std::uint32_t caller = 0;
    std::uint32_t place = 0;
  };

  std::uint32_t place_of(const StackFrame& frame) {
    const auto [place, is_new] = by_site_.try_emplace(frame.site);
    if (is_new) place->second = places_.row_of(stacks_, frame);
    return place->second;
  }

  Stacks stacks_;
  Places& places_;
  std::vector<Node> nodes_{1};
  std::unordered_map<std::uint32_t, std::uint32_t> by_site_;
  std::unordered_map<std::uint64_t, std::uint32_t> callees_;
};

// Marks such as "[dropped: reason]" are no C++ names.
std::string label_of(const std::string& name, bool verbatim) {
  const std::string brief = verbatim || name.starts_with('[') ? name : short_name(name);
  return printable(brief.empty() ? name : brief);
}

void Places::write(Json& json, const PageOptions& options) const {
  write_table(json, "places", places_, [](auto& table) {
    table.numbers("function", &Place::function);
    table.numbers("file", &Place::file);
    table.numbers("line", &Place::line);
  });
  std::vector<std::uint32_t> rows(names_.text_count());
  std::iota(rows.begin(), rows.end(), 0);
  write_table(json, "functions", rows, [&](auto& table) {
    table.texts("name", [&](auto row) { return printable(names_.text(row)); });
    table.texts("label",
                [&](auto row) { return label_of(names_.text(row), verbatim_.contains(row)); });
  });
  source_.write(json, options);
}

}  // namespace

std::uint32_t CallTrees::row_of(StackKey key) {
  const auto [row, is_new] =
      rows_.try_emplace(key.packed(), static_cast<std::uint32_t>(keys_.size()));
  if (is_new) keys_.push_back(key);
  return row->second;
}

void CallTrees::write(Json& json, const PageOptions& options) const {
  Places places(profile_);
  Tree folded(profile_, true, places);
  Tree whole(profile_, false, places);
  write_table(json, "stacks", keys_, [&](auto& table) {
    table.numbers("folded", [&](StackKey key) { return folded.leaf_of(key); });
    table.numbers("whole", [&](StackKey key) { return whole.leaf_of(key); });
  });
  folded.write(json, "folded");
  whole.write(json, "whole");
  places.write(json, options);
}

}  // namespace fiberscope
