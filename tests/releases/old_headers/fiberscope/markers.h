/* What a program tells fiberscope about its own work. fiberscope/markers.hpp is the same for C++.
 *
 * None of these takes a lock, uses the heap or changes errno, except that a thread's first zone or
 * label makes it a worker. A *literal* is text that is never changed or freed; only its address is
 * kept. Other text is copied, up to 255 bytes.
 */
#ifndef FIBERSCOPE_MARKERS_H
#define FIBERSCOPE_MARKERS_H

#include <string.h>

#include "fiberscope/hooks.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { FIBERSCOPE_INTEGER = 1, FIBERSCOPE_NUMBER = 2, FIBERSCOPE_FLAG = 3, FIBERSCOPE_TEXT = 4 };

/* One item of a marker's payload. The four functions below make them. */
typedef struct fiberscope_field {
  const char* key; /* A literal. */
  uint32_t type;
  uint32_t length; /* Of a text, which needs no zero at its end. */
  union {
    int64_t integer; /* Also a flag. */
    double number;
    const char* text;
  } value;
} fiberscope_field;

static inline fiberscope_field fiberscope_integer(const char* key, int64_t value) {
  const fiberscope_field field = {key, FIBERSCOPE_INTEGER, 0, {value}};
  return field;
}
static inline fiberscope_field fiberscope_flag(const char* key, int value) {
  const fiberscope_field field = {key, FIBERSCOPE_FLAG, 0, {value}};
  return field;
}
static inline fiberscope_field fiberscope_number(const char* key, double value) {
  fiberscope_field field = {key, FIBERSCOPE_NUMBER, 0, {0}};
  field.value.number = value;
  return field;
}
static inline fiberscope_field fiberscope_text(const char* key, const char* value) {
  fiberscope_field field = {key, FIBERSCOPE_TEXT, value != NULL ? (uint32_t)strlen(value) : 0, {0}};
  field.value.text = value;
  return field;
}

/* A flag for a marker: also take the caller's stack, up to 256 frames. */
enum { FIBERSCOPE_WITH_STACK = 1 };

/* When and where an interval began. Its fields are private. */
typedef struct fiberscope_interval {
  uint64_t stamp;
  uint64_t worker;
} fiberscope_interval;

/* A task's labels take at most this much: each its key, its value and two bytes more. */
enum { FIBERSCOPE_LABEL_BYTES = 240 };

#ifndef FIBERSCOPE_DISABLE

extern __attribute__((visibility("default"))) int fiberscope_private_markers_on;

/* Whether markers and counters are being accepted. It is one load: ask before making a payload. */
static inline int fiberscope_markers_on(void) {
  return __atomic_load_n(&fiberscope_private_markers_on, __ATOMIC_RELAXED);
}

/* An instant, with up to 32 fields. Async-signal-safe, as are the next three. */
FIBERSCOPE_API void fiberscope_mark(const char* name, const fiberscope_field* fields, size_t count,
                                    unsigned flags);

/* An interval is written when it ends, on whichever worker. Intervals may overlap in any way. */
FIBERSCOPE_API fiberscope_interval fiberscope_interval_begin(void);
FIBERSCOPE_API void fiberscope_interval_end(fiberscope_interval begun, const char* name,
                                            const fiberscope_field* fields, size_t count,
                                            unsigned flags);

/* The counter has this value until it is next set. */
FIBERSCOPE_API void fiberscope_counter(const char* name, double value);

/* Zones and labels belong to the running task, and are kept whether or not a profile is running.
 *
 * Zones nest, and the outermost 16 are recorded. `name` is a literal. */
FIBERSCOPE_API void fiberscope_zone_enter(const char* name);
FIBERSCOPE_API void fiberscope_zone_leave(void);

/* A task begins with the labels that its creator had. NULL or "" removes one. Returns 0 if it
 * could not be set, and then the task has no label of that key. */
FIBERSCOPE_API int fiberscope_label_set(const char* key, const char* value);
/* Copies the value as snprintf would, and returns its length: 0 if there is none. */
FIBERSCOPE_API size_t fiberscope_label_get(const char* key, char* value, size_t size);

#else

#define FIBERSCOPE_UNUSED __attribute__((unused))
static inline int fiberscope_markers_on(void) { return 0; }
static inline void fiberscope_mark(FIBERSCOPE_UNUSED const char* name,
                                   FIBERSCOPE_UNUSED const fiberscope_field* fields,
                                   FIBERSCOPE_UNUSED size_t count,
                                   FIBERSCOPE_UNUSED unsigned flags) {}
static inline fiberscope_interval fiberscope_interval_begin(void) {
  const fiberscope_interval none = {0, 0};
  return none;
}
static inline void fiberscope_interval_end(FIBERSCOPE_UNUSED fiberscope_interval begun,
                                           FIBERSCOPE_UNUSED const char* name,
                                           FIBERSCOPE_UNUSED const fiberscope_field* fields,
                                           FIBERSCOPE_UNUSED size_t count,
                                           FIBERSCOPE_UNUSED unsigned flags) {}
static inline void fiberscope_counter(FIBERSCOPE_UNUSED const char* name,
                                      FIBERSCOPE_UNUSED double value) {}
static inline void fiberscope_zone_enter(FIBERSCOPE_UNUSED const char* name) {}
static inline void fiberscope_zone_leave(void) {}
static inline int fiberscope_label_set(FIBERSCOPE_UNUSED const char* key,
                                       FIBERSCOPE_UNUSED const char* value) {
  return 0;
}
static inline size_t fiberscope_label_get(FIBERSCOPE_UNUSED const char* key, char* value,
                                          size_t size) {
  if (value != NULL && size != 0) *value = '\0';
  return 0;
}
#undef FIBERSCOPE_UNUSED

#endif

#ifdef __cplusplus
}
#endif

#endif /* FIBERSCOPE_MARKERS_H */
