/* Time in `await`, for `wall` and `threads`: decides when the helper thread takes a census, and weighs what it found.
 * A census is too dear to take for each look, so it stands until the next. */
#include <string.h>
#include <sys/param.h>

#include "agent/core/helper.h"
#include "agent/core/room.h"
#include "agent/core/sampler.h"
#include "agent/runtimes/node/census.h"
#include "agent/runtimes/node/functions.h"
#include "agent/runtimes/node/isolate.h"

#define SHORTEST_REST (50 * MILLISECOND)
#define RETRY_DELAY (2 * MILLISECOND)
#define PUSH_PERIOD (250 * MILLISECOND) /* a process may end at any time */
#define LONGEST_FINISH (1000 * MILLISECOND)
#define OLDEST_CENSUS (60000 * MILLISECOND)
enum { REST_PER_WORK = 200, REST_PER_WORK_WHEN_BUSY = 1000, BUSY_PERCENT = 10 /* of a core */, MAX_TRIES = 4 };

LARGE_TABLE(struct await_tree, tree, 1);

static struct tasks {
    bool is_pending;  /* a census has come due, and has neither succeeded nor been given up */
    bool is_counting; /* a try at it is under way */
    unsigned tries;
    int64_t work, due;           /* of the census under way, or the next */
    int64_t rested_at, cpu_then; /* when the last one ended, and the process's CPU time at that moment */
    int64_t first_look;
    int64_t counted_at; /* of the last whole one; else 0 */
    int64_t wall_since; /* what has not been pushed; 0 while the window is shut */
    uint32_t open;      /* as of the last look */
} tasks;

static void forget_chains(void) {
    if (tree->used)
        memset(tree, 0, sizeof *tree);
    tasks.counted_at = 0;
}

static bool has_census(int64_t now) {
    return tasks.counted_at && now - tasks.counted_at < OLDEST_CENSUS;
}

/* A busy app has less time to spare, and a young one soon changes. The rest varies, so as to keep step with none of its
 * timers. */
static void rest(int64_t now) {
    int64_t cpu = agent_clock(CLOCK_PROCESS_CPUTIME_ID);
    bool is_busy = tasks.rested_at && 100 * (cpu - tasks.cpu_then) > BUSY_PERCENT * (now - tasks.rested_at);
    int64_t period = MAX(tasks.work * (is_busy ? REST_PER_WORK_WHEN_BUSY : REST_PER_WORK), SHORTEST_REST);
    period = MIN(period, MAX(now - tasks.first_look, SHORTEST_REST));
    tasks.due = now + period / 2 + (int64_t)(scramble((uint64_t)now) % (uint64_t)period);
    tasks.rested_at = now;
    tasks.cpu_then = cpu;
    tasks.work = tasks.tries = 0;
    tasks.is_pending = false;
}

/* Only to an app that has been seen to await. */
static void report_missed_census(void) {
    if (tree->used)
        agent_report("some wall and threads profiles lack [async task], because the JavaScript heap could not be read "
                     "in time, or between two collections; a larger --max-semi-space-size makes those rarer");
}

static void end_census(enum census_state state, int64_t now) {
    census_end();
    tasks.is_counting = false;
    if (state == CENSUS_SPOILED && ++tasks.tries < MAX_TRIES) {
        tasks.due = now;
        return;
    }
    tasks.counted_at = state == CENSUS_DONE ? now : 0;
    if (state == CENSUS_SPOILED) {
        report_missed_census();
    } else if (state == CENSUS_TOO_LARGE) {
        agent_report("wall and threads lack [async task], because the JavaScript heap has over 1 GiB or 400000 "
                     "suspended calls, or a limit on address space leaves no room to count them");
    } else if (state == CENSUS_UNREADABLE) {
        agent_report("wall and threads lack [async task], because the agent's thread cannot read /proc/self; that "
                     "takes Linux 5.9, and a process that has not changed its user");
    }
    rest(now);
}

static void count(struct segment *segment) {
    tasks.is_pending = true;
    if (!tasks.is_counting && v8_collections.under_way) { /* the next is furthest off just after it */
        tasks.due = agent_clock(CLOCK_MONOTONIC) + RETRY_DELAY;
        return;
    }
    tasks.work -= agent_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!tasks.is_counting && tree->used == AWAIT_NODES - 1)
        forget_chains();
    enum census_state state = tasks.is_counting ? CENSUS_GOES_ON : census_begin(tree);
    if (state == CENSUS_GOES_ON)
        state = census_step(tree, segment);
    tasks.work += agent_clock(CLOCK_THREAD_CPUTIME_ID);
    tasks.is_counting = true;
    if (state != CENSUS_GOES_ON)
        end_census(state, agent_clock(CLOCK_MONOTONIC));
}

static void push(struct segment *segment, enum record_type type, uint64_t amount_of_each) {
    if (tree->used)
        await_tree_push(tree, segment, v8_made_up_frame(&(struct v8_reader){.segment = segment}, "[async task]"), type,
                        amount_of_each);
}

/* Until there is a census the time is kept, and the first then stands for it too. */
static void push_wall(struct segment *segment, int64_t now) {
    if (!tasks.wall_since || !has_census(now))
        return;
    push(segment, RECORD_WALL, (uint64_t)(now - tasks.wall_since));
    tasks.wall_since = now;
}

static void push_list(struct segment *segment) {
    push(segment, RECORD_THREADS, 1);
    segment_push(segment, (struct record){.type = RECORD_THREADS}, NULL);
}

/* The sidecar waits for this. The window of `threads` is shorter than most censuses. */
static void finish_census(struct segment *segment) {
    int64_t end = agent_clock(CLOCK_MONOTONIC) + LONGEST_FINISH;
    for (int64_t now; (now = agent_clock(CLOCK_MONOTONIC)) < end && tasks.is_pending && !helper_must_end();) {
        if (now < tasks.due)
            futex_sleep(RETRY_DELAY);
        count(segment);
    }
    if (tasks.is_pending) {
        tasks.tries = MAX_TRIES;
        end_census(CENSUS_SPOILED, end);
    }
}

static void close_windows(struct segment *segment, uint32_t closed, int64_t now) {
    finish_census(segment);
    if (tasks.counted_at && !has_census(now) && tree->used)
        agent_report("some wall and threads profiles lack [async task], because the JavaScript heap is too large to be "
                     "read once a minute at little cost");
    if (closed & PROFILE_BIT(PROFILE_THREADS) && has_census(now))
        push_list(segment);
    if (closed & PROFILE_BIT(PROFILE_WALL)) {
        push_wall(segment, now);
        tasks.wall_since = 0;
    }
}

static int64_t look(struct segment *segment) {
    uint32_t open = agent_open_types() & PROFILE_THREAD_STATE_TYPES, closed = tasks.open & ~open;
    if (!v8_builtins.size || !(open | closed))
        return LOOK_NEVER;
    int64_t now = agent_clock(CLOCK_MONOTONIC);
    tasks.open = open;
    tasks.first_look = tasks.first_look ?: now;
    if (closed)
        close_windows(segment, closed, now);
    if (!open)
        return LOOK_NEVER;
    if (open & PROFILE_BIT(PROFILE_WALL) && !tasks.wall_since)
        tasks.wall_since = now;
    bool is_due = !tasks.is_counting && now >= tasks.due;
    if (is_due || now - tasks.wall_since >= PUSH_PERIOD)
        push_wall(segment, now);
    if (is_due || tasks.is_counting) {
        count(segment);
        if (tasks.counted_at >= now && open & PROFILE_BIT(PROFILE_THREADS)) /* in case the process ends first */
            push_list(segment);
    }
    return tasks.is_counting ? 0 : MAX(MIN(tasks.due - now, PUSH_PERIOD), 0);
}

/* The frames in the tree are one segment's. */
static void stop_looking(struct segment *segment __attribute__((unused))) {
    if (!v8_builtins.size)
        return;
    census_end();
    forget_chains();
    tasks = (struct tasks){0};
}

static void forked(void) {
    stop_looking(NULL);
}

static const struct sampler async_tasks = {.forked = forked, .look = look, .stop_looking = stop_looking};
REGISTER_SAMPLER(async_tasks);
