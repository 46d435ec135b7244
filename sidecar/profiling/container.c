#include "sidecar/profiling/container.h"

#include <sys/mman.h>

#include "common/clock.h"
#include "contract/pod.h"
#include "sidecar/profiling/encode.h"

void container_start(struct container *container, unsigned wanted) {
    container->started = clock_steady();
    if (container->run_pid)
        scope_open_run(&container->coverage.scope, container->run_pid);
    container->control->open = 0;
    container->control->wanted = container->control->allowed = container_is_off(container) ? 0 : wanted;
}

void container_release(struct container *container) {
    if (container->control) {
        container->control->open = 0;
        munmap(container->control, sizeof *container->control);
    }
    coverage_release(&container->coverage);
    problems_release(&container->problems);
}

const char *container_why_no_agent(const struct container *container) {
    if (container->run_pid)
        return "no agent has been seen in the command. Most likely it has " DISABLE_VARIABLE;
    if (container->is_launched)
        return "no agent has been seen in the container. Most likely its command is not a Go program, and "
               "podprof.dev/runtime: go leaves the agent out; remove that annotation, which Go does not need";
    return "no agent has been seen in the container. Most likely its program is static, or has " DISABLE_VARIABLE
           ". " CURE_FOR_STATIC_PROGRAMS;
}

void container_tell_agents(struct container *container, uint32_t open) {
    container->control->open = open;
    for (size_t i = 0; i < container->member_count; i++)
        process_ring_doorbell(container->members[i]->process);
}

void container_pause(struct container *container, bool paused) {
    bool is_resuming = !paused && !container->control->allowed && !container_is_off(container);
    if (is_resuming && container->types & PROFILE_BIT(PROFILE_HEAP))
        problems_note(&container->problems, "the heap profile lacks what was allocated while sampling was paused");
    container->control->allowed = paused ? 0 : container->control->wanted;
    container_tell_agents(container, container->control->open);
}

bool container_write_profile(struct container *container, struct tally *tally, struct profile *profile,
                             struct buffer *bytes, struct error *err) {
    struct encoding encoding = {profile->type, container->choice.runtime, profile->start, profile->duration,
                                profile->ended};
    if (tally->over_budget)
        problems_note(&container->problems,
                      "part of a %s profile shows as [over budget], as it had too many different "
                      "stacks; raise podprof.dev/sidecar-memory",
                      profile_type_name(profile->type));
    bool written = encode_profile(tally, &encoding, &container->problems, bytes, err);
    tally_release(tally);
    profile->container = container->index;
    profile->language = runtimes[container->choice.runtime].language;
    profile->bytes = bytes->data;
    profile->size = bytes->length;
    return written;
}
