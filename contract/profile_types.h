/* profile_types.h: the types of profile that podprof makes, and what each is called. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "contract/phrase.h"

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
#define PROFILE_THREAD_STATE_TYPES (PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_THREADS))
#define PROFILE_MEMORY_TYPES (PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_ALLOC))

/* As users write it: "alloc". */
const char *profile_type_name(enum profile_type type);
/* As Cloud Profiler writes it: "HEAP_ALLOC". */
const char *profile_type_api_name(enum profile_type type);
/* Its number in Cloud Profiler's API, which the collector's store keeps too. */
int profile_type_api_number(enum profile_type type);
/* A snapshot describes an instant; the other types cover a window. */
bool profile_type_is_snapshot(enum profile_type type);

/* Takes either name, in any case. */
__attribute__((warn_unused_result)) bool profile_type_find(const char *name, enum profile_type *type);

struct profile_type_list {
    unsigned types;      /* those that were spelt right */
    const char *unknown; /* the first word that names none, inside the text that was read; or NULL */
    size_t unknown_length;
};
/* Reads a list such as "cpu, heap". */
struct profile_type_list profile_types_parse(const char *text);

/* Every name, for help and errors. */
struct phrase profile_types_phrase(const char *last_separator);
