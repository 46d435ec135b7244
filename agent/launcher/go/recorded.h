/* recorded.h: turns a stack that Go's runtime has recorded into frames. */
#pragma once

#include "agent/launcher/app.h"

/* Writes up to STACK_MAX_DEPTH frames, and returns how many. As in Go's own profiles, the leaf is the first function
 * that is not the runtime's. */
size_t recorded_frames(const struct app *app, const uint64_t *return_addresses, size_t count, uint64_t *frames);
