// Parks 7 fibers through Boost's C++ names, under in_alpha, and then 4 through its C names, under
// in_beta. Each computes twice, and is resumed in between by ontop_fcontext.
#include <vector>

#include "new_boost.hpp"
#include "workloads/work.hpp"

using namespace workload;
namespace renamed = boost::context::detail;

namespace {

template <auto make, auto jump, auto ontop>
void park_fibers(int count, void (*frame)(const Body&)) {
  static const auto under = frame;
  constexpr std::size_t kStack = std::size_t{128} << 10;
  static std::vector<std::vector<char>> stacks;
  const auto entry = [](transfer_t from) {
    under([&] {
      for (;;) {
        burn_cpu(15ms);
        from = jump(from.context, nullptr);
      }
    });
  };
  for (int i = 0; i < count; ++i) {
    char* top = stacks.emplace_back(kStack).data() + kStack;
    const transfer_t parked = jump(make(top, kStack, entry), nullptr);
    ontop(parked.context, nullptr, [](transfer_t from) { return from; });
  }
}

}  // namespace

int main() {
  park_fibers<renamed::make_fcontext, renamed::jump_fcontext, renamed::ontop_fcontext>(7, in_alpha);
  const int made = renamed::contexts_made();
  park_fibers<make_fcontext, jump_fcontext, ontop_fcontext>(4, in_beta);
  burn_cpu(50ms);
  // Each spelling must have reached its own library.
  return made >= 7 && renamed::contexts_made() == made ? 0 : 1;
}
