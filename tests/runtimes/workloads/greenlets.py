"""Three greenlets take turns, each in a library of its own, for 1.0, 0.6 and 0.4 seconds of
processor time. Before that 60 have ended, and meanwhile 40 wait. It exits with 7."""

import bz2
import hashlib
import sys
import time
import zlib
from collections.abc import Callable

import gevent
import gevent.event

FINISHED = 60
PARKED = 40
TURNS = 20
TEXT = bytes(range(256)) * 1024


def finish_early(yields: bool) -> None:
    if yields:
        gevent.sleep(0)


def keep_busy(work: Callable[[], object], seconds: float) -> None:
    used = 0.0
    for turn in range(1, TURNS + 1):
        start = time.thread_time()
        while used + time.thread_time() - start < seconds * turn / TURNS:
            work()
        used += time.thread_time() - start
        gevent.sleep(0)


def main() -> int:
    early = [gevent.spawn(finish_early, i % 2 == 1) for i in range(FINISHED)]
    gevent.joinall(early)
    released = gevent.event.Event()
    waiting = [gevent.spawn(released.wait) for _ in range(PARKED)]
    busy = [
        gevent.spawn(keep_busy, lambda: zlib.crc32(TEXT), 1.0),
        gevent.spawn(keep_busy, lambda: hashlib.md5(TEXT), 0.6),
        gevent.spawn(keep_busy, lambda: bz2.compress(TEXT[:8192]), 0.4),
    ]
    gevent.joinall(busy, raise_error=True)
    print("finished", sum(each.dead for each in early))
    print("parked", sum(not each.dead for each in waiting))
    released.set()
    gevent.joinall(waiting)
    return 7


if __name__ == "__main__":
    sys.exit(main())
