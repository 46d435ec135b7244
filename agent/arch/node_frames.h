/* node_frames.h: what the walker of V8's stacks must know of the code that V8 generates. Signal-safe.
 *
 * Each architecture also defines:
 *   NODE_FRAMES_KNOWN   if false, Node.js gets native frames alone and nothing else here is used
 *   V8_FRAME_CALLER, V8_FRAME_RETURN, V8_FRAME_CALLER_SP, V8_FRAME_TYPE, V8_FRAME_FUNCTION, V8_FRAME_BYTECODE,
 *   V8_FRAME_BYTECODE_OFFSET
 *                       places in a frame, in bytes from its FP
 *   V8_SLOW_PATH_BYTES  how much code v8_slow_allocation_rejoins looks at */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/arch/arch.h"

/* The slow path of an allocation takes the tag off the new object and jumps back to the stores that fill it in. If
 * `code`, which follows a call, is such a path, gives the distance from it to a place among those stores. Else 0. */
static inline intptr_t v8_slow_allocation_rejoins(const uint8_t *code);

#include ARCH_FILE(node_frames.h)
