# frozen_string_literal: true

# 60 fibers are alive at once and end, every other one after it has yielded. Then 40 wait under
# Array#each while one more spends two seconds of processor time in String#hash. It exits with 7.

FINISHED = 60
PARKED = 40
BUSY_SECONDS = ENV.fetch('BUSY_SECONDS', 2).to_i

def cpu_seconds
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

# A fiber has no stack until it starts, so each starts the next from within itself.
def finish_early(all)
  index = all.size
  all << Fiber.new do
    finish_early(all) if all.size < FINISHED
    Fiber.yield if index.odd?
  end
  all.last.resume
end

def park_here
  # A system call that a debugger can catch, to follow the fiber from here to its switch.
  Process.ppid
  Fiber.yield
end

early = []
finish_early(early)
early.select(&:alive?).each(&:resume)

waiting = Array.new(PARKED) { Fiber.new { [0].each { park_here } } }
waiting.each(&:resume)

main = Fiber.current
Fiber.new do
  text = 'x' * (1 << 22)
  finish = cpu_seconds + BUSY_SECONDS
  text.hash while cpu_seconds < finish
  alive = ObjectSpace.each_object(Fiber).select(&:alive?) - [main, Fiber.current]
  parked = alive.count { |fiber| fiber.backtrace.join.include?('park_here') }
  puts "finished #{early.reject(&:alive?).size}", "parked #{parked}"
  puts "others #{alive.size - parked}"
end.resume

waiting.each(&:resume)
exit 7
