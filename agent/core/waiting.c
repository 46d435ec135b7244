#include "agent/core/waiting.h"

#include "agent/unwind/memory.h"

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

struct waiting waiting;

static uint32_t state_of(struct segment *segment) {
    return atomic_load_explicit(&segment->header.wait.state, memory_order_relaxed);
}

uintptr_t wait_passed_by(struct segment *segment) {
    uint32_t state = state_of(segment);
    return wait_is_direct(state) ? waiting.passed_by[wait_direct_call(state)] : 0;
}

static bool is_in_agent(uintptr_t pc) {
    return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_end;
}

HOT bool wait_is_under_way(struct segment *segment, struct registers interrupted) {
    if (!waiting.is_announced && !wait_is_direct(state_of(segment)))
        return false;
    bool has_jumped_out =
        wait_is_direct(state_of(segment)) ? !is_in_agent(interrupted.pc) : interrupted.sp > waiting.sp;
    if (has_jumped_out)
        wait_set(segment, WAIT_NONE);
    return state_of(segment) != WAIT_NONE;
}
