<?php

// 60 fibers are alive at once and end, every other one after it has yielded. Then 40 wait under
// array_map() while one more spends two seconds of processor time in md5(). It exits with 7.

declare(strict_types=1);

const FINISHED = 60;
const PARKED = 40;
$busySeconds = (int) (getenv('BUSY_SECONDS') ?: 2);

// Of this thread alone. getrusage() would count a profiler's too.
$cpuSeconds = fn (): float => (int) file_get_contents('/proc/thread-self/schedstat') / 1e9;

// A fiber has no stack until it starts, so each starts the next from within itself.
$early = [];
$finishEarly = function (int $index) use (&$early, &$finishEarly): void {
    $early[] = Fiber::getCurrent();
    if ($index + 1 < FINISHED) {
        (new Fiber($finishEarly))->start($index + 1);
    }
    if ($index % 2 === 1) {
        Fiber::suspend();
    }
};
(new Fiber($finishEarly))->start(0);
foreach ($early as $fiber) {
    if ($fiber->isSuspended()) {
        $fiber->resume();
    }
}

$parkHere = function (): void {
    // A system call that a debugger can catch, to follow the fiber from here to its switch.
    posix_getppid();
    Fiber::suspend();
};
$waiting = [];
for ($i = 0; $i < PARKED; ++$i) {
    $waiting[$i] = new Fiber(fn () => array_map($parkHere, [0]));
    $waiting[$i]->start();
}

(new Fiber(function () use ($cpuSeconds, $busySeconds, $early, $waiting): void {
    $text = str_repeat('x', 1 << 20);
    for ($end = $cpuSeconds() + $busySeconds; $cpuSeconds() < $end;) {
        md5($text);
    }
    printf("finished %d\n", count(array_filter($early, fn ($each) => $each->isTerminated())));
    printf("parked %d\n", count(array_filter($waiting, fn ($each) => $each->isSuspended())));
}))->start();

foreach ($waiting as $fiber) {
    $fiber->resume();
}
exit(7);
