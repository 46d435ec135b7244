/* gather.h: moves what one process has recorded into the windows that are open on its container. */
#pragma once

#include "sidecar/profiling/profile.h"
#include "sidecar/profiling/roll_call.h"
#include "sidecar/profiling/thread_states.h"

enum window_phase { WINDOW_SHUT, WINDOW_OPEN, WINDOW_CLOSING /* waiting for the agents' last records */ };

struct window {
    enum window_phase phase;
    struct tally tally;
    bool served;               /* a process that has this type was there */
    int64_t start;             /* calendar time */
    int64_t opened, closes_at; /* steady time */
    profiler_done *done;
    void *context;
};

/* A process as one of its container's. */
struct member {
    struct container *container;
    struct window *windows; /* the container's, one for each type */
    struct process *process;
    struct event *exit_event;
    struct thread_states wall, threads;
    struct roll_call tasks;
    double cpu_sampled; /* the seconds that it has put into the open cpu window */
};

/* Reads up to a ringful, and returns how many words that was. */
size_t gather_records(struct member *member);
/* Samples a process that has no helper thread. False if there was no need. */
bool gather_waits(struct member *member, int64_t now);
/* Adds its live heap. Returns how many bytes of its segment were read. */
size_t gather_heap(struct member *member, struct tally *tally);
/* The same for each of them. False if they hold too much to be read at once, and some were left out. */
bool gather_heaps(struct member *const *members, size_t count, struct tally *tally);
/* Adds what is left for a window that is ending, or from a process that is. `keep` false throws it away. */
void gather_rest(struct member *member, enum profile_type type, bool keep);
