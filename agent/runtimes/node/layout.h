/* layout.h: where this process's V8 keeps things. Node exports some of it as v8dbg_* constants; the rest comes from a
 * table of the releases that the tests cover. Offsets are in bytes from an object's start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* The same in every release. A tagged word is a small integer in its top half, or an object's address plus 1 (plus 3
 * for a weak reference). An object's first word is its map, which gives its type. */
enum {
    V8_WORD = 8,
    V8_TAG = 1,
    V8_MAP_WORDS = 8,
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_DATA = 16,
    V8_FIRST_NON_STRING = 128,
};

struct v8_layout {
    /* Instance types. */
    int first_function_type, last_function_type, shared_type, scope_type, script_type, debug_info_type;
    int bytecode_type, table_type, instructions_type, array_type, double_array_type;
    int async_call_type, promise_type, reaction_type, capability_type;

    int function_shared, shared_name, shared_script;
    int scope_locals; /* the first of a ScopeInfo's optional fields */
    int scope_start;  /* its start in the source; 0 if that follows the optional fields */
    int bytecode_data, bytecode_positions;

    int instructions_start; /* of the machine code, in the object that holds it */
    int instructions_code;  /* the object that describes it; 0 if they are one */
    int code_deopt, code_positions, code_flags, code_size, baseline_kind, regexp_kind;
    int deopt_literals, deopt_shared, deopt_inlinings; /* indexes */
    int position_flag_bits;                            /* below each code offset in a table of positions */
    bool has_unplaced_allocations;
    int page_flags; /* in a page of the heap */

    int first_wasm_frame, last_wasm_frame;
};

extern struct v8_layout v8_layout;

/* Takes V8's version, such as "12.4.254.21-node.56". False if its layout is not known. */
bool v8_layout_load(const char *version);

#pragma GCC visibility pop
