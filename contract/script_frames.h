/* script_frames.h: what a JavaScript frame carries beyond its name, file and line, so that the sidecar can find it in a
 * source map. A line says nothing of minified code. Offsets count UTF-16 units from the script's start, as V8's do. */
#pragma once

#include <stdint.h>

/* In the name of a function whose script is a file, this follows the path and a NUL. */
struct script_function {
    uint32_t start;         /* of its parameters; 0 for the script's top level */
    uint32_t script_length; /* tells whether the file is still what was loaded */
};

/* A FRAME_NAMED's value. Minified code has few lines and long distances, so the two share their bits:
 *
 *   | width: 5 bits | line: 35 - width bits | distance from the function's start: width bits |
 *
 * A plain line, as every other runtime gives, is such a value with a width of 0. */
enum { FRAME_POSITION_BITS = 35, FRAME_WIDTH_MASK = 31 };

/* Leaves the distance out if both do not fit. */
static inline uint64_t frame_position(uint32_t line, uint32_t distance) {
    unsigned width = distance ? 32 - (unsigned)__builtin_clz(distance) : 0;
    uint64_t both = (uint64_t)line << width | distance;
    return width > FRAME_WIDTH_MASK || both >> FRAME_POSITION_BITS ? line
                                                                   : (uint64_t)width << FRAME_POSITION_BITS | both;
}

static inline unsigned frame_distance_width(uint64_t frame) {
    return frame >> FRAME_POSITION_BITS & FRAME_WIDTH_MASK;
}

static inline uint32_t frame_line(uint64_t frame) {
    return (frame % (UINT64_C(1) << FRAME_POSITION_BITS)) >> frame_distance_width(frame) & INT32_MAX;
}

static inline uint32_t frame_distance(uint64_t frame) {
    return frame % (UINT64_C(1) << frame_distance_width(frame));
}

/* The names that the agent makes up. The first is followed by ":LINE)" or ")". */
#define SCRIPT_ANONYMOUS "(anonymous"
#define SCRIPT_TOP_LEVEL "(top level)"
