/* An allocator that is part of the executable, as in a program linked with a static jemalloc. */
#include <sys/mman.h>

#include "tests/programs/native/work.h"

__attribute__((noinline)) void *malloc(size_t size) {
    static char *next;
    if (!next)
        next = mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return (next += size + 64 - size % 64) - (size + 64 - size % 64);
}

void free(void *ptr) {
    (void)ptr;
}

void *calloc(size_t nmemb, size_t size) {
    return keep(malloc(nmemb * size));
}

int main(void) {
    return !keep(malloc(100));
}
