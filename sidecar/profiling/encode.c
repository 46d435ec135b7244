#include "sidecar/profiling/encode.h"

#include <inttypes.h>
#include <string.h>

#include "common/pprof/pprof.h"

static const char *const marker_names[ALL_MARKERS] = {
    [MARKER_UNKNOWN_CODE] = "[unknown code]",
    [MARKER_TRUNCATED] = "[truncated]",
    [MARKER_NO_STACK] = "[blocked, no stack]",
    [MARKER_AGENT] = "[podprof]",
    [MARKER_MMAP] = "[mmap]",
    [MARKER_SIGNAL_BLOCKED] = "[signal blocked]",
    [MARKER_NAMES_FULL] = "[too many names]",
    [MARKER_NOT_SAMPLED] = "[not sampled]",
    [MARKER_FUTEX] = "[futex]",
    [MARKER_LOST] = "[lost]",
    [MARKER_OVER_BUDGET] = "[over budget]",
    [MARKER_RUNNING] = "[running, no stack]",
};

#define IN(runtime) (1U << RUNTIME_##runtime)
#define LIKE_GO (IN(GO) | IN(NATIVE))
#define ANY UINT32_MAX

/* The first row that fits is used. */
static const struct layout {
    enum profile_type type;
    unsigned runtimes;
    const char *count, *amount, *unit, *period_type;
    int64_t period;
} layouts[] = {
    {PROFILE_CPU, IN(PYTHON), "sample", "CPU", "nanoseconds", "CPU", CPU_PERIOD_NS},
    {PROFILE_CPU, LIKE_GO, "samples", "cpu", "nanoseconds", "cpu", CPU_PERIOD_NS},
    {PROFILE_CPU, ANY, "sample", "cpu", "nanoseconds", "cpu", CPU_PERIOD_NS},
    {PROFILE_WALL, ANY, "sample", "wall", "nanoseconds", "wall", CPU_PERIOD_NS},
    {PROFILE_HEAP, IN(NODE), "objects", "space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_HEAP, IN(JAVA), "inuse_objects", "inuse_space", "bytes", "inuse_space", HEAP_PERIOD_BYTES},
    {PROFILE_HEAP, ANY, "inuse_objects", "inuse_space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_ALLOC, ANY, "alloc_objects", "alloc_space", "bytes", "space", HEAP_PERIOD_BYTES},
    {PROFILE_CONTENTION, ANY, "contentions", "delay", "nanoseconds", NULL, 1},
    {PROFILE_THREADS, LIKE_GO, NULL, "goroutine", "count", "goroutine", 1},
    {PROFILE_THREADS, ANY, NULL, "threads", "count", "threads", 1},
};

static void add_columns(struct pprof *profile, const struct encoding *encoding) {
    const struct layout *layout = layouts;
    while (layout->type != encoding->type || !(layout->runtimes & 1U << encoding->runtime))
        layout++;
    if (encoding->type == PROFILE_HEAP && LIKE_GO & 1U << encoding->runtime) { /* Go's agent sends these as zero */
        pprof_add_column(profile, "alloc_objects", "count");
        pprof_add_column(profile, "alloc_space", "bytes");
    }
    if (layout->count)
        pprof_add_column(profile, layout->count, "count");
    pprof_add_column(profile, layout->amount, layout->unit);
    pprof_set_period(profile, layout->period_type ? layout->period_type : layout->count,
                     layout->period_type ? layout->unit : "count", layout->period);
}

/* ---- Frames ---- */

struct numbered_frame {
    uint64_t frame;
    uint32_t id;
};

struct naming {
    struct pprof *profile;
    uint32_t *locations; /* by the tally's id for the frame */
    const struct numbered_frame *frames;
    const struct code_file *file;
    uint32_t mapping;
};

static void add_native(void *context, size_t index, const struct symbol_frame *found, size_t count,
                       uint64_t function_start) {
    const struct naming *naming = context;
    struct pprof *profile = naming->profile;
    char nameless[NAME_MAX_BYTES];
    const struct symbol_frame stand_in = {nameless, nameless, "", 0};
    if (count == 0) {
        const char *slash = strrchr(naming->file->path, '/');
        snprintf(nameless, sizeof nameless, "%.255s+0x%" PRIx64, slash ? slash + 1 : naming->file->path,
                 function_start);
        found = &stand_in;
        count = 1;
    }
    struct pprof_line lines[PPROF_MAX_INLINED];
    count = count < PPROF_MAX_INLINED ? count : PPROF_MAX_INLINED;
    for (size_t i = 0; i < count; i++) {
        struct pprof_function function = {pprof_string(profile, found[i].name),
                                          pprof_string(profile, found[i].system_name),
                                          pprof_string(profile, found[i].source), 0};
        lines[i] = (struct pprof_line){pprof_add_function(profile, function), found[i].line};
    }
    const struct numbered_frame *frame = &naming->frames[index];
    naming->locations[frame->id] =
        pprof_add_location(profile, naming->mapping, frame->frame & FRAME_VALUE_MASK, lines, count);
}

static uint32_t add_mapping(struct pprof *profile, const struct code_file *file) {
    /* Addresses are the file's own. Saying that all is resolved keeps readers from trying on another machine. */
    return pprof_add_mapping(profile,
                             (struct pprof_mapping){
                                 .limit = FRAME_VALUE_MASK,
                                 .file = pprof_string(profile, file->path),
                                 .build_id = pprof_string(profile, file->build_id),
                                 .has = PPROF_HAS_FUNCTIONS | PPROF_HAS_FILES | PPROF_HAS_LINES | PPROF_HAS_INLINED,
                             });
}

static const struct code_file *file_at(const struct tally *tally, uint32_t id) {
    return *(struct code_file **)table_value(&tally->files, id);
}

static void name_file(struct naming *naming, const uint64_t *addresses, size_t count, struct problems *problems) {
    naming->mapping = add_mapping(naming->profile, naming->file);
    struct symbol_file *symbols = naming->file->symbols;
    for (size_t i = 0; !symbols && i < count; i++)
        add_native(naming, i, NULL, 0, addresses[i]);
    if (symbols)
        symbol_file_look_up(symbols, addresses, count, add_native, naming);
    if (symbols && symbol_file_problem(symbols))
        problems_note(problems, "%s", symbol_file_problem(symbols));
}

static uint32_t add_own_frame(struct pprof *profile, const struct tally *tally, uint64_t frame) {
    if (frame_form(frame) == FRAME_MARKER)
        return pprof_add_frame(profile, marker_names[frame], NULL, 0);
    const char *name = table_key(&tally->names, frame_name(frame), NULL);
    return pprof_add_frame(profile, name, name + strlen(name) + 1, (uint32_t)frame & INT32_MAX);
}

static int by_frame(const void *left, const void *right) {
    uint64_t a = ((const struct numbered_frame *)left)->frame, b = ((const struct numbered_frame *)right)->frame;
    return (a > b) - (a < b);
}

/* Sorted, the frames of one file are together and in order of address. */
static bool name_frames(struct pprof *profile, const struct tally *tally, uint32_t *locations,
                        struct problems *problems) {
    size_t count = tally->frames.count;
    AUTO(release_memory) struct numbered_frame *sorted = calloc(count + 1, sizeof *sorted);
    AUTO(release_memory) uint64_t *addresses = calloc(count + 1, sizeof *addresses);
    if (!sorted || !addresses)
        return false;
    for (uint32_t id = 0; id < count; id++)
        sorted[id] = (struct numbered_frame){*(const uint64_t *)table_key(&tally->frames, id, NULL), id};
    qsort(sorted, count, sizeof *sorted, by_frame);
    for (uint32_t id = 0; id < tally->files.count; id++)
        if (file_at(tally, id)->is_program)
            add_mapping(profile, file_at(tally, id));

    for (size_t first = 0, run; first < count; first += run) {
        uint64_t frame = sorted[first].frame;
        if (frame_form(frame) != FRAME_NATIVE) {
            locations[sorted[first].id] = add_own_frame(profile, tally, frame);
            run = 1;
            continue;
        }
        for (run = 0; first + run < count && (sorted[first + run].frame ^ frame) <= FRAME_VALUE_MASK; run++)
            addresses[run] = sorted[first + run].frame & FRAME_VALUE_MASK;
        struct naming naming = {profile, locations, &sorted[first], file_at(tally, frame_name(frame)), 0};
        name_file(&naming, addresses, run, problems);
    }
    return true;
}

/* ---- Samples ---- */

static bool location_has(const struct pprof *profile, uint32_t id, const char *const *parts) {
    const struct pprof_location *location = id ? pprof_location(profile, id) : NULL;
    for (uint32_t line = 0; location && line < location->line_count; line++)
        for (const char *const *part = parts; *part; part++)
            if (strstr(pprof_text(profile, pprof_function(profile, location->lines[line].function)->name), *part))
                return true;
    return false;
}

/* A bare futex wait may be a lock or an idle thread. These are the lock paths of Rust's std and of parking_lot. */
static bool waits_for_lock(const struct pprof *profile, const uint32_t *locations, size_t depth) {
    static const char *const lock_paths[] = {"::lock_contended",
                                             "::read_contended",
                                             "::write_contended",
                                             "::lock_slow",
                                             "::lock_shared_slow",
                                             "::lock_exclusive_slow",
                                             NULL};
    for (size_t i = 0; i < depth && i < 6; i++)
        if (location_has(profile, locations[i], lock_paths))
            return true;
    return false;
}

static void add_sample(struct pprof *profile, const struct tally *tally, uint32_t id, enum profile_type type,
                       const uint32_t *location_of) {
    static const char *const allocators[] = {"operator new", NULL};
    size_t length;
    const uint32_t *key = table_key(&tally->stacks, id, &length), *frames = key + 1;
    uint32_t stack[STACK_MAX_DEPTH] = {0}, *locations = stack, labels = 0;
    size_t depth = length / sizeof *key - 1;
    for (size_t i = 0; i < depth; i++)
        stack[i] = location_of[frames[i]];

    if (*(const uint64_t *)table_key(&tally->frames, frames[0], NULL) == frame_marker(MARKER_FUTEX) &&
        !waits_for_lock(profile, ++locations, --depth))
        return;
    /* As with malloc, the leaf is the code that asked. */
    while ((type == PROFILE_HEAP || type == PROFILE_ALLOC) && depth > 1 &&
           location_has(profile, *locations, allocators))
        locations++, depth--;
    if (type == PROFILE_HEAP)
        labels = pprof_add_labels(profile,
                                  &(struct pprof_label){.key = pprof_string(profile, PPROF_PROCESS_AGE),
                                                        .number = key[0],
                                                        .unit = pprof_string(profile, "seconds")},
                                  1);
    const struct tally_amount *sum = table_value(&tally->stacks, id);
    int64_t values[] = {0, 0, type == PROFILE_WALL ? (sum->amount - 1) / CPU_PERIOD_NS + 1 : sum->count, sum->amount};
    if (sum->amount)
        pprof_add_sample(profile, locations, depth, labels, values + COUNT_OF(values) - profile->column_count);
}

bool encode_profile(const struct tally *tally, const struct encoding *encoding, struct problems *problems,
                    struct buffer *out, struct error *err) {
    AUTO(pprof_release) struct pprof profile = {.time_nanos = encoding->start, .duration_nanos = encoding->duration};
    AUTO(release_memory) uint32_t *locations = calloc(tally->frames.count + 1, sizeof *locations);
    add_columns(&profile, encoding);
    if (!locations || !name_frames(&profile, tally, locations, problems))
        return error_no_memory(err);
    for (uint32_t id = 0; id < tally->stacks.count && !profile.failed; id++)
        add_sample(&profile, tally, id, encoding->type, locations);
    return pprof_write(&profile, out, err);
}
