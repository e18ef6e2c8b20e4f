/* In /etc/ld.so.preload, this records the arguments and environment of every program: all that /proc could show. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void record(int count, char **arguments, char **environment) {
  int file = open("/execs", O_WRONLY | O_APPEND);
  for (int index = 0; index < count; index++) dprintf(file, "%s ", arguments[index]);
  for (; *environment; environment++) dprintf(file, "%s ", *environment);
  dprintf(file, "\n");
  close(file);
}
