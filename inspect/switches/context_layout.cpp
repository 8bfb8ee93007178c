#include "context_layout.hpp"

#include <algorithm>

namespace fiberscope::inspect {
namespace {

class ContextReader {
 public:
  using Place = ContextLayout::Place;

  ContextReader(const Listing& listing, const StraightRun& run, const SwitchShape& shape)
      : rules_(listing.convention()), run_(run), shape_(shape), evaluator_(rules_) {
    // A helper that is called on the arriving stack is handed the leaving stack pointer.
    std::size_t end = run.pivot + 1;
    while (end <= run.last && listing[end].flow != Flow::kCall) ++end;
    listing.run(evaluator_, run.first, end);
  }

  ContextLayout read() {
    if (!find_saved_sp()) return {};
    ContextLayout layout;
    if (record_) layout.record_offset = static_cast<std::int32_t>(record_->offset);
    layout.fp = place_of({rules_.fp});
    if (const auto label = own_label(); label && !shape_.resumes_at_return) {
      layout.pc = place_of(*label);
      layout.resumes_at = static_cast<std::uint64_t>(label->offset);
      layout.sp_offset = static_cast<std::int32_t>(evaluator_[rules_.sp].offset);
      return layout;
    }
    if (!run_.begins_at_entry) return {};
    const bool is_pushed = rules_.link == kUnknown;
    const Value return_address = evaluator_.return_address();
    const bool stays = is_pushed && evaluator_.load({rules_.sp}) == return_address;
    layout.pc = place_of(return_address);
    if (!layout.known() && stays) layout.pc = *place_at({rules_.sp});
    layout.sp_offset = static_cast<std::int32_t>((is_pushed ? 8 : 0) - saved_sp_.offset);
    layout.keeps_return_address =
        stays && shape_.kind == SwitchKind::kSwap && layout.pc.base == Place::kRecord;
    return layout;
  }

 private:
  bool find_saved_sp() {
    if (shape_.kind == SwitchKind::kSwap && !shape_.saved_by) {
      saved_sp_ = evaluator_[shape_.handed_in];
    }
    for (const Evaluator::Store& store : evaluator_.stores()) {
      const bool is_it = shape_.kind == SwitchKind::kSetjmp
                             ? store.address.symbol == rules_.arguments.front()
                             : store.by == shape_.saved_by;
      if (!is_it || store.value.symbol != rules_.sp) continue;
      saved_sp_ = store.value;
      record_ = store.address;
    }
    return saved_sp_.symbol == rules_.sp;
  }

  [[nodiscard]] std::optional<Place> place_at(Value address) const {
    if (address.symbol == rules_.sp) {
      return Place{Place::kStack, static_cast<std::int32_t>(address.offset - saved_sp_.offset)};
    }
    if (!record_ || address.symbol != record_->symbol) return std::nullopt;
    return Place{Place::kRecord, static_cast<std::int32_t>(address.offset - record_->offset)};
  }

  // A record is preferred, because it also says that the context is not a stale one.
  [[nodiscard]] Place place_of(Value value) const {
    Place found;
    for (const Evaluator::Store& store : evaluator_.stores()) {
      const auto place = store.value == value ? place_at(store.address) : std::nullopt;
      if (place && place->base > found.base) found = *place;
    }
    return found;
  }

  // An address in the routine's own module that it saves, to be resumed at.
  [[nodiscard]] std::optional<Value> own_label() const {
    const auto found = std::ranges::find_if(evaluator_.stores(), [&](const auto& store) {
      return store.value.symbol == kModuleBase && place_at(store.address);
    });
    return found != evaluator_.stores().end() ? std::optional(found->value) : std::nullopt;
  }

  const CallingConvention& rules_;
  const StraightRun& run_;
  const SwitchShape& shape_;
  Evaluator evaluator_;
  Value saved_sp_;
  std::optional<Value> record_;  // The address that it is stored at.
};

}  // namespace

ContextLayout context_layout(const Listing& listing, const StraightRun& run,
                             const SwitchShape& shape) {
  if (shape.kind != SwitchKind::kSwap && shape.kind != SwitchKind::kSetjmp) return {};
  return ContextReader(listing, run, shape).read();
}

}  // namespace fiberscope::inspect
