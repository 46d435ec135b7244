#include "agent/samplers/wall/announce.h"

#include <string.h>

#include "agent/core/thread.h"
#include "agent/hooks/hook.h"

/* Each whole stack spends this much of a budget that time fills; without it a wait shows only its caller. */
enum { COST_IN_WINDOW_NS = 500 * 1000, COST_OUTSIDE_NS = 25 * 1000 * 1000, BUDGET_NS = 1000 * 1000 * 1000 };

/* Each hook is one jump, straight to libc unless the waits are being announced. */
struct route {
    any_function *now, *announced;
    const struct next *next;
};
extern struct route __start_podprof_waits[] __attribute__((visibility("hidden")));
extern struct route __stop_podprof_waits[] __attribute__((visibility("hidden")));

static bool announcing;
static int64_t spent_until;
static uintptr_t waiting_sp;

void waits_announce(bool announce) {
    announcing = announce && agent_control->wanted & PROFILE_THREAD_STATE_TYPES;
    for (struct route *route = __start_podprof_waits; route < __stop_podprof_waits; route++)
        route->now = announcing || !route->next->function ? route->announced : (any_function *)route->next->function;
}

static void advance_serial(struct segment *segment) {
    _Atomic uint32_t *serial = &segment->header.wait.serial;
    atomic_store_explicit(serial, atomic_load_explicit(serial, memory_order_relaxed) + 1, memory_order_release);
}

static bool is_waiting(struct segment *segment) {
    return atomic_load_explicit(&segment->header.wait.serial, memory_order_relaxed) % 2;
}

HOT bool waits_under_way(struct segment *segment, uintptr_t sp) {
    if (announcing && is_waiting(segment) && sp > waiting_sp)
        advance_serial(segment);
    return announcing && is_waiting(segment);
}

static bool can_afford_stack(bool in_window) {
    int64_t now = agent_clock(CLOCK_MONOTONIC_COARSE);
    spent_until = spent_until > now - BUDGET_NS ? spent_until : now - BUDGET_NS;
    if (spent_until > now)
        return false;
    spent_until += in_window ? COST_IN_WINDOW_NS : COST_OUTSIDE_NS;
    return true;
}

__attribute__((nonnull)) static void describe_wait(struct segment *segment, const char *call, struct registers caller) {
    static struct {
        const char *call;
        uint32_t generation, name;
    } names[64];
    __auto_type known = &names[(uintptr_t)call / 2 % LENGTH_OF(names)];
    for (size_t tries = 0; known->call && known->call != call && tries < LENGTH_OF(names); tries++)
        known = &names[(size_t)(known - names + 1) % LENGTH_OF(names)];
    if (known->call != call || known->generation != agent_process.generation)
        *known = (__typeof__(*known)){call, agent_process.generation,
                                      segment_add_name(segment, call, strlen(call), "", 0, 0)};
    uint64_t leaf = known->name ? frame_make(FRAME_NAMED, known->name, 0) : frame_marker(MARKER_NAMES_FULL);

    bool in_window = agent_open_types() & PROFILE_THREAD_STATE_TYPES;
    const struct stack *stack = can_afford_stack(in_window) ? stack_of_hook(RECORD_BLOCKED, caller, leaf) : NULL;
    const uint64_t short_stack[] = {leaf, frame_marker(MARKER_NO_STACK)};
    segment->header.wait.depth = stack ? stack->depth : LENGTH_OF(short_stack);
    if (!stack) {
        memcpy(segment->header.wait.frames, short_stack, sizeof short_stack);
        return;
    }
    memcpy(segment->header.wait.frames, stack->frames, stack->depth * sizeof *stack->frames);
    stack_done();
}

/* The segment, if the caller is to end the wait there. */
__attribute__((noinline)) static struct segment *begin_wait(const char *call) {
    struct registers caller = REGISTERS_OF_CALLER();
    if (!agent_process.segment)
        agent_keep_in_touch();
    struct segment *segment = agent_process.segment;
    if (!segment || !thread_self || !(agent_control->allowed & PROFILE_THREAD_STATE_TYPES))
        return NULL;
    if (is_waiting(segment)) /* a handler has interrupted a wait, or jumped out of one */
        advance_serial(segment);
    describe_wait(segment, call, caller);
    waiting_sp = caller.sp;
    advance_serial(segment);
    return segment;
}

static inline long wait_in(const struct next *next, any_function *function, ANY_PARAMETERS) {
    struct segment *segment = announcing ? begin_wait(next->name) : NULL;
    long result = function(ANY_ARGUMENTS);
    if (segment && is_waiting(segment))
        advance_serial(segment);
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
