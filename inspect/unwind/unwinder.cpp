#include "unwinder.hpp"

#include <algorithm>

#include "stackwalk/lost_frame_pointer.hpp"

namespace fiberscope {
namespace {

namespace face = fiberscope_unwind;

static_assert(static_cast<int>(face::Root::kEntry) == static_cast<int>(RootFound::kEntry));

class FunctionReader final : public MemoryReader {
 public:
  explicit FunctionReader(const face::ReadMemory& read) : read_(read) {}
  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    return read_(address, out, size);
  }

 private:
  const face::ReadMemory& read_;
};

class OutsideUnwinder final : public face::Unwinder {
 public:
  OutsideUnwinder(const std::vector<face::CodeFile>& files, face::ReadMemory memory)
      : read_(std::move(memory)), code_(describe(files), reader_) {}

  face::Walked walk(const face::Registers& start, const face::ReadMemory& stack,
                    const face::Bounds& limits) override {
    const FunctionReader reader(stack);
    const StackMemory memory(reader, scratch_);
    const StackBounds bounds{{0, limits.high}, limits.entry_sp, {}, limits.estimated};
    Registers registers{.interrupted = start.interrupted};
    std::copy_n(start.others.begin(), std::min(start.others.size(), registers.values.size()),
                registers.values.begin());
    registers.values[processor::kPc] = start.pc;
    registers.values[processor::kSp] = start.sp;
    registers.values[processor::kFp] = start.fp;
    Walk walked = fiberscope::walk(code_, registers, bounds, memory, frames_);
    if (walked.end == WalkEnd::kMissingRegister && start.fp == 0) {
      registers.values[processor::kFp] =
          find_lost_frame_pointer(code_, walked.last_frame, bounds, memory, frames_);
      walked = fiberscope::walk(code_, registers, bounds, memory, frames_);
    }
    addresses_.resize(walked.depth);
    for (std::size_t index = 0; index < walked.depth; ++index) {
      addresses_[index] = frames_[index].address();
    }
    return {addresses_,
            static_cast<std::uint8_t>(walked.end),
            static_cast<face::Root>(walked.root),
            walked.root_sp,
            walked.returns_to,
            walked.met_unknown_code};
  }

  [[nodiscard]] bool follows_call(std::uint64_t pc) const override {
    return code_.follows_call(pc);
  }

 private:
  // A stack is told from others by its root, so a walk goes on past the depth that is recorded.
  static constexpr std::size_t kMostFrames = 65536;

  ModuleList describe(const std::vector<face::CodeFile>& files) {
    ModuleList modules;
    for (const face::CodeFile& file : files) {
      const auto module = describe_file(file.bytes, file.start);
      if (module == nullptr) continue;
      if (!file.extra_tables.empty()) {
        added_.add(module->code,
                   {{file.extra_tables, file.extra_tables_address}, file.extra_tables_address});
        module->added_tables = &added_;
      }
      modules.push_back(module);
    }
    return modules;
  }

  face::ReadMemory read_;
  FunctionReader reader_{read_};
  AddedTables added_;
  CodeMap code_;
  std::array<std::byte, 1024> scratch_{};
  std::vector<Frame> frames_{kMostFrames};
  std::vector<std::uint64_t> addresses_;
};

}  // namespace
}  // namespace fiberscope

#ifdef FIBERSCOPE_OTHER_PROCESSOR
#define FIBERSCOPE_MAKE_UNWINDER for_other_processor
#else
#define FIBERSCOPE_MAKE_UNWINDER for_this_processor
#endif

std::unique_ptr<fiberscope_unwind::Unwinder> fiberscope_unwind::FIBERSCOPE_MAKE_UNWINDER(
    const std::vector<CodeFile>& files, ReadMemory memory) {
  return std::make_unique<fiberscope::OutsideUnwinder>(files, std::move(memory));
}
