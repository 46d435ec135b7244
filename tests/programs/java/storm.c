/* Has the agent sample the calling thread thousands of times a second, by a second timer with the mark of its own.
 * The timer is set again after each sample, so the thread goes on however long a sample takes. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const struct itimerspec gap = {.it_value.tv_nsec = 100 * 1000};
static timer_t timer;
static void (*agents_handler)(int, siginfo_t *, void *);

static void sample_and_set_timer(int signal, siginfo_t *info, void *context) {
    agents_handler(signal, info, context);
    timer_settime(timer, 0, &gap, NULL);
}

static bool read_mark(void **mark) {
    FILE *timers = fopen("/proc/self/timers", "re");
    if (!timers)
        return false;
    bool found = fscanf(timers, "ID: %*s signal: %*[0-9]/%p", mark) == 1;
    fclose(timers);
    return found;
}

bool Java_Storm_start(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
    if (!read_mark(&event.sigev_value.sival_ptr) || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return false;
    void *action[4]; /* the kernel's, past libc, where the agent would keep its handler in front */
    syscall(SYS_rt_sigaction, SIGURG, NULL, action, sizeof(long));
    agents_handler = action[0];
    action[0] = sample_and_set_timer;
    return syscall(SYS_rt_sigaction, SIGURG, action, NULL, sizeof(long)) == 0;
}
