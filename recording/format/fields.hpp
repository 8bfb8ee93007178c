// Protocol-buffer field numbers of a chunk's records. A number is never reused, and a reader skips
// those it does not know. docs/format.md gives their types.
#pragma once

#include <cstdint>

namespace fiberscope::field {

namespace chunk {
enum : std::uint32_t {
  kSample = 1,
  kClose,
  kNode,
  kTask,
  kWait,
  kWorker,
  kModule,
  kRun,
  kStatus,
  kText,
  kSymbol,
  kSymbolNote,
  kEnding,
  kEvent,
  kStackUse,
  kSpawnStack,
  kContext,
  kMarker,
  kCounter,
  kAllocation,
  kFree,
  kRetraction,
  kWindow,
  kSwitchRoutine,
  kSuspectStack,
  kVerdict,
};
}
namespace sample {
enum : std::uint32_t {
  kCyclesStep = 1,
  kRoundStep,
  kWorker,
  kTaskStep,
  kStack,
  kFlags,
  kEnd,
  kDrop,
  kTicks,
  kWeightNs,
  kWait,
  kRestedMs,
  kContext,
};
// The low three bits of kFlags are the state.
inline constexpr std::uint64_t kStateMask = 7;
inline constexpr std::uint64_t kOpenFlag = 8;
inline constexpr std::uint64_t kStaleStickyFlag = 16;
inline constexpr std::uint64_t kSameTurnFlag = 32;
inline constexpr std::uint64_t kOffCoreFlag = 64;
inline constexpr std::uint64_t kIdleFlag = 128;
inline constexpr std::uint64_t kUnfollowedFlag = 256;
}  // namespace sample
namespace close {
enum : std::uint32_t { kRound = 1, kTasks, kWorker };
}
namespace node {
enum : std::uint32_t { kId = 1, kParentStep, kModule, kAddress };
}
namespace task {
enum : std::uint32_t { kIdStep = 1, kPointerStep, kName, kStickyWorker, kIsThread, kParentStep };
}
namespace wait {
enum : std::uint32_t { kId = 1, kReason, kObject, kHolder };
}
namespace worker {
enum : std::uint32_t { kId = 1, kTid, kName, kCpuNs, kExited, kForeign };
}
namespace module {
enum : std::uint32_t {
  kId = 1,
  kPath,
  kBuildId,
  kBias,
  kCodeLow,
  kCodeHigh,
  kModifiedNs,
  kLoaded,
  kUnloaded,
};
}
namespace run {
enum : std::uint32_t {
  kCommand = 1,
  kStartUnixNs,
  kRequestedHz,
  kAllTasks,
  kThreads,
  kCapture,
  kOrder,
  kClock,
  kMaxDepth,
  kTrace,
  kAllocInterval,
};
}
namespace status {
enum : std::uint32_t {
  kCycles = 1,
  kTimeNs,
  kRounds,
  kRoundsTaken,
  kAttempted,
  kFibers,
  kListenerCpuNs,
  kMemoryBytes,
  kPauseMedianNs,
  kPauseP99Ns,
  kPauseMaxNs,
  kFinished,
  kLostEvents,
  kLostMarkers,
  kLostAllocations,
  kMissedCallbacks,
  kRoundsPaused,
  kPaused,
  kParkedUnlisted,
};
}
namespace event {
enum : std::uint32_t { kKind = 1, kCyclesStep, kWorker, kTaskStep, kOtherStep, kWait };
}
namespace stack_use {
enum : std::uint32_t { kTask = 1, kUsedBytes, kSizeBytes };
}
namespace spawn_stack {
enum : std::uint32_t { kTask = 1, kStack };
}
namespace context {
enum : std::uint32_t { kId = 1, kPhase, kZone, kLabelKey, kLabelValue };
}
// The first fields of a marker, an allocation and a free.
namespace occasion {
enum : std::uint32_t { kCyclesStep = 1, kWorker, kTaskStep, kContext, kStack, kEnd };
}
namespace marker {
enum : std::uint32_t { kName = 7, kLength, kEndWorker, kKey, kInteger, kNumber, kFlag, kText };
}
namespace allocation {
enum : std::uint32_t { kIdStep = 7, kSize, kWeightBytes, kUntracked };
}
namespace counter {
enum : std::uint32_t { kCyclesStep = 1, kName, kValue };
}
namespace retraction {
enum : std::uint32_t { kCycles = 1, kTask, kWorker };
}
namespace window {
enum : std::uint32_t { kFromNs = 1, kAttemptsLeftOut, kLastNs };
}
namespace switch_routine {
enum : std::uint32_t { kId = 1, kModule, kAddress, kSize, kName, kKind, kHow, kReason };
}
namespace suspect_stack {
enum : std::uint32_t { kStack = 1, kReturnModule, kReturnAddress, kEntryModule, kEntryAddress };
}
namespace verdict {
enum : std::uint32_t { kStack = 1, kVerdict };
}
namespace ending {
enum : std::uint32_t { kSignal = 1 };
}
namespace symbol {
enum : std::uint32_t { kModule = 1, kAddress, kFrames };
}

}  // namespace fiberscope::field
