/* namesakes.h: finds the methods of a script whose name another class or function there has too. V8 calls each by that
 * name alone, so only its class tells it from the others. Every other method keeps the name that V8 gives it. */
#pragma once

#include "common/buffer.h"
#include "sidecar/source_maps/tokens.h"

enum { NAMESAKES_MAX_FUNCTIONS = 32 * 1024 };
#define NO_NAMESAKE UINT32_MAX

/* Offsets are as V8's. */
struct method_owner {
    uint32_t offset;        /* of the class's name */
    uint32_t neighbours[2]; /* of the nearest namesakes before and after, or NO_NAMESAKE */
    char name[TOKEN_MAX_WORD_BYTES + 1];
};

/* Start from {0}. */
struct namesakes {
    uint32_t script_length;
    struct namesake *methods; /* in the script's order */
    size_t count;
    struct buffer class_names;
};

/* Fails with ENOMEM, with E2BIG past NAMESAKES_MAX_FUNCTIONS, or with EBADMSG if the script's brackets do not pair. */
MUST_USE bool namesakes_read(struct namesakes *namesakes, struct extent script, struct effort *effort,
                             struct error *err);
/* False unless the function that V8 has at `start` under `name` is such a method. All of *out is set. */
bool namesakes_find(const struct namesakes *namesakes, const char *name, uint32_t start, struct method_owner *out);
size_t namesakes_bytes(const struct namesakes *namesakes);
void namesakes_release(struct namesakes *namesakes);
