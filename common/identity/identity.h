/* identity.h: what makes a function the same function in the next build. No I/O. */
#pragma once

#include "common/buffer.h"

/* Two functions are one if both texts are equal. Both are fit to show. Start from {0}; it may be filled again. */
struct function_identity {
    struct buffer name, file;
};

/* `file` is the function's source file or, where it has none, its binary. False if memory runs out. */
MUST_USE bool function_identity_find(struct function_identity *out, const char *name, const char *file);
void function_identity_release(struct function_identity *identity);
