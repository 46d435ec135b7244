/* The calls that may block, which a process with one thread announces. */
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

#define WAIT_HOOK(name)                                                                                                \
    static any_function announced_##name;                                                                              \
    DECLARE_NEXT(name, NULL);                                                                                          \
    static struct route route_##name __attribute__((used, section("podprof_waits"), aligned(8))) = {                   \
        announced_##name, announced_##name, &next_##name};                                                             \
    EXPORT(FOR_WAITS long, name, ANY_PARAMETERS) {                                                                     \
        return route_##name.now(ANY_ARGUMENTS);                                                                        \
    }                                                                                                                  \
    static long announced_##name(ANY_PARAMETERS) {                                                                     \
        return wait_in(&next_##name, NEXT(name), ANY_ARGUMENTS);                                                       \
    }
WAIT_HOOK(accept)
WAIT_HOOK(accept4)
WAIT_HOOK(clock_nanosleep)
WAIT_HOOK(connect)
WAIT_HOOK(epoll_pwait)
WAIT_HOOK(epoll_wait)
WAIT_HOOK(fdatasync)
WAIT_HOOK(flock)
WAIT_HOOK(fsync)
WAIT_HOOK(getaddrinfo)
WAIT_HOOK(nanosleep)
WAIT_HOOK(pause)
WAIT_HOOK(poll)
WAIT_HOOK(ppoll)
WAIT_HOOK(pselect)
WAIT_HOOK(read)
WAIT_HOOK(recv)
WAIT_HOOK(recvfrom)
WAIT_HOOK(recvmsg)
WAIT_HOOK(select)
WAIT_HOOK(sem_clockwait)
WAIT_HOOK(sem_timedwait)
WAIT_HOOK(sem_wait)
WAIT_HOOK(send)
WAIT_HOOK(sendmsg)
WAIT_HOOK(sendto)
WAIT_HOOK(sigsuspend)
WAIT_HOOK(sigtimedwait)
WAIT_HOOK(sigwait)
WAIT_HOOK(sigwaitinfo)
WAIT_HOOK(sleep)
WAIT_HOOK(system)
WAIT_HOOK(usleep)
WAIT_HOOK(wait)
WAIT_HOOK(wait3)
WAIT_HOOK(wait4)
WAIT_HOOK(waitid)
WAIT_HOOK(waitpid)
WAIT_HOOK(write)
WAIT_HOOK(writev)
