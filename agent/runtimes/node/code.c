#include "agent/runtimes/node/code.h"

#include "agent/arch/node_frames.h"
#include "agent/runtimes/node/cache.h"

enum {
    CODE_ALIGNMENT = 16,
    SEARCH_STEP = 512,
    MAX_CODE_BYTES = 1024 * 1024,
    KIND_MASK = 15,
    WRAPPER_SHARED = 8,
};

/* A struct v8_code, less its frames, in one word of the cache. */
union summary {
    struct {
        uint64_t shared : 56, kind : 3, depth : 5;
    };
    uint64_t word;
};

/* Code is an object like any other, so the nearest map of the right type below an address is its header. */
static struct v8_object find_instructions(struct v8_reader *reader, uintptr_t pc, uintptr_t floor) {
    floor = pc - floor > MAX_CODE_BYTES ? pc - MAX_CODE_BYTES : floor;
    for (uintptr_t block = pc - pc % SEARCH_STEP; block >= floor; block -= SEARCH_STEP) {
        uint64_t words[SEARCH_STEP / V8_WORD];
        if (!v8_read(reader, block, words, sizeof words))
            break;
        for (int at = SEARCH_STEP - CODE_ALIGNMENT; at >= 0; at -= CODE_ALIGNMENT) {
            uint64_t map = words[at / V8_WORD];
            uint16_t type = 0;
            if (block + at <= pc && map % V8_WORD == V8_TAG && map >> 48 == 0 &&
                v8_read(reader, map - V8_TAG + V8_MAP_TYPE, &type, sizeof type) && type == v8_layout.instructions_type)
                return (struct v8_object){block + at, type};
        }
    }
    return (struct v8_object){0};
}

static struct v8_object unwrap_shared(struct v8_reader *reader, struct v8_object object) {
    if (object.type != v8_layout.shared_type)
        object = v8_field(reader, object, WRAPPER_SHARED);
    return object.type == v8_layout.shared_type ? object : (struct v8_object){0};
}

/* Each inlined call has an entry that gives its function and the position of the call, which may be inlined too. */
static bool read_frames(struct v8_reader *reader, struct v8_object deopt, struct v8_position position,
                        struct v8_code *code) {
    struct v8_object outer = unwrap_shared(reader, v8_element(reader, deopt, v8_layout.deopt_shared));
    if (!outer.address)
        return false;
    while (position.inlining != V8_NOT_INLINED && code->depth < V8_MAX_INLINED - 1) {
        struct {
            uint64_t position;
            int32_t literal, padding;
        } call;
        struct v8_object calls = v8_element(reader, deopt, v8_layout.deopt_inlinings);
        int32_t at = position.inlining * (int32_t)sizeof call;
        if (at >= v8_integer_field(reader, calls, V8_ARRAY_LENGTH) ||
            !v8_read(reader, calls.address + V8_ARRAY_DATA + at, &call, sizeof call))
            return false;
        struct v8_object literals = v8_element(reader, deopt, v8_layout.deopt_literals);
        struct v8_object shared =
            call.literal < 0 ? outer : unwrap_shared(reader, v8_element(reader, literals, call.literal));
        if (!shared.address)
            return false;
        code->frames[code->depth++] = v8_function_frame(reader, shared, position.offset);
        position = v8_position_unpack(call.position);
    }
    code->shared = outer.address;
    code->frames[code->depth++] =
        v8_function_frame(reader, outer, position.inlining == V8_NOT_INLINED ? position.offset : V8_NO_POSITION);
    return true;
}

/* Up to Node 20 the slow path of an allocation, at the end of the code, has no position, so it borrows that of the
 * place where it goes on. Returns the distance to there from `pc`, the last byte of a call; or 0. */
static intptr_t past_slow_allocation(struct v8_reader *reader, uintptr_t pc) {
    uint8_t path[V8_SLOW_PATH_BYTES];
    if (!v8_layout.has_unplaced_allocations || !v8_read(reader, pc + 1, path, sizeof path))
        return 0;
    intptr_t distance = v8_slow_allocation_rejoins(path);
    return distance ? 1 + distance : 0;
}

static enum v8_code_kind read_code(struct v8_reader *reader, uintptr_t pc, uintptr_t floor, struct v8_code *code) {
    struct v8_object instructions = find_instructions(reader, pc, floor), details = instructions;
    if (v8_layout.instructions_code)
        details = v8_field(reader, instructions, v8_layout.instructions_code);
    uintptr_t offset = pc - instructions.address - (uintptr_t)v8_layout.instructions_start;
    uint32_t size = 0, flags = 0;
    if (!details.address || !v8_read(reader, details.address + v8_layout.code_size, &size, sizeof size) ||
        !v8_read(reader, details.address + v8_layout.code_flags, &flags, sizeof flags) || offset >= size)
        return V8_CODE_UNKNOWN;
    int kind = (int)(flags & KIND_MASK);
    if (kind == v8_layout.regexp_kind)
        return V8_CODE_REGEXP;
    if (kind < v8_layout.baseline_kind)
        return V8_CODE_STUB;
    if (kind == v8_layout.baseline_kind)
        return V8_CODE_BASELINE;
    struct v8_object table = v8_field(reader, details, v8_layout.code_positions);
    struct v8_position position = v8_position_in(reader, table, (int64_t)offset + past_slow_allocation(reader, pc));
    return read_frames(reader, v8_field(reader, details, v8_layout.code_deopt), position, code) ? V8_CODE_OPTIMIZED
                                                                                                : V8_CODE_UNKNOWN;
}

/* The frames follow the summary, so that they tend to share its cache line. */
static bool recall(uint64_t key, struct v8_code *code) {
    union summary summary;
    if (!v8_cache_get(key, &summary.word))
        return false;
    code->shared = summary.shared;
    code->kind = summary.kind;
    code->depth = summary.depth;
    for (unsigned i = 0; i < code->depth; i++)
        if (i == V8_MAX_INLINED || !v8_cache_get(key + 1 + i, &code->frames[i]))
            return false;
    return true;
}

void v8_code_at(struct v8_reader *reader, uintptr_t pc, uintptr_t floor, struct v8_code *code) {
    uint64_t key = v8_key(reader->address_salt, pc);
    if (recall(key, code))
        return;
    code->depth = code->shared = 0;
    code->kind = read_code(reader, pc, floor, code);
    if (code->kind == V8_CODE_UNKNOWN || reader->is_unfinished || !key)
        return;
    v8_cache_put(key, (union summary){{code->shared, code->kind, code->depth}}.word);
    for (unsigned i = 0; i < code->depth; i++)
        v8_cache_put(key + 1 + i, code->frames[i]);
}
