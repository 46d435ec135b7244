#include "sidecar/profiling/gather.h"

#include "common/clock.h"
#include "sidecar/profiling/live_heap.h"
#include "sidecar/profiling/ring.h"

static struct tally *tally_of(const struct member *member, enum profile_type type) {
    struct window *window = &member->windows[type];
    return window->phase == WINDOW_SHUT ? NULL : &window->tally;
}

/* False if the window is shut, or takes no thread states from this process. */
static bool view_of(struct member *member, enum profile_type type, struct thread_view *view) {
    *view = (struct thread_view){type == PROFILE_WALL ? &member->wall : &member->threads, tally_of(member, type),
                                 member->process, type == PROFILE_WALL};
    bool is_launchers = member->process->header->flags & SEGMENT_BATCHES;
    return view->tally && process_types(member->process) & PROFILE_BIT(type) && !is_launchers;
}

static const enum profile_type type_of_record[RECORD_BLOCKED] = {[RECORD_CPU] = PROFILE_CPU,
                                                                 [RECORD_ALLOC] = PROFILE_ALLOC,
                                                                 [RECORD_CONTENTION] = PROFILE_CONTENTION,
                                                                 [RECORD_WALL] = PROFILE_WALL,
                                                                 [RECORD_THREADS] = PROFILE_THREADS};

static bool is_unsampled_time(const struct record *record, const struct process_stack *stack) {
    return record->type == RECORD_CPU && stack->depth &&
           (stack->frames[0] == frame_marker(MARKER_SIGNAL_BLOCKED) ||
            stack->frames[0] == frame_marker(MARKER_NOT_SAMPLED));
}

/* The preloaded agent reports time with no samples when it ends, and it may have begun long before the window. */
static uint64_t amount_in_window(const struct member *member, const struct record *record,
                                 const struct process_stack *stack) {
    if (!is_unsampled_time(record, stack) || member->process->header->runtime == RUNTIME_GO)
        return record->amount;
    uint64_t elapsed = (uint64_t)(clock_steady() - member->windows[PROFILE_CPU].opened);
    return record->amount < elapsed ? record->amount : elapsed;
}

static bool tells_thread_state(const struct record *record) {
    return record->type == RECORD_CPU || (record->type >= RECORD_BLOCKED && record->type <= RECORD_ENDED);
}

static void add_sampled(struct member *member, enum record_type type, struct tally *tally, uint32_t stack,
                        uint64_t count, uint64_t amount) {
    tally_add(tally, stack, count, amount);
    if (type == RECORD_CPU)
        member->cpu_sampled += (double)amount / SECOND;
}

static void route(struct member *member, const struct record *record, const struct process_stack *stack) {
    struct tally *tally = record->type < RECORD_BLOCKED ? tally_of(member, type_of_record[record->type]) : NULL;
    if (tally && record->type == RECORD_THREADS)
        roll_call_record(&member->tasks, tally, member->process, record, stack);
    else if (tally)
        add_sampled(member, record->type, tally, tally_stack(tally, member->process, stack->frames, stack->depth, 0),
                    record->count, amount_in_window(member, record, stack));
    if (!tells_thread_state(record))
        return;
    struct thread_view view;
    if (view_of(member, PROFILE_WALL, &view))
        thread_states_record(&view, record, stack);
    if (view_of(member, PROFILE_THREADS, &view))
        thread_states_record(&view, record, stack);
}

size_t gather_records(struct member *member) {
    struct record record;
    struct process_stack stack;
    size_t words = 0;
    uint64_t watched_until = member->process->header->watched_until;
    uint64_t head = member->process->header->head;
    for (; words < RING_WORDS && ring_next(member->process, &record, &stack); words += RECORD_WORDS + stack.depth)
        route(member, &record, &stack);
    struct thread_view view;
    bool has_read_all = (int64_t)(member->process->tail - head) >= 0; /* an unfinished record holds up the rest */
    if (has_read_all && view_of(member, PROFILE_WALL, &view))
        thread_states_catch_up(&view, watched_until);
    for (enum record_type type = 0; type < RECORD_BLOCKED; type++) {
        struct tally *tally = tally_of(member, type_of_record[type]);
        uint64_t lost = ring_take_lost(member->process, type);
        if (tally && lost)
            add_sampled(member, type, tally, tally_marker(tally, MARKER_LOST), 0, lost);
    }
    return words;
}

bool gather_waits(struct member *member, int64_t now) {
    struct thread_view view;
    bool looked = view_of(member, PROFILE_WALL, &view) && thread_states_look(&view, now);
    return (view_of(member, PROFILE_THREADS, &view) && thread_states_look(&view, now)) || looked;
}

struct heap_target {
    struct tally *tally;
    struct process *process;
    uint32_t age;
};

static void add_block(void *context, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth) {
    const struct heap_target *target = context;
    tally_add(target->tally, tally_stack(target->tally, target->process, frames, depth, target->age), objects, bytes);
}

size_t gather_heap(struct member *member, struct tally *tally) {
    struct process *process = member->process;
    uint64_t lost = process->header->heap_lost;
    if (lost)
        tally_add(tally, tally_marker(tally, MARKER_LOST), 0, lost);
    return live_heap_read(process, add_block,
                          &(struct heap_target){tally, process, (clock_steady() - process->arrived) / SECOND});
}

bool gather_heaps(struct member *const *members, size_t count, struct tally *tally) {
    enum { MOST_BYTES = 64 << 20 }; /* so that one container cannot starve the others */
    size_t done = 0;
    for (size_t bytes = 0; done < count && bytes < MOST_BYTES; done++)
        bytes += gather_heap(members[done], tally);
    return done == count;
}

void gather_rest(struct member *member, enum profile_type type, bool keep) {
    struct thread_view view;
    if (type != PROFILE_WALL && type != PROFILE_THREADS)
        return;
    view_of(member, type, &view);
    if (keep)
        thread_states_finish(&view);
    thread_states_release(view.states);
    if (type != PROFILE_THREADS)
        return;
    if (keep && view.tally)
        roll_call_finish(&member->tasks, view.tally);
    roll_call_release(&member->tasks);
}
