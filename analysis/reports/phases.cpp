// Tables with a column for each phase.
#include <algorithm>
#include <array>
#include <set>

#include "../exports/tracks.hpp"
#include "analysis/json.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

// More would leave no room for names in a terminal. The other phases share one column.
constexpr std::size_t kMostColumns = 8;

struct PhaseRow {
  std::string name;
  std::uint64_t weight = 0;
  std::map<std::string_view, std::uint64_t> by_phase;

  void add(std::string_view phase, std::uint64_t more) {
    weight += more;
    by_phase[phase] += more;
  }
  void add(const PhaseRow& other) {
    for (const auto& [phase, more] : other.by_phase) add(phase, more);
  }
  [[nodiscard]] std::uint64_t in(std::string_view phase) const {
    const auto found = by_phase.find(phase);
    return found == by_phase.end() ? 0 : found->second;
  }
};
using Rows = std::vector<PhaseRow>;

// Heaviest first. A sample counts in each row that its key names.
template <typename KeyOf, typename NamesOf>
Rows tally(const Selection& selection, KeyOf key_of, NamesOf names_of) {
  std::map<std::string, PhaseRow> by_name;
  std::unordered_map<std::uint64_t, std::pair<Sample, PhaseRow>> by_key;
  for_each_sample(selection, [&](const Sample& sample) {
    const std::string_view phase = selection.profile().phase(sample.label_set, sample.worker);
    PhaseRow& row =
        is_overflow(sample)
            ? by_name[std::string(kOverflowLabel)]
            : by_key.try_emplace(key_of(sample), sample, PhaseRow()).first->second.second;
    row.add(phase.empty() ? kNoPhase : phase, selection.weight_of(sample).value);
  });
  for (const auto& [key, sum] : by_key) {
    for (const std::string& name : names_of(sum.first)) by_name[name].add(sum.second);
  }
  Rows rows;
  for (auto& [name, row] : by_name) rows.emplace_back(std::move(row)).name = name;
  std::ranges::stable_sort(rows, std::greater{}, &PhaseRow::weight);
  return rows;
}

Rows by(const Selection& selection, const Dimension& dimension) {
  Grouper grouper(selection.profile());
  const auto value_of = [&](const Sample& sample) { return grouper.value_of(dimension, sample); };
  return tally(selection, value_of, [&](const Sample& sample) {
    return std::array{grouper.label(dimension, value_of(sample))};
  });
}

// Of each stack's `depth` innermost functions.
Rows by_function(const Selection& selection, Stacks& stacks, std::size_t depth) {
  return tally(
      selection, [](const Sample& sample) { return StackKey::of(sample).packed(); },
      [&](const Sample& sample) {
        const auto frames = stacks.frames(StackKey::of(sample));
        std::set<std::string> names;
        for (const StackFrame& frame : frames.first(std::min(depth, frames.size()))) {
          names.insert(stacks.name(frame.function));
        }
        return names;
      });
}

struct Table {
  const char* key;
  const char* title;
  Rows rows;
  double least_percent = 0;
  std::size_t most = SIZE_MAX;
  bool overlaps = false;
};

PhaseRow sum_of(std::span<const PhaseRow> rows, std::string name) {
  PhaseRow sum{std::move(name)};
  for (const PhaseRow& row : rows) sum.add(row);
  return sum;
}

class PhaseTables {
 public:
  PhaseTables(Output& out, const Selection& selection)
      : out_(out),
        unit_(selection.unit()),
        states_(by(selection, Dimension::kState)),
        all_(sum_of(states_, "all")) {
    for (const auto& entry : all_.by_phase) phases_.push_back(entry.first);
    std::ranges::stable_sort(phases_, std::greater{}, [&](std::string_view phase) {
      return std::pair(phase == kNoPhase, all_.in(phase));
    });
  }

  void print_states() {
    print_titles("phases by state");
    for (const PhaseRow& row : states_) print_row(row);
    if (states_.size() != 1) print_row(all_);
  }

  // The rows that are too light, or too many, are added up in one.
  void print(const Table& table) {
    const Rows& rows = table.rows;
    const double least = static_cast<double>(all_.weight) * table.least_percent / 100;
    print_titles(table.title);
    std::size_t shown = 0;
    while (shown < std::min(rows.size(), table.most) &&
           static_cast<double>(rows[shown].weight) >= least) {
      print_row(rows[shown++]);
    }
    if (shown == rows.size() || table.overlaps) return;
    print_row(
        sum_of(std::span(rows).subspan(shown), fmt::format("[{} more]", rows.size() - shown)));
  }

  void write(std::span<const Table> tables, const Profile& profile) {
    Json json(out_);
    const auto write_row = [&](const PhaseRow& row) {
      json.object([&] {
        json.field("name", row.name).field("total", row.weight).key("phases").object([&] {
          for (const std::string_view phase : phases_) json.text_key(phase).value(row.in(phase));
        });
      });
    };
    const auto write_rows = [&](const char* name, const Rows& rows) {
      json.key(name).array([&] { std::ranges::for_each(rows, write_row); });
    };
    json.object([&] {
      json.field("unit", unit_ == Weight::Unit::kBytes ? "bytes" : "ns").key("all");
      write_row(all_);
      write_rows("states", states_);
      for (const Table& table : tables) write_rows(table.key, table.rows);
      write_warnings(json, profile);
    });
  }

 private:
  // `cell` is given a phase, or nothing for all that have no column.
  template <typename Cell>
  std::string line(std::string lead, Cell cell, std::string_view name) const {
    const auto add = [&](const std::string& text, std::size_t width) {
      lead.append(std::max<std::size_t>(width, 7) + 1 - count_characters(text), ' ') += text;
    };
    for (const std::string_view phase : columns())
      add(cell(phase), count_characters(title_of(phase)));
    if (phases_.size() > kMostColumns) add(cell(std::nullopt), 0);
    return lead + "  " + fit(printable(name), out_.room_after(count_characters(lead) + 2));
  }

  [[nodiscard]] std::span<const std::string_view> columns() const {
    return std::span(phases_).first(std::min(phases_.size(), kMostColumns));
  }
  static std::string title_of(std::string_view phase) { return fit(printable(phase), 14); }

  void print_titles(std::string_view title) {
    const auto cell = [](std::optional<std::string_view> phase) {
      return phase ? title_of(*phase) : "others";
    };
    const std::string lead =
        fmt::format("{:>7} {:>9}", "share", unit_ == Weight::Unit::kBytes ? "bytes" : "time");
    out_.print("\n{}\n", out_.styled(Style::kFaint, line(lead, cell, title)));
  }

  void print_row(const PhaseRow& row) {
    std::uint64_t others = row.weight;
    for (const std::string_view phase : columns()) others -= row.in(phase);
    const auto cell = [&](std::optional<std::string_view> phase) {
      return format_share(phase ? row.in(*phase) : others, row.weight);
    };
    const std::string lead = fmt::format("{:>7} {:>9}", format_share(row.weight, all_.weight),
                                         format_weight({row.weight, unit_}));
    out_.print("{}\n", line(lead, cell, row.name));
  }

  Output& out_;
  Weight::Unit unit_;
  Rows states_;
  PhaseRow all_;
  std::vector<std::string_view> phases_;
};

}  // namespace

void print_phase_shares(Output& out, const Selection& selection) {
  PhaseTables(out, selection).print_states();
}

void print_phases(Output& out, const Selection& selection, const ReportOptions& options) {
  PhaseTables tables(out, selection);
  Stacks stacks(selection.profile(), options.legibility.style());
  const std::array<Table, 4> all = {{
      {"functions", "function, self", by_function(selection, stacks, 1), options.least_percent},
      {"function_totals", "function, total", by_function(selection, stacks, SIZE_MAX),
       options.least_percent, SIZE_MAX, true},
      {"task_names", "task name", by(selection, Dimension::kTaskName), 0, options.max_groups},
      {"tasks", "task", by(selection, Dimension::kTask), 0, options.max_groups},
  }};
  if (options.json) return tables.write(all, selection.profile());
  print_heading(out, selection);
  tables.print_states();
  for (const Table& table : all) tables.print(table);
  out.write("\n");
  print_warnings(out, selection.profile());
  print_counts(out, selection.profile());
}

}  // namespace fiberscope
