#pragma once

#include "agent/arch/x86_64/decode.h"

enum {
    NODE_FRAMES_KNOWN = true,
    V8_FRAME_CALLER = 0,
    V8_FRAME_RETURN = 8,
    V8_FRAME_CALLER_SP = 16,
    V8_FRAME_TYPE = -8,
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_BYTECODE_OFFSET = -40,
    V8_SLOW_PATH_BYTES = 128 + X86_LOOKAHEAD,
};

static inline bool v8_takes_tag_off(const uint8_t *bytes) {
    bool is_wide = (bytes[0] & 0xf8) == 0x48;
    bool is_lea = bytes[1] == 0x8d && (bytes[2] & 0xc0) == 0x40 && bytes[3] == 0xff; /* lea REGISTER, [OTHER - 1] */
    bool is_sub = bytes[1] == 0x83 && (bytes[2] & 0xf8) == 0xe8 && bytes[3] == 1;    /* sub REGISTER, 1 */
    return is_wide && (is_lea || is_sub);
}

static inline intptr_t v8_slow_allocation_rejoins(const uint8_t *code) {
    enum { INTO_THE_STORES = 16 };
    bool is_untagged = false;
    for (intptr_t at = 0; at < V8_SLOW_PATH_BYTES - X86_LOOKAHEAD;) {
        is_untagged |= v8_takes_tag_off(code + at);
        struct x86_instruction instruction = x86_decode(code + at);
        at += instruction.length;
        if (instruction.effect == X86_JUMP && instruction.value < 0 && is_untagged)
            return at + instruction.value + INTO_THE_STORES;
        if (instruction.effect != X86_PLAIN || !instruction.length)
            break;
    }
    return 0;
}
