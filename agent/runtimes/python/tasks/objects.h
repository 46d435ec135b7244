/* objects.h: where CPython keeps the fields that tasks are found and read by. The tests hold it to each version's
 * headers. */
#pragma once

/* Words after an object's header, whose size depends on the build. */
enum {
    TYPE_NAME = 1,
    TYPE_BASIC_SIZE = 2,
    TYPE_DEALLOC = 4,
    TYPE_NEW = 37,
    MODULE_DEFINITION_SLOTS = 7,
    METHOD_DESCRIPTOR_DEFINITION = 3,
    BUILT_IN_FUNCTION_SELF = 1,
    FRAME_OBJECT_FRAME = 1, /* from 3.11 */
    GENERATOR_FRAME = 0,    /* until 3.10 */
    FUTURE_LOOP = 0,
    FUTURE_FIRST_CALLBACK = 1,
};

/* From 3.11 a generator holds its frame. These are bytes after its header. */
#define GENERATOR_STATE(minor) ((minor) == 11 ? 59 : 51)
#define GENERATOR_OWN_FRAME(minor) ((minor) == 11 ? 64 : 56)

/* Bytes from the start of a frame. */
enum {
    FRAME_TOP_IN_3_9 = 72,
    FRAME_DEPTH_IN_3_10 = 80,
    FRAME_STATE_IN_3_10 = 108,
    FRAME_TOP = 64, /* a count of values until 3.13, and then their end */
    FRAME_VALUES = 72,
};

/* A state below this one is of a generator that has not begun, or from 3.13 of one at a plain `yield`. */
enum { STATE_AWAITING = -1 };
enum { FRAME_OF_GENERATOR = 1, MODULE_SLOT_EXEC = 2 };
