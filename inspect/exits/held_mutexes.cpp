// A frame holds a mutex if, once it is resumed, it can unlock one that it has not locked since.
#include "inspect/held_mutexes.hpp"

#include "../code/evaluator.hpp"
#include "program_code.hpp"

namespace fiberscope::inspect {
namespace {

class UnlockSearch {
 public:
  explicit UnlockSearch(ProgramCode& program) : program_(program) {}

  // The value for SymbolTable::unlocks, if there is one.
  std::optional<std::uint64_t> after(Location frame) {
    const ModuleCode* code = program_.module(frame.module);
    if (code == nullptr) return std::nullopt;
    const Region region = code->region_of(frame.address);
    if (region.end - region.start > kLargestFunction) return std::nullopt;
    // A thread's innermost frame need not be at a call.
    const std::vector<Instruction> body = code->decode(region);
    const auto here = std::ranges::upper_bound(body, frame.address, {}, &Instruction::address);
    if (here == body.end()) return std::nullopt;
    const std::uint64_t call = first_use({frame.module, here->address}, 0).unlock;
    if (call == 0) return std::nullopt;

    return mutex_of(frame, body, call);
  }

 private:
  static constexpr std::uint64_t kLargestFunction = 32 << 10;

  struct Use {
    std::uint64_t unlock = 0;  // A call that unlocks, on some path with no lock before it.
    bool locks = false;
  };

  // From the argument of the unlock, or else from that of the only lock before the frame's call. A
  // guard's constructor has it in second place.
  std::uint64_t mutex_of(Location frame, const std::vector<Instruction>& body,
                         std::uint64_t unlock) {
    const CallingConvention& rules = program_.module(frame.module)->convention();
    Evaluator evaluator(rules);
    const auto constant_in = [&](std::size_t argument) {
      const Value value = evaluator[rules.arguments.at(argument)];
      return value.symbol == kModuleBase ? static_cast<std::uint64_t>(value.offset) : 0;
    };
    std::vector<std::uint64_t> locked;
    for (const Instruction& one : body) {
      if (one.address == unlock && constant_in(0) != 0) return constant_in(0);
      if (one.flow == Flow::kCall && one.end() <= frame.address &&
          use_by(frame.module, one, 0).locks) {
        const bool is_guard = evaluator[rules.arguments.front()].symbol == rules.sp;
        locked.push_back(constant_in(is_guard ? 1 : 0));
      }
      evaluator.run(one);
    }
    return locked.size() == 1 ? locked.front() : 0;
  }

  Use use_by(std::uint32_t module, const Instruction& call, int depth) {
    // Unoptimised, a guard's destructor is three calls from the C library.
    constexpr int kDeepest = 3;
    const Callee callee = program_.callee_of(module, call);
    std::string_view name = callee.import;
    if (callee.kind == Callee::kFunction) {
      const auto* symbol =
          program_.module(callee.function.module)->symbol_at(callee.function.address);
      if (symbol != nullptr) name = symbol->name;
    }
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    if (name == "pthread_mutex_unlock") return {call.address};
    if (name.starts_with("pthread_mutex_")) return {0, name.ends_with("lock")};
    if (callee.kind != Callee::kFunction || depth == kDeepest) return {};
    const auto [known, is_new] = functions_.try_emplace({callee.function, depth});
    if (is_new) known->second = first_use(callee.function, depth + 1);
    return {known->second.unlock != 0 ? call.address : 0, known->second.locks};
  }

  Use first_use(Location start, int depth) {
    // A callee that only locks or unlocks is short. A longer one is taken to undo what it does.
    const std::size_t most = depth == 0 ? kLargestFunction : 40;
    const ModuleCode& code = *program_.module(start.module);
    const Region region = code.region_of(start.address);
    Use use;
    std::set<std::uint64_t> seen;
    for (std::vector pending{start.address}; !pending.empty();) {
      const Instruction one = code.decode(pending.back());
      pending.pop_back();
      if (one.address >= region.end || !seen.insert(one.address).second) continue;
      if (seen.size() > most) return {};
      const bool stays =
          one.flow != Flow::kCall && one.target - region.start < region.end - region.start;
      if (stays) pending.push_back(one.target);
      const bool calls = one.flow == Flow::kCall || (one.flow == Flow::kJump && !stays);
      const Use inner = calls ? use_by(start.module, one, depth) : Use{};
      if (inner.unlock != 0) return inner;
      use.locks |= inner.locks;
      const bool ends = calls && program_.callee_of(start.module, one).kind >= Callee::kAborts;
      if (one.falls_through() && !inner.locks && !ends) pending.push_back(one.end());
    }
    // One that locks and unlocks again leaves things as they were.
    use.locks &= !std::ranges::any_of(code.decode(region), [&](const Instruction& one) {
      return depth != 0 &&
             (one.flow == Flow::kCall ||
              (one.flow == Flow::kJump &&
               one.target - region.start >= region.end - region.start)) &&
             use_by(start.module, one, depth).unlock != 0;
    });
    return use;
  }

  ProgramCode& program_;
  std::map<std::pair<Location, int>, Use> functions_;
};

}  // namespace

void find_held_mutexes(Profile& profile, const std::map<std::uint32_t, std::string>& files) {
  if (std::ranges::none_of(profile.waits,
                           [](const auto& wait) { return wait.second.owner.has_value(); })) {
    return;
  }
  ProgramCode program(profile, files);
  UnlockSearch search(program);
  std::vector<bool> visited(profile.nodes.size());
  std::set<Location> searched;
  for (const Sample& sample : profile.samples) {
    if (sample.state == SampleState::kRunning) continue;
    for (StackId id = sample.stack; id != StackId::kEmpty && !visited[static_cast<std::size_t>(id)];
         id = profile.node(id).caller) {
      visited[static_cast<std::size_t>(id)] = true;
      const Location frame = profile.node(id).location;
      if (!searched.insert(frame).second || program.is_of_runtime_library(frame.module)) continue;
      if (const auto mutex = search.after(frame)) profile.symbols.unlocks[frame] = *mutex;
    }
  }
}

}  // namespace fiberscope::inspect
