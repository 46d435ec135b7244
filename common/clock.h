/* clock.h: the time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline int64_t clock_read(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* For intervals and deadlines. */
static inline int64_t clock_steady(void) {
    return clock_read(CLOCK_MONOTONIC);
}

/* Since 1970. */
static inline int64_t clock_calendar(void) {
    return clock_read(CLOCK_REALTIME);
}

struct timestamp {
    char text[40];
};

/* RFC 3339, in UTC, to the millisecond. */
static inline struct timestamp clock_timestamp(int64_t calendar) {
    struct timestamp stamp;
    size_t length =
        strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&(time_t){calendar / SECOND}, &(struct tm){0}));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(calendar % SECOND / MILLISECOND));
    return stamp;
}

/* For libevent's timers. A negative interval is none. */
static inline struct timeval clock_timeval(int64_t interval) {
    interval = interval < 0 ? 0 : interval;
    return (struct timeval){.tv_sec = interval / SECOND, .tv_usec = interval % SECOND / 1000};
}
