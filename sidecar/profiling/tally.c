#include "sidecar/profiling/tally.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/pprof/pprof.h"
#include "sidecar/profiling/names.h"

enum { ENTRY_OVERHEAD = 48, FILE_COST = 4096, MAX_FILES = 1024 };

bool tally_afford(struct tally *tally, size_t bytes) {
    if (*tally->room < bytes) {
        tally->over_budget = true;
        return false;
    }
    *tally->room -= bytes;
    tally->spent += bytes;
    return true;
}

/* Tables grow by half again, so an entry is charged that much over. */
static uint32_t intern(struct tally *tally, struct table *table, const void *key, size_t length, bool *added) {
    uint32_t id = table_find(table, key, length);
    if (added)
        *added = false;
    if (id != TABLE_NONE || !tally_afford(tally, (length + table->value_size) * 3 / 2 + ENTRY_OVERHEAD))
        return id;
    return table_add(table, key, length, added);
}

uint32_t tally_marker(struct tally *tally, unsigned marker) {
    uint64_t frame = frame_make(FRAME_MARKER, 0, marker);
    uint32_t key[] = {0, table_add(&tally->frames, &frame, sizeof frame, NULL)};
    return key[1] == TABLE_NONE ? TABLE_NONE : table_add(&tally->stacks, key, sizeof key, NULL);
}

static uint32_t add_frame_id(struct tally *tally, enum frame_form form, uint32_t name, uint64_t value) {
    uint64_t frame = frame_make(form, name, value);
    return name == TABLE_NONE ? TABLE_NONE : intern(tally, &tally->frames, &frame, sizeof frame, NULL);
}

/* The id of the frame that labels a stack as a process's. */
static uint32_t process_label(struct tally *tally, const char *name) {
    char key[sizeof SAMPLE_LABEL_PROCESS + KERNEL_NAME_BYTES] = SAMPLE_LABEL_PROCESS;
    char *folded = key + sizeof SAMPLE_LABEL_PROCESS;
    name_fold(folded, name, true);
    uint32_t id = intern(tally, &tally->names, key, sizeof SAMPLE_LABEL_PROCESS + strlen(folded), NULL);
    return add_frame_id(tally, FRAME_LABEL, id, 0);
}

uint32_t tally_made_up(struct tally *tally, unsigned marker, const char *caller, const char *process_name) {
    struct tally_stack key;
    size_t depth = 0;
    key.age = 0;
    key.frames[depth++] = add_frame_id(tally, FRAME_MARKER, 0, marker);
    if (caller) /* with no file */
        key.frames[depth++] =
            add_frame_id(tally, FRAME_NAMED, intern(tally, &tally->names, caller, strlen(caller) + 1, NULL), 0);
    if (process_name)
        key.frames[depth++] = process_label(tally, process_name);
    for (size_t i = 0; i < depth; i++)
        if (key.frames[i] == TABLE_NONE)
            return tally_marker(tally, marker);
    uint32_t stack = intern(tally, &tally->stacks, &key, (1 + depth) * sizeof(uint32_t), NULL);
    return stack != TABLE_NONE ? stack : tally_marker(tally, marker);
}

void tally_start(struct tally *tally, size_t *room) {
    *tally = (struct tally){.stacks.value_size = sizeof(struct tally_amount),
                            .files.value_size = sizeof(struct code_file *),
                            .places.value_size = sizeof(uint32_t),
                            .room = room};
    tally_marker(tally, MARKER_OVER_BUDGET); /* now, while there is surely memory for it */
}

void tally_release(struct tally *tally) {
    for (uint32_t id = 0; id < tally->files.count; id++)
        code_file_drop(*(struct code_file **)table_value(&tally->files, id));
    for (uint32_t id = 0; id < tally->scripts.count; id++)
        mapped_script_drop(*(struct mapped_script *const *)table_key(&tally->scripts, id, NULL));
    table_release(&tally->scripts);
    table_release(&tally->stacks);
    table_release(&tally->frames);
    table_release(&tally->files);
    table_release(&tally->names);
    table_release(&tally->places);
    *tally->room += tally->spent;
    tally->spent = 0;
}

static uint32_t add_file(struct tally *tally, struct code_file *file) {
    if (!file || tally->files.count == MAX_FILES)
        return TABLE_NONE;
    bool added;
    uint32_t id = file->symbols ? intern(tally, &tally->files, &file->symbols, sizeof(void *), &added)
                                : intern(tally, &tally->files, file->path, strlen(file->path) + 1, &added);
    if (added) {
        file->holders++;
        *(struct code_file **)table_value(&tally->files, id) = file;
        tally_afford(tally, FILE_COST);
    }
    return id;
}

static void find_owner(struct process *process, struct script_file *file, const struct name_pair *name,
                       struct tally_script *found) {
    struct script_frame frame = {.name = name->first, .function = found->function};
    struct error err;
    if (name->first[0] == '(') /* it has no name, or is the top level */
        return;
    if (source_maps_find_owner(process->scripts.maps, process->fds[HELLO_ROOT], name->second, &file->classes, frame,
                               &found->owner, &err))
        return;
    if (err.code == EAGAIN)
        problems_note(process->problems, "some methods lack their class, as scripts have had their share of CPU time; "
                                         "later profiles will have more");
    else if (err.code != ENODATA && err.code != EBADMSG) /* what is no JavaScript is compiled as it is loaded */
        problems_note(process->problems, "methods of %s lack their class, because %s; split the script", name->second,
                      err.text);
}

/* The files are opened now, since the process may be gone by the time that the profile is written. False if the
 * function needs nothing from them. */
static bool add_script(struct tally *tally, struct process *process, const struct name_pair *name,
                       struct tally_script *found) {
    memset(found, 0, sizeof *found); /* it becomes part of a key, with its padding */
    if (!names_script_function(name, &found->function))
        return false;
    struct script_file *file = script_files_at(&process->scripts, process->fds[HELLO_ROOT], name->second);
    if (!file)
        return false;
    find_owner(process, file, name, found);
    bool added;
    if (file->mapped && intern(tally, &tally->scripts, &file->mapped, sizeof(void *), &added) != TABLE_NONE)
        found->script = added ? mapped_script_hold(file->mapped) : file->mapped;
    return found->script || found->owner.name[0];
}

bool tally_script_of(const struct tally *tally, uint32_t name, struct tally_script *script) {
    size_t length;
    const char *key = table_key(&tally->names, name, &length), *file = key + strlen(key) + 1;
    const char *after_file = file + strlen(file) + 1;
    if (after_file + sizeof *script != key + length)
        return false;
    memcpy(script, after_file, sizeof *script);
    return true;
}

static uint32_t add_name(struct tally *tally, struct process *process, uint32_t place) {
    struct name_pair name;
    struct tally_script script;
    char key[sizeof name.first + sizeof name.second + sizeof script];
    if (!names_read(process->fds[HELLO_SEGMENT], place, &name))
        return TABLE_NONE;
    char *end = stpcpy(stpcpy(key, name.first) + 1, name.second);
    if (add_script(tally, process, &name, &script))
        end = mempcpy(end + 1, &script, sizeof script);
    return intern(tally, &tally->names, key, (size_t)(end - key), NULL);
}

/* From a place in the process's names to an id in `files` or `names`. */
static uint32_t translate(struct tally *tally, struct process *process, uint64_t frame) {
    uint64_t key[] = {process->id, frame & ~FRAME_VALUE_MASK};
    bool added;
    uint32_t known = intern(tally, &tally->places, key, sizeof key, &added);
    if (known == TABLE_NONE)
        return TABLE_NONE;
    uint32_t *id = table_value(&tally->places, known);
    if (added)
        *id = frame_form(frame) == FRAME_NATIVE ? add_file(tally, code_files_at(&process->files, frame_name(frame)))
                                                : add_name(tally, process, frame_name(frame));
    return *id;
}

static uint64_t marker_for_nameless(const struct tally *tally) {
    return frame_make(FRAME_MARKER, 0, tally->over_budget ? MARKER_OVER_BUDGET : MARKER_UNKNOWN_CODE);
}

/* With no source map, a distance would only split one line's stacks into many. */
static uint64_t position_to_keep(const struct tally *tally, uint32_t name, uint64_t position) {
    struct tally_script script;
    bool is_mapped = frame_distance(position) && tally_script_of(tally, name, &script) && script.script;
    return is_mapped ? position : frame_line(position);
}

/* `source` and `name` are those of the frame before, which is often in the same file. */
static uint32_t add_frame(struct tally *tally, struct process *process, uint64_t frame, uint64_t *source,
                          uint32_t *name) {
    uint64_t value = frame & FRAME_VALUE_MASK;
    if (frame_form(frame) != FRAME_MARKER) {
        if (frame - value != *source)
            *name = translate(tally, process, frame);
        *source = frame - value;
        if (frame_form(frame) == FRAME_NAMED && *name != TABLE_NONE)
            value = position_to_keep(tally, *name, value);
        frame = *name != TABLE_NONE ? frame_make(frame_form(frame), *name, value) : marker_for_nameless(tally);
    } else if (frame >= MARKER_COUNT) {
        frame = frame_marker(MARKER_UNKNOWN_CODE);
    }
    return intern(tally, &tally->frames, &frame, sizeof frame, NULL);
}

uint32_t tally_stack(struct tally *tally, struct process *process, const uint64_t *frames, unsigned depth,
                     uint32_t age) {
    const struct process_name name_now = process_name(process);
    if (depth == 0)
        return tally_made_up(tally, MARKER_TRUNCATED, NULL, name_now.text);
    struct tally_stack key;
    key.age = age;
    if (tally->last.process != process->id)
        tally->last.depth = 0;
    tally->last.process = process->id;
    uint64_t source = 0;
    for (uint32_t level = 0, name = TABLE_NONE; level < depth; level++) {
        uint64_t frame = frames[depth - 1 - level];
        if (level >= tally->last.depth || tally->last.frames[level] != frame) {
            uint32_t id = add_frame(tally, process, frame, &source, &name);
            if (id == TABLE_NONE)
                return tally_marker(tally, MARKER_OVER_BUDGET);
            tally->last.frames[level] = frame;
            tally->last.ids[level] = id;
            tally->last.depth = MAX(tally->last.depth, level + 1);
        }
        key.frames[depth - 1 - level] = tally->last.ids[level];
    }
    key.frames[depth] = process_label(tally, name_now.text);
    depth += key.frames[depth] != TABLE_NONE;
    uint32_t stack = intern(tally, &tally->stacks, &key, (1 + depth) * sizeof(uint32_t), NULL);
    return stack != TABLE_NONE ? stack : tally_marker(tally, MARKER_OVER_BUDGET);
}

void tally_add(struct tally *tally, uint32_t stack, uint64_t count, uint64_t amount) {
    if (stack >= tally->stacks.count || count > INT64_MAX || amount > INT64_MAX)
        return;
    struct tally_amount *sum = table_value(&tally->stacks, stack);
    sum->count = pprof_sum(sum->count, (int64_t)count);
    sum->amount = pprof_sum(sum->amount, (int64_t)amount);
}

int64_t tally_total(const struct tally *tally) {
    int64_t total = 0;
    for (uint32_t id = 0; id < tally->stacks.count; id++)
        total = pprof_sum(total, ((const struct tally_amount *)table_value(&tally->stacks, id))->amount);
    return total;
}
