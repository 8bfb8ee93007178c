/* One slot of the task table: Task, TaskTable, look_at_task() and TaskRound.
 *
 * Tasks come and go in the slot, and unmap their stacks. The listener may be delayed without bound
 * at any step. Each macro named BUG_* plants a fault, which the check must find. */

mtype = { Free, Running, Parked };

mtype phase = Free;
byte count; /* With the phase, it is the task's word. */
byte id;
bool watched, reported;
bool mapped;
byte stack;          /* The id of the task that is parked on it; zero while it is being changed. */
bool store_buffered; /* The scheduler has looked at the watch, and its store is not yet seen. */
bool scheduler_done;

/* A store and then a load, which a processor may do in the other order. */
inline change_without_fence(to) {
  atomic { store_buffered = true; must_report = watched };
  atomic { phase = to; count++; store_buffered = false };
  report_if_needed()
}

inline report_if_needed() {
  if :: must_report -> watched = false; reported = true :: else fi
}

active proctype scheduler() {
  bool must_report;
  byte runs;
  do
  :: break
  :: id < 2 && phase == Free ->
    id++;
    atomic { mapped = true; stack = id };
    change_without_fence(Parked)
  :: runs < 3 && phase == Parked ->
    runs++;
    change_without_fence(Running);
    stack = 0
  :: phase == Running ->
    stack = id;
    atomic { phase = Parked; count++ }
  :: phase != Free ->
    atomic { phase = Free; count++ };
    must_report = watched;
    report_if_needed();
    mapped = false
  od;
  scheduler_done = true
}

active proctype listener() {
  bool settled, unconfirmed, complete;
  mtype seen_phase;
  byte seen_count, seen_id, seen_stack, quiet_rounds;
  do
  :: quiet_rounds == 2 -> break
  :: else ->
    /* The one assumption about time: no store waits in a buffer from one round to the next. */
    !store_buffered;
    if :: scheduler_done -> quiet_rounds++ :: else fi;
    atomic { settled = settled && !reported; reported = false };
#ifndef BUG_WATCH_IS_NOT_CONFIRMED
    settled = settled && (!unconfirmed || count == seen_count);
#endif
    unconfirmed = false;

    if
    :: settled
    :: else ->
      atomic { seen_phase = phase; seen_count = count; complete = phase == Free };
      if
      :: seen_phase == Parked ->
        seen_id = id;
        /* A copy cannot fault. One of an unmapped stack has no frames. */
        atomic { seen_stack = (mapped -> stack : 0); complete = true }
      :: else
      fi;
      if
      :: complete ->
        watched = true;
#ifdef BUG_NO_LOOK_AFTER_THE_WALK
        settled = true;
#else
        settled = count == seen_count;
#endif
        unconfirmed = settled;
        /* What is recorded is the whole stack of that very task. */
        assert(!settled || seen_phase == Free || seen_stack == seen_id)
      :: else
      fi
    fi
  od;
  /* No change is lost: the open sample is of the slot as it now is. */
  assert(phase == Running && !settled || settled && seen_count == count)
}
