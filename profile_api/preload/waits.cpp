// The calls in which servers usually wait. The listener finds a thread in one of these at the cost
// of a load, and knows its frame pointer. For any other wait it has to ask the kernel.
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "call_scope.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)

// The wrapper has a name of its own in C++, because the headers declare some of these noexcept and
// some not. A thread may be cancelled inside any of them.
#define WRAP(before, Result, name, parameters, arguments)                 \
  FIBERSCOPE_NEXT(name, Result parameters);                               \
  extern "C" FIBERSCOPE_API Result wrap_##name parameters __asm__(#name); \
  Result wrap_##name parameters {                                         \
    before;                                                               \
    const fiberscope::CallScope scope;                                    \
    return next_##name.get() arguments;                                   \
  }

#define WAIT(...) WRAP(, __VA_ARGS__)
#define POLL(...) WRAP(const fiberscope::PollScope turn, __VA_ARGS__)
#define GUARDED(mask) fiberscope::CallScope::guard_mask(mask)

namespace {

using Mask = const sigset_t*;
using Time = const timespec*;

}  // namespace

// clang-format off
WAIT(int, nanosleep, (Time a, timespec* b), (a, b))
WAIT(int, clock_nanosleep, (clockid_t a, int b, Time c, timespec* d), (a, b, c, d))
WAIT(int, thrd_sleep, (Time a, timespec* b), (a, b))
WAIT(int, usleep, (useconds_t a), (a))
WAIT(unsigned, sleep, (unsigned a), (a))
WAIT(int, pause, (), ())
WAIT(int, sigsuspend, (Mask a), (GUARDED(a)))

WAIT(int, poll, (pollfd* a, nfds_t b, int c), (a, b, c))
WAIT(int, __poll_chk, (pollfd* a, nfds_t b, int c, size_t d), (a, b, c, d))
WAIT(int, ppoll, (pollfd* a, nfds_t b, Time c, Mask d), (a, b, c, GUARDED(d)))
WAIT(int, __ppoll_chk, (pollfd* a, nfds_t b, Time c, Mask d, size_t e), (a, b, c, GUARDED(d), e))
WAIT(int, select, (int a, fd_set* b, fd_set* c, fd_set* d, timeval* e), (a, b, c, d, e))
WAIT(int, pselect, (int a, fd_set* b, fd_set* c, fd_set* d, Time e, Mask f), (a, b, c, d, e, GUARDED(f)))
POLL(int, epoll_wait, (int a, epoll_event* b, int c, int d), (a, b, c, d))
POLL(int, epoll_pwait, (int a, epoll_event* b, int c, int d, Mask e), (a, b, c, d, GUARDED(e)))
POLL(int, epoll_pwait2, (int a, epoll_event* b, int c, Time d, Mask e), (a, b, c, d, GUARDED(e)))

WAIT(int, sem_timedwait, (sem_t* a, Time b), (a, b))
WAIT(int, sem_clockwait, (sem_t* a, clockid_t b, Time c), (a, b, c))
WAIT(int, semop, (int a, sembuf* b, size_t c), (a, b, c))
WAIT(int, semtimedop, (int a, sembuf* b, size_t c, Time d), (a, b, c, d))
WAIT(ssize_t, msgrcv, (int a, void* b, size_t c, long d, int e), (a, b, c, d, e))
WAIT(int, msgsnd, (int a, const void* b, size_t c, int d), (a, b, c, d))

WAIT(int, accept, (int a, sockaddr* b, socklen_t* c), (a, b, c))
WAIT(int, accept4, (int a, sockaddr* b, socklen_t* c, int d), (a, b, c, d))
WAIT(int, connect, (int a, const sockaddr* b, socklen_t c), (a, b, c))
WAIT(ssize_t, read, (int a, void* b, size_t c), (a, b, c))
WAIT(ssize_t, __read_chk, (int a, void* b, size_t c, size_t d), (a, b, c, d))
WAIT(ssize_t, readv, (int a, const iovec* b, int c), (a, b, c))
WAIT(ssize_t, recv, (int a, void* b, size_t c, int d), (a, b, c, d))
WAIT(ssize_t, __recv_chk, (int a, void* b, size_t c, size_t d, int e), (a, b, c, d, e))
WAIT(ssize_t, recvfrom, (int a, void* b, size_t c, int d, sockaddr* e, socklen_t* f), (a, b, c, d, e, f))
WAIT(ssize_t, __recvfrom_chk, (int a, void* b, size_t c, size_t d, int e, sockaddr* f, socklen_t* g), (a, b, c, d, e, f, g))
WAIT(ssize_t, recvmsg, (int a, msghdr* b, int c), (a, b, c))
WAIT(int, recvmmsg, (int a, mmsghdr* b, unsigned c, int d, timespec* e), (a, b, c, d, e))
WAIT(ssize_t, write, (int a, const void* b, size_t c), (a, b, c))
WAIT(ssize_t, writev, (int a, const iovec* b, int c), (a, b, c))
WAIT(ssize_t, send, (int a, const void* b, size_t c, int d), (a, b, c, d))
WAIT(ssize_t, sendto, (int a, const void* b, size_t c, int d, const sockaddr* e, socklen_t f), (a, b, c, d, e, f))
WAIT(ssize_t, sendmsg, (int a, const msghdr* b, int c), (a, b, c))
WAIT(int, sendmmsg, (int a, mmsghdr* b, unsigned c, int d), (a, b, c, d))
WAIT(ssize_t, sendfile, (int a, int b, off_t* c, size_t d), (a, b, c, d))
WAIT(ssize_t, sendfile64, (int a, int b, off_t* c, size_t d), (a, b, c, d))
WAIT(ssize_t, getrandom, (void* a, size_t b, unsigned c), (a, b, c))
// clang-format on

// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)
