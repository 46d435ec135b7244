/* profile_types.h: the six kinds of profile, and their names. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum profile_type {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_HEAP,
    PROFILE_ALLOC,
    PROFILE_CONTENTION,
    PROFILE_THREADS,
    PROFILE_TYPE_COUNT
};

/* A set of types is a mask of these bits. */
#define PROFILE_BIT(type) (1U << (type))
#define PROFILE_ALL_TYPES (PROFILE_BIT(PROFILE_TYPE_COUNT) - 1)

/* As users write it: "alloc". */
const char *profile_type_name(enum profile_type type);
/* As Cloud Profiler writes it: "HEAP_ALLOC". */
const char *profile_type_api_name(enum profile_type type);
/* Takes either name, in any case. */
MUST_USE bool profile_type_find(const char *name, enum profile_type *type);
/* Reads a list such as "cpu, heap". */
MUST_USE bool profile_types_parse(const char *list, unsigned *types, struct error *err);
/* A snapshot describes an instant; the other types cover a window. */
bool profile_type_is_snapshot(enum profile_type type);
