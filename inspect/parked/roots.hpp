// Tells the roots of true stacks from the ends of stale frames.
//
// Frames that returned long ago still unwind, up to whatever word has replaced a return address,
// and that looks like the word that a runtime plants above a task's first function. But nothing
// calls such a function, a runtime begins all its stacks alike, and stacks do not overlap.
#pragma once

#include "support.hpp"

namespace fiberscope::inspect {

class RootJudge {
 public:
  enum class Finding : std::uint8_t { kFalse, kInDoubt, kTrue };

  // `chosen` has one context for each stack. All must outlive this.
  RootJudge(CodeKnowledge& code, const Moment& moment, const StackSet& stacks,
            const ContextScan& scan, std::span<const Candidate> chosen);

  // For one of `chosen` whose walk found a root.
  [[nodiscard]] Finding judge(const Candidate& one) const;

 private:
  // The stacks that begin in the same way.
  struct Family {
    std::uint64_t mark = 0;     // kDeclared, or the planted address of code, or zero.
    bool is_certain = false;    // Unwind information, or the C library, says that it is a root.
    bool is_plausible = false;  // Nothing calls the first function of some stack of it.
    std::size_t held = 0;       // Its fibers that something points at,
    std::set<std::uint16_t> layouts;     // and the routines that parked them.
    std::uint64_t spacing = UINT64_MAX;  // The least distance between two of its roots.
  };
  struct Neighbour {
    std::uint64_t root_sp = 0;
    const Family* family = nullptr;  // Null for a stack that a thread is on.
  };
  static constexpr std::uint64_t kDeclared = 1;

  Family& family_of(StackSet::Index index);
  void note_inner_functions(const Stack& stack);
  bool can_begin_task(const Candidate& one);
  void place_neighbours(const ContextScan& scan);
  [[nodiscard]] static bool outweighs(const Family& one, const Family& other);
  [[nodiscard]] const Neighbour* enclosing(const Candidate& one, const Family& family) const;

  CodeKnowledge& code_;
  const Moment& moment_;
  const StackSet& stacks_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Family> families_;  // By mark, or by function.
  std::unordered_map<StackSet::Index, Family*> by_stack_;
  std::set<std::uint64_t> declared_;  // The functions whose unwind information marks a root.
  std::set<std::uint64_t> inner_frames_;
  std::set<std::uint64_t> inner_functions_;  // Those that some stack shows being called.
  std::vector<Neighbour> neighbours_;        // In order.
};

}  // namespace fiberscope::inspect
