/* The suspend handshake and the wait gate: SuspendSlot, WaitGate, WorkerSampler and the handler.
 *
 * Either side may time out at any moment, a signal may be late without bound, and the listener may
 * stop for good between any two steps: it is never required to finish, and the worker always is.
 * Each macro named BUG_* plants a fault, which the check must find. */

mtype = { Idle, Awaited, Held, Pending, Walking, Done };

mtype slot = Idle;
bool in_flight, signal_pending, signal_masked;
bool gate_open;
bool revocation_pending; /* The listener's own signal. */

byte task;          /* Rises whenever the worker runs on, after which the old stack is gone. */
byte stopped_task;  /* SuspendSlot::stop_ */
byte captured_task; /* SuspendSlot::capture_ */
bool in_handler, capturing, in_wait, worker_done;
byte attempted, settled;

#define CAS(from, to, won) atomic { if :: slot == from -> slot = to; won = true :: else -> won = false fi }

inline answer() {
  atomic { signal_pending = false; in_handler = true };
  in_flight = false;
  if
  :: slot == Awaited || slot == Pending ->
    stopped_task = task;
    CAS(Awaited, Held, moved);
    if
    :: moved -> /* The hold ends with the release or with the timeout. */
      CAS(Held, Walking, moved);
#ifndef BUG_NO_REVOCATION
      if :: moved -> revocation_pending = true :: else fi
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
  atomic { in_handler = false; moved = false }
}

#define MAYBE_SIGNAL if :: signal_pending && !signal_masked -> answer() :: true fi

active proctype worker() {
  bool moved, must_mask;
  do
  :: task == 3 -> break
  :: else ->
    MAYBE_SIGNAL;
    if
    :: true
    :: gate_open = true;
      MAYBE_SIGNAL;
      must_mask = in_flight;
      MAYBE_SIGNAL;
#ifndef BUG_GATE_IGNORES_SIGNAL_IN_FLIGHT
      signal_masked = must_mask;
#endif
      in_wait = true;
      /* No signal cuts a wait short. */
      atomic { assert(!signal_pending || signal_masked); in_wait = false };
      gate_open = false;
      signal_masked = false;
      MAYBE_SIGNAL
    fi;
    task++
  od;
  worker_done = true
}

/* One step of a revocable walk. */
#define UNLESS_REVOKED(step) atomic { if :: revocation_pending -> revocation_pending = false; goto walked :: else -> step fi }

active proctype listener() {
  bool won, awaited, requested, complete;
  byte round, seen_task;
  do
  :: round == 3 -> break
  :: else ->
    round++;
    if :: revocation_pending = false :: true fi; /* Outside a walk, its handler does nothing. */
    if
    :: requested && slot == Done ->
      atomic { assert(!capturing); settled++; requested = false };
      slot = Idle
    :: requested && slot != Done ->
      if
      :: true /* It stays pending. */
      :: true -> CAS(Pending, Idle, won); /* It is abandoned, and counted as a drop. */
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
      atomic { won = !in_flight; in_flight = true };
      if
      :: won && gate_open ->
        in_flight = false;
        CAS(Pending, Idle, won);
        if :: !won -> CAS(Awaited, Idle, won) :: else fi
      :: won && !gate_open -> signal_pending = true; won = false
      :: !won
      fi;
      if
      :: won /* Withdrawn: the worker is sampled as asleep instead. */
      :: else ->
        atomic { attempted++; requested = true };
        if
        :: awaited ->
          CAS(Awaited, Pending, won);
          if
          :: !won && slot == Held ->
            complete = false;
#ifndef BUG_NO_SECOND_LOOK
            UNLESS_REVOKED(if :: slot != Held -> goto walked :: else fi);
#else
            if :: revocation_pending = false :: true fi;
#endif
            UNLESS_REVOKED(seen_task = stopped_task);
            /* The stack that it reads in place is still there. */
            UNLESS_REVOKED(assert(in_handler && task == seen_task); complete = true);
walked:     CAS(Held, Idle, won);
            if
            :: won -> settled++; requested = false
            :: else
            fi
          :: else
          fi
        :: else
        fi
      fi
    fi;
    assert(attempted == settled + requested)
  od
}
