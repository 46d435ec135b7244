#include "agent/runtimes/python/tasks/coroutines.h"

#include "agent/core/link.h"
#include "agent/runtimes/python/tasks/fields.h"

enum { WORD = sizeof(uintptr_t), MOST_WRAPPERS = 2 };
enum { STATE_RUNNING = 0, STATE_ENDED = 1, STATE_UNBEGUN = STATE_AWAITING - 1 };

static uintptr_t coroutine_type, generator_type, async_generator_type;

void coroutines_find_types(void) {
    coroutine_type = (uintptr_t)link_find("PyCoro_Type");
    generator_type = (uintptr_t)link_find("PyGen_Type");
    async_generator_type = (uintptr_t)link_find("PyAsyncGen_Type");
}

bool is_native_coroutine(struct reader *reader, uintptr_t object) {
    return coroutine_type && read_type(reader, object) == coroutine_type;
}

static bool is_generator(struct reader *reader, uintptr_t object) {
    uintptr_t type = read_type(reader, object);
    return type && (type == coroutine_type || type == generator_type || type == async_generator_type);
}

static uintptr_t frame_of(struct reader *reader, uintptr_t generator) {
    unsigned minor = python.layout.minor;
    if (minor < 11)
        return read_field(reader, generator, GENERATOR_FRAME);
    return generator + field_offset(0) + GENERATOR_OWN_FRAME(minor);
}

static int state_of(struct reader *reader, uintptr_t generator) {
    unsigned minor = python.layout.minor;
    if (minor >= 11)
        return (int8_t)reader_word(reader, generator, field_offset(0) + GENERATOR_STATE(minor));
    uintptr_t frame = frame_of(reader, generator);
    if (!frame)
        return STATE_ENDED;
    if (minor == 10)
        return (int8_t)reader_word(reader, frame, FRAME_STATE_IN_3_10);
    uintptr_t top = reader_word(reader, frame, FRAME_TOP_IN_3_9);
    if (!top)
        return STATE_RUNNING;
    return top > reader_word(reader, frame, python.layout.at.frame_values) ? STATE_AWAITING : STATE_UNBEGUN;
}

/* What a frame awaits is the last of its values. */
static uintptr_t awaited_by(struct reader *reader, uintptr_t frame) {
    unsigned minor = python.layout.minor;
    uintptr_t end;
    if (minor == 9)
        end = reader_word(reader, frame, FRAME_TOP_IN_3_9);
    else if (minor == 10)
        end = reader_word(reader, frame, python.layout.at.frame_values) +
              (uintptr_t)(uint32_t)reader_word(reader, frame, FRAME_DEPTH_IN_3_10) * WORD;
    else if (minor < 14)
        end = frame + FRAME_VALUES + (uintptr_t)(uint32_t)reader_word(reader, frame, FRAME_TOP) * WORD;
    else
        end = reader_word(reader, frame, FRAME_TOP);
    return reader_word(reader, end - WORD, 0) & ~(uintptr_t)POINTER_TAGS;
}

/* What __await__, asend, athrow and anext return has what it wraps as its first field. 0 for a future, or the like. */
static uintptr_t generator_in(struct reader *reader, uintptr_t object) {
    for (unsigned wrappers = 0; object && wrappers <= MOST_WRAPPERS; wrappers++) {
        if (is_generator(reader, object))
            return object;
        object = read_field(reader, object, 0);
    }
    return 0;
}

bool coroutine_is_unfinished(struct reader *reader, uintptr_t coroutine) {
    return is_generator(reader, coroutine) && state_of(reader, coroutine) <= STATE_RUNNING;
}

bool coroutine_read_chain(struct reader *reader, uintptr_t coroutine, struct chain *chain) {
    chain->length = 0;
    uintptr_t generator = generator_in(reader, coroutine);
    while (generator && chain->length < MAX_CHAIN) {
        int state = state_of(reader, generator);
        uintptr_t frame = frame_of(reader, generator);
        if (state >= STATE_RUNNING || !python_read_frame(reader, frame, &chain->frames[chain->length++]))
            return false;
        generator = state == STATE_AWAITING ? generator_in(reader, awaited_by(reader, frame)) : 0;
    }
    chain->is_cut = generator;
    return true;
}
