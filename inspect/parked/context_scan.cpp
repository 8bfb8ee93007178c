#include "context_scan.hpp"

#include <bit>

#include "free_chunks.hpp"

namespace fiberscope::inspect {
namespace {

// Says of nearly every word, with one look at a small table, that it is no address of code.
class CodeFilter {
 public:
  explicit CodeFilter(const Modules& modules) {
    for (const LoadedModule* module : modules.loaded()) {
      const ModuleInfo& info = module->info;
      for (std::uint64_t part = info.code_low >> kShift; part <= info.code_high >> kShift; ++part) {
        has_code_[part % has_code_.size()] = true;
      }
      low_ = std::min(low_, info.code_low);
      high_ = std::max(high_, info.code_high);
    }
  }
  [[nodiscard]] bool may_be_code(std::uint64_t word) const {
    return word - low_ <= high_ - low_ && has_code_[(word >> kShift) % has_code_.size()];
  }

 private:
  static constexpr unsigned kShift = 16;
  std::array<bool, 65536> has_code_{};
  std::uint64_t low_ = UINT64_MAX;
  std::uint64_t high_ = 0;
};

// The same for the addresses in a set.
class KeyFilter {
 public:
  explicit KeyFilter(const std::vector<Context>& sorted)
      : bits_(std::bit_ceil(sorted.size())),
        low_(sorted.front().key()),
        span_(sorted.back().key() - low_) {
    for (const Context& context : sorted) bits_[word_of(context.key())] |= bits_of(context.key());
  }
  [[nodiscard]] bool may_have(std::uint64_t key) const {
    return key - low_ <= span_ && (~bits_[word_of(key)] & bits_of(key)) == 0;
  }

 private:
  // Neighbours share a word, so that pointers into one region stay in the processor's cache.
  [[nodiscard]] std::size_t word_of(std::uint64_t key) const {
    return mix(0, key >> 14) & (bits_.size() - 1);
  }
  static std::uint64_t bits_of(std::uint64_t key) {
    const std::uint64_t hash = mix(0, key);
    return std::uint64_t{1} << (hash >> 17) % 64 | std::uint64_t{1} << (hash >> 11) % 64;
  }

  std::vector<std::uint64_t> bits_;
  std::uint64_t low_;
  std::uint64_t span_;
};

class ContextScanner {
 public:
  ContextScanner(const Modules& modules, Calls& calls, Routines& routines, StackSet& stacks)
      : modules_(modules),
        target_(modules.target()),
        abi_(*target_.identity().abi),
        calls_(calls),
        routines_(routines),
        stacks_(stacks),
        reader_(modules, routines),
        code_(modules) {}

  void find_contexts(std::uint64_t address, Words words) {
    reader_.use({address, std::as_bytes(words)});
    const std::uint64_t mask = abi_.code_address_mask;
    for (const std::uint64_t& word : words) {
      if (word == 0) continue;
      const std::uint64_t at = address + 8 * static_cast<std::uint64_t>(&word - words.data());
      if (code_.may_be_code(word & mask)) {
        for (const Routines::Resume resume : routines_.resumes_at(word & mask)) {
          consider(at, resume);
        }
      }
      const std::uint64_t pc = reader_.unmangle(word) & mask;
      if (code_.may_be_code(pc) && modules_.at(pc) != nullptr && calls_.callee_before(pc)) {
        consider(at, {routines_.c_setjmp()});
      }
    }
    reader_.use({});
    free_.look_in(target_, address, words);
  }

  ContextScan find_pointers(const std::function<bool()>& is_cancelled) && {
    // More only say the same again.
    constexpr std::uint8_t kMostPointers = 16;
    std::vector<Context>& contexts = found_.contexts;
    std::erase_if(contexts, [&](const Context& context) { return free_.contain(context.sp); });
    if (contexts.empty()) return {};
    std::ranges::sort(contexts, {}, &Context::key);
    const KeyFilter filter(contexts);
    std::vector<std::uint8_t> counts(contexts.size());
    target_.scan([&](std::uint64_t address, Words words) {
      for (const std::uint64_t& word : words) {
        if (!filter.may_have(word)) continue;
        const std::uint64_t at = address + 8 * static_cast<std::uint64_t>(&word - words.data());
        for (auto context = std::ranges::lower_bound(contexts, word, {}, &Context::key);
             context != contexts.end() && context->key() == word; ++context) {
          const auto index = static_cast<std::uint32_t>(context - contexts.begin());
          if (counts[index] == kMostPointers) continue;
          ++counts[index];
          found_.pointers.push_back({at, index});
        }
      }
      return !is_cancelled();
    });
    keep_walked(counts);
    return std::move(found_);
  }

 private:
  static constexpr StackSet::Index kNotWalked = UINT32_MAX;

  // The word at `at` is an address at which a task might go on.
  void consider(std::uint64_t at, Routines::Resume resume) {
    Context context = reader_.context_at(at, resume);
    context.stack = kNotWalked;
    // An ordinary frame has a return address beside a pointer to its caller's frame.
    constexpr std::uint64_t kNearbyFrames = 64 << 10;
    if (context.record != 0 && (context.sp % 8 != 0 || target_.mapping_at(context.sp).high == 0 ||
                                (resume.is_guess && context.sp - at < kNearbyFrames))) {
      return;
    }
    // Most guesses are ordinary frames, and are not worth a walk until something points at them.
    if ((context.is_guess && context.record == 0) || walk(context)) {
      found_.contexts.push_back(context);
    }
  }

  bool walk(Context& context) {
    if (!reader_.walk(context, stack_)) return false;
    context.stack = stacks_.intern(stack_);
    if (context.stack == is_consistent_.size()) {
      is_consistent_.push_back(calls_.is_consistent(stack_) && !routines_.runs_past_switch(stack_));
    }
    return is_consistent_[context.stack];
  }

  // Walks the guesses that something points at, and leaves out the other guesses.
  void keep_walked(const std::vector<std::uint8_t>& pointer_counts) {
    std::vector<Context>& contexts = found_.contexts;
    std::vector<std::uint32_t> moved_to(contexts.size(), kNotWalked);
    std::uint32_t kept = 0;
    for (std::size_t index = 0; index < contexts.size(); ++index) {
      Context context = contexts[index];
      if (context.stack == kNotWalked) {
        if (pointer_counts[index] == 0) continue;
        if (routines_.resumes_at(reader_.saved_pc(context)).empty() || !walk(context)) continue;
      }
      moved_to[index] = kept;
      contexts[kept++] = context;
    }
    contexts.resize(kept);
    for (ContextScan::Pointer& pointer : found_.pointers)
      pointer.context = moved_to[pointer.context];
    std::erase_if(found_.pointers,
                  [](const auto& pointer) { return pointer.context == kNotWalked; });
  }

  const Modules& modules_;
  const Target& target_;
  const Abi& abi_;
  Calls& calls_;
  Routines& routines_;
  StackSet& stacks_;
  ContextReader reader_;
  CodeFilter code_;
  FreeChunks free_;
  Stack stack_;
  std::vector<bool> is_consistent_;  // By stack.
  ContextScan found_;
};

}  // namespace

ContextScan scan_for_contexts(const Modules& modules, Calls& calls, Routines& routines,
                              StackSet& stacks, const std::function<bool()>& is_cancelled) {
  ContextScanner scanner(modules, calls, routines, stacks);
  modules.target().scan([&](std::uint64_t address, Words words) {
    scanner.find_contexts(address, words);
    return !is_cancelled();
  });
  return std::move(scanner).find_pointers(is_cancelled);
}

}  // namespace fiberscope::inspect
