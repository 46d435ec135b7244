/* agent.h: the agent's state in this process, and its tie to the sidecar.
 *
 * The agent is a guest. It prints nothing, never exits or aborts, holds no descriptor, leaves errno as it found it,
 * and imports only what hack/link-agent lists: everything else comes from system.h, next.h or link.h. */
#pragma once

#include <stdbool.h>

#include "agent/core/clock.h"
#include "agent/core/writer.h"

#pragma GCC visibility push(hidden)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

enum { NO_EPOCH = 0 };

/* Never NULL. All zero when there is no sidecar, or once the agent has stopped. */
extern const struct control *agent_control;

/* The kernel zeroes this in a child, so one made by a bare clone() cannot write to its parent's segment. */
extern struct agent_process {
    struct segment *_Atomic segment; /* NULL until the sidecar has answered */
    _Atomic uint32_t generation;     /* changes with the segment; places of names last only that long */
    int pid;
    bool outlives_fork; /* the kernel cannot zero it, as gVisor's cannot, so each use compares the pid */
} __attribute__((aligned(4096))) agent_process;

/* False if no sidecar has prepared the folder, and once the agent has stopped. Nothing is sampled then. */
static inline bool agent_is_on(void) {
    return agent_control->epoch != NO_EPOCH;
}

/* The types that have a window open. */
static inline uint32_t agent_open_types(void) {
    return atomic_load_explicit(&agent_control->open, memory_order_relaxed);
}

/* Whether the user asked for any of these types, and this process can give it. */
bool agent_wants(uint32_t types);

/* False before the start, and in a child that has our memory without the fork handlers. It costs a system call. */
bool agent_is_ours(void);

/* The same at no cost, but it may be true in a child that shares our memory, as after vfork. */
static inline bool agent_knows_process(void) {
    if (UNLIKELY(agent_process.outlives_fork) && agent_is_on())
        return agent_is_ours();
    return agent_process.pid != 0;
}

/* For a hook, which may be running in such a child. The signal handler and the helper never are. */
static inline struct segment *agent_segment(void) {
    return agent_knows_process() ? agent_process.segment : NULL;
}

/* Whether a hook may change the agent's state. In this order, as a stopped agent must make no system call. */
static inline bool agent_is_on_and_ours(void) {
    return agent_is_on() && agent_is_ours();
}

/* These are signal-safe, and hold for later segments too. `sentence` gives the cause and the cure; it must last. */
void agent_report(const char *sentence);
void agent_set_types(uint32_t add, uint32_t remove);
void agent_set_flags(uint32_t add, uint32_t remove);
void agent_set_runtime(enum runtime_id runtime);

/* False if no sidecar has prepared the folder. */
bool agent_find_sidecar(const char *library_path);
/* That folder. */
const char *agent_folder(void);
/* Registers, if the present sidecar does not know this process. Signal-safe; tries at most twice a second. */
void agent_keep_in_touch(void);
/* Registers with no segment, for which the app's limits leave no room. */
void agent_say_there_is_no_room(void);
/* For a process that is dying: registers at once if it has not. NULL if it cannot. */
struct segment *agent_segment_for_last_words(void);
/* In the child: lets go of the parent's segment, so that the next agent_keep_in_touch registers. */
void agent_forked(void);

/* Turns the agent off for good; stand_down.h does the rest. `reason` may be NULL. */
void agent_stop(const char *reason);
/* After that, if no other thread can be using it. */
void agent_unmap_segment(void);

#pragma GCC visibility pop
