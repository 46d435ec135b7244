/* The calls that may block. A process with one thread announces them, and those that the kernel does not restart after
 * a handler are made again if ours cut them short. */
#include <sys/param.h>
#include <sys/wait.h>

#include "agent/core/follow.h"
#include "agent/core/launchers_helpers.h"
#include "agent/core/link.h"
#include "agent/core/restart.h"
#include "agent/core/sampler.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/wall/announce.h"

/* Each hook is one jump, straight to libc unless the waits are being announced. */
struct route {
    any_function *now, *announced;
    struct wait_call call;
};
extern struct route __start_podprof_waits[] __attribute__((visibility("hidden")));
extern struct route __stop_podprof_waits[] __attribute__((visibility("hidden")));

static void set_routes(bool is_alone) {
    announce_waits_if(is_alone);
    for (struct route *route = __start_podprof_waits; route < __stop_podprof_waits; route++) {
        any_function *straight = route->call.next->function; /* if libc lacks it, the other way looks for it again */
        route->now = straight && !waits_are_announced() ? straight : route->announced;
    }
}

#define ROUTE(name)                                                                                                    \
    static any_function announced_##name;                                                                              \
    DECLARE_NEXT(name, NULL);                                                                                          \
    static struct route route_##name __attribute__((used, section("podprof_waits"), aligned(8))) = {                   \
        announced_##name, announced_##name, {.next = &next_##name}};                                                   \
    static long announced_##name(ANY_PARAMETERS) {                                                                     \
        struct segment *segment = waits_are_announced() ? announce_wait(&route_##name.call) : NULL;                    \
        long result = ((any_function *)next_function(&next_##name))(ANY_ARGUMENTS);                                    \
        if (segment && announce_end(segment))                                                                          \
            announce_answer(segment, &route_##name.call);                                                              \
        return result;                                                                                                 \
    }

#define WAIT_HOOK(name)                                                                                                \
    ROUTE(name)                                                                                                        \
    EXPORT(FOR_WAITS long, name, ANY_PARAMETERS) {                                                                     \
        return route_##name.now(ANY_ARGUMENTS);                                                                        \
    }
WAIT_HOOK(accept)
WAIT_HOOK(accept4)
WAIT_HOOK(connect)
WAIT_HOOK(fdatasync)
WAIT_HOOK(flock)
WAIT_HOOK(fsync)
WAIT_HOOK(getaddrinfo)
WAIT_HOOK(recvmsg)
WAIT_HOOK(sendmsg)
WAIT_HOOK(sigtimedwait)
WAIT_HOOK(sigwait)
WAIT_HOOK(sigwaitinfo)

/* ---- The busiest, which may be direct (announce.h) ---- */

#ifndef SYS_poll /* only older architectures have these two, and only those make direct calls */
#define SYS_poll (-1)
#define SYS_epoll_wait (-1)
#endif

/* Each with its system call, and the arguments of that. A spare one keeps the segment in a register for free. */
// clang-format off
#define PLAIN_DIRECT_CALLS(X) \
    X(epoll_pwait, SYS_epoll_pwait, a, b, c, d, e, sizeof(uint64_t)) \
    X(epoll_wait, SYS_epoll_wait, a, b, c, d, e, (long)segment) \
    X(read, SYS_read, a, b, c, d, e, (long)segment) \
    X(recv, SYS_recvfrom, a, b, c, d, 0, 0) \
    X(recvfrom, SYS_recvfrom, a, b, c, d, e, f) \
    X(send, SYS_sendto, a, b, c, d, 0, 0) \
    X(sendto, SYS_sendto, a, b, c, d, e, f) \
    X(write, SYS_write, a, b, c, d, e, (long)segment) \
    X(writev, SYS_writev, a, b, c, d, e, (long)segment)
// clang-format on
#define ALL_DIRECT_CALLS(X) PLAIN_DIRECT_CALLS(X) X(poll, )

#define DIRECT_INDEX(name, ...) DIRECT_##name,
enum { ALL_DIRECT_CALLS(DIRECT_INDEX) DIRECT_COUNT };
_Static_assert((int)DIRECT_COUNT <= DIRECT_CALLS, "the header has a place for each");

__attribute__((noinline)) static long as_from_libc(long result) {
    if (!system_call_has_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

__attribute__((noinline)) static long answer_and_return(long result, struct segment *segment, struct route *route) {
    announce_answer(segment, &route->call);
    return as_from_libc(result);
}

static inline long call_directly(struct segment *segment, struct route *route, long number, ANY_PARAMETERS) {
    long result = system_call6(number, ANY_ARGUMENTS);
    if (announce_end(segment))
        return answer_and_return(result, segment, route);
    return UNLIKELY(system_call_has_failed(result)) ? as_from_libc(result) : result;
}

#define DIRECT_HOOK(name, number, ...)                                                                                 \
    ROUTE(name)                                                                                                        \
    EXPORT(FOR_WAITS long, name, ANY_PARAMETERS) {                                                                     \
        (void)e, (void)f;                                                                                              \
        struct segment *segment = announce_direct_wait(DIRECT_##name);                                                 \
        return segment ? call_directly(segment, &route_##name, number, __VA_ARGS__) : route_##name.now(__VA_ARGS__);   \
    }
PLAIN_DIRECT_CALLS(DIRECT_HOOK)

/* ---- A shell ---- */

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

static inline bool has_time_to_run_down(enum duration form, long argument) {
    if (form == IN_MILLISECONDS)
        return (int)argument > 0;
    return form == IN_MICROSECONDS || (form == IN_TIMESPEC && argument);
}

#define REPEATED_CALL(name, form, position, on_eintr)                                                                  \
    int64_t began = has_time_to_run_down(form, (long[]){ANY_ARGUMENTS}[position]) ? time_now() : 0;                    \
    restart_begin();                                                                                                   \
    long result = route_##name.now(ANY_ARGUMENTS);                                                                     \
    if (LIKELY(!restart_is_due(result, on_eintr)))                                                                     \
        return result;                                                                                                 \
    return wait_again(&route_##name, (long[]){ANY_ARGUMENTS}, form, position, on_eintr, began)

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

ROUTE(poll)
__attribute__((noinline)) static long poll_by_libc(ANY_PARAMETERS) {
    if (!waits_are_announced())
        announce_nothing_but_go_direct(&route_poll.call);
    REPEATED_CALL(poll, IN_MILLISECONDS, 2, -1);
}

__attribute__((noinline)) static long end_poll(long files, long count, long timeout, long result, int64_t began,
                                               struct segment *asker) {
    if (asker)
        announce_answer(asker, &route_poll.call);
    result = as_from_libc(result);
    long arguments[] = {files, count, timeout, 0, 0, 0};
    return restart_is_due(result, -1) ? wait_again(&route_poll, arguments, IN_MILLISECONDS, 2, -1, began) : result;
}

static inline long poll_directly(long files, long count, long timeout, struct segment *segment, int64_t began) {
    restart_begin();
    long result = system_call6(SYS_poll, files, count, timeout, 0, 0, (long)segment);
    bool is_asked = announce_end(segment);
    if (LIKELY(!is_asked && !system_call_has_failed(result)))
        return result;
    return end_poll(files, count, timeout, result, began, is_asked ? segment : NULL);
}

__attribute__((noinline)) static long poll_directly_by_clock(long files, long count, long timeout,
                                                             struct segment *segment) {
    return poll_directly(files, count, timeout, segment, time_now());
}

EXPORT(long, poll, long files, long count, long timeout) {
    struct segment *segment = announce_direct_wait(DIRECT_poll);
    if (!segment)
        return poll_by_libc(files, count, timeout, 0, 0, 0);
    if (has_time_to_run_down(IN_MILLISECONDS, timeout))
        return poll_directly_by_clock(files, count, timeout, segment);
    return poll_directly(files, count, timeout, segment, 0);
}

/* ---- At the start ---- */

/* Not past another library that stands in for the function. */
static void allow_direct(struct wait_call *call, unsigned index, const struct link_object *libc) {
    call->direct_call = index;
    call->may_be_direct = link_holds(libc, call->next->function);
}

static void allow_direct_calls(void) {
    struct link_object libc;
    if (!link_find_next("gnu_get_libc_version") || !link_libc(&libc))
        return;
#define ALLOW_DIRECT(name, ...) allow_direct(&route_##name.call, DIRECT_##name, &libc);
    ALL_DIRECT_CALLS(ALLOW_DIRECT)
}

static const struct sampler wait_hooks = {.start = allow_direct_calls, .set_alone = set_routes};
REGISTER_SAMPLER(wait_hooks);
