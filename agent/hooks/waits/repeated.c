/* The calls that the kernel does not restart after a handler. Every container has these, as every one has timers. */
#include "agent/hooks/waits/repeated.h"

#include <sys/param.h>

enum { SECOND = 1000 * 1000 * 1000 };

static int64_t time_spent(int64_t began) {
    return MAX(time_now() - began, 0);
}

static struct timespec shortened(struct timespec whole, int64_t spent) {
    struct timespec left = {whole.tv_sec - spent / SECOND, whole.tv_nsec - spent % SECOND};
    if (left.tv_nsec < 0)
        left = (struct timespec){left.tv_sec - 1, left.tv_nsec + SECOND};
    return left.tv_sec < 0 ? (struct timespec){0} : left;
}

/* The argument that stands for what is left of `whole`. */
static long duration_left(enum duration form, long whole, int64_t spent, struct timespec *room) {
    if (form == IN_MILLISECONDS && (int)whole > 0)
        return MAX((int)whole - spent / 1000000, 0);
    if (form == IN_MICROSECONDS)
        return MAX((unsigned)whole - spent / 1000, 0);
    if (form != IN_TIMESPEC || !whole)
        return whole;
    *room = shortened(*(const struct timespec *)whole, spent);
    return (long)room;
}

__attribute__((noinline)) long wait_again(const struct route *route, long *arguments, enum duration form,
                                          size_t position, int on_eintr, int64_t began) {
    long result, whole = arguments[position];
    do {
        struct timespec left;
        arguments[position] = duration_left(form, whole, time_spent(began), &left);
        restart_begin();
        result = route->now(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    } while (restart_is_due(result, on_eintr));
    return result;
}

#define REPEATED_HOOK(name, form, position, on_eintr)                                                                  \
    ROUTE(name)                                                                                                        \
    EXPORT(long, name, ANY_PARAMETERS) {                                                                               \
        REPEATED_CALL(name, form, position, on_eintr);                                                                 \
    }
/* Given one place for the time and for what is left of it, these have shortened it themselves. */
REPEATED_HOOK(nanosleep, a == b ? NO_DURATION : IN_TIMESPEC, 0, -1)
REPEATED_HOOK(clock_nanosleep, (b & TIMER_ABSTIME) || c == d ? NO_DURATION : IN_TIMESPEC, 2, EINTR)
REPEATED_HOOK(usleep, IN_MICROSECONDS, 0, -1)
REPEATED_HOOK(ppoll, IN_TIMESPEC, 2, -1)
REPEATED_HOOK(pselect, IN_TIMESPEC, 4, -1)
REPEATED_HOOK(select, NO_DURATION, 0, -1)
REPEATED_HOOK(pause, NO_DURATION, 0, -1)
REPEATED_HOOK(sigsuspend, NO_DURATION, 0, -1)
REPEATED_HOOK(sem_wait, NO_DURATION, 0, -1)
REPEATED_HOOK(sem_timedwait, NO_DURATION, 0, -1)
REPEATED_HOOK(sem_clockwait, NO_DURATION, 0, -1)
REPEATED_HOOK(msgrcv, NO_DURATION, 0, -1)
REPEATED_HOOK(msgsnd, NO_DURATION, 0, -1)

/* It counts only whole seconds, so what is left goes to nanosleep. */
ROUTE(sleep)
EXPORT(unsigned, sleep, unsigned seconds) {
    int64_t began = time_now();
    restart_begin();
    unsigned unslept = (unsigned)route_sleep.now(seconds, 0, 0, 0, 0, 0);
    if (LIKELY(!restart_is_due(-1, -1))) /* only errno tells, as less than a second may be left */
        return unslept;
    struct timespec left = shortened((struct timespec){.tv_sec = seconds}, time_spent(began));
    return (int)hook_nanosleep((long)&left, (long)&left, 0, 0, 0, 0) == 0 ? 0 : (unsigned)left.tv_sec;
}
