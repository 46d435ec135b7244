#include "sidecar/profiling/thread_states.h"

#include "common/clock.h"
#include "common/pprof/pprof.h"

#define LONGEST_BELIEVABLE (INT64_C(366) * 24 * 3600 * SECOND)
#define SLICE (80 * MILLISECOND)
enum { LONE = 0, WEIGHT_COST = 80 };

struct thread_track {
    bool present, blocked, sampled;
    bool is_known; /* a look at the lone thread has had its result */
    uint32_t stack, cpu_stack;
    int64_t since, running, cpu;
};

static struct thread_track *track_at(const struct thread_view *view, size_t index) {
    struct thread_states *states = view->states;
    if (index > MAX_THREADS)
        return NULL;
    if (index >= states->capacity &&
        (!tally_afford(view->tally, (index + 1 - states->capacity) * 2 * sizeof *states->tracks) ||
         !array_reserve(&states->tracks, &states->capacity, index + 1, sizeof *states->tracks)))
        return NULL;
    return &states->tracks[index];
}

static void settle(const struct thread_view *view, struct thread_track *track, uint64_t now) {
    int64_t elapsed = (int64_t)(now - (uint64_t)track->since);
    track->since = (int64_t)now;
    if (!track->present || !view->adds_time || elapsed <= 0 || elapsed > LONGEST_BELIEVABLE)
        return;
    if (track->blocked)
        tally_add(view->tally, track->stack, 0, (uint64_t)elapsed);
    else
        track->running = pprof_sum(track->running, elapsed);
}

static uint32_t marker_of_process(const struct thread_view *view, unsigned marker) {
    return tally_made_up(view->tally, marker, NULL, process_name(view->process).text);
}

static bool has_helper(const struct process *process) {
    return process->header->flags & SEGMENT_WATCHED;
}

static void note_cpu(const struct thread_view *view, const struct record *record, uint32_t stack) {
    uint32_t key[] = {has_helper(view->process) ? record->thread + 1U : LONE, stack};
    struct thread_track *track = track_at(view, key[0]);
    if (!track || record->amount > LONGEST_BELIEVABLE)
        return;
    track->sampled = true;
    track->cpu_stack = stack;
    struct table *weights = &view->states->cpu_weights;
    weights->value_size = sizeof(int64_t);
    uint32_t id = table_find(weights, key, sizeof key);
    if (id == TABLE_NONE && view->adds_time && tally_afford(view->tally, WEIGHT_COST))
        id = table_add(weights, key, sizeof key, NULL);
    if (id == TABLE_NONE)
        return;
    int64_t *weight = table_value(weights, id);
    *weight = pprof_sum(*weight, (int64_t)record->amount);
    track->cpu = pprof_sum(track->cpu, (int64_t)record->amount);
}

void thread_states_record(const struct thread_view *view, const struct record *record,
                          const struct process_stack *stack) {
    bool has_stack =
        record->type == RECORD_BLOCKED || (record->type == RECORD_CPU && !(record->flags & RECORD_IN_WAIT));
    uint32_t id = has_stack ? tally_stack(view->tally, view->process, stack->frames, stack->depth, 0) : TABLE_NONE;
    if (record->type == RECORD_CPU) {
        if (has_stack)
            note_cpu(view, record, id);
        return;
    }
    struct thread_track *track = track_at(view, record->thread + 1U);
    if (!track)
        return;
    settle(view, track, record->amount);
    track->present = record->type != RECORD_ENDED;
    track->blocked = record->type == RECORD_BLOCKED;
    track->sampled &= track->present;
    track->stack = id;
    view->states->tracks[LONE].present &= !track->present;
}

/* False if the stack is not there. */
static bool block_in_wait(const struct thread_view *view, struct thread_track *track) {
    struct process_stack stack;
    if (!process_read_wait(view->process, view->states->wait, &stack))
        return false;
    track->blocked = true;
    track->stack = tally_stack(view->tally, view->process, stack.frames, stack.depth, 0);
    return true;
}

static void block_in_call(const struct thread_view *view, struct thread_track *track) {
    const uint64_t frames[] = {frame_make(FRAME_NAMED, view->states->wait.state % NAMES_WORDS, 0),
                               frame_marker(MARKER_NO_STACK)};
    track->blocked = true;
    track->stack = tally_stack(view->tally, view->process, frames, COUNT_OF(frames), 0);
}

/* Before the time since the last look is settled. Any instant serves for a snapshot, so that keeps an earlier one
 * rather than a wait with no stack. */
static void take_answer(const struct thread_view *view, struct thread_track *track) {
    if (process_wait_is_asked(view->states->wait) && !block_in_wait(view, track) &&
        (view->adds_time || !track->is_known))
        block_in_call(view, track);
    track->is_known = track->present;
}

bool thread_states_look(const struct thread_view *view, int64_t now) {
    struct thread_states *states = view->states;
    struct thread_track *track = track_at(view, LONE);
    if (!track)
        return false;
    if (process_wait_is_asked(states->wait) && process_wait_goes_on(view->process, states->wait))
        return true;
    take_answer(view, track);
    settle(view, track, (uint64_t)now);
    uint32_t known = states->wait.state;
    track->present = !has_helper(view->process);
    states->wait = track->present ? process_sample_wait(view->process) : (struct process_wait){0};
    if (!track->present || process_wait_is_asked(states->wait))
        return track->present;
    if (states->wait.state != WAIT_NONE && (states->wait.state == known || block_in_wait(view, track)))
        return true;
    track->blocked = !process_is_running(view->process);
    if (track->blocked)
        track->stack = marker_of_process(view, MARKER_NO_STACK);
    return true;
}

/* A thread with no CPU sample since the last time keeps its running time for the next. */
static void share_out_running_time(const struct thread_view *view) {
    const struct table *weights = &view->states->cpu_weights;
    for (uint32_t id = 0; id < weights->count; id++) {
        const uint32_t *key = table_key(weights, id, NULL);
        struct thread_track *track = &view->states->tracks[key[0]];
        int64_t *weight = table_value(weights, id);
        if (!*weight || track->cpu < *weight)
            continue;
        int64_t share = (int64_t)((__int128)track->running * *weight / track->cpu);
        if (share)
            tally_add(view->tally, key[1], 0, (uint64_t)share);
        track->running -= share;
        track->cpu -= *weight;
        *weight = 0;
    }
}

void thread_states_catch_up(const struct thread_view *view, uint64_t watched_until) {
    struct thread_states *states = view->states;
    int64_t now = clock_steady();
    if (now - states->shared_at < SLICE || (has_helper(view->process) && watched_until == states->shared_until))
        return;
    states->shared_at = now;
    states->shared_until = watched_until;
    for (size_t index = LONE + 1; index < states->capacity; index++)
        if (!states->tracks[index].blocked && (int64_t)(watched_until - (uint64_t)states->tracks[index].since) > 0)
            settle(view, &states->tracks[index], watched_until);
    share_out_running_time(view);
}

static uint32_t running_stack(const struct thread_view *view, const struct thread_track *track) {
    return track->sampled ? track->cpu_stack : marker_of_process(view, MARKER_RUNNING);
}

void thread_states_finish(const struct thread_view *view) {
    struct thread_states *states = view->states;
    if (states->capacity)
        take_answer(view, &states->tracks[LONE]);
    for (size_t index = 0; index < states->capacity; index++) {
        struct thread_track *track = &states->tracks[index];
        settle(view, track, index == LONE ? (uint64_t)clock_steady() : view->process->header->watched_until);
        if (track->running && !track->cpu)
            tally_add(view->tally, running_stack(view, track), 0, (uint64_t)track->running);
        if (track->present && !view->adds_time)
            tally_add(view->tally, track->blocked ? track->stack : running_stack(view, track), 1, 1);
    }
    share_out_running_time(view);
}

void thread_states_release(struct thread_states *states) {
    free(states->tracks);
    table_release(&states->cpu_weights);
    *states = (struct thread_states){0};
}
