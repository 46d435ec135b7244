/* container.h: what the sidecar keeps for one app container. members.h follows its processes, and windows.h opens and
 * closes its windows. */
#pragma once

#include <event2/event.h>

#include "sidecar/profiling/coverage/coverage.h"
#include "sidecar/profiling/gather.h"
#include "sidecar/profiling/runtime_choice.h"

enum { MAX_MEMBERS = MAX_PROCESSES + 16 }; /* with those that were calling when the limit was reached */

struct container {
    /* The caller fills these in. */
    size_t index;
    const struct profiler_listener *listener;
    struct event_base *loop;
    struct symbols *symbols;
    struct source_maps *source_maps;
    struct control *control; /* the container owns the mapping */
    int intake_fd;
    bool last_snapshots; /* as in profiler_options */
    uint32_t run_pid;    /* likewise */
    bool is_launched;    /* as in profiler_container */
    size_t room;         /* the bytes left for its tallies */

    int64_t started;
    struct problems problems;
    struct coverage coverage;

    /* members.c's */
    struct member *members[MAX_MEMBERS];
    size_t member_count;
    struct kept_libraries kept;
    struct runtime_choice choice;
    unsigned types;       /* those that the agents can give */
    bool offers_bare_cpu; /* no agent gives cpu, but such a profile can still show what is not profiled */
    bool settled;         /* its runtime has shown itself, or has had time to */
    int64_t first_seen;   /* when its first process came, or 0 */

    /* last_heap.c's; each is 0 until it has happened */
    int64_t oom_kill_seen;
    int64_t last_unasked[2]; /* after any other end, and after an OOM kill */

    /* windows.c's */
    struct window windows[PROFILE_TYPE_COUNT];
    struct event *timer;
    size_t next_to_drain;
    int64_t drain_at, drain_period;
};

void container_start(struct container *container, unsigned wanted);
/* After members_release and windows_release. */
void container_release(struct container *container);

/* Its agents take it that there is no sidecar, as after its fuse has blown. */
static inline bool container_is_off(const struct container *container) {
    return !container->control->epoch;
}

/* The likely cause and the cure, when no process has ever registered. */
const char *container_why_no_agent(const struct container *container);

/* Says in the control file which types have a window open, and wakes the agents. */
void container_tell_agents(struct container *container, uint32_t open);
void container_pause(struct container *container, bool paused);

/* Encodes the tally and releases it. `profile` comes with its type and times, and leaves borrowing from `bytes`. */
MUST_USE bool container_write_profile(struct container *container, struct tally *tally, struct profile *profile,
                                      struct buffer *bytes, struct error *err);
