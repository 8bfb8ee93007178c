// busy-calls COUNT: makes each kind of call that a signal can cut short COUNT times, with no retry,
// and prints how many of each failed or came back short. See signal(7).
//
// Most are bare system calls, which no wrapper could protect.
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "scenario.h"

// The kernel looks for a signal after each page.
enum { SOME_PAGES = 3 * 4096, MORE_THAN_A_SOCKET_HOLDS = 16 << 10 };
enum { ECHO, CONNECT, MESSAGE, SIGNAL };

static char bytes[MORE_THAN_A_SOCKET_HOLDS];
static int talk[2], drained[2], spliced[2], listening, epoll, random_file, zero_file, files[2];
static int queue, semaphores;
static aio_context_t aio;
static FILE* stream;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size = sizeof address;
static pthread_t caller;
static struct {
  long type;
  char text;
} message = {1, 0};

static void* drain(void* unused) {
  static char room[sizeof bytes];
  while (read(drained[1], room, sizeof room) > 0) continue;
  return unused;
}

// Ends each wait of the caller's, as soon as it gets a core.
static void* answer(void* unused) {
  for (char order = 0; read(talk[1], &order, 1) == 1;) {
    if (order == ECHO) require(write(talk[1], &order, 1) == 1, "echo");
    if (order == MESSAGE) require(msgsnd(queue, &message, 1, 0) == 0, "msgsnd");
    if (order == SIGNAL) pthread_kill(caller, SIGUSR1);
    if (order != CONNECT) continue;
    const int client = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(client, (struct sockaddr*)&address, address_size) == 0, "connect");
    close(client);
  }
  return unused;
}

static void order(char what) { require(write(talk[0], &what, 1) == 1, "order"); }
static int takes_echo(void) { return recv(talk[0], bytes, 1, MSG_DONTWAIT) == 1; }
static int timed_out(long result) { return result == 0 || errno == EAGAIN || errno == ETIMEDOUT; }
#define MOMENT (&(struct timespec){0, 3000})

// Each returns whether the call did all that it was asked.
static int in_nanosleep(void) { return syscall(SYS_nanosleep, MOMENT, NULL) == 0; }
static int in_clock_nanosleep(void) {
  return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, MOMENT, NULL) == 0;
}
static int in_ppoll(void) { return syscall(SYS_ppoll, NULL, 0, MOMENT, NULL, 0) == 0; }
static int in_pselect(void) {
  return syscall(SYS_pselect6, 0, NULL, NULL, NULL, MOMENT, NULL) == 0;
}
static int in_futex(void) {
  return timed_out(syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, MOMENT));
}
static int in_sigtimedwait(void) {
  return timed_out(syscall(SYS_rt_sigtimedwait, &(long){0}, NULL, MOMENT, 8));
}
static int in_semtimedop(void) {
  return timed_out(syscall(SYS_semtimedop, semaphores, &(struct sembuf){0, -1, 0}, 1, MOMENT));
}
static int in_io_getevents(void) {
  return syscall(SYS_io_getevents, aio, 1, 1, bytes, MOMENT) == 0;
}
static int in_epoll_wait(void) {
  order(ECHO);
  return syscall(SYS_epoll_pwait, epoll, bytes, 1, -1, NULL, 0) == 1 && takes_echo();
}
static int in_recv(void) {
  order(ECHO);
  return syscall(SYS_recvfrom, talk[0], bytes, 1, 0, NULL, NULL) == 1;
}
static int in_stdio(void) {
  order(ECHO);
  return fgetc(stream) == ECHO;
}
static int in_preadv2(void) {
  order(ECHO);
  return preadv2(talk[0], &(struct iovec){bytes, 1}, 1, -1, 0) == 1;
}
static int in_splice(void) {
  order(ECHO);
  return splice(talk[0], NULL, spliced[1], NULL, 1, 0) == 1 && read(spliced[0], bytes, 1) == 1;
}
static int in_accept(void) {
  order(CONNECT);
  return close((int)syscall(SYS_accept4, listening, NULL, NULL, 0)) == 0;
}
static int in_msgrcv(void) {
  order(MESSAGE);
  return syscall(SYS_msgrcv, queue, bytes, 1, 0, 0) == 1;
}
static volatile sig_atomic_t was_signalled;
static int in_sigsuspend(void) {
  was_signalled = 0;
  order(SIGNAL);
  syscall(SYS_rt_sigsuspend, &(long){0}, 8);
  return was_signalled;
}
static int in_pwritev2(void) {
  return pwritev2(drained[0], &(struct iovec){bytes, sizeof bytes}, 1, -1, 0) == sizeof bytes;
}
static int in_getrandom(void) { return syscall(SYS_getrandom, bytes, SOME_PAGES, 0) == SOME_PAGES; }
static int in_read(void) { return syscall(SYS_read, random_file, bytes, SOME_PAGES) == SOME_PAGES; }
static int in_pread(void) { return pread(zero_file, bytes, SOME_PAGES, 0) == SOME_PAGES; }
static int in_copy_file_range(void) {
  return copy_file_range(files[0], &(off_t){0}, files[1], &(off_t){0}, SOME_PAGES, 0) == SOME_PAGES;
}

static void on_signal(int number) { was_signalled = number != 0; }

static void set_up(void) {
  prctl(PR_SET_TIMERSLACK, 1);
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, talk) == 0 &&
              socketpair(AF_UNIX, SOCK_STREAM, 0, drained) == 0 && pipe(spliced) == 0,
          "sockets");
  listening = socket(AF_UNIX, SOCK_STREAM, 0);
  // The kernel makes up a name.
  require(bind(listening, (struct sockaddr*)&address, sizeof(sa_family_t)) == 0 &&
              listen(listening, 8) == 0 &&
              getsockname(listening, (struct sockaddr*)&address, &address_size) == 0,
          "listen");
  // With a timeout, the kernel does not restart a call on a socket.
  const struct timeval timeout = {60, 0};
  setsockopt(talk[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  setsockopt(listening, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  setsockopt(drained[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
  stream = fdopen(talk[0], "r");
  epoll = epoll_create1(0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, talk[0], &(struct epoll_event){.events = EPOLLIN});
  random_file = open("/dev/urandom", O_RDONLY);
  zero_file = open("/dev/zero", O_RDONLY);
  for (int index = 0; index < 2; ++index) files[index] = memfd_create("file", 0);
  require(write(files[0], bytes, SOME_PAGES) == SOME_PAGES, "file");
  queue = msgget(IPC_PRIVATE, 0600);
  semaphores = semget(IPC_PRIVATE, 1, 0600);
  syscall(SYS_io_setup, 1, &aio);
  signal(SIGUSR1, on_signal);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(long){1L << (SIGUSR1 - 1)}, NULL, 8);
  caller = pthread_self();
  pthread_t thread;
  pthread_create(&thread, NULL, drain, NULL);
  pthread_create(&thread, NULL, answer, NULL);
}

#define CALL(name) \
  { #name, in_##name }

int main(int count, char** words) {
  static const struct {
    const char* name;
    int (*make)(void);
  } kCalls[] = {CALL(nanosleep),  CALL(clock_nanosleep), CALL(ppoll),
                CALL(pselect),    CALL(futex),           CALL(sigtimedwait),
                CALL(semtimedop), CALL(io_getevents),    CALL(epoll_wait),
                CALL(recv),       CALL(stdio),           CALL(preadv2),
                CALL(splice),     CALL(accept),          CALL(msgrcv),
                CALL(sigsuspend), CALL(pwritev2),        CALL(getrandom),
                CALL(read),       CALL(pread),           CALL(copy_file_range)};
  if (count != 2) return 2;
  set_up();
  long all_cut = 0;
  for (size_t call = 0; call < sizeof kCalls / sizeof *kCalls; ++call) {
    if (kCalls[call].make == in_io_getevents && aio == 0) continue;  // Not every kernel has it.
    long cut = 0;
    for (long left = strtol(words[1], NULL, 10); left > 0; --left) {
      spin_for(left % 8 * 1000);
      cut += !kCalls[call].make();
    }
    printf("%s %ld\n", kCalls[call].name, cut);
    all_cut += cut;
  }
  printf("all %ld\n", all_cut);
  msgctl(queue, IPC_RMID, NULL);
  semctl(semaphores, 0, IPC_RMID);
  return 0;
}
