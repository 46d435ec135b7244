#include "collector/symbols/rename.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "collector/symbols/shortage.h"
#include "common/pprof/file.h"
#include "common/symbols/collector_terms.h"

enum { MAX_PATH_SHOWN = 256, MAX_NOTE = 1024 };

/* One profile. Its arrays of strings, functions and comments grow in the file's arena. */
struct renamer {
    struct naming *naming;
    struct pprof_file *file;
    Wire__Profile *wire;
    size_t string_room, function_room, comment_room;
};

/* One mapping of it. */
struct module {
    char build_id[2 * ELF_MAX_BUILD_ID + 1];
    const Wire__Mapping *mapping;
    struct build *build;
    struct table strings, functions; /* the book's id -> the file's */
    bool has_nameless, has_unread;
};

static void release_module(struct module *module) {
    table_release(&module->strings);
    table_release(&module->functions);
}

/* ---- Adding to the file. Once its arena is exhausted these do nothing, and return 0. ---- */

static void *copy_of(struct renamer *renamer, const void *bytes, size_t size) {
    void *copy = pprof_file_allocate(renamer->file, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

/* Returns the item's index. */
static size_t append(struct renamer *renamer, void *array_address, size_t *count, size_t *room, const void *item,
                     size_t size) {
    char **array = array_address;
    if (*count >= *room && !renamer->file->exhausted) {
        *room = 2 * *count + 1;
        char *larger = pprof_file_allocate(renamer->file, *room * size);
        if (larger)
            *array = *count ? memcpy(larger, *array, *count * size) : larger;
    }
    if (renamer->file->exhausted)
        return 0;
    memcpy(*array + *count * size, item, size);
    return (*count)++;
}

static int64_t add_string(struct renamer *renamer, const char *text) {
    Wire__Profile *wire = renamer->wire;
    ProtobufCBinaryData string = {strlen(text), copy_of(renamer, text, strlen(text))};
    return (int64_t)append(renamer, &wire->strings, &wire->n_strings, &renamer->string_room, &string, sizeof string);
}

/* Where the file's id for one of the book's is kept. It is 0 at first. */
static uint64_t *slot_for(struct renamer *renamer, struct table *ids, uint32_t in_book) {
    uint32_t id = table_add(ids, &in_book, sizeof in_book, NULL);
    renamer->file->exhausted |= id == TABLE_NONE;
    return id == TABLE_NONE ? NULL : table_value(ids, id);
}

static int64_t copy_string(struct renamer *renamer, struct module *module, uint32_t string) {
    uint64_t *index = string ? slot_for(renamer, &module->strings, string) : NULL;
    if (index && !*index)
        *index = (uint64_t)add_string(renamer, pprof_text(book_names(module->build->book), string));
    return index ? (int64_t)*index : 0;
}

static uint64_t copy_function(struct renamer *renamer, struct module *module, uint32_t function) {
    uint64_t *id = slot_for(renamer, &module->functions, function);
    if (id && !*id) {
        Wire__Profile *wire = renamer->wire;
        const struct pprof_function *from = pprof_function(book_names(module->build->book), function);
        Wire__Function made = WIRE__FUNCTION__INIT;
        made.name = copy_string(renamer, module, from->name);
        made.system_name = copy_string(renamer, module, from->system_name);
        made.file = copy_string(renamer, module, from->file);
        Wire__Function *kept = copy_of(renamer, &made, sizeof made);
        *id = 1 + append(renamer, &wire->functions, &wire->n_functions, &renamer->function_room, &kept, sizeof(void *));
    }
    return id ? *id : 0;
}

static void replace_lines(struct renamer *renamer, struct module *module, Wire__Location *location,
                          const struct pprof_location *named) {
    Wire__Line *lines[PPROF_MAX_INLINED];
    for (size_t i = 0; i < named->line_count; i++) {
        Wire__Line line = WIRE__LINE__INIT;
        line.function_id = copy_function(renamer, module, named->lines[i].function);
        line.line = named->lines[i].line;
        lines[i] = copy_of(renamer, &line, sizeof line);
    }
    location->lines = copy_of(renamer, lines, named->line_count * sizeof(void *));
    location->n_lines = named->line_count;
}

/* ---- What needs a name ---- */

static void read_text(const Wire__Profile *wire, int64_t index, char *out, size_t size) {
    const ProtobufCBinaryData *text = &wire->strings[index];
    snprintf(out, size, "%.*s", (int)MIN(text->len, size), text->len ? (const char *)text->data : "");
}

/* A sidecar's addresses are the file's own, which its mappings show by starting at 0. Other agents' are not. */
static bool lacks_source(const Wire__Profile *wire, const Wire__Location *location) {
    const Wire__Mapping *mapping = location->mapping_id ? wire->mappings[location->mapping_id - 1] : NULL;
    return mapping && !mapping->start && !mapping->file_offset && wire->strings[mapping->build_id].len &&
           location->n_lines == 1 && !wire->strings[wire->functions[location->lines[0]->function_id - 1]->file].len;
}

/* As `libfoo.so+0x1a2b0` is. */
static bool is_nameless(const Wire__Profile *wire, const Wire__Location *location) {
    const ProtobufCBinaryData *name = &wire->strings[wire->functions[location->lines[0]->function_id - 1]->name];
    return !name->len || memmem(name->data, name->len, "+0x", strlen("+0x"));
}

/* ---- Renaming ---- */

/* What the collector is short of for now, if that keeps names from the module; or NULL. */
static const char *shortage_of(const struct naming *naming, const struct module *module) {
    const struct build *build = module->build;
    if (!build)
        return naming_is_full(naming) ? NULL : "out of memory";
    if (build->book)
        return module->has_unread ? book_shortage(build->book) : NULL;
    return is_shortage(build->absence.code) ? build->absence.text : NULL;
}

/* Most programs use some library that nobody has a debug file for. That is told only if debuginfod was asked. */
static bool write_note(const struct renamer *renamer, const struct module *module, char note[MAX_NOTE]) {
    const struct build *build = module->build;
    const char *problem = build && build->book ? book_problem(build->book) : NULL;
    bool is_program = module->mapping == renamer->wire->mappings[0];
    char path[MAX_PATH_SHOWN];
    read_text(renamer->wire, module->mapping->file, path, sizeof path);
    const char *shortage = shortage_of(renamer->naming, module);
    if (shortage)
        return snprintf(note, MAX_NOTE, SYMBOLS_PENDING_NOTE "%s: %.500s; load again", path, shortage);
    if (!build)
        return snprintf(note, MAX_NOTE, SYMBOLS_NOTE "debug files are used for only %d builds in one query",
                        NAMING_MAX_BUILDS);
    if (build->fetch_asked)
        return snprintf(note, MAX_NOTE, SYMBOLS_PENDING_NOTE "%s, as debuginfod is being asked; load again", path);
    if (module->has_unread && !book_has_failed(build->book))
        return snprintf(note, MAX_NOTE, SYMBOLS_PENDING_NOTE "%s, whose debug file is being read; load again", path);
    if (problem)
        return snprintf(note, MAX_NOTE, SYMBOLS_NOTE "the debug file of %s: %.500s", path, problem);
    return !build->book && module->has_nameless && (is_program || renamer->naming->sources->fetcher) &&
           snprintf(note, MAX_NOTE,
                    SYMBOLS_NOTE "%s (build id %s) has no debug file: %.400s. `podprof symbols upload` takes one", path,
                    module->build_id, build->absence.text);
}

static void add_note(struct renamer *renamer, const struct module *module) {
    char note[MAX_NOTE];
    if (!write_note(renamer, module, note))
        return;
    Wire__Profile *wire = renamer->wire;
    int64_t string = add_string(renamer, note);
    append(renamer, &wire->comments, &wire->n_comments, &renamer->comment_room, &string, sizeof string);
}

static void rename_location(struct renamer *renamer, struct module *module, Wire__Location *location) {
    struct book *book = module->build ? module->build->book : NULL;
    const struct pprof_location *named = NULL;
    if (book && !book_look_up(book, location->address, &renamer->naming->new_addresses_left, &named)) {
        module->has_unread = true;
        module->build->lacks_addresses |= !book_has_failed(book);
    }
    if (named)
        replace_lines(renamer, module, location, named);
    else
        module->has_nameless |= is_nameless(renamer->wire, location);
}

/* The locations are of one mapping. */
static void rename_module(struct renamer *renamer, Wire__Location **locations, size_t count) {
    AUTO(release_module)
    struct module module = {.mapping = renamer->wire->mappings[locations[0]->mapping_id - 1],
                            .strings.value_size = sizeof(uint64_t),
                            .functions.value_size = sizeof(uint64_t)};
    char path_start[2];
    read_text(renamer->wire, module.mapping->file, path_start, sizeof path_start);
    read_text(renamer->wire, module.mapping->build_id, module.build_id, sizeof module.build_id);
    if (path_start[0] == '[' /* the kernel's vDSO */ || !shelf_is_build_id(module.build_id))
        return;
    module.build = naming_find_build(renamer->naming, module.build_id);
    struct library *library = renamer->naming->sources->library;
    library_lock(library);
    for (size_t i = 0; i < count && !renamer->file->exhausted; i++)
        rename_location(renamer, &module, locations[i]);
    add_note(renamer, &module);
    library_unlock(library);
}

static int by_mapping(const void *left, const void *right) {
    uint64_t a = (*(Wire__Location *const *)left)->mapping_id, b = (*(Wire__Location *const *)right)->mapping_id;
    return (a > b) - (a < b);
}

bool rename_frames(void *naming, struct pprof_file *file, struct error *err) {
    Wire__Profile *wire = file->wire;
    struct renamer renamer = {.naming = naming, .file = file, .wire = wire};
    AUTO(release_memory) Wire__Location **wanting = malloc((wire->n_locations + 1) * sizeof(void *));
    if (!wanting)
        return error_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < wire->n_locations; i++)
        if (lacks_source(wire, wire->locations[i]))
            wanting[count++] = wire->locations[i];
    qsort(wanting, count, sizeof(void *), by_mapping);
    for (size_t first = 0, end = 0; first < count && !file->exhausted; first = end) {
        while (end < count && wanting[end]->mapping_id == wanting[first]->mapping_id)
            end++;
        rename_module(&renamer, wanting + first, end - first);
    }
    return !file->exhausted ||
           error_set(err, EFBIG, "with its names, it takes more than the limit of %zu bytes", file->limit);
}
