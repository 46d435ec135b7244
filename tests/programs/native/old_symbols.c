/* Calls what a program that was linked long ago, or for another libc, calls. */
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

#ifdef __GLIBC__
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");

/* That version gives a script with no #! to the shell. */
int main(int argc, char **argv) {
    pid_t child;
    CHECK(argc == 2 && posix_spawn(&child, argv[1], NULL, NULL, argv + 1, environ) == 0 && wait(NULL) == child);
}
#else
void *map_large(void *address, size_t size, int protection, int flags, int fd, long offset) __asm__("mmap64");

int main(void) {
    CHECK(map_large(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}
#endif
