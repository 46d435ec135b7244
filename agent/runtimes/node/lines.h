/* lines.h: from an offset in compiled code to a position in the source, and from there to a line. Signal-safe. */
#pragma once

#include "agent/runtimes/node/objects.h"

#pragma GCC visibility push(hidden)

enum { V8_NO_POSITION = -1, V8_NOT_INLINED = -1 };

struct v8_position {
    int32_t offset;   /* in characters from the script's start, or V8_NO_POSITION */
    int32_t inlining; /* which inlined call it is in, or V8_NOT_INLINED */
};

struct v8_position v8_position_unpack(uint64_t bits);
/* The last entry of a source position table that is at or before `code_offset`. */
struct v8_position v8_position_in(struct v8_reader *reader, struct v8_object table, int64_t code_offset);

/* In UTF-16 units; 0 if it is not known. */
uint32_t v8_script_length(struct v8_reader *reader, struct v8_object script);
/* Counts from 1; 0 if it is not known. */
uint32_t v8_line_of(struct v8_reader *reader, struct v8_object script, int32_t offset);

#pragma GCC visibility pop
