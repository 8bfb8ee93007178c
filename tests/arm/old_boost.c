/* Stands in for a Boost.Context from before 1.61: a jump of four arguments, and no ontop_fcontext.
 * It is built as that library, and as a program that checks that its calls arrive unchanged. */
#include <stddef.h>

void* make_fcontext(void* top, size_t size, void (*entry)(long));
long jump_fcontext(void** from, void* to, long value, int keep_fpu);

#ifdef LIBRARY
void* make_fcontext(void* top, size_t size, void (*entry)(long)) {
  return entry == NULL ? (char*)top - size : NULL;
}

long jump_fcontext(void** from, void* to, long value, int keep_fpu) {
  *from = to;
  return value + keep_fpu;
}
#else
int main(void) {
  static char stack[1 << 16];
  void* from = NULL;
  void* context = make_fcontext(stack + sizeof stack, sizeof stack, NULL);
  return jump_fcontext(&from, context, 41, 1) == 42 && from == stack ? 0 : 1;
}
#endif
