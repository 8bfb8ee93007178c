# 60 tasks are alive at once and end, every other one after it has yielded. Then 40 wait for an
# event while one more spends two seconds of processor time in a string's hash. It exits with 7.

const FINISHED = 60
const PARKED = 40
const BUSY_SECONDS = parse(Int, get(ENV, "BUSY_SECONDS", "2"))
const CLOCK_THREAD_CPUTIME_ID = 3

function cpu_seconds()
    now = Ref((0, 0))
    ccall(:clock_gettime, Cint, (Cint, Ref{Tuple{Int,Int}}), CLOCK_THREAD_CPUTIME_ID, now)
    return now[][1] + now[][2] / 1e9
end

# A task has no stack until it starts, so each starts the next and waits for it.
function finish_early(all)
    push!(all, current_task())
    index = length(all)
    index < FINISHED && wait(@async finish_early(all))
    isodd(index) && yield()
    return nothing
end

@noinline function park_here(released)
    # A system call that a debugger can catch, to follow the task from here to its switch.
    ccall(:getppid, Cint, ())
    wait(released)
    return nothing
end

function keep_busy(early, released)
    text = "x"^(1 << 22)
    finish = cpu_seconds() + BUSY_SECONDS
    while cpu_seconds() < finish
        ccall(:memhash_seed, UInt64, (Ptr{UInt8}, Csize_t, UInt32), text, sizeof(text), 0)
    end
    counts = (count(istaskdone, early), length(released.notify.waitq))
    notify(released)
    return counts
end

function main()
    early = Task[]
    wait(@async finish_early(early))
    released = Base.Event()
    waiting = [@async park_here(released) for _ in 1:PARKED]
    finished, parked = fetch(@async keep_busy(early, released))
    foreach(wait, waiting)
    println("finished $finished\nparked $parked")
end

main()
exit(7)
