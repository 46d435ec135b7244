#include "sidecar/profiling/frame_names.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_COMPLAINTS = 3 };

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
    [MARKER_NOT_PROFILED] = "[not profiled]",
    [MARKER_OTHER_ANONYMOUS] = "[other anonymous memory]",
    [MARKER_FILE_CACHE] = "[cached files]",
    [MARKER_SHARED_MEMORY] = "[shared memory]",
    [MARKER_KERNEL_MEMORY] = "[kernel memory]",
};

struct numbered_frame {
    uint64_t frame;
    uint32_t id;
};

/* The naming of one file's frames. */
struct naming {
    struct pprof *profile;
    uint32_t *locations; /* by the tally's id for the frame */
    const struct numbered_frame *frames;
    const struct code_file *file;
    uint32_t mapping, binary; /* the profile's ids for it and for its name */
};

static void add_native(void *context, size_t index, const struct symbol_frame *found, size_t count,
                       uint64_t function_start) {
    const struct naming *naming = context;
    struct pprof *profile = naming->profile;
    char nameless[NAME_MAX_BYTES];
    const struct symbol_frame stand_in = {nameless, nameless, "", 0};
    if (count == 0) {
        const char *binary = pprof_text(profile, naming->binary);
        snprintf(nameless, sizeof nameless, "%.255s+0x%" PRIx64, basename(binary), function_start);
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
    char room[NAME_MAX + 1];
    /* Addresses are the file's own. Saying that all is resolved keeps readers from trying on another machine. */
    return pprof_add_mapping(profile,
                             (struct pprof_mapping){
                                 .limit = FRAME_VALUE_MASK,
                                 .file = pprof_string(profile, code_file_name(file, room)),
                                 .build_id = pprof_string(profile, file->build_id),
                                 .has = PPROF_HAS_FUNCTIONS | PPROF_HAS_FILES | PPROF_HAS_LINES | PPROF_HAS_INLINED,
                             });
}

static const struct code_file *file_at(const struct tally *tally, uint32_t id) {
    return *(struct code_file **)table_value(&tally->files, id);
}

static void name_file(struct naming *naming, const uint64_t *addresses, size_t count, struct problems *problems) {
    naming->mapping = add_mapping(naming->profile, naming->file);
    naming->binary = naming->mapping ? pprof_mapping(naming->profile, naming->mapping)->file : 0;
    struct symbol_file *symbols = naming->file->symbols;
    if (!symbols) {
        for (size_t i = 0; i < count; i++)
            add_native(naming, i, NULL, 0, addresses[i]);
        return;
    }
    symbol_file_look_up(symbols, addresses, count, add_native, naming);
    if (symbol_file_problem(symbols))
        problems_note(problems, "%s", symbol_file_problem(symbols));
}

/* Only the first few scripts of a profile, so that an app with hundreds leaves room for other problems. */
struct complaints {
    struct problems *problems;
    size_t count;
    const struct mapped_script *about[MAX_COMPLAINTS];
};

static void complain(struct complaints *complaints, const struct mapped_script *script, const char *path,
                     const struct error *err) {
    if (err->code == ENODATA || complaints->count == MAX_COMPLAINTS)
        return;
    for (size_t i = 0; i < complaints->count; i++)
        if (complaints->about[i] == script)
            return;
    complaints->about[complaints->count++] = script;
    problems_note(complaints->problems, "%s keeps its generated names: %s", path, err->text);
}

/* A marker, or a function that its runtime has named. */
static uint32_t add_fileless(struct pprof *profile, const struct tally *tally, uint64_t frame,
                             struct complaints *complaints) {
    if (frame_form(frame) == FRAME_MARKER)
        return pprof_add_frame(profile, marker_names[frame], NULL, 0);
    const char *name = table_key(&tally->names, frame_name(frame), NULL), *file = name + strlen(name) + 1;
    struct tally_script mapped;
    bool has_script = tally_script_of(tally, frame_name(frame), &mapped);
    const struct method_owner *owner = has_script && mapped.owner.name[0] ? &mapped.owner : NULL;
    if (has_script && mapped.script) {
        struct script_frame generated = {name, mapped.function, frame_distance(frame), owner};
        struct source_frame original;
        struct error err;
        if (mapped_script_look_up(mapped.script, generated, &original, &err))
            return pprof_add_frame(profile, original.name, original.file, original.line);
        complain(complaints, mapped.script, file, &err);
    }
    char qualified[sizeof owner->name + NAME_MAX_BYTES + 1];
    if (owner)
        snprintf(qualified, sizeof qualified, "%s.%s", owner->name, name);
    return pprof_add_frame(profile, owner ? qualified : name, file, frame_line(frame));
}

static int by_frame(const void *left, const void *right) {
    uint64_t a = ((const struct numbered_frame *)left)->frame, b = ((const struct numbered_frame *)right)->frame;
    return (a > b) - (a < b);
}

static bool are_in_one_file(uint64_t frame, uint64_t other) {
    return (frame & ~FRAME_VALUE_MASK) == (other & ~FRAME_VALUE_MASK);
}

/* Sorted, the frames of one file are together and in order of address. */
bool name_frames(struct pprof *profile, const struct tally *tally, uint32_t *locations, struct problems *problems) {
    size_t count = tally->frames.count;
    AUTO(release_memory) struct numbered_frame *sorted = calloc(count + 1, sizeof *sorted);
    AUTO(release_memory) uint64_t *addresses = calloc(count + 1, sizeof *addresses);
    if (!sorted || !addresses)
        return false;
    for (uint32_t id = 0; id < count; id++)
        sorted[id] = (struct numbered_frame){*(const uint64_t *)table_key(&tally->frames, id, NULL), id};
    qsort(sorted, count, sizeof *sorted, by_frame);
    /* Readers take the first mapping for the main program. */
    for (uint32_t id = 0; id < tally->files.count; id++)
        if (file_at(tally, id)->is_program)
            add_mapping(profile, file_at(tally, id));

    struct complaints complaints = {.problems = problems};
    for (size_t next = 0; next < count;) {
        const struct numbered_frame *first = &sorted[next];
        if (frame_form(first->frame) != FRAME_NATIVE) {
            if (frame_form(first->frame) != FRAME_LABEL)
                locations[first->id] = add_fileless(profile, tally, first->frame, &complaints);
            next++;
            continue;
        }
        size_t in_file = 0;
        for (; next < count && are_in_one_file(sorted[next].frame, first->frame); next++)
            addresses[in_file++] = sorted[next].frame & FRAME_VALUE_MASK;
        struct naming naming = {.profile = profile,
                                .locations = locations,
                                .frames = first,
                                .file = file_at(tally, frame_name(first->frame))};
        name_file(&naming, addresses, in_file, problems);
    }
    return true;
}
