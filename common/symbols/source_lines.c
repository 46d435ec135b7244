#include "common/symbols/source_lines.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/symbols/confined.h"

enum { SPANS_PER_READ = 512 };

/* The value in `spans`, whose key is the span. */
struct row_range {
    uint32_t first, count;
};

struct reading {
    struct source_lines *lines;
    struct dwarf_request request;
    uint64_t unit; /* that the child is in, or 0 */
    bool overflowed;
};

size_t source_lines_bytes(const struct source_lines *lines) {
    return table_bytes(&lines->spans) + table_bytes(&lines->texts) + table_bytes(&lines->scopes) + lines->rows.capacity;
}

void source_lines_forget(struct source_lines *lines) {
    table_release(&lines->spans);
    table_release(&lines->texts);
    table_release(&lines->scopes);
    buffer_release(&lines->rows);
}

static struct dwarf_span span_of(const struct symbol_search *search, size_t index) {
    const struct symbol_match *match = &search->matches[index];
    uint64_t address = search->addresses[index], block = address - address % DWARF_SPAN_BYTES;
    uint64_t start = match->size ? MAX(block, match->start) : address;
    uint64_t size = match->size ? MIN(match->size - (start - match->start), DWARF_SPAN_BYTES - (start - block)) : 1;
    return (struct dwarf_span){start, start + size};
}

static const struct row_range *rows_of(const struct source_lines *lines, struct dwarf_span span) {
    uint32_t id = table_find(&lines->spans, &span, sizeof span);
    return id == TABLE_NONE ? NULL : table_value(&lines->spans, id);
}

static bool keep_rows(struct source_lines *lines, struct dwarf_span span, const void *rows, size_t size) {
    struct row_range range = {lines->rows.length / sizeof(struct dwarf_row), size / sizeof(struct dwarf_row)};
    lines->spans.value_size = sizeof range;
    if (!buffer_append(&lines->rows, rows, range.count * sizeof(struct dwarf_row)))
        return false;
    uint32_t id = table_add(&lines->spans, &span, sizeof span, NULL);
    return id != TABLE_NONE && memcpy(table_value(&lines->spans, id), &range, sizeof range);
}

static bool take_message(struct reading *reading, const struct dwarf_message *message, const void *body) {
    struct source_lines *lines = reading->lines;
    switch (message->kind) {
    case DWARF_TEXT:
        return table_add(&lines->texts, body, message->size, NULL) != TABLE_NONE;
    case DWARF_SCOPE:
        return table_add(&lines->scopes, body, sizeof(struct dwarf_scope), NULL) != TABLE_NONE;
    case DWARF_UNIT:
        reading->unit = message->subject;
        return true;
    default:
        return message->subject < reading->request.span_count &&
               keep_rows(lines, reading->request.spans[message->subject], body, message->size);
    }
}

static void receive(void *context, FILE *in) {
    struct reading *reading = context;
    struct dwarf_message message;
    struct dwarf_row body[DWARF_SPAN_BYTES] = {0};
    _Static_assert(sizeof body >= DWARF_MAX_TEXT, "the body holds every kind of message");
    while (!reading->overflowed && fread(&message, sizeof message, 1, in) == 1 && message.size <= sizeof body &&
           fread(body, 1, message.size, in) == message.size)
        reading->overflowed =
            !take_message(reading, &message, body) || source_lines_bytes(reading->lines) > reading->lines->budget / 3;
}

static void work(void *context, FILE *out) {
    dwarf_read(&((struct reading *)context)->request, out);
}

static size_t list_unknown_spans(const struct source_lines *lines, const struct symbol_search *search, size_t first,
                                 struct dwarf_span *spans, size_t capacity) {
    size_t count = 0;
    for (size_t i = first; i < search->count && count < capacity; i++) {
        struct dwarf_span span = span_of(search, i);
        if ((!count || span.start > spans[count - 1].start) && !search->matches[i].stub && !rows_of(lines, span))
            spans[count++] = span;
    }
    return count;
}

/* A unit that fails is passed over from then on. A failure outside any unit would only happen again. */
static void note_failure(struct source_lines *lines, const struct reading *reading, const struct error *err) {
    lines->problem = *err;
    if (err->code == EAGAIN || err->code == EBUSY)
        lines->cpu_left = 0;
    else if (reading->unit && lines->bad_unit_count < DWARF_MAX_BAD_UNITS)
        lines->bad_units[lines->bad_unit_count++] = reading->unit;
    else
        lines->abandoned = true;
}

/* Returns how many spans to ask for next time. */
static size_t read_spans(struct source_lines *lines, const struct dwarf_span *spans, size_t count) {
    size_t memory = lines->budget - MIN(lines->budget, source_lines_bytes(lines));
    struct reading reading = {.lines = lines,
                              .request = {lines->file, lines->shared, spans, count, memory, lines->bad_units,
                                          lines->bad_unit_count, &lines->texts, &lines->scopes}};
    struct confined_job job = {.work = work,
                               .receive = receive,
                               .context = &reading,
                               .memory = memory,
                               .cpu_seconds = lines->cpu_seconds,
                               .patience = lines->patience};
    struct error err;
    bool finished = confined_run(&job, &err);
    lines->patience = job.patience;
    lines->cpu_left -= MAX(job.cpu_used, MILLISECOND);
    if (reading.overflowed && count > 1)
        return count / 2;
    if (reading.overflowed)
        finished = error_set(&err, ENOMEM, "does not fit the memory budget");
    if (!finished)
        note_failure(lines, &reading, &err);
    for (size_t i = 0; finished && i < count; i++)
        if (!rows_of(lines, spans[i]))
            keep_rows(lines, spans[i], "", 0);
    return count;
}

static bool may_read(struct source_lines *lines) {
    if (lines->file->dwarf_inflated + (lines->shared ? lines->shared->dwarf_inflated : 0) > lines->budget / 2)
        return error_set(&lines->problem, EFBIG, "is compressed, and too large to inflate within the memory budget");
    if (lines->cpu_left <= 0 && !lines->problem.code)
        error_set(&lines->problem, ETIMEDOUT, "takes too long to read");
    return !lines->abandoned && lines->cpu_left > 0;
}

static const char *text_of(const struct source_lines *lines, uint32_t id) {
    return id && id <= lines->texts.count ? table_key(&lines->texts, id - 1, NULL) : "";
}

static size_t list_frames(const struct source_lines *lines, struct dwarf_row row, struct symbol_frame *frames) {
    if (!row.scope && !row.file)
        return 0;
    size_t count = 0;
    for (;;) {
        struct dwarf_scope scope = {0};
        if (row.scope && row.scope <= lines->scopes.count)
            memcpy(&scope, table_key(&lines->scopes, row.scope - 1, NULL), sizeof scope);
        frames[count] = (struct symbol_frame){text_of(lines, scope.name), text_of(lines, scope.system_name),
                                              text_of(lines, row.file), row.line};
        if (!scope.caller || scope.caller >= row.scope)
            return count + 1;
        count += scope.name && count + 1 < SYMBOL_MAX_FRAMES; /* the last place is kept for the outermost */
        row = (struct dwarf_row){.scope = scope.caller, .file = scope.call_file, .line = scope.call_line};
    }
}

size_t source_lines_find(struct source_lines *lines, const struct symbol_search *search, size_t index,
                         struct symbol_frame frames[SYMBOL_MAX_FRAMES]) {
    struct dwarf_span span = span_of(search, index), wanted[SPANS_PER_READ];
    const struct row_range *range;
    for (size_t limit = SPANS_PER_READ; !(range = rows_of(lines, span)) && may_read(lines);) {
        if (source_lines_bytes(lines) > lines->budget / 4 || lines->rows.failed)
            source_lines_forget(lines);
        limit = read_spans(lines, wanted, list_unknown_spans(lines, search, index, wanted, limit));
    }
    if (!range || !range->count)
        return 0;
    const struct dwarf_row *row = (const struct dwarf_row *)lines->rows.data + range->first, *end = row + range->count;
    while (row + 1 < end && row[1].offset <= search->addresses[index] - span.start)
        row++;
    return list_frames(lines, *row, frames);
}
