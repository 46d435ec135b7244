/* ticker [PROCESSES [BUSY_PERCENT]]: works a little and sleeps a lot, until it is killed. Its children end with it. */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_MICROSECONDS = 50000 };

static long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long last_kernel_tick(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
}

/* A crowded machine can start every burst just after one of the kernel's ticks, on which samples depend. So every few
 * bursts go on until the next. */
__attribute__((noinline)) static void tick(long microseconds) {
    static unsigned bursts;
    bool awaits_tick = ++bursts % 4 == 0;
    long end = cpu_microseconds() + microseconds, seen = last_kernel_tick();
    while (cpu_microseconds() < end || (awaits_tick && last_kernel_tick() == seen))
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

int main(int argc, char **argv) {
    long processes = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    long busy = PERIOD_MICROSECONDS * (argc > 2 ? strtol(argv[2], NULL, 10) : 4) / 100;
    while (--processes > 0 && fork() != 0)
        continue;
    if (processes > 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        tick(busy);
        usleep((useconds_t)(PERIOD_MICROSECONDS - busy));
    }
}
