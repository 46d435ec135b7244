/* The calls that may block and need nothing but their route, and the switch of all routes. */
#include "agent/core/sampler.h"
#include "agent/hooks/waits/route.h"

extern struct route __start_podprof_waits[] __attribute__((visibility("hidden")));
extern struct route __stop_podprof_waits[] __attribute__((visibility("hidden")));

static void set_routes(bool is_alone) {
    announce_waits_if(is_alone);
    for (struct route *route = __start_podprof_waits; route < __stop_podprof_waits; route++) {
        any_function *straight = route->call.next->function; /* if libc lacks it, the other way looks for it again */
        route->now = straight && !waits_are_announced() ? straight : route->announced;
    }
}

static const struct sampler routes = {.set_alone = set_routes};
REGISTER_SAMPLER(routes);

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
