#include "agent/runtimes/java/unmounted.h"

#include "agent/core/fault.h"
#include "agent/runtimes/java/containers.h"
#include "agent/runtimes/java/frozen.h"
#include "agent/samplers/wall/tasks.h"

enum { PATIENCE_NS = 1000 * MILLISECOND }; /* of one look, for the collector's pauses */

/* A look that a collection interrupts draws again, and goes on from the same share of the total weight. */
struct progress {
    struct task_look *look;
    uint64_t weight_done;
};

/* False if the thread is on a carrier, whose time it then is, or has ended. */
static bool read_waiting_thread(struct java_reader *reader, struct stack *stack, uintptr_t continuation) {
    stack->depth = 0;
    bool is_there = java_is_continuation(&reader->prober, continuation);
    switch (is_there ? java_add_unmounted(reader, stack, continuation) : UNMOUNTED_IN_PART) {
    case NOT_UNMOUNTED:
        return false;
    case UNMOUNTED_BEFORE_START:
        stack_add(stack, JAVA_LABEL(reader, "not started"));
        break;
    case UNMOUNTED_IN_PART:
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
        break;
    case UNMOUNTED_WHOLE:
        break;
    }
    if (stack->depth > STACK_MAX_DEPTH - 3) { /* which leaves room for both roots */
        stack->depth = STACK_MAX_DEPTH - 4;
        stack_add(stack, frame_marker(MARKER_TRUNCATED));
    }
    stack_add(stack, JAVA_LABEL(reader, "unmounted"));
    return true;
}

/* False if the era ended first. */
__attribute__((noinline)) static bool read_in_era(struct progress *progress, uint64_t era) {
    struct task_look *look = progress->look;
    const struct lottery *drawn = java_draw_virtual_threads(look->most, look->random);
    uint64_t weight_so_far = 0;
    for (const struct winner *winner = drawn->winners; winner < drawn->winners + drawn->count; winner++) {
        weight_so_far += winner->weight;
        if (weight_so_far <= progress->weight_done)
            continue;
        struct java_reader reader = java_reader_for(look->segment);
        bool is_waiting = read_waiting_thread(&reader, look->stack, winner->item);
        if (java_heap_era() != era)
            return false;
        if (is_waiting)
            tasks_add(look, JAVA_LABEL(&reader, "virtual thread"), (unsigned)(weight_so_far - progress->weight_done));
        progress->weight_done = weight_so_far;
    }
    return java_heap_era() == era;
}

/* The collector may give memory back that has just been probed. fault.c then brings us back here. */
__attribute__((noinline)) static bool try_reading(struct progress *progress, uint64_t era) {
    void *way_out[5];
    volatile bool is_done = false;
    work_way_out = way_out;
    if (__builtin_setjmp(way_out) == 0)
        is_done = read_in_era(progress, era);
    work_way_out = NULL;
    return is_done;
}

static void read_all(struct task_look *look) {
    struct progress progress = {look, 0};
    int64_t deadline = agent_clock(CLOCK_MONOTONIC) + PATIENCE_NS;
    do {
        uint64_t era = java_heap_era();
        if (era != JAVA_IN_PAUSE && try_reading(&progress, era))
            return;
        if (agent_clock(CLOCK_MONOTONIC) > deadline) {
            agent_report("wall and threads are short of waiting virtual threads, because the JVM's collector paused "
                         "for over a second; give it a larger heap");
            return;
        }
    } while (tasks_wait(look));
}

void java_follow_unmounted(void) {
    if (java_frozen_is_readable() && java_heap_is_readable())
        tasks_follow(read_all);
    else
        agent_report("wall and threads lack waiting virtual threads, because this JVM's heap has an unknown layout");
}
