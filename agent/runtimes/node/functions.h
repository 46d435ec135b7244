/* functions.h: names a JavaScript function, from the SharedFunctionInfo that all of its closures have. Signal-safe. */
#pragma once

#include "agent/runtimes/node/lines.h"

#pragma GCC visibility push(hidden)

/* Of the function that a tagged word points at; none if it is something else. */
struct v8_object v8_shared_of(struct v8_reader *reader, uint64_t function);
/* None for a built-in function. */
struct v8_object v8_script_of(struct v8_reader *reader, struct v8_object shared);

/* With V8_NO_POSITION the line is the function's first. */
uint64_t v8_function_frame(struct v8_reader *reader, struct v8_object shared, int32_t position);
/* For code that is no JavaScript function, such as "[regexp]". */
uint64_t v8_made_up_frame(struct v8_reader *reader, const char *name);

#pragma GCC visibility pop
