#include "sidecar/source_maps/source_maps.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/table.h"
#include "common/utf8.h"
#include "sidecar/source_maps/classes.h"
#include "sidecar/source_maps/map_files.h"

enum { MAX_SCRIPTS = 1024, CORE_SHARE = 10 /* a tenth */, MAX_KEY_NAME_BYTES = 256 };
#define CPU_FOR_ONE_MAP (2 * SECOND)
#define MOST_CPU_SAVED (3 * SECOND)

struct mapped_script {
    LIST_ENTRY(mapped_script) link;
    struct source_maps *maps;
    uint64_t serial;
    unsigned holders;
    struct map_files files;
    struct map_index index;
    bool is_indexed;
    int refusal_code; /* why it never will be, or 0 */
    char *refusal;
};

struct source_maps {
    LIST_HEAD(, mapped_script) scripts;
    size_t script_count;
    struct mapped_script past_limit; /* stands for all that came too late */
    uint64_t last_serial;
    size_t index_room;
    int64_t cpu_saved, cpu_saved_at;
    /* Frames that have been looked up, so that a profile that stays in known code reads no file. */
    struct table answers, texts;
    size_t answer_budget;
    struct classes classes;
};

struct question {
    uint64_t script;
    struct script_function function;
    uint32_t distance, has_owner;
    char name[MAX_KEY_NAME_BYTES];
};

struct answer {
    uint32_t name, file; /* in `texts` */
    uint32_t line;       /* 0 if it has no source */
};

struct source_maps *source_maps_new(size_t budget_bytes) {
    static char too_many[] = "too many scripts with source maps are in use; bundle them";
    struct source_maps *maps = malloc(sizeof *maps);
    if (maps)
        *maps = (struct source_maps){.past_limit = {.holders = 1, .refusal_code = EMFILE, .refusal = too_many},
                                     .index_room = budget_bytes / 2,
                                     .cpu_saved = MOST_CPU_SAVED,
                                     .cpu_saved_at = clock_steady(),
                                     .answers.value_size = sizeof(struct answer),
                                     .answer_budget = budget_bytes / 2,
                                     .classes.room = budget_bytes / 2};
    return maps;
}

static void forget_answers(struct source_maps *maps) {
    table_release(&maps->answers);
    table_release(&maps->texts);
}

void source_maps_free(struct source_maps *maps) {
    if (!maps)
        return;
    forget_answers(maps);
    classes_release(&maps->classes);
    free(maps);
}

/* Ends the cause with its cure. */
static void explain(struct error *err) {
    static const struct {
        int code;
        const char *cure;
    } cures[] = {
        {ENOENT, "put the map in the image"},
        {EINVAL, "put the map beside the script"},
        {EACCES, "make it readable by all users in the image"},
        {ENOMEM, "raise podprof.dev/sidecar-memory"},
        {EFBIG, "build the map without sourcesContent"},
        {ETIMEDOUT, "build the map without sourcesContent"},
        {ESTALE, "ship the map of the same build"},
        {EBADMSG, "build the map again"},
    };
    const struct error cause = *err;
    for (size_t i = 0; i < COUNT_OF(cures); i++)
        if (cures[i].code == cause.code)
            error_set(err, cause.code, "%s; %s", cause.text, cures[i].cure);
}

/* ---- Scripts ---- */

static void refuse(struct mapped_script *script, struct error *err) {
    explain(err);
    script->refusal_code = err->code;
    script->refusal = strdup(err->text);
}

static struct mapped_script *script_with(const struct source_maps *maps, const struct map_files *files) {
    struct mapped_script *script;
    LIST_FOREACH (script, &maps->scripts, link)
        if (map_files_are_same(&script->files, files))
            break;
    return script;
}

struct mapped_script *mapped_script_open(struct source_maps *maps, int root_fd, const char *path) {
    struct error err;
    AUTO(map_files_release) struct map_files files;
    bool is_open = map_files_open(&files, root_fd, path, &err);
    if (!is_open && err.code == ENODATA)
        return NULL;
    struct mapped_script *script = script_with(maps, &files);
    if (script)
        return mapped_script_hold(script);
    if (maps->script_count == MAX_SCRIPTS || !(script = malloc(sizeof *script)))
        return mapped_script_hold(&maps->past_limit);
    *script = (struct mapped_script){.maps = maps, .serial = ++maps->last_serial, .holders = 1, .files = files};
    files = (struct map_files){.script.fd = -1, .map.fd = -1};
    LIST_INSERT_HEAD(&maps->scripts, script, link);
    maps->script_count++;
    if (!is_open)
        refuse(script, &err);
    return script;
}

struct mapped_script *mapped_script_hold(struct mapped_script *script) {
    script->holders++;
    return script;
}

void mapped_script_drop(struct mapped_script *script) {
    if (!script || --script->holders)
        return;
    LIST_REMOVE(script, link);
    script->maps->script_count--;
    script->maps->index_room += map_index_bytes(&script->index);
    map_index_release(&script->index);
    map_files_release(&script->files);
    free(script->refusal);
    free(script);
}

/* ---- Reading ---- */

static bool effort_failed(const struct effort *effort, struct error *err) {
    if (effort->failure == ETIMEDOUT)
        error_set(err, ETIMEDOUT, "its source map takes over %d seconds to read", (int)(CPU_FOR_ONE_MAP / SECOND));
    else if (effort->failure)
        error_set(err, effort->failure, "read its source map: %s", strerror(effort->failure));
    return effort->failure;
}

static bool build_index(struct mapped_script *script, struct effort *effort, struct error *err) {
    struct map_index *index = &script->index;
    struct error cause;
    if (!map_files_extents(&script->files, effort, &index->script, &index->map))
        return error_set(err, ENODATA, "it has no source map");
    if (map_index_build(index, script->maps->index_room, effort, &cause))
        return true;
    return error_set(err, cause.code, "its source map %s",
                     cause.code == ENOMEM ? "does not fit the memory for names" : cause.text);
}

/* A map is tried only once. */
static bool index_script(struct mapped_script *script, struct effort *effort, struct error *err) {
    bool is_built = build_index(script, effort, err);
    script->is_indexed = !effort_failed(effort, err) && is_built;
    if (script->is_indexed) {
        script->maps->index_room -= map_index_bytes(&script->index);
        return true;
    }
    map_index_release(&script->index);
    refuse(script, err);
    return false;
}

/* Node.js keeps a byte order mark in some scripts, and drops it from others. */
static bool align_with_file(const struct map_index *index, struct script_frame *frame, struct error *err) {
    if (index->has_byte_order_mark && frame->function.script_length == index->script_length + 1) {
        uint32_t *first = frame->function.start ? &frame->function.start : &frame->distance;
        *first -= *first > 0;
        return true;
    }
    return frame->function.script_length == index->script_length ||
           error_set(err, ETXTBSY,
                     "the file is not the code that the app runs; restart an app whose files have changed");
}

static uint32_t add_text(struct source_maps *maps, struct buffer *text) {
    utf8_mend(text->data, text->length);
    return table_add(&maps->texts, buffer_text(text), text->length, NULL);
}

static bool read_answer(struct mapped_script *script, struct script_frame frame, struct effort *effort,
                        struct answer *answer, struct error *err) {
    if (map_files_changed(&script->files))
        return error_set(err, ETXTBSY, "it or its source map was overwritten while in use; restart the app");
    if ((!script->is_indexed && !index_script(script, effort, err)) || !align_with_file(&script->index, &frame, err))
        return false;
    AUTO(original_release) struct original original = {0};
    *answer = (struct answer){0};
    if (original_find(&script->index, script->files.map_path, frame, effort, &original))
        *answer = (struct answer){add_text(script->maps, &original.name), add_text(script->maps, &original.file),
                                  original.line};
    if (answer->name == TABLE_NONE || answer->file == TABLE_NONE)
        return error_no_memory(err);
    return !effort_failed(effort, err);
}

/* Sets *effort for one job, after which the caller pays for it. */
static bool afford(struct source_maps *maps, struct effort *effort, struct error *err) {
    int64_t now = clock_steady();
    maps->cpu_saved = MIN(maps->cpu_saved + (now - maps->cpu_saved_at) / CORE_SHARE, MOST_CPU_SAVED);
    maps->cpu_saved_at = now;
    *effort = (struct effort){.deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + CPU_FOR_ONE_MAP};
    return maps->cpu_saved > 0 ||
           error_set(err, EAGAIN, "source maps have had their share of CPU time; later profiles will have more");
}

static void pay(struct source_maps *maps, const struct effort *effort) {
    maps->cpu_saved -= clock_read(CLOCK_THREAD_CPUTIME_ID) - (effort->deadline - CPU_FOR_ONE_MAP);
}

static bool read_answer_in_time(struct mapped_script *script, struct script_frame frame, struct answer *answer,
                                struct error *err) {
    struct effort effort;
    if (!afford(script->maps, &effort, err))
        return false;
    bool is_read = read_answer(script, frame, &effort, answer, err);
    pay(script->maps, &effort);
    return is_read;
}

static bool recall_or_read(struct mapped_script *script, struct script_frame frame, struct answer *answer,
                           struct error *err) {
    struct source_maps *maps = script->maps;
    struct question question = {script->serial, frame.function, frame.distance, frame.owner != NULL, ""};
    size_t name_length = strnlen(frame.name, sizeof question.name);
    size_t length = offsetof(struct question, name) + name_length;
    memcpy(question.name, frame.name, name_length);
    uint32_t id = table_find(&maps->answers, &question, length);
    if (id != TABLE_NONE) {
        *answer = *(struct answer *)table_value(&maps->answers, id);
        return true;
    }
    if (table_bytes(&maps->answers) + table_bytes(&maps->texts) > maps->answer_budget)
        forget_answers(maps);
    if (!read_answer_in_time(script, frame, answer, err))
        return false;
    if ((id = table_add(&maps->answers, &question, length, NULL)) != TABLE_NONE)
        *(struct answer *)table_value(&maps->answers, id) = *answer;
    return true;
}

bool mapped_script_look_up(struct mapped_script *script, struct script_frame frame, struct source_frame *found,
                           struct error *err) {
    struct answer answer = {0};
    if (script->refusal_code)
        return error_set(err, script->refusal_code, "%s", script->refusal ? script->refusal : "out of memory");
    if (!recall_or_read(script, frame, &answer, err))
        return false;
    if (!answer.line)
        return error_set(err, ENODATA, "its source map has no source for %s", frame.name);
    const struct table *texts = &script->maps->texts;
    *found =
        (struct source_frame){table_key(texts, answer.name, NULL), table_key(texts, answer.file, NULL), answer.line};
    return true;
}

/* ---- Classes ---- */

static bool learn_classes(struct source_maps *maps, int root_fd, const char *path, struct script_classes *known,
                          struct error *err) {
    struct effort effort;
    if (!afford(maps, &effort, err))
        return false;
    bool is_read = classes_learn(&maps->classes, root_fd, path, &effort, &known->ticket, err);
    pay(maps, &effort);
    known->is_missing = !is_read && err->code == ENODATA;
    return is_read;
}

bool source_maps_find_owner(struct source_maps *maps, int root_fd, const char *path, struct script_classes *known,
                            struct script_frame frame, struct method_owner *out, struct error *err) {
    if (!known->is_missing && !classes_recall(&maps->classes, known->ticket) &&
        !learn_classes(maps, root_fd, path, known, err))
        return false;
    const struct namesakes *namesakes = classes_recall(&maps->classes, known->ticket);
    /* What V8 runs may have a byte order mark more, or be other code, as under ts-node. */
    bool is_the_file = namesakes && frame.function.script_length - namesakes->script_length <= 1;
    if (is_the_file && namesakes_find(namesakes, frame.name, frame.function.start, out))
        return true;
    err->code = ENODATA;
    return false;
}
