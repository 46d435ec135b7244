/* goroutine_start.h: the start of the runtime's `g`, the same in every release. */
#pragma once

#include <stdint.h>

struct goroutine_start {
    uint64_t stack_low, stack_high, guards[2], panic, defer, thread, saved_sp, saved_pc, self;
};
