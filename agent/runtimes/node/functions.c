#include "agent/runtimes/node/functions.h"

#include <string.h>

#include "agent/core/enroll.h"
#include "agent/runtimes/node/cache.h"
#include "agent/runtimes/shared/places.h"
#include "contract/script_frames.h"

enum {
    SCRIPT_NAME = 16,
    DEBUG_INFO_SCRIPT = 24,
    SCOPE_LOCAL_COUNT = 24,
    MAX_INLINE_LOCALS = 74, /* the names of more than this are in one hash table */
    MAX_LOCALS = 1 << 24,
    MAX_NAME_BYTES = 256,
    NOT_IN_FILE = INT32_MAX,
};

struct v8_object v8_shared_of(struct v8_reader *reader, uint64_t function) {
    struct v8_object object = v8_object_of(reader, function);
    if (object.type < v8_layout.first_function_type || object.type > v8_layout.last_function_type)
        return (struct v8_object){0};
    object = v8_field(reader, object, v8_layout.function_shared);
    return object.type == v8_layout.shared_type ? object : (struct v8_object){0};
}

struct v8_object v8_script_of(struct v8_reader *reader, struct v8_object shared) {
    struct v8_object script = v8_field(reader, shared, v8_layout.shared_script);
    if (script.type == v8_layout.debug_info_type) /* up to Node 20, with a debugger or coverage */
        script = v8_field(reader, script, DEBUG_INFO_SCRIPT);
    return script.type == v8_layout.script_type ? script : (struct v8_object){0};
}

struct function {
    char name[MAX_NAME_BYTES];
    size_t name_length;
    int32_t start;
};

/* After the locals' names and details come the function's name, an index, in a function the name that V8 inferred for
 * it, and up to Node 22 its start. */
static void read_scope(struct v8_reader *reader, struct v8_object scope, struct function *function) {
    int32_t locals = v8_integer_field(reader, scope, SCOPE_LOCAL_COUNT);
    if (locals < 0 || locals > MAX_LOCALS)
        return;
    int words_of_names = locals > MAX_INLINE_LOCALS ? 1 : locals;
    int name = v8_layout.scope_locals + V8_WORD * (words_of_names + locals);
    struct v8_object inferred = v8_field(reader, scope, name + 2 * V8_WORD);
    function->name_length = v8_copy_string(reader, v8_field(reader, scope, name), function->name, MAX_NAME_BYTES);
    if (!function->name_length)
        function->name_length = v8_copy_string(reader, inferred, function->name, MAX_NAME_BYTES);
    if (v8_layout.scope_start)
        function->start = v8_integer_field(reader, scope, v8_layout.scope_start);
    else /* what has no inferred name, not even an empty one, is a whole script or module */
        function->start = inferred.address ? v8_integer_field(reader, scope, name + 3 * V8_WORD) : 0;
}

static unsigned hex_value(char digit) {
    return (digit & 15) + (digit > '9' ? 9 : 0);
}

static size_t copy_file(struct v8_reader *reader, struct v8_object script, char out[NAME_MAX_BYTES]) {
    static const char scheme[] = "file://"; /* an ES module's, which CommonJS does without */
    size_t length = v8_copy_string(reader, v8_field(reader, script, SCRIPT_NAME), out, NAME_MAX_BYTES);
    if (length < sizeof scheme || memcmp(out, scheme, sizeof scheme - 1) != 0)
        return length;
    size_t used = 0;
    for (size_t at = sizeof scheme - 1; at < length; at++) {
        unsigned byte = (unsigned char)out[at];
        if (byte == '%' && at + 2 < length) {
            byte = hex_value(out[at + 1]) * 16 + hex_value(out[at + 2]);
            at += 2;
        }
        out[used++] = (char)byte;
    }
    return used;
}

/* Nameless functions in one file are told apart by their lines. */
static void make_up_name(struct function *function, bool has_script, uint32_t line) {
    static const char top_level[] = SCRIPT_TOP_LEVEL, anonymous[] = SCRIPT_ANONYMOUS ")";
    if (has_script && function->start == 0)
        memcpy(function->name, top_level, sizeof top_level);
    else if (line)
        format_number(function->name, SCRIPT_ANONYMOUS ":", line, ")");
    else
        memcpy(function->name, anonymous, sizeof anonymous);
    function->name_length = strlen(function->name);
}

/* Adds what the sidecar needs to find the function in a source map. False if its script is no file. */
static bool add_script_function(char file[NAME_MAX_BYTES], size_t *length, struct script_function function) {
    if (!*length || file[0] != '/' || !function.script_length || *length + 1 + sizeof function > NAME_MAX_BYTES)
        return false;
    file[(*length)++] = '\0';
    memcpy(file + *length, &function, sizeof function);
    *length += sizeof function;
    return true;
}

struct description {
    uint64_t frame; /* at its first line */
    uint64_t start; /* NOT_IN_FILE if its frames need no distance from there */
};

__attribute__((noinline)) static struct description describe(struct v8_reader *reader, struct v8_object shared) {
    struct function function = {.start = V8_NO_POSITION};
    struct v8_object script = v8_script_of(reader, shared), name = v8_field(reader, shared, v8_layout.shared_name);
    if (name.type == v8_layout.scope_type)
        read_scope(reader, name, &function);
    else
        function.name_length = v8_copy_string(reader, name, function.name, MAX_NAME_BYTES);
    uint32_t line = v8_line_of(reader, script, function.start);
    if (!function.name_length)
        make_up_name(&function, script.address, line);
    char file[NAME_MAX_BYTES];
    size_t file_length = copy_file(reader, script, file);
    struct script_function in_script = {(uint32_t)function.start, v8_script_length(reader, script)};
    bool is_in_file = function.start >= 0 && add_script_function(file, &file_length, in_script);
    uint32_t place = place_of_name(reader->segment, function.name, function.name_length, file, file_length);
    return (struct description){frame_at_place(place, line), is_in_file ? in_script.start : NOT_IN_FILE};
}

uint64_t v8_function_frame(struct v8_reader *reader, struct v8_object shared, int32_t position) {
    uint64_t key = v8_key(reader->address_salt, shared.address), start_key = key ? key + 1 : 0;
    struct description function;
    if (!v8_cache_get(key, &function.frame) || !v8_cache_get(start_key, &function.start)) {
        function = describe(reader, shared);
        if (!reader->is_unfinished) {
            v8_cache_put(key, function.frame);
            v8_cache_put(start_key, function.start);
        }
    }
    if (position == V8_NO_POSITION || frame_form(function.frame) != FRAME_NAMED)
        return function.frame;
    uint32_t line = v8_line_of(reader, v8_script_of(reader, shared), position);
    uint32_t distance = position > (int64_t)function.start ? position - function.start : 0;
    return frame_make(FRAME_NAMED, frame_name(function.frame),
                      frame_position(line ? line : frame_line(function.frame), distance));
}

uint64_t v8_made_up_frame(struct v8_reader *reader, const char *name) {
    return frame_at_place(place_of_name(reader->segment, name, strlen(name), "", 0), 0);
}
