#include "agent/launcher/go/layout.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/launcher/go/goroutine_start.h"

/* ---- Types, as package reflect reads them ---- */

enum { KIND_MASK = 31, KIND_POINTER = 22, KIND_STRUCT = 25, MAX_FIELDS = 256, FIELD_NAME_BYTES = 24 };

struct type {
    uint64_t size, pointer_bytes;
    uint32_t hash;
    uint8_t flags, alignment, field_alignment, kind;
    uint64_t equal, pointer_map;
    uint32_t name, pointer_to_this;
    uint64_t element;             /* of a pointer */
    uint64_t fields, field_count; /* of a struct */
};

struct field {
    uint64_t name, type, offset;
};

struct wanted_field {
    const char *name;
    size_t size; /* or 0 for any */
    uint16_t *offset;
    uint64_t type; /* 0 until it is found */
};

static bool read_type(const struct app *app, uint64_t address, unsigned kind, struct type *type) {
    return app_read(app, address, type, sizeof *type) && (type->kind & KIND_MASK) == kind;
}

static void note_field(const struct app *app, const struct field *field, struct wanted_field *wanted, size_t count) {
    struct {
        uint8_t flags, length;
        char text[FIELD_NAME_BYTES];
    } name;
    if (!app_read(app, field->name, &name, sizeof name) || field->offset > UINT16_MAX)
        return;
    for (struct wanted_field *each = wanted; each < wanted + count; each++) {
        bool has_name = name.length == strlen(each->name) && memcmp(name.text, each->name, name.length) == 0;
        if (has_name && (!each->size || app_word(app, field->type) == each->size)) {
            *each->offset = (uint16_t)field->offset;
            each->type = field->type;
        }
    }
}

/* True if the type points to a struct that has them all. */
static bool find_fields(const struct app *app, uint64_t pointer_type, struct wanted_field *wanted, size_t count) {
    struct type pointer, type;
    struct field fields[MAX_FIELDS];
    if (!read_type(app, pointer_type, KIND_POINTER, &pointer) || !read_type(app, pointer.element, KIND_STRUCT, &type) ||
        type.field_count > MAX_FIELDS || !app_read(app, type.fields, fields, type.field_count * sizeof *fields))
        return false;
    for (size_t i = 0; i < type.field_count; i++)
        note_field(app, &fields[i], wanted, count);
    for (size_t i = 0; i < count; i++)
        if (!wanted[i].type)
            return false;
    return true;
}

static bool read_goroutine_type(const struct app *app, uint64_t pointer_type, struct go_layout *layout) {
    uint16_t thread, stack, saved;
    struct wanted_field fields[] = {
        {"m", 8, &thread, 0},
        {"stack", 16, &stack, 0},
        {"sched", 0, &saved, 0},
        {"atomicstatus", 4, &layout->at.status, 0},
        {"waitreason", 1, &layout->at.reason, 0},
        {"goid", 8, &layout->at.id, 0},
        {"trackingSeq", 1, &layout->at.turns, 0},
        {"startpc", 8, &layout->at.start, 0},
        {"labels", 8, &layout->at.labels, 0},
        {"syscallsp", 8, &layout->at.call_sp, 0},
        {"syscallpc", 8, &layout->at.call_pc, 0},
    };
    size_t count = sizeof fields / sizeof *fields, end = sizeof(struct goroutine_start);
    if (!find_fields(app, pointer_type, fields, count))
        return false;
    for (size_t i = 0; i < count; i++)
        end = MAX(end, *fields[i].offset + fields[i].size);
    layout->at.end = (uint16_t)end;
    return end <= GO_MAX_GOROUTINE_BYTES && stack == offsetof(struct goroutine_start, stack_low) &&
           thread == offsetof(struct goroutine_start, thread) && saved == offsetof(struct goroutine_start, saved_sp) &&
           find_fields(app, fields[0].type, &(struct wanted_field){"procid", 8, &layout->at.thread_id, 0}, 1);
}

/* ---- Texts ---- */

/* Reads the start of the string that is at `place`. False unless that is printable. */
static bool read_text(const struct app *app, uint64_t place, char *text, size_t size) {
    struct go_string string;
    if (!app_read(app, place, &string, sizeof string))
        return false;
    size_t length = MIN(string.length, size - 1);
    memset(text, 0, size);
    if (length && !app_read(app, string.address, text, length))
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return true;
}

bool go_layout_has_reason(const struct go_layout *layout, const char *reason) {
    for (size_t i = 0; i < GO_MAX_REASONS; i++)
        if (strcmp(layout->reasons[i], reason) == 0)
            return true;
    return false;
}

/* What follows the table may pass for more of it, but no goroutine has such a reason. */
static bool read_reasons(const struct app *app, uint64_t table, struct go_layout *layout) {
    memset(layout->reasons, 0, sizeof layout->reasons);
    for (size_t i = 0; i < GO_MAX_REASONS; i++) {
        if (!read_text(app, table + i * sizeof(struct go_string), layout->reasons[i], GO_REASON_BYTES)) {
            *layout->reasons[i] = '\0';
            break;
        }
    }
    return !*layout->reasons[0] && go_layout_has_reason(layout, "chan receive");
}

static bool read_version(const struct app *app, uint64_t place, struct go_layout *layout) {
    char text[16];
    if (read_text(app, place, text, sizeof text) && strncmp(text, "go1.", strlen("go1.")) == 0)
        layout->minor = (unsigned)strtoul(text + strlen("go1."), NULL, 10);
    return layout->minor;
}

/* ---- The whole ---- */

static bool try_each(const struct app *app, const struct go_references *candidates, struct go_layout *layout,
                     bool (*read)(const struct app *app, uint64_t address, struct go_layout *layout)) {
    for (size_t i = 0; i < candidates->count; i++)
        if (read(app, candidates->addresses[i] + layout->bias, layout))
            return true;
    return false;
}

static bool is_goroutine_list(const struct app *app, uint64_t place) {
    struct goroutine_start first;
    uint64_t address = app_word(app, app_word(app, place));
    return app_read(app, address, &first, sizeof first) && first.self == address;
}

static const struct app_module *module_of_program(struct app *app) {
    app_refresh_modules(app);
    for (size_t i = 0; i < app->module_count; i++)
        if (app->modules[i].is_program)
            return &app->modules[i];
    return NULL;
}

bool go_layout_read(struct app *app, const struct go_variables *variables, struct go_layout *layout) {
    const struct app_module *program = module_of_program(app);
    if (!program)
        return false;
    uint64_t one = variables->goroutines[0] + program->bias, other = variables->goroutines[1] + program->bias;
    bool is_one_the_list = is_goroutine_list(app, one);
    if (!is_one_the_list && !is_goroutine_list(app, other))
        return false;
    *layout = (struct go_layout){.bias = program->bias,
                                 .goroutine_list_at = is_one_the_list ? one : other,
                                 .goroutine_count_at = is_one_the_list ? other : one};
    try_each(app, &variables->near_version, layout, read_version);
    layout->has_goroutines = try_each(app, &variables->near_goroutine_type, layout, read_goroutine_type) &&
                             try_each(app, &variables->near_wait_reasons, layout, read_reasons);
    return true;
}
