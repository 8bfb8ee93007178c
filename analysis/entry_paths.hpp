// The first few of the program's own functions in each stack, from the root, as a tree of paths.
#pragma once

#include "analysis/pair_map.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

class EntryPaths {
 public:
  using Id = std::uint32_t;  // Zero is the empty path.
  struct Path {
    Id caller = 0;
    std::uint32_t depth = 0;
    FunctionId function = 0;
    bool is_lambda = false;
    // One call in it was seen to reach different functions. So is a trampoline's, through its
    // callee.
    bool dispatches = false;
    bool is_outermost = false;  // Of its stacks, as a runtime's trampoline is.
  };
  struct Start {
    Id path = 0;
    // A lambda that the runtime's templates are named after, if no frame of the program's followed.
    Id named_lambda = 0;
  };

  EntryPaths(const Profile& profile, const std::vector<std::string>& more_plumbing);

  Start start_of(StackId stack) { return state_of(stack).start; }
  // For an EntryStack of pointers. Zero if they do not tell.
  Id path_of_pointers(StackId pointers);

  const Path& operator[](Id id) const { return paths_[id]; }
  [[nodiscard]] std::size_t size() const { return paths_.size(); }
  // The beginning of a path, or zero if it is not that long.
  [[nodiscard]] Id first(Id id, std::uint32_t depth) const;
  // Of its last function. A lambda is named by where it was written.
  [[nodiscard]] std::string name(Id id) const;

 private:
  struct State {
    Start start;
    std::uint32_t site = 0;  // Of the path's last frame.
    bool is_known = false;
    bool has_frames = false;
    bool is_closed = false;  // Whatever follows was called back by a library.
  };

  const State& state_of(StackId stack);
  void step(State& state, const StackFrame& frame);
  Id extend(Id caller, FunctionId function);
  // Zero if the name has none of the program's among its template arguments.
  FunctionId lambda_in(std::uint32_t full_name);

  const Profile& profile_;
  Stacks stacks_;
  std::vector<State> states_;  // By node.
  std::vector<Path> paths_{1};
  PairMap children_;
  PairMap first_callees_;                                  // By path and site.
  std::unordered_map<std::uint32_t, FunctionId> lambdas_;  // By text.
  std::unordered_map<FunctionId, std::string> places_;     // Of lambdas.
};

}  // namespace fiberscope
