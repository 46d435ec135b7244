#include "agent/runtimes/python/layout.h"

#include <string.h>

enum { LEVEL_ALPHA = 0xa, LEVEL_BETA = 0xb, LEVEL_CANDIDATE = 0xc, LEVEL_FINAL = 0xf };
enum { FIRST_WITH_DEBUG_OFFSETS = 13, LARGEST_OFFSET = 16 * 1024 };

// clang-format off
#define OBJECTS .object_type = 8, .bytes_size = 16, .bytes_data = 32, .text_length = 16, .text_state = 32

static const struct python_offsets known[PYTHON_NEWEST + 1] = {
    [9] = {.runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
           .thread_next = 8, .thread_id = 176, .thread_frame = 24,
           .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
           .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120, .code_size = 176,
           OBJECTS, .text_ascii_data = 48, .text_wide_data = 72,
           .frame_values = 64, .frame_locals = 360, .frame_generator = 96,
           .function_code = 16, .function_name = 104, .generator_name = 56},
    [10] = {.runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
            .thread_next = 8, .thread_id = 176, .thread_frame = 24,
            .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
            .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120, .code_size = 176,
            OBJECTS, .text_ascii_data = 48, .text_wide_data = 72,
            .frame_values = 64, .frame_locals = 352, .frame_generator = 88,
            .function_code = 48, .function_name = 40, .generator_name = 48},
    [11] = {.runtime_finalizing = 24, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
            .thread_next = 8, .thread_id = 152, .thread_frame = 56, .cframe_frame = 8, .cframe_previous = 16,
            .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69,
            .code_file = 112, .code_name = 128, .code_first_line = 72, .code_lines = 136, .code_size = 184,
            OBJECTS, .text_ascii_data = 48, .text_wide_data = 72},
    [12] = {.runtime_finalizing = 24, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
            .thread_next = 8, .thread_id = 136, .thread_frame = 56, .cframe_frame = 0, .cframe_previous = 8,
            .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
            .code_file = 112, .code_name = 128, .code_first_line = 68, .code_lines = 136, .code_size = 192,
            OBJECTS, .text_ascii_data = 40, .text_wide_data = 56},

    /* From here on the interpreter lists its own offsets, and these say which word of _Py_DebugOffsets has each. */
    [13] = {.runtime_finalizing = 4, .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
            .thread_next = 21, .thread_id = 24, .thread_frame = 23,
            .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_owner = 33,
            .code_file = 35, .code_name = 37, .code_first_line = 39, .code_lines = 38, .code_size = 43,
            .object_type = 45, .bytes_size = 65, .bytes_data = 66,
            .text_length = 69, .text_state = 68, .text_ascii_data = 70},
    [14] = {.runtime_finalizing = 4, .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
            .thread_next = 24, .thread_id = 27, .thread_frame = 26,
            .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_owner = 36,
            .code_file = 40, .code_name = 42, .code_first_line = 44, .code_lines = 43, .code_size = 48,
            .frame_copy = 38, .code_copies = 49, .object_type = 51, .bytes_size = 75, .bytes_data = 76,
            .text_length = 79, .text_state = 78, .text_ascii_data = 80},
};
// clang-format on

static bool take_debug_offsets(const uint64_t *words, uint32_t version, struct python_layout *layout) {
    enum { COOKIE, VERSION, FREE_THREADED };
    if (memcmp(&words[COOKIE], "xdebugpy", sizeof *words) != 0 || words[VERSION] != version)
        return false;
    uint16_t fields[sizeof layout->at / sizeof(uint16_t)];
    memcpy(fields, &layout->at, sizeof fields);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (fields[i] && words[fields[i]] > LARGEST_OFFSET)
            return false;
        fields[i] = fields[i] ? (uint16_t)words[fields[i]] : 0;
    }
    memcpy(&layout->at, fields, sizeof fields);
    layout->at.text_wide_data = layout->at.text_ascii_data + 2 * sizeof(void *);
    if (words[FREE_THREADED] && layout->minor >= 14)
        layout->text_kind_shift = 8;
    return true;
}

/* A build that adds to every object's header, or a fork that adds to code objects, fails this. */
static bool describes(const struct python_offsets *at, const char *code_type) {
    uint64_t basic_size; /* it follows the type's own size and its name */
    memcpy(&basic_size, code_type + at->bytes_size + 2 * sizeof(void *), sizeof basic_size);
    return basic_size == at->code_size && at->text_state < at->text_ascii_data && at->bytes_size < at->bytes_data;
}

const char *python_layout_for(uint32_t version, const void *runtime, const void *code_type,
                              struct python_layout *layout) {
    unsigned major = version >> 24, minor = version >> 16 & 0xff, level = version >> 4 & 0xf;
    if (major < 3 || (major == 3 && minor < PYTHON_OLDEST))
        return "Python frames are not shown, because this Python is older than 3.9; use 3.9 to 3.14";
    if (major > 3 || minor > PYTHON_NEWEST)
        return "Python frames are not shown, because this Python is newer than 3.14; upgrade podprof";
    if (level < LEVEL_CANDIDATE)
        return "Python frames are not shown, because this Python is an alpha or a beta; use a release";
    *layout = (struct python_layout){.minor = minor, .text_kind_shift = 2, .at = known[minor]};
    if (!runtime || !code_type ||
        (minor >= FIRST_WITH_DEBUG_OFFSETS && !take_debug_offsets(runtime, version, layout)) ||
        !describes(&layout->at, code_type))
        return "Python frames are not shown, because this build of Python is not laid out as CPython's releases are; "
               "use a standard build";
    return NULL;
}

static unsigned level_for(char letter) {
    switch (letter) {
    case 'a':
        return LEVEL_ALPHA;
    case 'b':
        return LEVEL_BETA;
    case 'r':
        return LEVEL_CANDIDATE;
    default:
        return LEVEL_FINAL;
    }
}

uint32_t python_parse_version(const char *text) {
    uint32_t version = 0;
    for (int part = 0; part < 3; part++) {
        if ((part && *text++ != '.') || *text < '0' || *text > '9')
            return 0;
        uint8_t number = 0;
        for (; *text >= '0' && *text <= '9'; text++)
            number = number * 10 + (*text - '0');
        version = version << 8 | number;
    }
    return version << 8 | level_for(*text) << 4;
}
