/* tally.h: adds up the stacks of all of a container's processes for one profile, within a memory budget.
 * Native frames stay addresses until the profile is written. */
#pragma once

#include "sidecar/profiling/process.h"

/* The sidecar's own markers, which follow the agent's. */
enum {
    MARKER_LOST = MARKER_COUNT,
    MARKER_OVER_BUDGET,
    MARKER_RUNNING,
    MARKER_NOT_PROFILED,
    MARKER_OTHER_ANONYMOUS,
    MARKER_FILE_CACHE,
    MARKER_SHARED_MEMORY,
    MARKER_KERNEL_MEMORY,
    ALL_MARKERS
};

struct tally_amount {
    int64_t count, amount;
};

/* A stack's key is its process's age in seconds (heap only) and then ids in `frames`. */
struct tally_stack {
    uint32_t age, frames[STACK_MAX_DEPTH + 1]; /* the last labels it as its process's */
};

struct tally_script {
    struct mapped_script *script; /* or NULL */
    struct script_function function;
    struct method_owner owner; /* its name is "" unless the function's own is shared */
};

struct tally {
    /* A frame's key is as the agent made it, with an id in `files` or `names` for its name. */
    struct table stacks, frames;
    struct table files; /* values are struct code_file * */
    struct table
        names; /* keys are a function's name, a NUL and its file; then, with a source map, a struct tally_script */
    struct table scripts; /* keys are the struct mapped_script * that it holds */
    bool over_budget;
    /* private */
    struct table places;
    size_t *room, spent;
    /* The last frame that was met at each distance from the root, where most stacks agree, and its id. */
    struct {
        uint64_t process, frames[STACK_MAX_DEPTH];
        uint32_t depth, ids[STACK_MAX_DEPTH];
    } last;
};

/* `room` is the bytes left to the container, which its tallies share. */
void tally_start(struct tally *tally, size_t *room);
void tally_release(struct tally *tally);

/* These give a stack's id. With no room left it is that of the marker that says so. */
uint32_t tally_stack(struct tally *tally, struct process *process, const uint64_t *frames, unsigned depth,
                     uint32_t age);
uint32_t tally_marker(struct tally *tally, unsigned marker);
/* A marker, under a caller that has only a name, and labelled as a process's. Either may be NULL. With no room left it
 * is the marker alone. */
uint32_t tally_made_up(struct tally *tally, unsigned marker, const char *caller, const char *process_name);
void tally_add(struct tally *tally, uint32_t stack, uint64_t count, uint64_t amount);
int64_t tally_total(const struct tally *tally);

/* False if the function with this id in `names` has neither a source map nor an owner. */
bool tally_script_of(const struct tally *tally, uint32_t name, struct tally_script *script);

/* Charges the budget for memory held elsewhere until the tally is released. False, and no charge, if there is no room.
 */
bool tally_afford(struct tally *tally, size_t bytes);
