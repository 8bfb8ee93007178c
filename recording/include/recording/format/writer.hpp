// Encodes events into chunks, within a size limit. Used by one thread; it allocates.
//
// Once a chunk does not fit, or cannot be written, the recording is full: nothing more is kept,
// and every later attempt and its weight is counted in the header as `buffer_full`.
#pragma once

#include <functional>
#include <unordered_map>

#include "recording/annotations.hpp"
#include "recording/format/chunk.hpp"
#include "recording/format/plain.hpp"
#include "recording/sinks/sink.hpp"
#include "recording/switches.hpp"

namespace fiberscope {

class Writer {
 public:
  // `status` is asked at the end of each chunk. The writer fills in `rounds` and `attempted`.
  Writer(Sink& sink, FileHeader header, std::uint64_t limit_bytes, std::function<Status()> status);

  template <PlainRecord Record>
  void add(const Record& record) {
    append_record(Record::Schema::kRecordKind, encode_plain(record));
  }
  // The command line is cut if it is very long.
  void add(const RunInfo& run);
  void add_task(TaskId id, std::uint64_t pointer, std::string_view name,
                std::optional<WorkerId> sticky_worker, bool is_thread, TaskId parent = {});
  void add_spawn_stack(TaskId task, StackId stack);
  void add(const TraceEvent& event);
  void add(const SuspectStack& suspect);
  std::uint32_t add(const WaitInfo& wait);
  // The stack that is `caller` with one more frame on top.
  StackId add_frame(StackId caller, Location location);
  void add(const Sample& sample);
  // Turns a sample that has been written into a drop, as `callback_failed`.
  void retract(const Sample& sample);

  std::uint32_t add(const LabelSet& label_set);
  void add(const Marker& marker);
  void add_counter(const std::string& name, CounterValue value);
  void add(const Allocation& allocation);
  void add(const Free& free);
  // Names a frame that no module has.
  void add_symbol(Location location, const std::string& function, const std::string& file,
                  std::uint32_t line);
  // Readers ignore all before `from_ns`. The statuses to come count attempts that are not here.
  void add_window(std::uint64_t from_ns, std::uint64_t attempts_left_out);

  // Open samples stand for every round before `rounds`.
  void advance_to(Round rounds);
  // The open sample no longer stands for round `from`. A task on no worker is named by its id.
  void close(TaskId task, Round from);
  void close(WorkerId worker, Round from);

  void flush(bool finished = false);
  // Notes in the header why nothing more will be written. `error` is an errno value.
  void note_failure(int error);

  [[nodiscard]] std::size_t unflushed_bytes() const { return payload_.size(); }
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  void append_record(RecordKind kind, std::string_view record);
  // It never ends the chunk, so the number holds for the next record.
  std::uint32_t text_number(const std::string& text);
  template <typename SomeMessage>
  void encode(const EventOrigin& origin, SomeMessage& record);
  void encode_closed_tasks();
  void note_close(Round from);
  void store_chunk(const Status& status);
  void plan_next_chunk();

  Sink& sink_;
  FileHeader header_;
  std::uint64_t room_;
  std::function<Status()> status_;
  bool started_ = false;
  bool full_ = false;

  std::string payload_;
  std::string framed_;
  std::size_t chunk_target_ = 0;
  // Most records are written as steps from the one before in their chunk.
  struct {
    Cycles cycles;
    Round round;
    TaskId task;
    TaskId described;
    TaskId parent;
    std::uint64_t pointer;
    std::string name;
    TraceEvent event;
    Cycles origin;
    TaskId origin_task;
    Cycles counter;
    std::uint64_t allocation;
  } last_{};
  std::unordered_map<std::string, std::uint32_t> texts_;
  std::vector<std::uint64_t> closed_tasks_;
  Round closed_from_ = 0;

  std::uint64_t last_node_ = 0;
  std::uint32_t last_wait_ = 0;
  std::uint32_t last_label_set_ = 0;
  Round rounds_ = 0;
  std::uint64_t open_samples_ = 0;
  struct Tally {
    std::uint64_t attempts = 0;
    std::uint64_t weight_ns = 0;
  } total_, stored_;
};

}  // namespace fiberscope
