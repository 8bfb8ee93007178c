#include <algorithm>

#include "analysis/names.hpp"
#include "source_files.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

bool is_about_a_function(View view) { return view == View::kCallers || view == View::kSource; }

template <typename Visit>
bool any_frame(const Section& section, Stacks& stacks, const Visit& visit) {
  return std::ranges::any_of(section.parts,
                             [&](const Section& part) { return any_frame(part, stacks, visit); }) ||
         std::ranges::any_of(section.stacks, [&](const WeighedStack& stack) {
           return std::ranges::any_of(stacks.frames(stack.key), visit);
         });
}

// By function. "parse" means parse if there is one, and parse_header and the like only if not.
std::vector<bool> choose_functions(const Section& all, Stacks& stacks, const std::string& text) {
  std::vector<bool> shown;
  any_frame(all, stacks, [&](const StackFrame& frame) {
    shown.resize(stacks.function_count());
    shown[frame.function] = true;
    return false;
  });
  const FunctionPattern pattern(text);
  std::vector<bool> chosen(stacks.function_count());
  for (const auto test : {&FunctionPattern::is_name_of, &FunctionPattern::matches}) {
    for (FunctionId function = 0; function < shown.size(); ++function) {
      chosen[function] = shown[function] && (pattern.*test)(stacks.name(function));
    }
    if (std::find(chosen.begin(), chosen.end(), true) != chosen.end()) return chosen;
  }
  throw UserError(fmt::format(
      "no function in the samples matches '{}' (see --all-frames and --full-names)", text));
}

void keep_groups_with(const std::vector<bool>& chosen, Section& section, Stacks& stacks) {
  std::erase_if(section.parts, [&](const Section& part) {
    return !any_frame(part, stacks,
                      [&](const StackFrame& frame) { return chosen[frame.function]; });
  });
  for (Section& part : section.parts) keep_groups_with(chosen, part, stacks);
}

void print_view(const ViewContext& context, const Section& section) {
  switch (context.options.view) {
    case View::kTree: return print_top_down(context, section);
    case View::kFlat: return print_flat(context, section);
    case View::kBottomUp: return print_bottom_up(context, section);
    case View::kCallers: return print_callers(context, section);
    case View::kLines: return print_lines(context, section);
    case View::kLevel: return print_level(context, section);
    case View::kSource: return print_source(context, section);
  }
}

void print_section(const ViewContext& context, const Section& section, const std::string& title,
                   std::uint64_t whole_ns) {
  Output& out = context.out;
  if (!title.empty()) {
    const std::string amount = fmt::format(": {}, {} of all", format_duration(section.weight_ns),
                                           format_share(section.weight_ns, whole_ns));
    out.print("\n{}\n", out.styled(Output::Style::kHeading,
                                   fit(title, out.room_after(amount.size())) + amount));
  } else if (context.options.by.empty()) {
    out.print("\n{}\n", out.styled(Output::Style::kHeading, "all: " + format_duration(whole_ns)));
  }
  if (section.parts.empty()) return print_view(context, section);

  Loss rest;
  for (const Section& part : section.parts) {
    if (static_cast<std::size_t>(&part - section.parts.data()) < context.options.max_groups) {
      print_section(context, part, title.empty() ? part.label : title + " / " + part.label,
                    whole_ns);
    } else {
      ++rest.count;
      rest.weight_ns += part.weight_ns;
    }
  }
  if (rest.count != 0) {
    out.print("\n{} not shown: {}, {} of all (see --groups)\n",
              format_count(rest.count, "more group"), format_duration(rest.weight_ns),
              format_share(rest.weight_ns, whole_ns));
  }
}

}  // namespace

void print_report(Output& out, const Selection& selection, const ReportOptions& options) {
  const Profile& profile = selection.profile();
  Section all = add_up(selection, options.by);
  Stacks stacks(profile, options.legibility.style());
  std::vector<bool> chosen;
  if (is_about_a_function(options.view) && all.weight_ns != 0) {
    chosen = choose_functions(all, stacks, options.function);
    keep_groups_with(chosen, all, stacks);
  }
  print_heading(out, selection);
  print_workers(out, selection);
  if (all.weight_ns == 0) {
    out.write(selection.is_everything() ? "\nThe recording has no samples.\n"
                                        : "\nNo sample passes the filters.\n");
  } else {
    SourceFiles sources(options.source_directories);
    print_section({out, stacks, options, chosen, sources}, all, "", all.weight_ns);
  }
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
