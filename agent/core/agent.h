/* agent.h: the agent's state in this process, and its tie to the sidecar.
 *
 * The agent is a guest. It prints nothing, never exits or aborts, holds no descriptor, leaves errno as it found it,
 * and imports only what hack/link-agent lists: everything else comes from system.h or link.h. */
#pragma once

#include <stdbool.h>

#include "agent/core/writer.h"

#pragma GCC visibility push(hidden)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

/* Never NULL. All zero when there is no sidecar, or once the agent has stopped. */
extern const struct control *agent_control;

/* The kernel zeroes this in a child, so one made by a bare clone() cannot write to its parent's segment. */
extern struct agent_process {
    struct segment *_Atomic segment; /* NULL until the sidecar has answered */
    _Atomic uint32_t generation;     /* changes with the segment; places of names last only that long */
    int pid;
} __attribute__((aligned(4096))) agent_process;

/* False if no sidecar has prepared the folder, and once the agent has stopped. The hooks then only pass calls on. */
static inline bool agent_is_on(void) {
    return agent_control->epoch != 0;
}

static inline uint32_t agent_open_types(void) {
    return atomic_load_explicit(&agent_control->open, memory_order_relaxed);
}

/* False in a child that shares or copied our memory without the fork handlers, as after vfork. */
bool agent_is_ours(void);

/* These are signal-safe, and hold for later segments too. `sentence` gives the cause and the cure; it must last. */
void agent_report(const char *sentence);
void agent_set_types(uint32_t add, uint32_t remove);
void agent_set_flags(uint32_t add, uint32_t remove);
void agent_set_runtime(enum runtime_id runtime);

/* False if no sidecar has prepared the folder. */
bool agent_find_sidecar(const char *library_path);
/* Registers, if the present sidecar does not know this process. Signal-safe; tries at most twice a second. */
void agent_keep_in_touch(void);
void agent_forked(void);

/* Starts the agent, if that has not happened. For hooks that can run before its constructor. */
void agent_start(void);
/* Stops all sampling and all system calls, for good. */
void agent_stop(const char *reason);

/* Nanoseconds, through the vDSO where it can. Signal-safe. */
int64_t agent_clock(clockid_t clock);
void agent_clock_start(void);

#pragma GCC visibility pop
