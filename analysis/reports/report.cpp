#include <algorithm>
#include <future>

#include "analysis/names.hpp"
#include "analysis/source_files.hpp"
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
      chosen[function] =
          shown[function] && (pattern.*test)(stacks.name(function), stacks.is_verbatim(function));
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
    case View::kPhases: break;
  }
}

std::string describe(const ViewContext& context, Amount amount) {
  if (!context.of_bytes) return format_duration(amount.weight);
  return fmt::format("{} in about {} allocation{}", format_bytes(amount.weight),
                     format_estimate(amount.count), amount.count < 1.5 ? "" : "s");
}

void print_section(const ViewContext& context, const Section& section, const std::string& title,
                   std::uint64_t whole) {
  Output& out = context.out;
  if (!title.empty()) {
    const std::string amount = fmt::format(": {}, {} of all", describe(context, section.amount),
                                           format_share(section.amount.weight, whole));
    out.print("\n{}\n",
              out.styled(Style::kHeading, fit(title, out.room_after(amount.size())) + amount));
  }
  if (section.parts.empty()) return print_view(context, section);

  const std::size_t shown = std::min(section.parts.size(), context.options.max_groups);
  for (const Section& part : std::span(section.parts).first(shown)) {
    print_section(context, part, title.empty() ? part.label : title + " / " + part.label, whole);
  }
  if (shown == section.parts.size()) return;
  Amount rest;
  for (const Section& part : std::span(section.parts).subspan(shown)) rest += part.amount;
  out.print("\n{} not shown: {}, {} of all (see --groups)\n",
            format_count(section.parts.size() - shown, "more group"), describe(context, rest),
            format_share(rest.weight, whole));
}

std::string title_of_all(const Selection& selection) {
  const Filter& filter = selection.filter();
  if (filter.measure != Measure::kLive) return selection.is_of_bytes() ? "allocated" : "all";
  const std::string live = selection.end_ns() < selection.profile().duration_ns()
                               ? "live at " + format_duration(filter.to_ns)
                               : "live at the end";
  return filter.from_ns == 0 ? live : live + ", allocated since " + format_duration(filter.from_ns);
}

std::string why_empty(const Selection& selection) {
  if (selection.is_of_bytes()) {
    return fmt::format("{}: nothing that was sampled{}.", title_of_all(selection),
                       selection.is_everything() ? "" : " and passes the filters");
  }
  return selection.is_everything() ? "The recording has no samples."
                                   : "No sample passes the filters.";
}

}  // namespace

void print_report(Output& out, const Selection& selection, const ReportOptions& options) {
  if (options.view == View::kPhases) return print_phases(out, selection, options);
  const Profile& profile = selection.profile();
  Grouping by = options.by;
  if (selection.is_of_bytes()) std::erase(by, Dimension(Dimension::kState));
  // Another view or grouping answers a question that the reader already has.
  std::future<Overview> overview;
  if (options.view == View::kTree && options.by == ReportOptions().by && !selection.is_of_bytes()) {
    overview = std::async([&] { return overview_of(selection, options.legibility.more_plumbing); });
  }
  Section all = add_up(selection, by);
  Stacks stacks(profile, options.legibility.style());
  std::vector<bool> chosen;
  if (is_about_a_function(options.view) && all.amount.weight != 0) {
    chosen = choose_functions(all, stacks, options.function);
    keep_groups_with(chosen, all, stacks);
  }
  const auto print_details = [&] {
    if (!selection.is_of_bytes()) print_workers(out, selection);
    if (all.amount.weight == 0) {
      out.print("\n{}\n", why_empty(selection));
    } else {
      if (has_phases(profile) && !selection.is_of_bytes()) print_phase_shares(out, selection);
      SourceFiles sources(options.source_directories);
      const ViewContext context{out, stacks, options, chosen, sources, selection.is_of_bytes()};
      if (by.empty() || selection.is_of_bytes()) {
        out.print("\n{}\n", out.styled(Style::kHeading, title_of_all(selection) + ": " +
                                                            describe(context, all.amount)));
      }
      print_section(context, all, "", all.amount.weight);
    }
    out.write("\n");
    print_warnings(out, profile);
    print_counts(out, profile);
  };
  print_heading(out, selection);
  if (!overview.valid()) return print_details();
  // The overview comes first, but is made beside the rest.
  const std::string details = out.captured(print_details);
  print_overview(out, overview.get(), options.read_from, profile.is_one_moment());
  out.write(details);
}

}  // namespace fiberscope
