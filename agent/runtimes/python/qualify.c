#include "agent/runtimes/python/qualify.h"

#include "agent/runtimes/python/interpreter.h"

enum { WORD = sizeof(uintptr_t), MAX_STACK_SLOTS = 64, MAX_CLASSES = 32, MAX_ATTRIBUTES = 1024 };

static const struct python_offsets *const at = &python.layout.at;

bool python_may_qualify(const struct reader *reader) {
    return reader->copies || threads_alive() == 1 || (python.gil_holder && python.gil_holder() == python.own_state());
}

static bool is_function(struct reader *reader, uintptr_t object) {
    return reader_word(reader, object, at->object_type) == python.function_type;
}

/* A bound method, a property and a class method all start with their function. */
static uintptr_t name_if_running(struct reader *reader, uintptr_t object, uintptr_t code) {
    if (!is_function(reader, object))
        object = reader_word(reader, object, PYTHON_FIRST_FIELD);
    return is_function(reader, object) && reader_word(reader, object, at->function_code) == code
               ? reader_word(reader, object, at->function_name)
               : 0;
}

/* What Python code calls stays on its value stack until the call returns. */
static uintptr_t name_in_caller(struct reader *reader, const struct python_frame *frame) {
    uintptr_t slots = reader_word(reader, frame->previous, at->frame_values), name = 0;
    uint32_t count = reader_word(reader, reader_word(reader, frame->previous, at->frame_code), PYTHON_CODE_STACK_SIZE);
    for (size_t i = 0; !name && i < count && i < MAX_STACK_SLOTS; i++)
        name = name_if_running(reader, reader_word(reader, slots, i * WORD), frame->code);
    return name;
}

/* Names are interned, so their addresses will do. */
static uintptr_t attribute_of(struct reader *reader, uintptr_t type, uintptr_t name) {
    enum { KEYS_SIZE = 8, KEYS_USED = 32, KEYS_INDEX = 40, ENTRY_KEY = 8, ENTRY_VALUE = 16, ENTRY_BYTES = 24 };
    uintptr_t keys = reader_word(reader, reader_word(reader, type, PYTHON_TYPE_DICT), PYTHON_DICT_KEYS);
    size_t size = reader_word(reader, keys, KEYS_SIZE), used = reader_word(reader, keys, KEYS_USED);
    uintptr_t entry = keys + KEYS_INDEX + size * (size <= UINT8_MAX ? 1 : 2);
    for (size_t i = 0; i < used && i < MAX_ATTRIBUTES; i++, entry += ENTRY_BYTES)
        if (reader_word(reader, entry, ENTRY_KEY) == name)
            return reader_word(reader, entry, ENTRY_VALUE);
    return 0;
}

/* For what C calls, such as __init__ and properties. */
static uintptr_t name_in_classes(struct reader *reader, const struct python_frame *frame, uintptr_t name) {
    uintptr_t self = reader_word(reader, frame->address, at->frame_locals), found = 0;
    uintptr_t classes = reader_word(reader, reader_word(reader, self, at->object_type), PYTHON_TYPE_MRO);
    size_t count = reader_word(reader, classes, PYTHON_FIRST_FIELD);
    for (size_t i = 0; !found && i < count && i < MAX_CLASSES; i++) {
        uintptr_t type = reader_word(reader, classes, PYTHON_FIRST_FIELD + (i + 1) * WORD);
        found = name_if_running(reader, attribute_of(reader, type, name), frame->code);
    }
    return found;
}

uintptr_t python_qualified_name(struct reader *reader, const struct python_frame *frame, uintptr_t name) {
    uintptr_t found = reader_word(reader, reader_word(reader, frame->address, at->frame_generator), at->generator_name);
    if (!found)
        found = name_in_caller(reader, frame);
    return found ? found : name_in_classes(reader, frame, name);
}
