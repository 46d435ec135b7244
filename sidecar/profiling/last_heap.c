#include "sidecar/profiling/last_heap.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/clock.h"

#define SHORTEST_INTERVAL (60 * SECOND)
#define LONGEST_DEATH (10 * SECOND) /* from the kill until all its memory has been freed */
enum { WORTH_A_PROFILE = 4 << 20 }; /* bytes, unless it was killed for them */

void last_heap_look_for_oom_kill(struct container *container) {
    if (scope_has_new_oom_kill(&container->coverage.scope))
        container->oom_kill_seen = clock_steady();
}

static bool is_recent(int64_t moment, int64_t span) {
    return moment && clock_steady() - moment < span;
}

/* The status of its end can be read only until it is reaped. The launcher's helper does not hear of an orderly one. */
static enum process_end judge_end(const struct container *container, const struct process *process) {
    int status = process_read_ending(process).wait_status;
    bool may_be_oom = !status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    if (may_be_oom && is_recent(container->oom_kill_seen, LONGEST_DEATH))
        return END_OOM_KILL;
    return WIFSIGNALED(status) || !(process->header->flags & SEGMENT_BATCHES) ? END_KILLED : END_UNKNOWN;
}

static void send_tally(struct container *container, struct tally *tally, enum process_end end, const char *command) {
    container->last_unasked[end == END_OOM_KILL] = clock_steady();
    AUTO(buffer_release) struct buffer bytes = {0};
    struct profile profile = {.type = PROFILE_HEAP, .start = clock_calendar(), .ended = end};
    struct error err;
    if (container_write_profile(container, tally, &profile, &bytes, &err))
        container->listener->unasked(container->listener->context, &profile);
    else
        problems_note(&container->problems, "the last heap profile of %s was lost: %s", command, err.text);
}

/* The limit is the container's, so after an OOM kill every process's heap is wanted. */
void last_heap_send(struct container *container, struct member *member) {
    if (!container->listener->unasked || member->process->header->flags & SEGMENT_EXITING)
        return;
    enum process_end end = judge_end(container, member->process);
    bool is_oom = end == END_OOM_KILL;
    if (is_recent(container->last_unasked[is_oom], SHORTEST_INTERVAL) ||
        is_recent(container->last_unasked[true], LONGEST_DEATH))
        return;
    struct tally tally;
    tally_start(&tally, &container->room);
    if (is_oom)
        gather_heaps(container->members, container->member_count, &tally);
    else
        gather_heap(member, &tally);
    if (tally_total(&tally) >= (is_oom ? 1 : WORTH_A_PROFILE))
        send_tally(container, &tally, end, member->process->command);
    else
        tally_release(&tally);
}
