/* timer.h: libevent's timers, in nanoseconds. */
#pragma once

#include <event2/event.h>

#include "common/cleanup.h"
#include "common/clock.h"

/* Replaces what was set before. */
static inline void timer_set(struct event *timer, int64_t delay) {
    struct timeval timeout = clock_timeval(delay);
    evtimer_add(timer, &timeout);
}

/* Takes NULL, and any kind of event. */
static inline void timer_free(struct event *timer) {
    if (timer)
        event_free(timer);
}
