#include "annotations.hpp"

#include "table.hpp"

namespace fiberscope {
namespace {

// The most that any one may keep, if all together are to keep no more than `room`.
std::size_t fair_share(std::vector<std::size_t> wanted, std::size_t room) {
  std::ranges::sort(wanted);
  for (std::size_t i = 0; i < wanted.size(); room -= wanted[i++]) {
    const std::size_t share = room / (wanted.size() - i);
    if (wanted[i] > share) return share;
  }
  return SIZE_MAX;
}

void thin(std::vector<const Marker*>& markers, std::size_t most, const Profile& profile) {
  if (markers.size() <= most) return;
  // Multiples of the golden ratio break ties, and those below any bound are spread evenly.
  std::vector<std::tuple<std::uint64_t, std::uint64_t, const Marker*>> ranked;
  ranked.reserve(markers.size());
  for (const Marker* marker : markers) {
    ranked.emplace_back(~duration_ns(profile, *marker), ranked.size() * 0x9e3779b97f4a7c15, marker);
  }
  std::ranges::nth_element(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(most));
  markers.resize(most);
  for (std::size_t i = 0; i < most; ++i) markers[i] = std::get<2>(ranked[i]);
}

void thin(std::vector<Counter::Point>& points, std::size_t most) {
  if (points.size() <= most) return;
  const std::size_t stretch = points.size() / std::max<std::size_t>(1, most / 3) + 1;
  std::size_t kept = 1;
  for (std::size_t first = 1; first < points.size(); first += stretch) {
    const std::size_t last = std::min(first + stretch, points.size()) - 1;
    std::size_t least = last;
    std::size_t greatest = last;
    for (std::size_t i = first; i < last; ++i) {
      if (points[i].value < points[least].value) least = i;
      if (points[i].value > points[greatest].value) greatest = i;
    }
    for (std::size_t i = first; i <= last; ++i) {
      if (i == least || i == greatest || i == last) points[kept++] = points[i];
    }
  }
  points.resize(kept);
}

// Keys and values in turn, parted by tabs, of which printable() leaves no others.
std::string payload_of(const Marker* marker) {
  std::string text;
  for (const MarkerField& field : marker->fields) {
    text += printable(field.key) + '\t' + value_text(field) + '\t';
  }
  return text;
}

}  // namespace

Contexts::Contexts(const Profile& profile)
    : profile_(profile),
      with_phases_(has_phases(profile) || has_outsiders(profile)),
      grouper_(profile) {
  row_of(Tags());
}

std::uint32_t Contexts::tag_of(const Dimension& dimension, std::uint64_t value) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(dimensions_, dimension) - dimensions_.begin());
  if (index == dimensions_.size()) {
    dimensions_.push_back(dimension);
    tags_of_.emplace_back();
    tag_of(dimension, 0);
  }
  const auto [tag, is_new] =
      tags_of_[index].try_emplace(value, static_cast<std::uint32_t>(tags_.size()));
  if (is_new) tags_.push_back({index, value});
  return tag->second;
}

std::uint32_t Contexts::row_of(Tags tags) {
  const auto [row, is_new] =
      rows_.try_emplace(std::move(tags), static_cast<std::uint32_t>(contexts_.size()));
  if (is_new) contexts_.push_back(&row->first);
  return row->second;
}

std::uint32_t Contexts::row_of(const Sample& sample) {
  const bool foreign = with_phases_ && sample.worker && profile_.worker(*sample.worker).foreign;
  if (sample.label_set == 0 && !foreign) return 0;
  const auto [known, is_new] = known_.try_emplace(std::uint64_t{sample.label_set} * 2 + foreign);
  if (!is_new) return known->second;
  Tags tags;
  const auto add = [&](const Dimension& dimension, std::size_t depth = 0) {
    const std::uint64_t value = grouper_.value_of(dimension, sample, depth);
    if (value != 0) tags.push_back(tag_of(dimension, value));
  };
  const LabelSet& context = profile_.label_set(sample.label_set);
  for (std::size_t depth = 0; depth < context.zones.size(); ++depth) add(Dimension::kZone, depth);
  for (const auto& label : context.labels) add({Dimension::kLabel, label.first});
  if (with_phases_) add(Dimension::kPhase);
  return known->second = row_of(std::move(tags));
}

std::uint32_t Contexts::coarsen(std::uint32_t row) {
  Tags tags = *contexts_[row];
  std::erase_if(tags, [&](std::uint32_t tag) {
    const std::size_t dimension = tags_[tag].dimension;
    return dimensions_[dimension].kind == Dimension::kLabel &&
           tags_of_[dimension].size() - 1 > kMostValues;
  });
  return row_of(std::move(tags));
}

void Contexts::write(Json& json) const {
  write_table(json, "dimensions", dimensions_, [&](auto& table) {
    table.texts("name", [](const Dimension& dimension) {
      return dimension.kind == Dimension::kZone    ? "zone"
             : dimension.kind == Dimension::kPhase ? "phase"
                                                   : "label " + printable(dimension.key);
    });
    table.numbers("none", [&](const Dimension& dimension) {
      return tags_of_[static_cast<std::size_t>(&dimension - dimensions_.data())].at(0);
    });
  });
  write_table(json, "tags", tags_, [&](auto& table) {
    table.numbers("dimension", &Tag::dimension);
    table.texts("name",
                [&](Tag tag) { return grouper_.label(dimensions_[tag.dimension], tag.value); });
  });
  write_table(json, "contexts", contexts_, [](auto& table) {
    table.numbers("tags", [](const Tags* tags) { return tags->size(); });
  });
  Tags tagged;
  for (const Tags* tags : contexts_) tagged.insert(tagged.end(), tags->begin(), tags->end());
  write_table(json, "tagged", tagged, [](auto& table) { table.numbers("tag", std::identity()); });
}

Annotations::Annotations(const Selection& selection)
    : selection_(selection), profile_(selection.profile()), counters_(counters_of(selection)) {
  std::map<std::string_view, std::vector<const Marker*>> by_name;
  for (const Marker* marker : selection.markers()) by_name[marker->name].push_back(marker);
  std::vector<std::size_t> sizes;
  sizes.reserve(by_name.size());
  for (const auto& [name, markers] : by_name) sizes.push_back(counts_[name] = markers.size());
  const std::size_t most_markers = std::max<std::size_t>(1, fair_share(sizes, kMostMarkers));
  for (auto& [name, markers] : by_name) {
    thin(markers, most_markers, profile_);
    markers_.insert(markers_.end(), markers.begin(), markers.end());
  }
  // They point into one array, which is in order of time.
  std::ranges::sort(markers_);

  for (const Allocation* made : selection.allocations()) {
    if (selection.is_ever_live(*made) || selection.counts_as(Measure::kAllocated, *made)) {
      allocations_.push_back(made);
    }
  }

  sizes.clear();
  for (const Counter& counter : counters_) sizes.push_back(counter.points.size());
  const std::size_t most_values = fair_share(sizes, kMostCounterValues);
  for (Counter& counter : counters_) thin(counter.points, most_values);
  counters_thinned_ = most_values != SIZE_MAX;
}

void Annotations::number(Numbering<TaskId>& tasks, Numbering<WorkerId>& workers) const {
  const auto add = [&](const EventOrigin& origin) {
    tasks.add(origin.task);
    if (origin.worker) workers.add(*origin.worker);
  };
  for (const Marker* marker : markers_) {
    add(*marker);
    if (marker->end_worker) workers.add(*marker->end_worker);
  }
  for (const Allocation* made : allocations_) add(*made);
}

void Annotations::write_facts(Json& json) const {
  json.field("allMarkers", selection_.markers().size())
      .field("countersThinned", counters_thinned_)
      .field("mostLabelValues", Contexts::kMostValues)
      .field("skipped", profile_.skipped_ns);
}

void Annotations::write(Json& json, const Numbering<TaskId>& tasks,
                        const Numbering<WorkerId>& workers, CallTrees& trees,
                        Contexts& contexts) const {
  const auto write_origins = [&](auto& table) {
    table.numbers("task", [&](const EventOrigin* row) { return tasks.row_of(row->task); });
    table.numbers("worker", [&](const EventOrigin* row) { return workers.row_of(row->worker); });
    table.numbers("stack",
                  [&](const EventOrigin* row) { return trees.row_of(StackKey::of(*row)); });
    table.numbers("context",
                  [&](const EventOrigin* row) { return contexts.row_of(as_sample(*row)); });
  };
  std::unordered_map<std::string_view, std::size_t> kinds;
  for (const auto& entry : counts_) kinds.try_emplace(entry.first, kinds.size());
  write_table(json, "markerKinds", counts_, [](auto& table) {
    table.texts("name", [](const auto& entry) { return printable(entry.first); });
    table.numbers("count", [](const auto& entry) { return entry.second; });
  });
  write_table(json, "markers", markers_, [&](auto& table) {
    write_origins(table);
    table.numbers(
        "start", [&](const Marker* row) { return signed_time_ns(profile_, row->cycles); },
        Coding::kSteps);
    table.numbers("length", [&](const Marker* row) { return duration_ns(profile_, *row); });
    table.numbers("interval", [](const Marker* row) { return row->until.has_value(); });
    table.numbers("kind", [&](const Marker* row) { return kinds.at(row->name); });
    table.numbers("endWorker", [&](const Marker* row) { return workers.row_of(row->end_worker); });
    table.numbers("walked", [](const Marker* row) { return row->stack != StackId::kEmpty; });
    table.texts("payload", payload_of);
  });
  write_table(json, "allocations", allocations_, [&](auto& table) {
    write_origins(table);
    table.numbers(
        "start", [&](const Allocation* row) { return profile_.time_ns(row->cycles); },
        Coding::kSteps);
    table.numbers("earlier", [&](const Allocation* row) {
      return !selection_.counts_as(Measure::kAllocated, *row);
    });
    table.numbers("weight", &Allocation::weight_bytes);
    table.numbers("everLive", [&](const Allocation* row) { return selection_.is_ever_live(*row); });
  });
  write_frees(json);
  write_counters(json);
  // Of several processes, the others went on.
  const auto pauses = std::span(profile_.pauses)
                          .first(selection_.processes().size() == 1 ? profile_.pauses.size() : 0);
  write_table(json, "pauses", pauses, [](auto& table) {
    table.numbers("start", [](auto pause) { return pause.first; });
    table.numbers("end", [](auto pause) { return pause.second; });
  });
}

void Annotations::write_frees(Json& json) const {
  std::vector<std::pair<std::uint64_t, std::size_t>> frees;
  for (std::size_t row = 0; row < allocations_.size(); ++row) {
    const Allocation& made = *allocations_[row];
    // The page's time can run on to the end of a period, past a free that came after --to.
    if (made.free && !selection_.counts_as(Measure::kLive, made)) {
      frees.emplace_back(profile_.time_ns(made.free->cycles), row);
    }
  }
  std::ranges::sort(frees);
  write_table(json, "frees", frees, [](auto& table) {
    table.numbers(
        "time", [](auto free) { return free.first; }, Coding::kSteps);
    table.numbers(
        "allocation", [](auto free) { return free.second; }, Coding::kSteps);
  });
}

void Annotations::write_counters(Json& json) const {
  write_table(json, "counters", counters_, [&](auto& table) {
    table.texts("name", [&](const Counter& counter) { return counter_label(selection_, counter); });
    table.numbers("values", [](const Counter& counter) { return counter.points.size(); });
    table.numbers("end", &Counter::end_ns);
  });
  std::vector<Counter::Point> points;
  for (const Counter& counter : counters_) {
    points.insert(points.end(), counter.points.begin(), counter.points.end());
  }
  write_table(json, "values", points, [](auto& table) {
    table.numbers("time", &Counter::Point::time_ns, Coding::kSteps);
    table.reals("value", &Counter::Point::value);
  });
}

}  // namespace fiberscope
