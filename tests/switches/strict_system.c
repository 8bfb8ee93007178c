// strict-system RULE PROGRAM...: runs the program where code may not be written to. RULE is `mdwe`,
// the kernel's own, or `seccomp`, the filter of systemd's MemoryDenyWriteExecute. Exits with 77 if
// this kernel does not have the rule.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// PR_SET_MDWE and PR_MDWE_REFUSE_EXEC_GAIN, which headers before Linux 6.3 lack.
enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

static int forbid_by_filter(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
}

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const int failed = strcmp(arguments[1], "mdwe") == 0
                         ? prctl(SET_MDWE, (long)REFUSE_EXEC_GAIN, 0L, 0L, 0L)
                         : forbid_by_filter();
  if (failed) return 77;
  execv(arguments[2], arguments + 2);
  return 127;
}
