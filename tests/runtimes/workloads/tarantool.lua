-- 60 fibers are alive at once and end, every other one after it has yielded. Then 40 wait for a
-- condition while one more spends two seconds of processor time in a hash. It exits with 7.
-- Tarantool's own backtrace of a waiting fiber goes to standard error.
local clock = require('clock')
local digest = require('digest')
local ffi = require('ffi')
local fiber = require('fiber')

local FINISHED, PARKED, BUSY_SECONDS = 60, 40, tonumber(os.getenv('BUSY_SECONDS') or 2)

ffi.cdef('int getppid(void);')
local released = fiber.cond()
local finished = 0

local function finish_early(yields)
    if yields then fiber.yield() end
    finished = finished + 1
end

local function park_here()
    fiber.name('waiting')
    -- A system call that a debugger can catch, to follow the fiber from here to its switch.
    ffi.C.getppid()
    released:wait()
end

local function print_listing()
    local parked, others, backtrace = 0, 0, {}
    for id, listed in pairs(fiber.info()) do
        if listed.name == 'waiting' then
            parked, backtrace = parked + 1, listed.backtrace or {}
        elseif id ~= fiber.id() then
            others = others + 1
        end
    end
    print(('finished %d\nparked %d\nothers %d'):format(finished, parked, others))
    for _, frame in ipairs(backtrace) do
        if frame.C then io.stderr:write('frame ', frame.C, '\n') end
    end
end

local function keep_busy()
    local text = ('x'):rep(2 ^ 22)
    local finish = clock.thread() + BUSY_SECONDS
    while clock.thread() < finish do digest.murmur(text) end
    print_listing()
    released:broadcast()
end

for i = 1, FINISHED do fiber.new(finish_early, i % 2 == 0) end
while finished < FINISHED do fiber.yield() end
for _ = 1, PARKED do fiber.create(park_here) end
local busy = fiber.new(keep_busy)
busy:set_joinable(true)
assert(busy:join())
io.stdout:flush()
os.exit(7)
