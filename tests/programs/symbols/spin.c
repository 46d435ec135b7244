/* Spends a third of a second of CPU time in one function. */
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void spin(void) {
    for (unsigned i = 0; i < 10 * 1000 * 1000; i++)
        sink += i;
}

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 3)
        spin();
}
