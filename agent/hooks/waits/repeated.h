/* repeated.h: makes a call again, for the time that is left, if our signal cut it short. */
#pragma once

#include "agent/core/restart.h"
#include "agent/hooks/waits/route.h"

#pragma GCC visibility push(hidden)

/* How a call is told its time. With NO_DURATION it has a deadline, or none, or the kernel has counted it down. */
enum duration { NO_DURATION, IN_MILLISECONDS, IN_MICROSECONDS, IN_TIMESPEC };

/* Not the coarse clock: that stands still while a hypervisor holds a core back, and a wait would then end early. */
static inline int64_t time_now(void) {
    return agent_is_on() ? agent_clock(CLOCK_MONOTONIC) : 0;
}

/* `position` is that of the argument that has the time. */
__attribute__((cold)) long wait_again(const struct route *route, long *arguments, enum duration form, size_t position,
                                      int on_eintr, int64_t began);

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

#pragma GCC visibility pop
