#include "sidecar/profiling/windows.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

#include "common/timer.h"
#include "sidecar/profiling/members.h"
#include "sidecar/profiling/pacing.h"
#include "sidecar/profiling/ring.h"

#define ANSWER_POLL (5 * MILLISECOND)
#define ANSWER_LIMIT (1500 * MILLISECOND)
#define LONGEST_NOT_PROFILED 0x1p60
#define THREADS_WINDOW (120 * MILLISECOND) /* long enough for a running thread to be sampled */

/* One container's work in one pass of the event loop, so that it cannot starve the others. */
enum { PASS_WORDS = 4 * RING_WORDS };

static bool any_window(const struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase != WINDOW_SHUT)
            return true;
    return false;
}

static void drain(struct container *container) {
    size_t total = 0, fullest = 0;
    for (size_t drained = 0; drained < container->member_count && total < PASS_WORDS; drained++) {
        size_t words = gather_records(container->members[container->next_to_drain++ % container->member_count]);
        total += words;
        fullest = MAX(fullest, words);
    }
    container->drain_period = pacing_next_drain(container->drain_period, fullest, container->control->open);
    container->drain_at = clock_steady() + container->drain_period;
}

/* An agent that holds records back has written them all once it has answered the last doorbell. */
static bool all_have_answered(const struct container *container, enum profile_type type) {
    bool needs_helper = PROFILE_BIT(type) & PROFILE_THREAD_STATE_TYPES || type == PROFILE_HEAP;
    uint32_t holds_back = SEGMENT_BATCHES | (needs_helper ? SEGMENT_WATCHED : 0);
    for (size_t i = 0; i < container->member_count; i++) {
        const struct process *process = container->members[i]->process;
        if (process->header->flags & holds_back && process->header->answered != process->header->doorbell &&
            !process_is_gone(process))
            return false;
    }
    return true;
}

static bool awaits_answers(const struct container *container, enum profile_type type, int64_t now) {
    return !all_have_answered(container, type) && now < container->windows[type].closes_at + ANSWER_LIMIT;
}

/* A snapshot may be over before an agent has seen it open. */
static bool is_over(const struct container *container, enum profile_type type, int64_t now) {
    if (now < container->windows[type].closes_at)
        return container_is_off(container);
    return !profile_type_is_snapshot(type) || !awaits_answers(container, type, now);
}

static void begin_closing(struct container *container, enum profile_type type) {
    if (type == PROFILE_CPU)
        coverage_stop(&container->coverage);
    container->windows[type].phase = WINDOW_CLOSING;
    container->windows[type].closes_at = clock_steady();
    container_tell_agents(container, container->control->open & ~PROFILE_BIT(type));
}

static void gather_everything(struct container *container, enum profile_type type) {
    members_review(container);
    for (size_t i = 0; i < container->member_count; i++) {
        gather_records(container->members[i]);
        gather_rest(container->members[i], type, true);
    }
    if (type == PROFILE_HEAP &&
        !gather_heaps(container->members, container->member_count, &container->windows[type].tally))
        problems_note(&container->problems,
                      "the heap profile leaves processes out: together they hold too many samples");
}

static void add_beyond_heap(struct tally *tally, unsigned marker, uint64_t bytes) {
    tally_add(tally, tally_made_up(tally, marker, FRAME_BEYOND_HEAP, NULL), 0, bytes);
}

static void show_memory_beyond_heap(struct container *container, struct tally *tally) {
    struct memory_use use;
    members_find_way_in(container);
    if (!scope_read_memory(&container->coverage.scope, &use))
        return;
    use = memory_use_beyond(use, (uint64_t)tally_total(tally));
    add_beyond_heap(tally, MARKER_OTHER_ANONYMOUS, use.anonymous);
    add_beyond_heap(tally, MARKER_SHARED_MEMORY, use.shared);
    add_beyond_heap(tally, MARKER_FILE_CACHE, use.files);
    add_beyond_heap(tally, MARKER_KERNEL_MEMORY, use.kernel);
}

static void add_not_profiled(struct tally *tally, uint32_t stack, double seconds) {
    uint64_t amount = (uint64_t)MIN(seconds * SECOND, LONGEST_NOT_PROFILED);
    tally_add(tally, stack, amount / CPU_PERIOD_NS, amount);
}

/* True if there was any. */
static bool show_shortfall(struct container *container, struct tally *tally) {
    members_credit_samples(container);
    const struct shortfall shortfall = coverage_finish(&container->coverage);
    if (container_is_off(container))
        return false;
    for (size_t i = 0; i < shortfall.part_count; i++) {
        char caller[sizeof "[process ]" + PROC_NAME_BYTES];
        const char *name = shortfall.parts[i].name;
        snprintf(caller, sizeof caller, "[process %s]", name);
        add_not_profiled(tally, tally_made_up(tally, MARKER_NOT_PROFILED, caller, name), shortfall.parts[i].missing);
    }
    if (shortfall.unnamed > 0)
        add_not_profiled(tally, tally_marker(tally, MARKER_NOT_PROFILED), shortfall.unnamed);
    return shortfall.missing > 0;
}

static const char *why_unserved(const struct container *container) {
    if (container_is_off(container))
        return "the container's fuse has blown";
    return container->first_seen ? "no process that can give this type was running" : container_why_no_agent(container);
}

static void finish(struct container *container, enum profile_type type) {
    struct window *window = &container->windows[type];
    gather_everything(container, type);
    if (type == PROFILE_CPU)
        window->served |= show_shortfall(container, &window->tally);
    if (type == PROFILE_HEAP)
        show_memory_beyond_heap(container, &window->tally);
    bool is_snapshot = profile_type_is_snapshot(type), served = window->served;
    struct profile profile = {.type = type,
                              .start = is_snapshot ? clock_calendar() : window->start,
                              .duration = is_snapshot ? 0 : window->closes_at - window->opened};
    AUTO(buffer_release) struct buffer bytes = {0};
    struct error err;
    bool written = container_write_profile(container, &window->tally, &profile, &bytes, &err);
    window->phase = WINDOW_SHUT;
    if (!any_window(container)) {
        for (size_t i = 0; i < container->member_count; i++)
            ring_trim(container->members[i]->process);
        malloc_trim(0);
    }
    if (served)
        window->done(window->context, written ? &profile : NULL, written ? NULL : err.text);
    else
        window->done(window->context, NULL, why_unserved(container));
}

/* Returns when to look again. */
static int64_t look_at_waits(struct container *container, int64_t now) {
    if (!(container->control->open & PROFILE_THREAD_STATE_TYPES))
        return INT64_MAX;
    int64_t work = -clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool looked = false;
    for (size_t i = 0; i < container->member_count; i++)
        looked |= gather_waits(container->members[i], now);
    work += clock_read(CLOCK_THREAD_CPUTIME_ID);
    return looked ? now + pacing_next_look(work, now) : INT64_MAX;
}

static int64_t next_step_of(const struct window *window, int64_t now) {
    if (window->phase == WINDOW_SHUT)
        return INT64_MAX;
    return window->phase == WINDOW_OPEN && now < window->closes_at ? window->closes_at : now + ANSWER_POLL;
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct container *container = context;
    int64_t now = clock_steady(), next_look = look_at_waits(container, now);
    if (now >= container->drain_at)
        drain(container);
    coverage_look_if_due(&container->coverage);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct window *window = &container->windows[type];
        if (window->phase == WINDOW_OPEN && is_over(container, type, now))
            begin_closing(container, type);
        if (window->phase == WINDOW_CLOSING && !awaits_answers(container, type, now))
            finish(container, type);
    }
    if (!any_window(container))
        return;
    int64_t next = MIN(next_look, container->drain_at);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        next = MIN(next, next_step_of(&container->windows[type], now));
    timer_set(container->timer, next - clock_steady());
}

static int64_t snapshot_duration(const struct container *container, enum profile_type type) {
    if (container->last_snapshots)
        return PROFILER_UNTIL_FLUSH;
    return type == PROFILE_THREADS ? THREADS_WINDOW : 0;
}

bool windows_open(struct container *container, enum profile_type type, int64_t duration, profiler_done *done,
                  void *context, struct error *err) {
    struct window *window = &container->windows[type];
    if (window->phase != WINDOW_SHUT)
        return error_set(err, EBUSY, "a %s profile is already under way", profile_type_name(type));
    for (size_t i = 0; i < container->member_count; i++)
        gather_records(container->members[i]); /* none of that belongs to the new window */
    if (profile_type_is_snapshot(type))
        duration = snapshot_duration(container, type);
    int64_t now = clock_steady();
    *window = (struct window){.phase = WINDOW_OPEN,
                              .served = container->types & PROFILE_BIT(type),
                              .start = clock_calendar(),
                              .opened = now,
                              .closes_at = duration > INT64_MAX - now ? INT64_MAX : now + duration,
                              .done = done,
                              .context = context};
    tally_start(&window->tally, &container->room);
    if (PROFILE_BIT(type) & PROFILE_THREAD_STATE_TYPES)
        container->control->opened++;
    container_tell_agents(container, container->control->open | (PROFILE_BIT(type) & container->control->wanted));
    if (type == PROFILE_CPU) {
        members_find_way_in(container);
        coverage_begin(&container->coverage);
    }
    container->drain_period = PACING_FIRST_DRAIN;
    container->drain_at = now + container->drain_period;
    timer_set(container->timer, 0);
    return true;
}

void windows_begin_flush(struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase == WINDOW_OPEN)
            begin_closing(container, type);
}

void windows_end_flush(struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct window *window = &container->windows[type];
        while (window->phase == WINDOW_CLOSING && awaits_answers(container, type, clock_steady())) {
            drain(container);
            usleep(1000);
        }
        if (window->phase == WINDOW_CLOSING)
            finish(container, type);
    }
}

bool windows_start(struct container *container, struct error *err) {
    container->timer = evtimer_new(container->loop, on_timer, container);
    return container->timer || error_no_memory(err);
}

void windows_release(struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase != WINDOW_SHUT)
            tally_release(&container->windows[type].tally);
    timer_free(container->timer);
}
