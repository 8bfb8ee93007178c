// outside-forbid CALL... -- PROGRAM...: runs the program where these system calls fail, as they do
// in a container or on an older kernel. CALL is perf_event_open, ptrace or ioctl.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int forbid(unsigned call) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (call == SYS_ioctl ? ENOTTY : EPERM)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
}

int main(int count, char** arguments) {
  int next = 1;
  for (; next < count && strcmp(arguments[next], "--") != 0; ++next) {
    unsigned call = SYS_perf_event_open;
    if (strcmp(arguments[next], "ptrace") == 0) call = SYS_ptrace;
    if (strcmp(arguments[next], "ioctl") == 0) call = SYS_ioctl;
    if (forbid(call) != 0) return 126;
  }
  if (next + 1 >= count) return 2;
  execv(arguments[next + 1], arguments + next + 1);
  return 127;
}
