/* Prints a recording's report from inside a program. This is a library of its own,
 * fiberscope::report, because it needs libdw. */
#ifndef FIBERSCOPE_REPORT_H
#define FIBERSCOPE_REPORT_H

#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Set `size` to sizeof(fiberscope_report_options) and zero what you do not use. The texts are
 * those of the flags of `fiberscope report`. */
typedef struct fiberscope_report_options {
  size_t size;
  const char* by;      /* For example "thread,task". */
  const char* threads; /* For example "0,2-5". */
  const char* tasks;   /* Task ids and name patterns. */
  int flat;
} fiberscope_report_options;

/* `bytes` is from fiberscope_recording_bytes() or from a file. `options` may be NULL. Returns zero,
 * or prints why it could not to `out` and returns -1. */
__attribute__((visibility("default"))) int fiberscope_report_print(
    const void* bytes, size_t size, const fiberscope_report_options* options, FILE* out);

/* From now on, that signal makes the process profile all its tasks for `seconds` and print the
 * report to standard error. It calls fiberscope_serve(), and starts a thread that a forked child
 * does not have. Returns zero, or -1 with errno set: EINVAL, or EBUSY the second time. */
__attribute__((visibility("default"))) int fiberscope_report_on_signal(int signal, double seconds);

#ifdef __cplusplus
}
#endif

#endif /* FIBERSCOPE_REPORT_H */
