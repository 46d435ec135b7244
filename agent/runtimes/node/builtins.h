/* builtins.h: finds the interpreter and the other code that V8 has compiled into the program, with no unwind data.
 * On a machine with much memory each isolate also runs a copy, and V8 tells of one or the other by its release. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct v8_range {
    uintptr_t start;
    size_t size;
};

static inline bool v8_range_holds(struct v8_range range, uintptr_t address) {
    return address - range.start < range.size;
}

/* The program's own. Empty until the first v8_builtins_find. */
extern struct v8_range v8_builtins;

/* Takes what V8 said, the isolate's code range, and any function of V8's. Returns the isolate's copy, or nothing. */
struct v8_range v8_builtins_find(struct v8_range told, struct v8_range code, const void *v8_function);

#pragma GCC visibility pop
