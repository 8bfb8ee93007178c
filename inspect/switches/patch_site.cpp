#include "patch_site.hpp"

#include <algorithm>

namespace fiberscope::inspect {
namespace {

// Why a place will not do. Empty if it will.
using Refusal = std::string_view;

class SiteChooser {
 public:
  SiteChooser(const ModuleCode& code, const Listing& listing, const StraightRun& run,
              const SwitchShape& shape)
      : code_(code), listing_(listing), run_(run), shape_(shape), rules_(listing.convention()) {}

  [[nodiscard]] SwitchSite choose() const {
    const Region& region = listing_.region();
    const bool is_copy = shape_.kind == SwitchKind::kCopy;
    const SwitchSite blank{
        .start = region.has_unwind_info || is_copy ? region.start : listing_[run_.first].address,
        .end = is_copy ? region.end : listing_[run_.last].end(),
        .address = listing_[run_.pivot].address,
        .kind = shape_.kind};
    SwitchSite site = blank;
    if (is_copy || shape_.kind == SwitchKind::kSetjmp) {
      site.at_entry = true;
      std::size_t index = is_copy ? 0 : run_.first;
      while (listing_[index].is_landing_pad) ++index;
      site.refusal = !is_copy || region.is_function ? displace(index, site)
                                                    : "it is not known where the function begins";
      return site;
    }

    Refusal first_refusal;
    for (std::size_t index = first_of_block(); index <= run_.pivot; ++index) {
      if (listing_[index].is_landing_pad || listing_.may_be_skipped(index)) continue;
      site = blank;
      Refusal refusal = describe(index, site);
      if (refusal.empty()) refusal = displace(index, site);
      if (refusal.empty()) return site;
      if (first_refusal.empty()) first_refusal = refusal;
      // From here on, another thread may resume the leaving task.
      if (listing_[index].address == shape_.saved_by) break;
    }
    site = blank;
    site.refusal = first_refusal;
    return site;
  }

 private:
  [[nodiscard]] bool ends_block(std::size_t index) const {
    return listing_[index].flow != Flow::kNext && !listing_.is_skip(index);
  }

  // Whoever passes a place in the block reaches the pivot, and the other way round.
  [[nodiscard]] std::size_t first_of_block() const {
    std::size_t index = run_.pivot;
    while (index > run_.first && !listing_.is_joined(index) && !ends_block(index - 1)) --index;
    return index;
  }

  [[nodiscard]] std::size_t last_of_block() const {
    std::size_t index = run_.pivot;
    while (index < run_.last && !ends_block(index)) ++index;
    return index;
  }

  [[nodiscard]] bool is_as_at_entry(std::size_t index) const {
    if (!run_.begins_at_entry || first_of_block() != run_.first) return false;
    Evaluator prologue(rules_);
    listing_.run(prologue, run_.first, index);
    const Value link = rules_.link != kUnknown ? prologue[rules_.link] : prologue.load({rules_.sp});
    return prologue[rules_.sp] == Value{rules_.sp} && prologue[rules_.fp] == Value{rules_.fp} &&
           link == prologue.return_address();
  }

  Refusal describe_saving(const Evaluator& evaluator, SwitchSite& site) const {
    std::optional<Value> saved;
    if (!shape_.saved_by) saved = evaluator[shape_.handed_in];
    for (const Evaluator::Store& store : evaluator.stores()) {
      if (store.by != shape_.saved_by || store.value.symbol != rules_.sp) continue;
      saved = store.value;
      site.saved_in = evaluator.path_to(store.address);
    }
    if (!saved || saved->symbol != rules_.sp) return "it saves one task and resumes the next apart";
    site.saved_sp_offset = saved->offset;
    // A record tells tasks apart only if each has its own.
    const auto record_of = [](ValuePath path) { return path.offsets[path.loads--] = 0, path; };
    if (site.to_sp.loads != 0 && site.saved_in == record_of(site.to_sp)) site.saved_in = {};
    return {};
  }

  Refusal describe(std::size_t index, SwitchSite& site) const {
    const bool has_unwind_info = listing_.region().has_unwind_info;
    // An unwind entry may be that of a function's cold part, which is entered by a jump.
    site.at_entry = is_as_at_entry(index) && (shape_.resumes_at_return || !has_unwind_info);
    if (!site.at_entry && !has_unwind_info) return "its caller cannot be found from inside it";
    site.resumes_at_return = site.at_entry && shape_.resumes_at_return;

    const std::size_t last = last_of_block();
    for (std::size_t at = index; at <= last; ++at) {
      if (listing_[at].reads_vectors) return "it carries values in vector registers";
    }
    Evaluator evaluator(rules_);
    const bool ends_in_call = listing_[last].flow == Flow::kCall;
    listing_.run(evaluator, index, ends_in_call ? last : last + 1);
    const Value new_sp = evaluator[rules_.sp];
    site.to_sp = evaluator.path_to({new_sp.symbol});
    if (!site.to_sp.known() || new_sp.symbol == rules_.sp) {
      return "it computes the stack pointer in a way that is not understood";
    }
    site.arrival_offset = new_sp.offset + shape_.popped_after_call;
    if (shape_.calls_on_top && last == run_.last) {
      const bool is_pushed = rules_.link == kUnknown;
      site.to_pc = evaluator.path_to(is_pushed ? evaluator.load(new_sp) : evaluator[rules_.link]);
      if (is_pushed) site.arrival_offset += 8;
    } else if (listing_[last].goes_to_register()) {
      site.to_pc = evaluator.path_to(evaluator.destination());
    }
    // A new task's first push is below its top.
    if (shape_.kind == SwitchKind::kLaunch) site.arrival_offset = std::min(new_sp.offset, 0L);
    return shape_.kind == SwitchKind::kSwap ? describe_saving(evaluator, site) : Refusal{};
  }

  Refusal displace(std::size_t first, SwitchSite& site) const {
    site.address = listing_[first].address;
    std::size_t size = 0;
    for (std::size_t index = first; size < rules_.jump_size; ++index) {
      if (index == listing_.size() || listing_[index].flow != Flow::kNext ||
          !listing_[index].is_movable ||
          (listing_[index].relative_at != 0 && site.relative_at != 0)) {
        return "it has no room for a jump";
      }
      // Its own last jump is not that of a `switch` statement.
      const bool may_be_a_case =
          !site.at_entry &&
          listing_.computed_jumps() > (listing_[run_.last].flow == Flow::kJump ? 1U : 0U);
      if (index != first &&
          (listing_.is_joined(index) || listing_.is_branched_to(index) || may_be_a_case)) {
        return "other code may jump into the middle of it";
      }
      if (listing_[index].relative_at != 0) {
        site.relative_at = static_cast<std::uint8_t>(size + listing_[index].relative_at);
      }
      size += listing_[index].size;
    }
    site.displaced_size = static_cast<std::uint8_t>(size);
    std::ranges::copy(code_.bytes_at(site.address).bytes.first(size), site.displaced.begin());
    return {};
  }

  const ModuleCode& code_;
  const Listing& listing_;
  const StraightRun& run_;
  const SwitchShape& shape_;
  const CallingConvention& rules_;
};

}  // namespace

SwitchSite choose_site(const ModuleCode& code, const Listing& listing, const StraightRun& run,
                       const SwitchShape& shape) {
  return SiteChooser(code, listing, run, shape).choose();
}

}  // namespace fiberscope::inspect
