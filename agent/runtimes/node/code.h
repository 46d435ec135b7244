/* code.h: finds the machine code that V8 generated around an address, and the calls inlined there. Signal-safe. */
#pragma once

#include "agent/runtimes/node/functions.h"

#pragma GCC visibility push(hidden)

enum { V8_MAX_INLINED = 16 };
enum v8_code_kind { V8_CODE_UNKNOWN, V8_CODE_STUB, V8_CODE_REGEXP, V8_CODE_BASELINE, V8_CODE_OPTIMIZED };

struct v8_code {
    enum v8_code_kind kind;
    /* For optimized code: the function that owns the machine frame, and the frames from the innermost out to it. */
    uintptr_t shared;
    unsigned depth;
    uint64_t frames[V8_MAX_INLINED];
};

/* Looks no lower than `floor`, the start of the isolate's code range. */
void v8_code_at(struct v8_reader *reader, uintptr_t pc, uintptr_t floor, struct v8_code *code);

#pragma GCC visibility pop
