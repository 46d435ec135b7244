/* thread_states.h: follows what one process's threads are doing through a window, for `wall` and `threads`.
 * Time spent blocked goes to the stack that blocked. Time spent running, or waiting for a CPU, is shared out among
 * that thread's CPU samples from about the same time, so that a starved moment is not blamed on the whole window. */
#pragma once

#include "sidecar/profiling/tally.h"

/* Start from {0}. */
struct thread_states {
    struct thread_track *tracks; /* the first is for a process with no helper; then one for each of its threads */
    size_t capacity;
    struct table cpu_weights;
    struct process_wait wait; /* the last that was sampled */
    int64_t shared_at;
    uint64_t shared_until;
};

/* `adds_time` is for `wall`; `threads` only needs the latest states. */
struct thread_view {
    struct thread_states *states;
    struct tally *tally;
    struct process *process;
    bool adds_time;
};

void thread_states_record(const struct thread_view *view, const struct record *record,
                          const struct process_stack *stack);
/* Samples a process that has no helper to do it. False if it has one. */
bool thread_states_look(const struct thread_view *view, int64_t now);
/* Call after reading every record that the ring held when the header's `watched_until` was read. */
void thread_states_catch_up(const struct thread_view *view, uint64_t watched_until);
/* Adds what is outstanding to the tally. */
void thread_states_finish(const struct thread_view *view);
/* Leaves them as {0}. */
void thread_states_release(struct thread_states *states);
