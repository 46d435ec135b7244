/* remarks.h: a list of one-line sentences for people. Start from {0}. */
#pragma once

#include "common/json_writer.h"

enum {
    REMARK_MAX_BYTES = 400,
    REMARKS_MAX = 32, /* later ones are only counted */
};

/* The printf format for a value from outside. */
#define QUOTED "\"%.80s\""

/* What a sentence is about. */
struct remark_source {
    const char *topic; /* a constant, such as "mutable"; NULL if it has none */
    int line;          /* of the value at fault, if it was read from a file; else 0 */
};

struct remarks {
    struct buffer text; /* each sentence ends in a NUL, and its source follows */
    unsigned count;
};

/* Control characters become spaces: the API server drops a warning that has one, and a terminal would obey it. */
PRINTF_LIKE(2) void remarks_add(struct remarks *remarks, const char *format, ...);
PRINTF_LIKE(3) void remarks_add_at(struct remarks *remarks, struct remark_source source, const char *format, ...);
/* Of a sentence that remarks_next gave. */
struct remark_source remark_source(const char *sentence);
/* For a sentence that is costly to make: if it would only be counted, counts it and returns true. */
bool remarks_count_if_full(struct remarks *remarks);
void remarks_add_all(struct remarks *remarks, const struct remarks *more);
/* The sentence after `previous`, or the first if that is NULL. NULL at the end. */
const char *remarks_next(const struct remarks *remarks, const char *previous);
/* Writes each sentence into an array that the caller has begun. */
void remarks_write_items(struct json_writer *json, const struct remarks *remarks);
void remarks_release(struct remarks *remarks);
