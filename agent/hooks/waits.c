/* The calls that may block. A process with one thread announces them, and those that the kernel does not restart after
 * a handler are made again if ours cut them short. */
#include <sys/param.h>
#include <sys/wait.h>

#include "agent/core/follow.h"
#include "agent/core/launchers_helpers.h"
#include "agent/core/restart.h"
#include "agent/core/sampler.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/wall/announce.h"

/* Each hook is one jump, straight to libc unless the waits are being announced. */
struct route {
    any_function *now, *announced;
    const struct next *next;
};
extern struct route __start_podprof_waits[] __attribute__((visibility("hidden")));
extern struct route __stop_podprof_waits[] __attribute__((visibility("hidden")));

static void set_routes(bool is_alone) {
    announce_waits_if(is_alone);
    for (struct route *route = __start_podprof_waits; route < __stop_podprof_waits; route++) {
        any_function *straight = route->next->function; /* if libc lacks it, the other way looks for it again */
        route->now = straight && !waits_are_announced() ? straight : route->announced;
    }
}

static const struct sampler wait_hooks = {.set_alone = set_routes};
REGISTER_SAMPLER(wait_hooks);

static inline long wait_in(const struct next *next, any_function *function, ANY_PARAMETERS) {
    struct segment *segment = waits_are_announced() ? announce_wait(next->name) : NULL;
    long result = function(ANY_ARGUMENTS);
    if (segment)
        wait_close(segment);
    return result;
}

#define ROUTE(name)                                                                                                    \
    static any_function announced_##name;                                                                              \
    DECLARE_NEXT(name, NULL);                                                                                          \
    static struct route route_##name __attribute__((used, section("podprof_waits"), aligned(8))) = {                   \
        announced_##name, announced_##name, &next_##name};                                                             \
    static long announced_##name(ANY_PARAMETERS) {                                                                     \
        return wait_in(&next_##name, next_function(&next_##name), ANY_ARGUMENTS);                                      \
    }

#define WAIT_HOOK(name)                                                                                                \
    ROUTE(name)                                                                                                        \
    EXPORT(FOR_WAITS long, name, ANY_PARAMETERS) {                                                                     \
        return route_##name.now(ANY_ARGUMENTS);                                                                        \
    }
WAIT_HOOK(accept)
WAIT_HOOK(accept4)
WAIT_HOOK(connect)
WAIT_HOOK(epoll_pwait)
WAIT_HOOK(epoll_wait)
WAIT_HOOK(fdatasync)
WAIT_HOOK(flock)
WAIT_HOOK(fsync)
WAIT_HOOK(getaddrinfo)
WAIT_HOOK(read)
WAIT_HOOK(recv)
WAIT_HOOK(recvfrom)
WAIT_HOOK(recvmsg)
WAIT_HOOK(send)
WAIT_HOOK(sendmsg)
WAIT_HOOK(sendto)
WAIT_HOOK(sigtimedwait)
WAIT_HOOK(sigwait)
WAIT_HOOK(sigwaitinfo)
WAIT_HOOK(write)
WAIT_HOOK(writev)

ROUTE(system)
static long run_shell(const char *command, long unused) {
    return route_system.now((long)command, unused, 0, 0, 0, 0);
}

EXPORT(long, system, const char *command) {
    return follow_into_shell(command, run_shell, 0);
}

/* ---- Waits for a child, which must not meet a helper of the launcher's. Every container has these. ---- */

/* `position` is that of the argument that takes the status. */
static inline long wait_for_child(const struct route *route, bool is_for_any, long *arguments, size_t position,
                                  int options) {
    int own_status = 0, *status = (int *)arguments[position] ?: &own_status;
    arguments[position] = (long)status;
    if (!is_for_any) /* an app that is PID 1 seldom knows that it should reap orphans */
        helpers_reap();
    long child;
    do {
        child = route->now(arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
    } while (is_for_any && (pid_t)child > 0 && WIFSIGNALED(*status) && helpers_hide_end(WTERMSIG(*status), options));
    return child;
}

#define CHILD_HOOK(name, is_for_any, position, options)                                                                \
    ROUTE(name)                                                                                                        \
    EXPORT(long, name, long a, long b, long c, long d) {                                                               \
        return wait_for_child(&route_##name, is_for_any, (long[]){a, b, c, d}, position, (int)(options));              \
    }
CHILD_HOOK(wait, true, 0, 0)
CHILD_HOOK(wait3, true, 0, b)
CHILD_HOOK(wait4, (pid_t)a == -1, 1, c)
CHILD_HOOK(waitpid, (pid_t)a == -1, 1, c)

ROUTE(waitid)
EXPORT(int, waitid, idtype_t kind, id_t id, siginfo_t *ended, int options) {
    if (kind != P_ALL)
        helpers_reap();
    for (;;) {
        int result = (int)route_waitid.now(kind, id, (long)ended, options, 0, 0);
        bool tells_of_a_kill = result == 0 && kind == P_ALL && ended && ended->si_pid && ended->si_code == CLD_KILLED;
        if (!tells_of_a_kill || !helpers_hide_end(ended->si_status, options))
            return result;
        if (options & WNOWAIT)
            route_waitid.now(P_PID, ended->si_pid, (long)ended, options & ~WNOWAIT, 0, 0);
    }
}

/* ---- Calls that are made again, for the time that is left. Every container has these, as every one has timers. ----
 */

enum { SECOND = 1000 * 1000 * 1000 };

/* How a call is told its time. With NO_DURATION it has a deadline, or none, or the kernel has counted it down. */
enum duration { NO_DURATION, IN_MILLISECONDS, IN_MICROSECONDS, IN_TIMESPEC };

/* Not the coarse clock: that stands still while a hypervisor holds a core back, and a wait would then end early. */
static inline int64_t time_now(void) {
    return agent_is_on() ? agent_clock(CLOCK_MONOTONIC) : 0;
}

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

__attribute__((cold, noinline)) static long wait_again(const struct route *route, long *arguments, enum duration form,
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
        int64_t began = (form) == NO_DURATION ? 0 : time_now();                                                        \
        restart_begin();                                                                                               \
        long result = route_##name.now(ANY_ARGUMENTS);                                                                 \
        if (LIKELY(!restart_is_due(result, on_eintr)))                                                                 \
            return result;                                                                                             \
        return wait_again(&route_##name, (long[]){ANY_ARGUMENTS}, form, position, on_eintr, began);                    \
    }
/* Given one place for the time and for what is left of it, these have shortened it themselves. */
REPEATED_HOOK(nanosleep, a == b ? NO_DURATION : IN_TIMESPEC, 0, -1)
REPEATED_HOOK(clock_nanosleep, (b & TIMER_ABSTIME) || c == d ? NO_DURATION : IN_TIMESPEC, 2, EINTR)
REPEATED_HOOK(usleep, IN_MICROSECONDS, 0, -1)
REPEATED_HOOK(poll, IN_MILLISECONDS, 2, -1)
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
