// Walks of a child's stack, with unwind tables from the files on disk. The child, target.c, notes
// each of its return addresses as it goes down.
#include <gmock/gmock.h>
#include <sys/uio.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "stackwalk/walk.hpp"
#include "support/process.hpp"

namespace fiberscope::test {
namespace {

class ProcessMemory final : public MemoryReader {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}

  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    const iovec local{out, size};
    const iovec remote{reinterpret_cast<void*>(address), size};
    return static_cast<std::size_t>(
        std::max<ssize_t>(0, process_vm_readv(pid_, &local, 1, &remote, 1, 0)));
  }

 private:
  pid_t pid_;
};

// Like a core file, it holds the stack and none of the code.
class SavedMemory final : public MemoryReader {
 public:
  SavedMemory(const MemoryReader& from, AddressRange range)
      : range_(range), bytes_(range.high - range.low) {
    EXPECT_EQ(from.read_some(range.low, bytes_.data(), bytes_.size()), bytes_.size());
  }

  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    if (!range_.contains(address)) return 0;
    size = std::min(size, range_.high - address);
    std::memcpy(out, &bytes_[address - range_.low], size);
    return size;
  }

 private:
  AddressRange range_;
  std::vector<std::byte> bytes_;
};

std::span<const std::uint8_t> bytes_of(const std::string& text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

class OtherProcess : public testing::Test {
 protected:
  OtherProcess() {
    std::istringstream line(child_->await_output("\n"));
    line >> std::hex >> sp_ >> fp_ >> main_returns_to_;
    for (std::uintptr_t address = 0; line >> address;) known_.push_back(address);
    read_mappings();
  }

  // Checks the frames, and returns the rest of the result.
  Walk expect_known_stack(const MemoryReader& memory, const StackBounds& bounds) {
    const auto code = std::make_unique<CodeMap>(modules_, memory);
    std::array<std::byte, 1024> scratch{};  // Smaller than the child's largest frame.
    std::array<Frame, 64> frames{};
    Walk walked;
    for (const char* rules : {"from the tables", "from the cache"}) {
      SCOPED_TRACE(rules);
      walked = walk(*code, Registers::at(ReturnAddress{known_.at(0)}, sp_, fp_), bounds,
                    StackMemory(memory, scratch), frames);
      std::vector<std::uintptr_t> seen(walked.depth);
      for (std::size_t i = 0; i < seen.size(); ++i) seen[i] = frames.at(i).address() + 1;
      EXPECT_EQ(walked.end, WalkEnd::kRoot);
      // The C library's frames lie between the two, and their number is its own affair.
      EXPECT_THAT(seen, testing::Contains(main_returns_to_));
      seen.resize(known_.size());
      EXPECT_EQ(seen, known_);
    }
    return walked;
  }

  std::optional<Process> child_{std::in_place, Words{built("unwind-target")}};
  const ProcessMemory live_{child_->pid()};
  AddressRange stack_;

 private:
  void read_mappings() {
    std::istringstream maps(read_file("/proc/" + std::to_string(child_->pid()) + "/maps"));
    std::map<std::string, std::uintptr_t> starts;
    for (std::string line; std::getline(maps, line);) {
      AddressRange range;
      char dash = 0;
      std::string permissions;
      std::uintptr_t offset = 0;
      std::istringstream(line) >> std::hex >> range.low >> dash >> range.high >> permissions >>
          offset;
      if (range.contains(sp_)) stack_ = range;
      const std::size_t path = line.find('/');
      if (path != std::string::npos) starts.try_emplace(line.substr(path), range.low - offset);
    }
    for (const auto& [path, start] : starts) {
      if (!std::filesystem::is_regular_file(path)) continue;
      const auto file = std::make_shared<const std::string>(read_file(path));
      if (const auto module = describe_file(bytes_of(*file), start)) {
        module->storage = file;
        modules_.push_back(module);
      }
    }
  }

  std::uintptr_t sp_ = 0;
  std::uintptr_t fp_ = 0;
  std::uintptr_t main_returns_to_ = 0;
  std::vector<std::uintptr_t> known_;  // Leaf first.
  ModuleList modules_;
};

TEST_F(OtherProcess, IsUnwoundWhileItLives) { expect_known_stack(live_, {stack_}); }

// Within estimated bounds the walk also reads instructions, which only the files have by then.
TEST_F(OtherProcess, IsUnwoundFromACopyOfItsStackOnceItIsGone) {
  const SavedMemory saved(live_, stack_);
  child_.reset();
  const Walk walked = expect_known_stack(saved, {.range = stack_, .estimated = true});
  EXPECT_EQ(walked.root, RootFound::kDeclared);
}

TEST(ModuleFromAFile, IsRefusedOrKeptWithinTheBytesThatThereAre) {
  const std::string whole = read_file(built("unwind-target"));
  constexpr std::uintptr_t kStart = 0x7000'0000;
  EXPECT_EQ(describe_file(bytes_of(whole.substr(0, sizeof(ElfW(Ehdr)))), kStart), nullptr);
  std::string foreign = whole;
  foreign[offsetof(ElfW(Ehdr), e_machine)] = EM_MIPS;
  EXPECT_EQ(describe_file(bytes_of(foreign), kStart), nullptr);

  for (std::size_t size = 0; size < whole.size(); size += 61) {
    const auto part = bytes_of(whole).first(size);
    const auto module = describe_file(part, kStart);
    if (module == nullptr) continue;
    for (const auto bytes : {module->code_bytes, module->tables.image.rest()}) {
      ASSERT_TRUE(bytes.empty() || &bytes.back() <= &part.back()) << size;
    }
  }
}

}  // namespace
}  // namespace fiberscope::test
