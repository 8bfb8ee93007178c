// Preloaded into a server that would listen on every interface. It listens on a free port of the
// loopback interface instead, and prints "port N;".
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

// It takes the place of the C library's, whose parameters have reserved names.
int bind_to_loopback(int listener, const struct sockaddr* wanted, socklen_t size) __asm__("bind");
int bind_to_loopback(int listener, const struct sockaddr* wanted, socklen_t size) {
  union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
  } address = {.six = {.sin6_family = wanted->sa_family}};
  if (wanted->sa_family == AF_INET6) {
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &address.six.sin6_addr);
  } else if (wanted->sa_family == AF_INET) {
    address.four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  } else {
    return (int)syscall(SYS_bind, listener, wanted, size);
  }
  if (syscall(SYS_bind, listener, &address, size) != 0) return -1;
  if (getsockname(listener, &address.any, &size) != 0) return -1;
  dprintf(STDOUT_FILENO, "port %d;\n", ntohs(address.four.sin_port));  // Both have it there.
  return 0;
}
