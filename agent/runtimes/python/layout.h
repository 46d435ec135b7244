/* layout.h: where each version of CPython keeps what a stack is read from. It touches nothing but its arguments. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { PYTHON_OLDEST = 9, PYTHON_NEWEST = 14 }; /* minor versions */

/* Byte offsets, each named for its struct and its field. */
struct python_offsets {
    uint16_t runtime_finalizing, runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_id, thread_frame; /* in 3.11 and 3.12, the last leads to a cframe */
    uint16_t cframe_frame, cframe_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t code_file, code_name, code_first_line, code_lines, code_size; /* from 3.11 the bytecode is at the end */
    uint16_t frame_copy, code_copies; /* a free-threaded 3.14 copies the bytecode for each thread; else 0 */
    uint16_t object_type, bytes_size, bytes_data, text_length, text_state, text_ascii_data, text_wide_data;
    uint16_t frame_values, frame_locals, frame_generator, function_code, function_name, generator_name; /* until 3.10 */
};

/* More offsets for 3.9 and 3.10, which are the same in both. */
enum {
    PYTHON_FIRST_FIELD = 16,
    PYTHON_CODE_STACK_SIZE = 32,
    PYTHON_DICT_KEYS = 32,
    PYTHON_TYPE_DICT = 264,
    PYTHON_TYPE_MRO = 344,
};

struct python_layout {
    unsigned minor;
    unsigned text_kind_shift; /* where `kind`, `compact` and `ascii` start in a string's state */
    struct python_offsets at;
};

/* `version` is as in sys.hexversion. `runtime` and `code_type` are _PyRuntime and PyCode_Type.
 * Returns NULL, or a sentence that says why this interpreter cannot be read. */
const char *python_layout_for(uint32_t version, const void *runtime, const void *code_type,
                              struct python_layout *layout);

/* Reads the start of sys.version, such as "3.9.2 (" or "3.10.0rc1". 0 if that is not what it is. */
uint32_t python_parse_version(const char *text);

#pragma GCC visibility pop
