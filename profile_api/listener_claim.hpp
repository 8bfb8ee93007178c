// The right to run the process's one Profiler. A forked child starts without a holder.
#pragma once

namespace fiberscope {

class ListenerClaim {
 public:
  enum class Holder { kNobody, kSession, kRecord };

  // Throws BusyError.
  explicit ListenerClaim(Holder holder);
  ListenerClaim(const ListenerClaim&) = delete;
  ListenerClaim& operator=(const ListenerClaim&) = delete;
  ~ListenerClaim();
  static void reset_after_fork() noexcept;
};

}  // namespace fiberscope
