#include "stack_walker.hpp"

#include <cstring>

#include "stackwalk/walk.hpp"

namespace fiberscope::inspect {
namespace {

// The unwinder reads from this far below the word that it wants, and then as much as it can get.
constexpr std::size_t kLookBehind = 128;

static_assert(static_cast<int>(WalkEnd::kMissingRegister) ==
              static_cast<int>(StackEnd::kMissingRegister));

}  // namespace

StackWalker::StackWalker(const Modules& modules) : modules_(modules) {
  reader_ = [this](std::uint64_t address, void* out, std::size_t size) {
    if (const std::size_t count = read(address, out, size); count != 0) return count;
    // The page below that word may be one that was never touched, or the stack's guard.
    const bool is_below_copy = copy_.is_all && address < copy_.address;
    const std::uint64_t gap = is_below_copy ? copy_.address - address : -address % 4096;
    if (gap > 2 * kLookBehind || gap >= size) return std::size_t{0};
    std::memset(out, 0, gap);
    const std::size_t rest = read(address + gap, static_cast<char*>(out) + gap, size - gap);
    return rest == 0 ? 0 : gap + rest;
  };
}

std::size_t StackWalker::read(std::uint64_t address, void* out, std::size_t size) const {
  const std::uint64_t into = address - copy_.address;
  const std::size_t count =
      into < copy_.bytes.size() ? std::min(size, copy_.bytes.size() - into) : 0;
  if (!copy_.is_all && count < std::min(size, kLookBehind)) {
    return modules_.target().read(address, out, size);
  }
  if (count != 0) std::memcpy(out, &copy_.bytes[into], count);
  return count;
}

std::optional<std::uint64_t> StackWalker::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  return read(address, &word, sizeof word) == sizeof word ? std::optional(word) : std::nullopt;
}

// For a thread that has just called through a null or a wild pointer.
std::optional<Registers> StackWalker::caller_of_bad_address(const Registers& start) const {
  const Target& target = modules_.target();
  if (!start.interrupted || modules_.at(start.pc) != nullptr ||
      target.mapping_at(start.pc).high != 0) {
    return std::nullopt;
  }
  constexpr std::size_t kLinkRegister = 30;
  const bool pushes = target.identity().abi == &kX86Abi;
  const Registers caller{pushes ? word_at(start.sp).value_or(0) : start.others[kLinkRegister],
                         start.sp + (pushes ? 8 : 0), start.fp};
  return modules_.unwinder().follows_call(caller.pc) ? std::optional(caller) : std::nullopt;
}

std::uint64_t StackWalker::walk(const Registers& start, Stack& stack, const Bounds& bounds) {
  if (const auto caller = caller_of_bad_address(start)) {
    const std::uint64_t root_sp = walk(*caller, stack, bounds);
    stack.frames.insert(stack.frames.begin(), start.pc);
    return root_sp;
  }
  const fiberscope_unwind::Walked walked = modules_.unwinder().walk(start, reader_, bounds);
  stack.frames.assign(walked.frames.begin(), walked.frames.end());
  stack.end = static_cast<StackEnd>(walked.end);
  stack.root = walked.root;
  stack.returns_to = walked.returns_to;
  met_unknown_code_ |= walked.met_unknown_code;
  // A return address into a module whose file is missing only looks as if it followed no call.
  const LoadedModule* beyond = modules_.at(walked.returns_to);
  if (beyond != nullptr && beyond->code == nullptr) {
    stack.frames.push_back(std::exchange(stack.returns_to, 0) - 1);
    stack.end = StackEnd::kNoUnwindInfo;
    stack.root = Root::kNo;
  }
  return stack.root != Root::kNo ? walked.root_sp : 0;
}

std::optional<std::size_t> owner_of_stack(const Target& target,
                                          std::span<const ThreadState> threads, Root root,
                                          std::uint64_t root_sp) {
  // Between a thread's anchor and its root lie its thread-local variables, or the pointers to the
  // program's arguments. A fiber's stack in the same mapping is either above them or much deeper.
  constexpr std::uint64_t kMostThreadData = std::uint64_t{1} << 20;
  if (root != Root::kDeclared) return std::nullopt;
  std::optional<std::size_t> nearest;
  for (std::size_t index = 0; index < threads.size(); ++index) {
    const std::uint64_t anchor = threads[index].anchor;
    if (anchor - root_sp < kMostThreadData && (!nearest || anchor < threads[*nearest].anchor)) {
      nearest = index;
    }
  }
  // A stack that was mapped after the list was read is in no known mapping.
  const AddressRange mapping = nearest ? target.mapping_at(root_sp) : AddressRange{};
  return mapping.high == 0 || mapping.contains(threads[*nearest].anchor) ? nearest : std::nullopt;
}

}  // namespace fiberscope::inspect
