#include "call_trees.hpp"

#include <numeric>

#include "analysis/names.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// Both trees share these, so that one search serves both.
struct Functions {
  SymbolTable names;
  std::vector<std::uint32_t> files{0};  // By function; they index the profile's symbol texts.
  std::unordered_set<std::uint32_t> verbatim;
};

// Node 0 is the root, and a caller comes before its callees.
class Tree {
 public:
  Tree(const Profile& profile, bool fold_plumbing, Functions& functions)
      : stacks_(profile, {.fold_plumbing = fold_plumbing, .mark_losses = true}),
        functions_(functions) {}

  std::uint32_t leaf_of(StackKey key) {
    const auto frames = stacks_.frames(key);
    std::uint32_t node = 0;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      const auto [callee, is_new] = callees_.try_emplace(
          std::uint64_t{node} << 32 | frame->function, static_cast<std::uint32_t>(nodes_.size()));
      if (is_new) nodes_.push_back({node, function_of(*frame)});
      node = callee->second;
    }
    return node;
  }

  std::string place_of(StackKey key) {
    if (key.stack == StackId::kEmpty) return {};
    return stacks_.place(stacks_.frames_at(key.stack).front());
  }

  void write(Json& json, std::string_view name) const {
    write_table(json, name, nodes_, [](auto& table) {
      table.numbers("caller", &Node::caller, Coding::kSteps);
      table.numbers("function", &Node::function);
    });
  }

 private:
  struct Node {
    std::uint32_t caller = 0;
    std::uint32_t function = 0;
  };

  std::uint32_t function_of(const StackFrame& frame) {
    const std::uint32_t function = functions_.names.intern(stacks_.name(frame.function));
    if (function == functions_.files.size()) functions_.files.push_back(frame.file);
    if (stacks_.is_verbatim(frame.function)) functions_.verbatim.insert(function);
    return function;
  }

  Stacks stacks_;
  Functions& functions_;
  std::vector<Node> nodes_{1};
  std::unordered_map<std::uint64_t, std::uint32_t> callees_;
};

// Marks such as "[dropped: reason]" are no C++ names.
std::string label_of(const std::string& name, bool verbatim) {
  const std::string brief = verbatim || name.starts_with('[') ? name : short_name(name);
  return printable(brief.empty() ? name : brief);
}

}  // namespace

std::uint32_t CallTrees::row_of(StackKey key) {
  const auto [row, is_new] =
      rows_.try_emplace(key.packed(), static_cast<std::uint32_t>(keys_.size()));
  if (is_new) keys_.push_back(key);
  return row->second;
}

void CallTrees::write(Json& json) const {
  Functions functions;
  Tree folded(profile_, true, functions);
  Tree whole(profile_, false, functions);
  write_table(json, "stacks", keys_, [&](auto& table) {
    table.numbers("folded", [&](StackKey key) { return folded.leaf_of(key); });
    table.numbers("whole", [&](StackKey key) { return whole.leaf_of(key); });
    table.texts("place", [&](StackKey key) { return whole.place_of(key); });
  });
  folded.write(json, "folded");
  whole.write(json, "whole");

  std::vector<std::uint32_t> rows(functions.files.size());
  std::iota(rows.begin(), rows.end(), 0);
  write_table(json, "functions", rows, [&](auto& table) {
    table.texts("name", [&](auto row) { return printable(functions.names.text(row)); });
    table.texts("label", [&](auto row) {
      return label_of(functions.names.text(row), functions.verbatim.contains(row));
    });
    table.texts("file",
                [&](auto row) { return printable(profile_.symbols.text(functions.files[row])); });
  });
}

}  // namespace fiberscope
