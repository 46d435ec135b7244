/* clock.h: the time, read past libc, whose clock_gettime an app may have replaced. */
#pragma once

#include <stdint.h>
#include <time.h>

#pragma GCC visibility push(hidden)

#define MILLISECOND INT64_C(1000000)

/* Nanoseconds, through the vDSO where it can. Signal-safe. */
int64_t agent_clock(clockid_t clock);
/* Finds the vDSO's function. Until then each reading is a system call. */
void agent_clock_start(void);

#pragma GCC visibility pop
