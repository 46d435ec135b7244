#include "agent/samplers/contention.h"

#include "agent/core/thread.h"

/* A shorter wait is recorded by chance, and then weighs this much. */
enum { ALWAYS_RECORDED_NS = 200 * 1000 };

bool locks_choose_wait(int64_t waited) {
    return thread_self && (int64_t)(thread_random(thread_self) % ALWAYS_RECORDED_NS) < waited;
}

void locks_push_wait(const struct stack *stack, int64_t waited) {
    if (!stack)
        return;
    int64_t weight = waited > ALWAYS_RECORDED_NS ? waited : ALWAYS_RECORDED_NS;
    uint32_t waits_stood_for = (weight + waited / 2) / waited;
    struct record record = {.type = RECORD_CONTENTION,
                            .amount = weight,
                            .count = waits_stood_for,
                            .thread = thread_self->index,
                            .depth = stack->depth};
    segment_push(agent_process.segment, record, stack->frames);
    stack_done();
}

__attribute__((noinline)) void locks_record_wait(int64_t since, uint64_t leaf) {
    int64_t waited = agent_clock(CLOCK_MONOTONIC) - since;
    if (locks_choose_wait(waited))
        locks_push_wait(stack_of_hook(RECORD_CONTENTION, REGISTERS_OF_CALLER(), leaf), waited);
}
