/* Holds a large cache of steady size, churns through buffers, and leaks a little in remember_session, until killed. */
#include <stdlib.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static void *volatile held;

__attribute__((noinline)) static void fill_cache(void) {
    held = malloc(512UL * MIB);
}

__attribute__((noinline)) static void copy_request(void) {
    held = malloc(4UL * MIB);
    free(held);
}

__attribute__((noinline)) static void remember_session(void) {
    held = malloc(256UL * KIB);
}

int main(void) {
    fill_cache();
    for (;; usleep(10000)) {
        copy_request();
        remember_session();
    }
}
