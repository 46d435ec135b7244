#include "sidecar/profiling/encode.h"

#include <string.h>

#include "sidecar/profiling/allocator_names.h"
#include "sidecar/profiling/frame_names.h"

/* ---- Columns ---- */

#define RUNTIME_BIT(runtime) (1U << (runtime))
#define LIKE_GO (RUNTIME_BIT(RUNTIME_GO) | RUNTIME_BIT(RUNTIME_NATIVE))
#define ANY_RUNTIME UINT32_MAX

/* The names that Google's agent for each language uses. The first row that fits is taken. */
static const struct columns {
    enum profile_type type;
    unsigned runtimes;
    const char *count; /* the column of samples, objects or waits; NULL for none */
    const char *amount, *unit;
    const char *period_type; /* in `unit`; NULL if the period counts what `count` does */
    int64_t period;
} all_columns[] = {
    {PROFILE_CPU, RUNTIME_BIT(RUNTIME_PYTHON), "sample", "CPU", "nanoseconds", "CPU", CPU_PERIOD_NS},
    {PROFILE_CPU, LIKE_GO, "samples", "cpu", "nanoseconds", "cpu", CPU_PERIOD_NS},
    {PROFILE_CPU, ANY_RUNTIME, "sample", "cpu", "nanoseconds", "cpu", CPU_PERIOD_NS},
    {PROFILE_WALL, ANY_RUNTIME, "sample", "wall", "nanoseconds", "wall", CPU_PERIOD_NS},
    {PROFILE_HEAP, RUNTIME_BIT(RUNTIME_NODE), "objects", "space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_HEAP, RUNTIME_BIT(RUNTIME_JAVA), "inuse_objects", "inuse_space", "bytes", "inuse_space",
     HEAP_PERIOD_BYTES},
    {PROFILE_HEAP, ANY_RUNTIME, "inuse_objects", "inuse_space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_ALLOC, ANY_RUNTIME, "alloc_objects", "alloc_space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_CONTENTION, ANY_RUNTIME, "contentions", "delay", "nanoseconds", NULL, 1},
    {PROFILE_THREADS, LIKE_GO, NULL, "goroutine", "count", "goroutine", 1},
    {PROFILE_THREADS, ANY_RUNTIME, NULL, "threads", "count", "threads", 1},
};

static void add_columns(struct pprof *profile, const struct encoding *encoding) {
    unsigned runtime = RUNTIME_BIT(encoding->runtime);
    const struct columns *columns = all_columns;
    while (columns->type != encoding->type || !(columns->runtimes & runtime))
        columns++;
    if (encoding->type == PROFILE_HEAP && runtime & LIKE_GO) { /* Go's agent sends these as zero */
        pprof_add_column(profile, "alloc_objects", "count");
        pprof_add_column(profile, "alloc_space", "bytes");
    }
    if (columns->count)
        pprof_add_column(profile, columns->count, "count");
    pprof_add_column(profile, columns->amount, columns->unit);
    if (columns->period_type)
        pprof_set_period(profile, columns->period_type, columns->unit, columns->period);
    else
        pprof_set_period(profile, columns->count, "count", columns->period);
}

/* ---- Stacks ---- */

enum { LOCK_PATH_DEPTH = 6 }; /* how far above the futex call a lock's function is looked for */

struct located_stack {
    uint32_t *locations; /* the leaf first */
    size_t depth;
};

static void drop_leaf(struct located_stack *stack) {
    stack->locations++;
    stack->depth--;
}

/* Whether the name of a function there, inlined or not, contains one of `parts`. */
static bool location_has(const struct pprof *profile, uint32_t id, const char *const *parts) {
    const struct pprof_location *location = id ? pprof_location(profile, id) : NULL;
    for (uint32_t line = 0; location && line < location->line_count; line++)
        for (const char *const *part = parts; *part; part++)
            if (strstr(pprof_text(profile, pprof_function(profile, location->lines[line].function)->name), *part))
                return true;
    return false;
}

/* A bare futex wait may be a lock or an idle thread. These are the lock paths of Rust's std and of parking_lot. */
static bool waits_for_lock(const struct pprof *profile, struct located_stack stack) {
    static const char *const lock_paths[] = {"::lock_contended",
                                             "::read_contended",
                                             "::write_contended",
                                             "::lock_slow",
                                             "::lock_shared_slow",
                                             "::lock_exclusive_slow",
                                             NULL};
    for (size_t i = 0; i < stack.depth && i < LOCK_PATH_DEPTH; i++)
        if (location_has(profile, stack.locations[i], lock_paths))
            return true;
    return false;
}

/* As with malloc, the leaf is to be the code that asked. */
static void drop_allocators(const struct pprof *profile, struct located_stack *stack) {
    static const char *const allocators[] = {"operator new", NULL};
    while (stack->depth > 1 && location_has(profile, stack->locations[0], allocators))
        drop_leaf(stack);
}

/* Judged by the function that the others there were inlined into. */
static bool is_in_allocator(const struct pprof *profile, uint32_t id) {
    const struct pprof_location *location = id ? pprof_location(profile, id) : NULL;
    if (!location || !location->line_count)
        return false;
    uint32_t function = location->lines[location->line_count - 1].function;
    return name_is_of_allocator(pprof_text(profile, pprof_function(profile, function)->name));
}

/* What a linked-in allocator maps goes to the code that called it, and stays marked as a mapping. */
static void drop_allocator_below_mapping(const struct pprof *profile, struct located_stack *stack) {
    size_t outermost = 0;
    for (size_t i = 1; i + 1 < stack->depth; i++)
        outermost = is_in_allocator(profile, stack->locations[i]) ? i : outermost;
    stack->locations[outermost] = stack->locations[0];
    stack->locations += outermost;
    stack->depth -= outermost;
}

/* ---- Samples ---- */

enum { MOST_TEXT_LABELS = MAX_LABELS + 1 }; /* the app's, and its process's name */

static struct pprof_label age_label(struct pprof *profile, uint32_t seconds) {
    return (struct pprof_label){
        .key = pprof_string(profile, PPROF_PROCESS_AGE), .number = seconds, .unit = pprof_string(profile, "seconds")};
}

static struct pprof_label text_label(struct pprof *profile, const struct tally *tally, uint64_t frame) {
    const char *key = table_key(&tally->names, frame_name(frame), NULL);
    return (struct pprof_label){.key = pprof_string(profile, key),
                                .text = pprof_string(profile, key + strlen(key) + 1)};
}

static uint64_t frame_at(const struct tally *tally, uint32_t id) {
    return *(const uint64_t *)table_key(&tally->frames, id, NULL);
}

/* Wall time is measured and not sampled, so its count is the periods that it would fill. */
static int64_t count_of(enum profile_type type, const struct tally_amount *sum) {
    return type == PROFILE_WALL ? (sum->amount - 1) / CPU_PERIOD_NS + 1 : sum->count;
}

static void add_sample(struct pprof *profile, const struct tally *tally, uint32_t id, enum profile_type type,
                       const uint32_t *location_of) {
    size_t length;
    const uint32_t *key = table_key(&tally->stacks, id, &length); /* as much of a struct tally_stack as is used */
    const uint32_t age = key[0], *frames = key + 1;
    uint32_t locations[STACK_MAX_DEPTH + 1] = {0};
    struct located_stack stack = {locations, 0};
    struct pprof_label labels[MOST_TEXT_LABELS + 1];
    size_t label_count = 0;
    for (size_t i = 0; i < length / sizeof *key - 1; i++) {
        if (frame_form(frame_at(tally, frames[i])) != FRAME_LABEL)
            locations[stack.depth++] = location_of[frames[i]];
        else if (label_count < MOST_TEXT_LABELS)
            labels[label_count++] = text_label(profile, tally, frame_at(tally, frames[i]));
    }

    if (frame_at(tally, frames[0]) == frame_marker(MARKER_FUTEX)) {
        drop_leaf(&stack);
        if (!waits_for_lock(profile, stack))
            return;
    }
    if (PROFILE_BIT(type) & PROFILE_MEMORY_TYPES)
        drop_allocators(profile, &stack);
    if (frame_at(tally, frames[0]) == frame_marker(MARKER_MMAP))
        drop_allocator_below_mapping(profile, &stack);
    if (type == PROFILE_HEAP && label_count) /* it is a process's */
        labels[label_count++] = age_label(profile, age);
    const struct tally_amount *sum = table_value(&tally->stacks, id);
    /* Every column that add_columns can make. A profile with fewer has the last ones. */
    const int64_t all_values[] = {0, 0, count_of(type, sum), sum->amount};
    const int64_t *values = all_values + COUNT_OF(all_values) - profile->column_count;
    if (sum->amount)
        pprof_add_sample(profile, stack.locations, stack.depth, pprof_add_labels(profile, labels, label_count), values);
}

bool encode_profile(const struct tally *tally, const struct encoding *encoding, struct problems *problems,
                    struct buffer *out, struct error *err) {
    AUTO(pprof_release) struct pprof profile = {.time_nanos = encoding->start, .duration_nanos = encoding->duration};
    AUTO(release_memory) uint32_t *locations = calloc(tally->frames.count + 1, sizeof *locations);
    add_columns(&profile, encoding);
    if (encoding->ended) /* a file has no labels */
        pprof_add_comment(&profile, encoding->ended == END_OOM_KILL ? "podprof: the last heap before an OOM kill"
                                                                    : "podprof: the last heap before a kill");
    if (!locations || !name_frames(&profile, tally, locations, problems))
        return error_no_memory(err);
    for (uint32_t id = 0; id < tally->stacks.count && !profile.failed; id++)
        add_sample(&profile, tally, id, encoding->type, locations);
    return pprof_write(&profile, out, err);
}
