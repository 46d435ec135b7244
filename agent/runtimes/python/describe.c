#include "agent/runtimes/python/describe.h"

#include <sys/param.h>

#include "agent/runtimes/python/cache.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/python/lines.h"
#include "agent/runtimes/python/qualify.h"
#include "agent/runtimes/shared/places.h"
#include "agent/runtimes/shared/text.h"

static const struct python_offsets *const at = &python.layout.at;

struct code {
    uintptr_t name, file, lines;
    uint32_t first_line;
};

static bool read_code(struct reader *reader, uintptr_t address, struct code *code) {
    size_t last = MAX(MAX(at->code_name, at->code_file), MAX(at->code_lines, at->code_first_line));
    const char *view = reader_view(reader, address, last + sizeof(uintptr_t));
    if (!view || word_in(view, at->object_type) != python.code_type)
        return false;
    *code = (struct code){word_in(view, at->code_name), word_in(view, at->code_file), word_in(view, at->code_lines),
                          (uint32_t)int_in(view, at->code_first_line)};
    /* From 3.13 a constructor returns through a made-up `__init__`, whose file is its name. */
    return code->first_line || code->name != code->file;
}

static int64_t bytecode_offset(struct reader *reader, const struct python_frame *frame) {
    if (python.layout.minor < 11)
        return (int64_t)frame->instruction * (python.layout.minor == 9 ? 1 : 2);
    uintptr_t start = frame->code + at->code_size;
    if (frame->copy) /* the copies follow their count */
        start = reader_word(reader, reader_word(reader, frame->code, at->code_copies),
                            (frame->copy + (size_t)1) * sizeof(uintptr_t));
    return (int64_t)(frame->instruction - start);
}

/* 0, which readers take for no line, if the table is too large or cannot be read. */
static uint32_t line_of(struct reader *reader, const struct python_frame *frame, const struct code *code) {
    int64_t offset = bytecode_offset(reader, frame);
    size_t size = reader_word(reader, code->lines, at->bytes_size);
    const char *table = size ? reader_view(reader, code->lines + at->bytes_data, size) : "";
    return table ? python_line(python.layout.minor, (const uint8_t *)table, size, code->first_line, offset) : 0;
}

static bool read_file(struct reader *reader, uintptr_t string, struct python_naming *naming) {
    if (!string)
        return false;
    if (string == naming->file_string)
        return true;
    if (!python_read_text(reader, string, &naming->file))
        return false;
    naming->file_string = string;
    naming->file_hash = hash_bytes(naming->file.bytes, naming->file.length, 0);
    return true;
}

/* functools.wraps gives a wrapper another function's qualified name. */
static bool qualifies(const struct python_text *whole, const struct python_text *name) {
    size_t start = whole->length - name->length;
    return whole->length > name->length && whole->bytes[start - 1] == '.' &&
           memcmp(whole->bytes + start, name->bytes, name->length) == 0;
}

static uint32_t place_as_named(struct segment *segment, uint64_t key, const struct python_text *name,
                               const struct python_text *file) {
    uint32_t place = place_recall(segment, key);
    return place ? place : place_add(segment, key, name->bytes, name->length, file->bytes, file->length);
}

/* Until 3.11 code has a bare name, which two classes of one file may share. So its first line is in the key. */
static uint32_t place_of_bare(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                              const struct code *code, struct python_naming *naming, uint64_t name_key) {
    uint64_t key = name_key + code->first_line + 1;
    uint32_t place = place_recall(segment, key);
    if (place)
        return place;
    if (!python_may_qualify(reader)) /* `key` stays free for a later try */
        return place_as_named(segment, name_key, &naming->name, &naming->file);
    uintptr_t qualified = python_qualified_name(reader, frame, code->name);
    bool found =
        python_read_text(reader, qualified, &naming->qualified) && qualifies(&naming->qualified, &naming->name);
    return place_as_named(segment, key, found ? &naming->qualified : &naming->name, &naming->file);
}

static uint64_t describe(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                         struct python_naming *naming) {
    struct code code;
    if (!read_code(reader, frame->code, &code) || !read_file(reader, code.file, naming) ||
        !python_read_text(reader, code.name, &naming->name))
        return 0;
    uint64_t name_key = hash_bytes(naming->name.bytes, naming->name.length, naming->file_hash);
    uint32_t place = python.layout.minor < 11 ? place_of_bare(reader, segment, frame, &code, naming, name_key)
                                              : place_as_named(segment, name_key, &naming->name, &naming->file);
    return frame_at_place(place, line_of(reader, frame, &code));
}

uint64_t python_describe_frame(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                               struct python_naming *naming) {
    if (frame->is_entry)
        return 0;
    uint64_t key = python_cache_key(segment, frame), described = python_cache_find(key);
    if (described)
        return described;
    reader_forget(reader); /* a copy may be older than the key */
    described = describe(reader, segment, frame, naming);
    bool is_name_final = python.layout.minor >= 11 || python_may_qualify(reader);
    if (described && is_name_final)
        python_cache_put(reader, key, frame->code, described);
    return described;
}
