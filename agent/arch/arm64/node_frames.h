/* V8's frames are not known here, so these only stand in. */
#pragma once

enum { NODE_FRAMES_KNOWN = false };
enum {
    V8_FRAME_CALLER,
    V8_FRAME_RETURN,
    V8_FRAME_CALLER_SP,
    V8_FRAME_TYPE,
    V8_FRAME_FUNCTION,
    V8_FRAME_BYTECODE,
    V8_FRAME_BYTECODE_OFFSET,
    V8_SLOW_PATH_BYTES,
};

static inline intptr_t v8_slow_allocation_rejoins(const uint8_t *code) {
    (void)code;
    return 0;
}
