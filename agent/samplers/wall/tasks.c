#include "agent/samplers/wall/tasks.h"

#include <sys/param.h>

#include "agent/core/helper.h"
#include "agent/core/room.h"
#include "agent/core/sampler.h"
#include "agent/samplers/wall/wall.h"

enum { HELPER_RETRY_NS = 1000 * MILLISECOND };

/* Looks for `wall` are small and many. A list for `threads` should be whole, and replaces the one before. */
static struct round {
    const enum profile_type profile;
    const enum record_type record;
    const unsigned most;
    const int64_t shortest_period, rest_per_work;
    int64_t last, due; /* 0 while its window is shut */
    int64_t cpu_time;  /* the process's, at the last look */
} rounds[] = {
    {PROFILE_WALL, RECORD_WALL, .most = 48, .shortest_period = 10 * MILLISECOND, .rest_per_work = 200},
    {PROFILE_THREADS, RECORD_THREADS, .most = 1024, .shortest_period = 250 * MILLISECOND, .rest_per_work = 1000},
};

static task_reader *_Atomic reader;
static _Atomic int64_t helper_tried_at;
static uint32_t window;
LARGE_TABLE(struct stack, stack, 1);

/* To a helper that cannot read it, even the process's one thread would be hidden. */
static bool is_open_to_helper(void) {
    int fd = threads_alive() == 1 ? memory_open() : -1;
    if (fd >= 0)
        system_call(SYS_close, fd);
    else if (threads_alive() == 1)
        agent_report("waiting tasks are not shown, because /proc/self/mem is closed to the process, as it is after a "
                     "change of user; start the app as the user that it runs as");
    return fd >= 0 || threads_alive() > 1;
}

void tasks_keep_helper(void) {
    int64_t now = reader ? agent_clock(CLOCK_MONOTONIC_COARSE) : 0;
    if (!reader || now - helper_tried_at < HELPER_RETRY_NS || !agent_is_on_and_ours())
        return;
    helper_tried_at = now;
    if (is_open_to_helper())
        helper_resume();
}

void tasks_follow(task_reader *read) {
    if (!reader && agent_wants(PROFILE_THREAD_STATE_TYPES)) {
        reader = read;
        struct segment *segment = agent_segment();
        if (segment)
            segment_ring_doorbell(segment);
    }
    if (!helper_is_running())
        tasks_keep_helper();
}

bool tasks_wait(struct task_look *look) {
    wall_look(look->segment);
    futex_sleep(2 * MILLISECOND);
    return agent_is_on() && !helper_must_end();
}

void tasks_add(struct task_look *look, uint64_t root, unsigned stands_for) {
    struct stack *found = look->stack;
    stack_add_last(found, root);
    struct record record = {.type = look->type, .amount = look->amount_of_each * stands_for, .depth = found->depth};
    segment_push(look->segment, record, found->frames);
    found->depth = 0;
}

static uint64_t next_random(void) {
    static uint64_t state;
    state = scramble(state + (uint64_t)agent_clock(CLOCK_MONOTONIC));
    return state >> 32;
}

/* For `wall`, what is seen now stands for the time since the last look. */
static void take_look(struct round *round, struct segment *segment, int64_t now) {
    bool is_list = round->record == RECORD_THREADS;
    struct task_look look = {.segment = segment,
                             .most = round->most,
                             .random = next_random(),
                             .stack = stack,
                             .type = round->record,
                             .amount_of_each = is_list ? 1 : (uint64_t)(now - round->last)};
    int64_t work = -agent_clock(CLOCK_THREAD_CPUTIME_ID);
    stack->depth = 0;
    reader(&look);
    if (is_list)
        segment_push(segment, (struct record){.type = RECORD_THREADS}, NULL);
    work += agent_clock(CLOCK_THREAD_CPUTIME_ID);
    int64_t cpu_time = agent_clock(CLOCK_PROCESS_CPUTIME_ID);
    bool is_busy = 2 * (cpu_time - round->cpu_time) > now - round->last; /* so it has less time to spare */
    int64_t period = MAX(work * round->rest_per_work * (is_busy ? 2 : 1), round->shortest_period);
    round->last = now;
    round->cpu_time = cpu_time;
    round->due = now + period / 2 + (int64_t)(next_random() % (uint64_t)period);
}

static int64_t attend_to(struct round *round, struct segment *segment, bool is_new_window) {
    bool is_open = agent_open_types() & PROFILE_BIT(round->profile), is_timed = round->record == RECORD_WALL;
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    if (!is_open) {
        if (round->last && is_timed)
            take_look(round, segment, now);
        round->last = round->due = 0;
        return LOOK_NEVER;
    }
    if (!round->last && is_timed) {
        round->last = now;
        round->due = now + round->shortest_period;
    }
    if (now >= round->due || (is_new_window && !is_timed))
        take_look(round, segment, now);
    return round->due - now;
}

static int64_t look(struct segment *segment) {
    bool is_new_window = window != agent_control->opened;
    window = agent_control->opened;
    int64_t delay = LOOK_NEVER;
    for (struct round *round = rounds; reader && round < rounds + LENGTH_OF(rounds); round++)
        delay = look_sooner(delay, attend_to(round, segment, is_new_window));
    return delay;
}

static void stop_looking(struct segment *segment __attribute__((unused))) {
    for (struct round *round = rounds; round < rounds + LENGTH_OF(rounds); round++)
        round->last = round->due = 0;
    helper_tried_at = 0;
}

static void forked(void) {
    stop_looking(NULL);
}

static const struct sampler tasks = {.forked = forked, .look = look, .stop_looking = stop_looking};
REGISTER_SAMPLER(tasks);
