#include <algorithm>

#include "call_tree.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

struct Branch {
  CallTree::Node node;
  std::size_t depth = 0;
  std::string guides;  // A letter for each fork above: whether a sibling is still to come.
  bool forks = false;
};

// In a narrow terminal the outermost guides give way to the name.
std::string draw_guides(const Branch& branch, std::size_t columns) {
  std::string_view guides = branch.guides;
  std::string drawn;
  if (guides.size() > columns / 2) {
    guides = guides.substr(guides.size() - (columns / 2 - 1));
    drawn = "… ";
  }
  for (const char& more : guides) {
    const bool joins = branch.forks && &more == &guides.back();
    drawn += more == 'y' ? (joins ? "├ " : "│ ") : (joins ? "└ " : "  ");
  }
  return drawn;
}

// A row that has no sibling is not indented further, or deep stacks would leave the screen.
void print_tree(const ViewContext& context, const Section& section, CallTree& tree,
                bool from_leaves) {
  // Columns that indenting never takes: enough to recognise a short function name.
  constexpr std::size_t kRoomForName = 24;
  const std::uint64_t least = least_weight(context, section);
  std::vector<Branch> pending = {{tree.root()}};
  while (!pending.empty()) {
    const Branch branch = std::move(pending.back());
    pending.pop_back();
    const CallTree::Node& node = branch.node;
    if (branch.depth != 0) {
      const std::string lead =
          from_leaves
              ? fmt::format("{:>7} {}  ", format_share(node.total.weight, section.amount.weight),
                            amount_cells(context, node.total))
              : figures(context, node.total, node.self, section);
      print_row(context,
                lead + draw_guides(branch, context.out.room_after(lead.size() + kRoomForName)),
                node.frame);
    }
    if (branch.depth == context.options.max_depth) continue;
    const auto children = tree.children(node, least);
    const bool forks = children.size() > 1;
    for (auto child = children.rbegin(); child != children.rend(); ++child) {
      const char* guide = !forks ? "" : child == children.rbegin() ? "n" : "y";
      pending.push_back({*child, branch.depth + 1, branch.guides + guide, forks});
    }
  }
}

void print_inverted(const ViewContext& context, const Section& section, CallTree& tree) {
  context.out.print("{}\n", context.out.styled(Style::kFaint, "  share " + amount_titles(context) +
                                                                  "  function, then its callers"));
  print_tree(context, section, tree, true);
}

}  // namespace

void print_top_down(const ViewContext& context, const Section& section) {
  CallTree tree;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    tree.add(frames.rbegin(), frames.rend(), stack.amount);
  }
  print_titles(context, "total", "self");
  print_tree(context, section, tree, false);
}

void print_bottom_up(const ViewContext& context, const Section& section) {
  CallTree tree;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    tree.add(frames.begin(), frames.end(), stack.amount);
  }
  print_inverted(context, section, tree);
}

// From the outermost call, so that a recursive function is not its own chief caller.
void print_callers(const ViewContext& context, const Section& section) {
  CallTree tree;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    const auto call = std::find_if(frames.rbegin(), frames.rend(), [&](const StackFrame& frame) {
      return context.chosen[frame.function];
    });
    if (call != frames.rend()) tree.add(std::prev(call.base()), frames.end(), stack.amount);
  }
  print_inverted(context, section, tree);
}

}  // namespace fiberscope
