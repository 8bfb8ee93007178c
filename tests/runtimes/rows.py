"""The rows of the matrix: how each program is run, and what is known to be true of it."""

from dataclasses import dataclass, field
from pathlib import Path

WORKLOADS = Path(__file__).parent / "workloads"
FINISHED = 60
PARKED = 40
BUSY_NS = 2_000_000_000


@dataclass(frozen=True, kw_only=True)
class Row:
    command: list[str]
    status: int = 7
    # How far a function's share may be from perf's, beyond the sampling error.
    slack: float = 0.05
    # The least part of the processor time of a run alone that a recording must account for.
    least_cpu: float = 0.85
    # A file that the program writes, which counts as its output.
    writes: Path | None = None
    # The program before it was stripped, to tell which function an address is in.
    unstripped: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Fibers(Row):
    """FINISHED tasks end, and then PARKED wait in `parked_in` while one is busy in `busy_in`."""

    busy_in: str = "burn"
    parked_in: str = "park_here"
    # The runtime's own tasks, unless the workload asks it and prints "others COUNT".
    others: int = 0
    # How many innermost frames may differ from gdb's, which end at the call that switches. A task
    # that is saved by a setjmp is some calls away from there.
    leaf_slack: int = 1
    # Pieces of the names of a JIT compiler's entries. It keeps a worker in whichever task needs it.
    compiler: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Queue(Row):
    """`depth` requests are in flight, each in a coroutine that waits for a pool of threads."""

    depth: int
    parked_in: str = "qemu_coroutine_switch"
    status: int = 0
    # Many threads contend for the cores, and perf does not count those that wait for one.
    slack: float = 0.25
    least_cpu: float = 0.5


@dataclass(frozen=True, kw_only=True)
class CopiedStacks(Row):
    """Tasks share one stack. Each of `shares` is a function that a single one of them runs."""

    shares: dict[str, float] = field(default_factory=dict)


def all_rows(build: Path, environments: Path) -> dict[str, Row]:
    def built(name: str) -> list[str]:
        return [str(build / f"runtime-{name}")]

    def script(name: str, *interpreter: str) -> list[str]:
        return [*interpreter, str(WORKLOADS / name)]

    def qemu_img(arguments: str, *files: str) -> list[str]:
        return ["qemu-img", *arguments.split(), *(str(build / name) for name in files)]

    dispatcher = idle_thread = 1
    return {
        "boost-shared": Fibers(command=built("boost-shared"), others=dispatcher),
        "boost-static": Fibers(command=built("boost-static"), others=dispatcher),
        "boost-stripped": Fibers(
            command=built("boost-stripped"),
            others=dispatcher,
            unstripped=build / "runtime-boost-static",
        ),
        "boost-current": Fibers(command=built("boost-current"), others=dispatcher),
        "asio": Fibers(command=built("asio")),
        "asio-ndebug": Fibers(command=built("asio-ndebug")),
        "folly": Fibers(command=built("folly")),
        "state-threads": Fibers(command=built("state-threads"), others=idle_thread),
        "systemc": Fibers(command=built("systemc")),
        "php": Fibers(
            command=script("fibers.php", "php"),
            busy_in="PHP_MD5Update",
            parked_in="zend_call_function",
        ),
        "ruby": Fibers(
            command=script("fibers.rb", "ruby"),
            busy_in="rb_str_hash",
            parked_in="rb_ary_each",
            slack=0.1,
        ),
        "tarantool": Fibers(
            command=script("tarantool.lua", "tarantool"),
            busy_in="PMurHash32_Process",
            parked_in="fiber_cond_wait_timeout",
            slack=0.1,
        ),
        "julia": Fibers(
            command=script("tasks.jl", str(environments / "julia/bin/julia"), "--startup-file=no"),
            busy_in="MurmurHash3_x64_128",
            parked_in="ijl_switch",
            # The profiler's listener, and a scheduler task for each of the two threads.
            others=3,
            leaf_slack=2,
            # A task waits for the loader's lock while another thread's modules are searched.
            compiler=("jl_compile_", "jl_type_infer", "ijl_dlsym"),
            # A third of the run is the start, whose length varies.
            slack=0.2,
            least_cpu=0.7,
        ),
        "qemu-bench": Queue(
            command=qemu_img("bench -f qcow2 -d 8 -c 200000", "numbers.qcow2"), depth=8
        ),
        "qemu-convert": Queue(
            command=qemu_img("convert -f raw -O qcow2 -c -m 8", "numbers.raw", "packed.qcow2"),
            depth=8,
            writes=build / "packed.qcow2",
        ),
        "gevent": CopiedStacks(
            command=script("greenlets.py", "/usr/bin/python3"),
            shares={"crc32_z": 0.5, "MD5_Update": 0.3, "BZ2_bzCompress": 0.2},
            slack=0.1,
        ),
    }
