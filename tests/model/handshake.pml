/* The suspend handshake: SuspendSlot, StackRequests and the handler.
 *
 * Either side may time out at any moment, a signal may be late without bound, and the listener may
 * stop for good between any two steps: it is never required to finish, and the worker always is.
 * Each macro named BUG_* plants a fault, which the check must find. */

mtype = { Idle, Awaited, Held, Pending, Walking, Done };

mtype slot = Idle;
bool signal_pending;

byte task;          /* Rises whenever the worker runs on, after which the old stack is gone. */
byte stopped_task;  /* SuspendSlot::stop_ */
byte captured_task; /* SuspendSlot::capture_ */
bool capturing;
byte attempted, settled;

#define CAS(from, to, won) atomic { if :: slot == from -> slot = to; won = true :: else -> won = false fi }

inline on_trigger() {
  signal_pending = false;
  if
  :: slot == Awaited || slot == Pending ->
    stopped_task = task;
    CAS(Awaited, Held, moved);
    if
    :: moved -> /* The hold ends with the release or with the timeout. */
#ifdef BUG_LEAVE_WITHOUT_A_WORD
      moved = false
#else
      CAS(Held, Walking, moved)
#endif
    :: else -> CAS(Pending, Walking, moved)
    fi;
    if
    :: moved ->
      capturing = true;
      atomic { captured_task = stopped_task; assert(captured_task == task); capturing = false };
      slot = Done
    :: else
    fi
  :: else
  fi;
  moved = false
}

active proctype worker() {
  bool moved;
  do
  :: task == 3 -> break
  :: else ->
    if :: signal_pending -> on_trigger() :: true fi;
    task++
  od
}

active proctype listener() {
  bool won, awaited, requested;
  byte round, registers_of, stack_of;
  do
  :: round == 3 -> break
  :: else ->
    round++;
    if
    :: requested && slot == Done ->
      atomic { assert(!capturing); settled++; requested = false };
      slot = Idle
    :: requested && slot != Done ->
      if
      :: true /* It stays pending. */
      :: true -> CAS(Pending, Idle, won); /* It expires, and its round waits for another stack. */
#ifdef BUG_ABANDON_A_WALKING_WORKER
        won = true; slot = Idle;
#endif
        if :: won -> settled++; requested = false :: else fi
      fi
    :: else
    fi;

    if
    :: requested
    :: else ->
      assert(slot == Idle && !capturing);
      if :: awaited = true :: awaited = false fi;
      slot = (awaited -> Awaited : Pending);
      atomic { signal_pending = true; attempted++; requested = true };
      if
      :: awaited ->
        CAS(Awaited, Pending, won);
        if
        :: !won && slot == Held ->
          registers_of = stopped_task;
          stack_of = task; /* A copy, which cannot fault. */
          CAS(Held, Idle, won);
#ifdef BUG_KEEP_A_WALK_THAT_WAS_TOO_SLOW
          won = true;
#endif
          if
          :: won -> assert(stack_of == registers_of); settled++; requested = false
          :: else
          fi
        :: else
        fi
      :: else
      fi
    fi;
    assert(attempted == settled + requested)
  od
}
