#include "agent/runtimes/python/frames.h"

#include "agent/runtimes/python/cache.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/python/lines.h"
#include "agent/runtimes/python/qualify.h"

enum { FIRST_ENTRY_OWNER = 3, POINTER_TAGS = 3, MAX_SEARCH_STEPS = 2 * MAX_THREADS };

static const struct python_offsets *const at = &python.layout.at;

/* ---- Threads ---- */

static struct python_position position_in(struct reader *reader, uintptr_t state) {
    uintptr_t first = reader_word(reader, state, at->thread_frame);
    if (!at->cframe_previous)
        return (struct python_position){first, 0};
    return (struct python_position){reader_word(reader, first, at->cframe_frame), first};
}

struct python_position python_own_position(struct reader *reader) {
    return position_in(reader, (uintptr_t)python.own_state());
}

static void remember_state(uintptr_t pointer, uintptr_t state) {
    for (unsigned index = 0; index < threads_ever(); index++)
        if (thread_at(index)->pointer == pointer)
            thread_at(index)->runtime_data[0] = (void *)state;
}

struct python_position python_position_of(struct reader *reader, struct thread *thread) {
    uintptr_t state = (uintptr_t)thread->runtime_data[0];
    struct python_position position = {0};
    if (reader_word(reader, state, at->thread_id) == thread->pointer && (position = position_in(reader, state)).frame)
        return position;
    unsigned steps = 0;
    for (uintptr_t interpreter = reader_word(reader, python.runtime, at->runtime_interpreters);
         interpreter && steps++ < MAX_SEARCH_STEPS;
         interpreter = reader_word(reader, interpreter, at->interpreter_next)) {
        for (state = reader_word(reader, interpreter, at->interpreter_threads); state && steps++ < MAX_SEARCH_STEPS;
             state = reader_word(reader, state, at->thread_next)) {
            /* A thread can have idle states too: in other interpreters, and for threads that it is starting. */
            if (!(position = position_in(reader, state)).frame)
                continue;
            uintptr_t pointer = reader_word(reader, state, at->thread_id);
            remember_state(pointer, state);
            if (pointer == thread->pointer)
                return position;
        }
    }
    return (struct python_position){0};
}

/* ---- Frames ---- */

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

bool python_read_frame(struct reader *reader, uintptr_t address, struct python_frame *frame) {
    size_t size = larger(larger(at->frame_previous, at->frame_code), larger(at->frame_instruction, at->frame_copy));
    const char *view = reader_view(reader, address, larger(size + sizeof(uintptr_t), at->frame_owner + 1U));
    if (!view || address % sizeof(uintptr_t))
        return false;
    unsigned minor = python.layout.minor;
    *frame = (struct python_frame){
        .address = address,
        .previous = word_in(view, at->frame_previous),
        .code = word_in(view, at->frame_code) & ~(uintptr_t)POINTER_TAGS,
        .instruction =
            minor < 11 ? (uintptr_t)int_in(view, at->frame_instruction) : word_in(view, at->frame_instruction),
        .copy = at->code_copies ? (uint32_t)int_in(view, at->frame_copy) : 0,
        .is_entry = minor >= 12 && view[at->frame_owner] >= FIRST_ENTRY_OWNER,
    };
    frame->may_be_root = minor == 11 ? view[at->frame_owner - 1] : frame->is_entry; /* 3.11 has a flag there */
    return true;
}

struct code {
    uintptr_t name, file, lines;
    uint32_t first_line;
};

static bool read_code(struct reader *reader, uintptr_t address, struct code *code) {
    size_t last = larger(larger(at->code_name, at->code_file), larger(at->code_lines, at->code_first_line));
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
    if (!string || string == naming->file_string)
        return string;
    if (!python_read_text(reader, string, &naming->file))
        return false;
    naming->file_string = string;
    naming->file_hash = python_hash(naming->file.bytes, naming->file.length, 0);
    return true;
}

/* functools.wraps gives a wrapper another function's qualified name. */
static bool qualifies(const struct python_text *whole, const struct python_text *name) {
    size_t start = whole->length - name->length;
    return whole->length > name->length && whole->bytes[start - 1] == '.' &&
           memcmp(whole->bytes + start, name->bytes, name->length) == 0;
}

static uint32_t place_of(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                         const struct code *code, struct python_naming *naming) {
    const struct python_text *name = &naming->name, *file = &naming->file;
    bool is_bare = python.layout.minor < 11;
    uint64_t plain_key = python_hash(name->bytes, name->length, naming->file_hash);
    uint64_t key = is_bare ? plain_key + code->first_line + 1 : plain_key; /* two classes may each have such a method */
    uint32_t place = python_recall_name(segment, key);
    if (!place && is_bare) {
        if (!python_may_qualify(reader))
            place = python_recall_name(segment, key = plain_key);
        else if (python_read_text(reader, python_qualified_name(reader, frame, code->name), &naming->qualified) &&
                 qualifies(&naming->qualified, name))
            name = &naming->qualified;
    }
    return place ? place : python_add_name(segment, key, name->bytes, name->length, file->bytes, file->length);
}

uint64_t python_describe_frame(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                               struct python_naming *naming) {
    if (frame->is_entry)
        return 0;
    uint64_t key = python_cache_key(segment, frame), described = python_cache_find(key);
    struct code code;
    if (described || !read_code(reader, frame->code, &code) || !read_file(reader, code.file, naming) ||
        !python_read_text(reader, code.name, &naming->name))
        return described;
    uint32_t place = place_of(reader, segment, frame, &code, naming);
    described = place ? frame_make(FRAME_NAMED, place, line_of(reader, frame, &code)) : frame_marker(MARKER_NAMES_FULL);
    if (python.layout.minor >= 11 || python_may_qualify(reader))
        python_cache_put(reader, key, frame->code, described);
    return described;
}
