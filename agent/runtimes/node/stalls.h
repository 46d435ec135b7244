/* stalls.h: times the agent's work on a thread that runs JavaScript, and backs off if that ever holds it up for long.
 * It goes by CPU time, as a throttled container stalls with or without the agent. Signal-safe. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

int64_t v8_stall_begin(void);
void v8_stall_end(int64_t began);

/* The mean bytes between samples of the JavaScript heap. */
uint64_t v8_heap_period(void);

#pragma GCC visibility pop
