/* A server that is linked with jemalloc. Each request makes much garbage, works hard, and leaks a little. */
#include "tests/programs/native/work.h"

enum { KIB = 1024 };

FRAME void parse_request(void) {
    for (int i = 0; i < 100; i++)
        free(keep(memset(malloc(8 * KIB), 1, 8 * KIB)));
}

FRAME void render_page(void) {
    burn(0.001);
}

FRAME void remember_session(void) {
    keep(memset(malloc(100 * KIB), 1, 100 * KIB));
    NO_TAIL_CALL();
}

int main(void) {
    for (int request = 0; request < 2000; request++) {
        parse_request();
        remember_session();
        render_page();
    }
    puts("served");
    fflush(stdout);
    for (;; nap(0.01))
        render_page();
}
