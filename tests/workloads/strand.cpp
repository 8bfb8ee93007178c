#include "workloads/strand.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <boost/context/fiber.hpp>
#include <stdexcept>

#include "workloads/fiber.hpp"

namespace workload {
namespace {

namespace context = boost::context;

// A guard page, the stack, and two blocks. The strand itself begins in the middle of one half of
// the first block, and each runtime's task pointer is within a few hundred bytes of that.
constexpr std::size_t kBlock = 4096;
constexpr std::size_t kStack = 30 * kBlock;

std::size_t guard_bytes() { return static_cast<std::size_t>(getpagesize()); }
std::size_t mapping_bytes() { return guard_bytes() + kStack + 2 * kBlock; }

std::span<std::byte> stack_below(Strand* strand) {
  return {strand->stack_low(), reinterpret_cast<std::byte*>(strand)};
}

class HookedStrand final : public Strand {
 public:
  HookedStrand(bool alpha, Work work) : Strand(alpha, std::move(work)) {}
  void resume() override { fiber_.resume(); }
  void park() override { Fiber::park(); }

 private:
  Fiber fiber_{{.stack = stack_below(this)}, [this] { run(); }};
};

class BoostStrand final : public Strand {
 public:
  BoostStrand(bool alpha, Work work) : Strand(alpha, std::move(work)) {}
  void resume() override { self_ = std::move(self_).resume(); }
  void park() override { resumer_ = std::move(resumer_).resume(); }

 private:
  struct NotFreed {
    void deallocate(context::stack_context&) noexcept {}
  };

  context::preallocated place() {
    const std::size_t size = stack_below(this).size();
    return {this, size, {.size = size, .sp = this}};
  }

  context::fiber resumer_;
  context::fiber self_{std::allocator_arg, place(), NotFreed(), [this](context::fiber&& resumer) {
                         resumer_ = std::move(resumer);
                         run();
                         return std::move(resumer_);
                       }};
};

class UcontextStrand final : public Strand {
 public:
  UcontextStrand(bool alpha, Work work) : Strand(alpha, std::move(work)) {
    getcontext(&self_);
    self_.uc_stack = {stack_low(), 0, stack_below(this).size()};
    self_.uc_link = resumer_.get();
    makecontext(&self_, reinterpret_cast<void (*)()>(enter), 1, this);
  }
  void resume() override { swapcontext(resumer_.get(), &self_); }
  void park() override { swapcontext(&self_, resumer_.get()); }

 private:
  static void enter(UcontextStrand* self) { self->run(); }

  ucontext_t self_{};
  std::unique_ptr<ucontext_t> resumer_ = std::make_unique<ucontext_t>();
};

// A return address in a function that no strand ever calls.
[[gnu::noinline]] void* never_on_a_stack() {
  void* address = nullptr;
  void (*volatile note)(void**) = [](void** out) { *out = __builtin_return_address(0); };
  note(&address);
  return address;
}

}  // namespace

Runtime runtime_named(std::string_view name) {
  if (name == "hooks") return Runtime::kHooks;
  if (name == "boost") return Runtime::kBoost;
  if (name == "ucontext") return Runtime::kUcontext;
  throw std::invalid_argument("no such runtime");
}

Strand::Pointer Strand::make(Runtime runtime, bool alpha, Work work, bool paint) {
  void* memory =
      mmap(nullptr, mapping_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  if (paint)
    std::fill_n(static_cast<void**>(memory), mapping_bytes() / sizeof memory, never_on_a_stack());
  mprotect(memory, guard_bytes(), PROT_NONE);
  void* place = static_cast<std::byte*>(memory) + guard_bytes() + kStack + (alpha ? 2048 : 0) + 768;
  switch (runtime) {
    case Runtime::kHooks: return Pointer(new (place) HookedStrand(alpha, std::move(work)));
    case Runtime::kBoost: return Pointer(new (place) BoostStrand(alpha, std::move(work)));
    case Runtime::kUcontext: break;
  }
  return Pointer(new (place) UcontextStrand(alpha, std::move(work)));
}

void Strand::Unmap::operator()(Strand* strand) const {
  std::byte* mapping = strand->stack_low() - guard_bytes();
  strand->~Strand();
  munmap(mapping, mapping_bytes());
}

std::byte* Strand::stack_low() const {
  const std::uintptr_t block = reinterpret_cast<std::uintptr_t>(this) & ~(kBlock - 1);
  return reinterpret_cast<std::byte*>(block - kStack);
}

void Strand::run() {
  (alpha_ ? in_alpha : in_beta)([this] { work_(*this); });
  ended_ = true;
}

}  // namespace workload
