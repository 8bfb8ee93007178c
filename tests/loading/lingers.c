// Prints its process id, and ends when that many milliseconds have passed.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  printf("%d", getpid());
  return argc == 2 ? usleep((useconds_t)strtoul(argv[1], NULL, 10) * 1000) : 2;
}
