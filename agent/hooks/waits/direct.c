/* The busiest calls that may block, which the agent can make in place of libc (announce.h). */
#include "agent/core/link.h"
#include "agent/core/sampler.h"
#include "agent/hooks/waits/repeated.h"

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
    EXPORT(AMONG_BUSIEST FOR_WAITS long, name, ANY_PARAMETERS) {                                                       \
        (void)e, (void)f;                                                                                              \
        struct segment *segment = announce_direct_wait(DIRECT_##name);                                                 \
        return segment ? call_directly(segment, &route_##name, number, __VA_ARGS__) : route_##name.now(__VA_ARGS__);   \
    }
PLAIN_DIRECT_CALLS(DIRECT_HOOK)

/* ---- poll, which is also made again ---- */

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

EXPORT(LAST_OF_BUSIEST long, poll, long files, long count, long timeout) {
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

static void start(void) {
    route_epoll_wait.call.is_of_event_loop = route_epoll_pwait.call.is_of_event_loop = true;
    allow_direct_calls();
}

static const struct sampler direct_calls = {.start = start};
REGISTER_SAMPLER(direct_calls);
