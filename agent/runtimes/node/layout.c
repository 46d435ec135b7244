#include "agent/runtimes/node/layout.h"

#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/link.h"

struct v8_layout v8_layout;

enum { FUNCTION_TYPES = 17 }; /* plain functions, class constructors, and the constructors of built-in classes */

static const struct release {
    const char *version;
    struct v8_layout layout;
} releases[] = {
    // clang-format off
    {"10.2.", /* Node 18 */
     {.shared_name = 16, .shared_script = 32, .scope_locals = 32, .bytecode_positions = 32,
      .instructions_start = 128, .code_deopt = 16, .code_positions = 24, .code_size = 40, .code_flags = 48,
      .deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .regexp_kind = 3,
      .has_unplaced_allocations = true, .page_flags = 8}},
    {"11.3.", /* Node 20 */
     {.shared_name = 16, .shared_script = 32, .scope_locals = 32, .bytecode_positions = 32,
      .instructions_start = 16, .instructions_code = 8, .code_deopt = 16, .code_positions = 24, .code_size = 56,
      .code_flags = 48, .deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .regexp_kind = 3,
      .has_unplaced_allocations = true, .page_flags = 8}},
    {"12.4.", /* Node 22 */
     {.shared_name = 16, .shared_script = 32, .scope_locals = 32, .bytecode_positions = 24,
      .instructions_start = 32, .instructions_code = 8, .code_deopt = 8, .code_positions = 16, .code_size = 52,
      .code_flags = 48, .deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .regexp_kind = 3}},
    {"13.6.", /* Node 24 */
     {.shared_name = 24, .shared_script = 40, .scope_locals = 48, .scope_start = 32, .bytecode_positions = 24,
      .instructions_start = 32, .instructions_code = 8, .code_deopt = 8, .code_positions = 16, .code_size = 56,
      .code_flags = 52, .deopt_literals = 3, .deopt_shared = 7, .deopt_inlinings = 8, .regexp_kind = 3}},
    {"14.6.", /* Node 26 */
     {.shared_name = 24, .shared_script = 40, .scope_locals = 48, .scope_start = 32, .bytecode_positions = 24,
      .instructions_start = 32, .instructions_code = 8, .code_deopt = 8, .code_positions = 16, .code_size = 56,
      .code_flags = 52, .deopt_literals = 3, .deopt_shared = 7, .deopt_inlinings = 8, .regexp_kind = 4,
      .position_flag_bits = 1}},
    // clang-format on
};

/* The later of two names for one thing comes first. */
static const struct constant {
    int *value;
    const char *names[2];
} constants[] = {
    {&v8_layout.first_function_type, {"v8dbg_type_JSFunction__JS_FUNCTION_TYPE"}},
    {&v8_layout.shared_type, {"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {&v8_layout.scope_type, {"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {&v8_layout.script_type, {"v8dbg_type_Script__SCRIPT_TYPE"}},
    {&v8_layout.debug_info_type, {"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE"}},
    {&v8_layout.bytecode_type, {"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {&v8_layout.instructions_type,
     {"v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE", "v8dbg_type_Code__CODE_TYPE"}},
    {&v8_layout.table_type,
     {"v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE"}},
    {&v8_layout.array_type, {"v8dbg_type_FixedArray__FIXED_ARRAY_TYPE"}},
    {&v8_layout.double_array_type, {"v8dbg_type_FixedDoubleArray__FIXED_DOUBLE_ARRAY_TYPE"}},
    {&v8_layout.async_call_type, {"v8dbg_type_JSAsyncFunctionObject__JS_ASYNC_FUNCTION_OBJECT_TYPE"}},
    {&v8_layout.promise_type, {"v8dbg_type_JSPromise__JS_PROMISE_TYPE"}},
    {&v8_layout.reaction_type, {"v8dbg_type_PromiseReaction__PROMISE_REACTION_TYPE"}},
    {&v8_layout.capability_type, {"v8dbg_type_PromiseCapability__PROMISE_CAPABILITY_TYPE"}},
    {&v8_layout.function_shared, {"v8dbg_class_JSFunction__shared__SharedFunctionInfo"}},
    {&v8_layout.bytecode_data, {"v8dbg_class_BytecodeArray__data__uintptr_t"}},
    {&v8_layout.baseline_kind, {"v8dbg_CodeKindBaseline"}},
    {&v8_layout.first_wasm_frame, {"v8dbg_frametype_WasmFrame"}},
    {&v8_layout.last_wasm_frame, {"v8dbg_frametype_WasmExitFrame"}},
};

static bool load_constant(const struct constant *constant) {
    const int *value = link_find(constant->names[0]);
    if (!value && constant->names[1])
        value = link_find(constant->names[1]);
    if (value)
        *constant->value = *value;
    return value;
}

bool v8_layout_load(const char *version) {
    const int *tagged_size = link_find("v8dbg_TaggedSize"); /* 4 in builds that compress pointers */
    const struct release *release = releases, *end = releases + LENGTH_OF(releases);
    while (release < end && strncmp(version, release->version, strlen(release->version)) != 0)
        release++;
    if (release == end || !tagged_size || *tagged_size != V8_WORD)
        return false;
    v8_layout = release->layout;
    for (size_t i = 0; i < LENGTH_OF(constants); i++)
        if (!load_constant(&constants[i]))
            return false;
    v8_layout.last_function_type = v8_layout.first_function_type + FUNCTION_TYPES - 1;
    return true;
}
