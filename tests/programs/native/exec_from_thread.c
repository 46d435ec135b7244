/* Replaces itself again and again from a thread other than its first, which takes the first one's id as it does. It
 * fails if a tracer does not let go of the new program. */
#include <fcntl.h>
#include <stdbool.h>

#include "tests/programs/native/work.h"

enum { SLEEPERS = 200, PATIENCE_SECONDS = 10 };

static bool is_traced(void) {
    char status[1024] = "";
    int fd = open("/proc/thread-self/status", O_RDONLY);
    CHECK(read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    return !strstr(status, "TracerPid:\t0\n");
}

/* The more of these there are to end, the longer the exec takes. */
static void *sleep_on(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void *replace(void *rounds_left) {
    char rounds[16];
    snprintf(rounds, sizeof rounds, "%ld", (long)rounds_left);
    burn(0.04);
    execl("/proc/self/exe", "exec_from_thread", rounds, NULL);
    return NULL;
}

int main(int argc, char **argv) {
    for (double deadline = seconds(CLOCK_MONOTONIC) + PATIENCE_SECONDS; is_traced(); nap(0.01))
        CHECK(seconds(CLOCK_MONOTONIC) < deadline);
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (!rounds)
        return 0;
    for (int i = 0; i < SLEEPERS; i++)
        spawn(sleep_on, NULL);
    spawn(replace, (void *)(rounds - 1));
    for (;;)
        burn(1);
}
