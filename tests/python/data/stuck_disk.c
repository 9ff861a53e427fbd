// Preloaded, this keeps a program from giving a file its name, as a network drive that hangs would.

#include <unistd.h>

int rename(const char* from, const char* to) {
  (void)from;
  (void)to;
  for (;;) pause();
}
