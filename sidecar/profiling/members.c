#include "sidecar/profiling/members.h"

#include <sys/param.h>

#include "common/timer.h"
#include "sidecar/profiling/last_heap.h"
#include "sidecar/profiling/ring.h"

#define START_UP (2 * SECOND)
#define LONGEST_PROBE (5 * SECOND)
enum { WAYS_IN_TRIED = 4 };

/* ---- What the processes can give ---- */

/* A passing exec probe comes late and is soon gone. */
static bool is_the_app(const struct container *container, const struct process *process) {
    bool came_at_start = process->arrived - container->first_seen < START_UP;
    bool has_stayed = clock_steady() - process->arrived > LONGEST_PROBE;
    return container->last_snapshots || container->member_count == 1 || came_at_start || has_stayed;
}

static void choose_runtime(struct container *container) {
    struct runtime_presence presences[RUNTIME_COUNT] = {0};
    for (size_t i = 0; i < container->member_count; i++) {
        const struct process *process = container->members[i]->process;
        bool has_a_say = process_types(process) || container->member_count == 1;
        if (!has_a_say || !is_the_app(container, process))
            continue;
        struct runtime_presence *presence = &presences[process_runtime(process)];
        presence->is_present = true;
        presence->last_arrival = MAX(presence->last_arrival, process->arrived);
        presence->cpu_time += process->cpu_time;
    }
    runtime_choice_update(&container->choice, presences, clock_steady());
}

static void update_offer(struct container *container) {
    unsigned types = 0;
    for (size_t i = 0; i < container->member_count; i++)
        types |= process_types(container->members[i]->process) & container->control->wanted;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        container->windows[type].served |= types & PROFILE_BIT(type);
    enum runtime_id before = container->choice.runtime;
    choose_runtime(container);
    enum runtime_id runtime = container->choice.runtime;
    int64_t began = container->first_seen ?: container->run_pid ? container->started : 0;
    bool has_started_up = began && clock_steady() - began >= START_UP;
    bool settled = runtime != RUNTIME_NATIVE || has_started_up;
    bool lacks_cpu = container->control->wanted & ~types & PROFILE_BIT(PROFILE_CPU) && !container_is_off(container);
    if (lacks_cpu)
        coverage_check_way_in(&container->coverage);
    bool offers_bare_cpu = lacks_cpu && settled && coverage_has_way_in(&container->coverage);
    if (types == container->types && runtime == before && settled == container->settled &&
        offers_bare_cpu == container->offers_bare_cpu)
        return;
    container->offers_bare_cpu = offers_bare_cpu;
    container->settled = settled;
    container->types = types;
    const struct profiler_listener *listener = container->listener;
    if (listener->changed)
        listener->changed(listener->context, container->index);
}

/* ---- What their samples cover ---- */

static struct credit credit_of(const struct member *member, unsigned types) {
    const struct process *process = member->process;
    return (struct credit){.pid = process->pid,
                           .start_ticks = process->start_ticks,
                           .name = process->command,
                           .sampled = member->cpu_sampled,
                           .gives_samples = process_types(process) & types};
}

/* The oldest may be in a chroot with no /proc, or have sent no root. */
void members_find_way_in(struct container *container) {
    coverage_check_way_in(&container->coverage);
    for (size_t i = 0; !container->run_pid && i < container->member_count && i < WAYS_IN_TRIED; i++) {
        const struct process *process = container->members[i]->process;
        coverage_offer_way_in(&container->coverage, process->fds[HELLO_ROOT], process->pid);
    }
}

void members_credit_samples(struct container *container) {
    for (size_t i = 0; i < container->member_count; i++) {
        const struct credit credit = credit_of(container->members[i], PROFILE_BIT(PROFILE_CPU));
        coverage_credit(&container->coverage, &credit);
        container->members[i]->cpu_sampled = 0;
    }
}

static void credit_last_samples(struct container *container, const struct member *member) {
    if (container->windows[PROFILE_CPU].phase == WINDOW_SHUT)
        return;
    const struct ending ending = process_read_ending(member->process);
    struct credit credit = credit_of(member, PROFILE_BIT(PROFILE_CPU));
    if (ending.was_exiting)
        credit.fate = PROCESS_EXITED;
    else
        credit.fate = ending.was_replaced ? PROCESS_REPLACED : PROCESS_VANISHED;
    coverage_credit(&container->coverage, &credit);
}

void members_examine_coverage(struct container *container) {
    struct credit credits[MAX_MEMBERS];
    members_review(container);
    members_find_way_in(container);
    for (size_t i = 0; i < container->member_count; i++)
        credits[i] = credit_of(container->members[i], PROFILE_ALL_TYPES);
    coverage_examine(&container->coverage, credits, container->member_count);
}

/* ---- Leaving ---- */

static void free_member(struct member *member) {
    timer_free(member->exit_event);
    thread_states_release(&member->wall);
    thread_states_release(&member->threads);
    roll_call_release(&member->tasks);
    process_close(member->process);
    free(member);
}

static void let_go(const struct container *container, uint64_t id) {
    struct intake_message message = {.kind = INTAKE_RELEASE, .id = id};
    intake_send(container->intake_fd, &message, sizeof message, NULL, 0);
}

static void report_ending(const struct container *container, const struct process *process) {
    if (!container->listener->ended || container_is_off(container))
        return;
    struct ending ending = process_read_ending(process);
    for (size_t i = 0; i < container->member_count; i++) {
        int64_t arrived = container->members[i]->process->arrived;
        if (arrived < process->arrived)
            ending.elder_arrived = MAX(ending.elder_arrived, arrived);
    }
    container->listener->ended(container->listener->context, container->index, &ending);
}

static void retire(struct member *member, bool exited) {
    struct container *container = member->container;
    bool is_last_look = exited && container->last_snapshots;
    report_ending(container, member->process); /* first: the container's next start does not wait for a profile */
    process_read_cpu_time(member->process);
    update_offer(container);
    process_note_problems(member->process);
    gather_records(member);
    credit_last_samples(container, member);
    gather_rest(member, PROFILE_WALL, true);
    gather_rest(member, PROFILE_THREADS, is_last_look);
    if (is_last_look && container->windows[PROFILE_HEAP].phase != WINDOW_SHUT)
        gather_heap(member, &container->windows[PROFILE_HEAP].tally);
    else if (exited && !is_last_look)
        last_heap_send(container, member);

    for (size_t i = 0; i < container->member_count; i++)
        if (container->members[i] == member)
            container->members[i] = container->members[--container->member_count];
    let_go(container, member->process->id);
    free_member(member);
}

/* These go before the others, so that a wrapper's exit is not heard of before the crash that led to it. */
static void retire_dead_with_last_words(struct container *container, const struct member *except) {
    for (size_t i = container->member_count; i-- > 0;) {
        struct member *member = container->members[i];
        if (member != except && process_has_last_words(member->process) && process_is_gone(member->process))
            retire(member, true);
    }
}

static void dismiss_all_if_off(struct container *container) {
    if (!container_is_off(container))
        return;
    container_tell_agents(container, 0);
    while (container->member_count)
        retire(container->members[0], false);
}

static void on_exit_of(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct container *container = ((struct member *)context)->container;
    if (!(((struct member *)context)->process->header->flags & SEGMENT_EXITING))
        last_heap_look_for_oom_kill(container);
    retire_dead_with_last_words(container, context);
    retire(context, true);
    dismiss_all_if_off(container);
    update_offer(container);
}

/* A second hello from a pid means that the first program has exec'd, unless that one is plainly still there. */
static void retire_replaced(struct container *container, uint32_t pid) {
    for (size_t i = container->member_count; i-- > 0;) {
        const struct process *process = container->members[i]->process;
        bool can_be_checked = process->fds[HELLO_MAPS] >= 0;
        if (process->pid == pid && (!can_be_checked || process_is_gone(process)))
            retire(container->members[i], false);
    }
}

/* Once no process has a deleted file mapped, we alone would keep its room from the app. */
static void release_unloaded_libraries(struct container *container) {
    struct kept_libraries *kept = &container->kept;
    uint64_t unloaded = kept_libraries_all(kept);
    for (size_t i = 0; unloaded && i < container->member_count; i++)
        unloaded = kept_libraries_unmapped(kept, unloaded, container->members[i]->process->fds[HELLO_MAPS]);
    for (size_t i = 0; unloaded && i < container->member_count; i++)
        gather_records(container->members[i]); /* their last samples still get names */
    for (size_t index = kept->count; index-- > 0;) {
        if (!(unloaded >> index & 1))
            continue;
        for (size_t i = 0; i < container->member_count; i++)
            code_files_forget(&container->members[i]->process->files, kept->items[index].symbols);
        kept_libraries_drop(kept, index);
    }
}

void members_review(struct container *container) {
    last_heap_look_for_oom_kill(container);
    retire_dead_with_last_words(container, NULL);
    /* Nothing tells of an exec, nor of an exit on a kernel with no pidfd. */
    for (size_t i = container->member_count; i-- > 0;)
        if (process_is_gone(container->members[i]->process))
            retire(container->members[i], true);
    dismiss_all_if_off(container);
    for (size_t i = 0; i < container->member_count; i++) {
        process_note_problems(container->members[i]->process);
        process_read_cpu_time(container->members[i]->process);
        wait_end_direct_runs(container->members[i]->process->header); /* one that has gone quiet gets no timer signal */
    }
    release_unloaded_libraries(container);
    update_offer(container);
}

bool members_may_exit_unnoticed(const struct container *container) {
    for (size_t i = 0; i < container->member_count; i++)
        if (!container->members[i]->exit_event)
            return true;
    return false;
}

void members_release(struct container *container) {
    while (container->member_count)
        free_member(container->members[--container->member_count]);
    kept_libraries_release(&container->kept);
}

/* ---- Arriving ---- */

/* NULL if there is no place, or no memory. */
static struct member *add_member(struct container *container, struct process *process) {
    struct member *member = container->member_count < MAX_MEMBERS ? calloc(1, sizeof *member) : NULL;
    if (!member)
        return NULL;
    *member = (struct member){.container = container, .windows = container->windows, .process = process};
    container->members[container->member_count++] = member;
    if (process->fds[HELLO_PIDFD] >= 0)
        member->exit_event = event_new(container->loop, process->fds[HELLO_PIDFD], EV_READ, on_exit_of, member);
    if (member->exit_event)
        event_add(member->exit_event, NULL);
    return member;
}

static void join_open_windows(struct container *container, struct member *member) {
    if (member->process->arrived < container->started) /* what it recorded was for an earlier worker */
        ring_skip_all(member->process);
    int64_t since = MAX(container->windows[PROFILE_WALL].opened, member->process->arrived);
    if (container->control->open & PROFILE_THREAD_STATE_TYPES && gather_waits(member, since))
        timer_set(container->timer, 0);
}

static void keep_library(struct container *container, const struct intake_message *message,
                         struct descriptors *descriptors) {
    if (descriptors->count == 1)
        kept_libraries_add(&container->kept, container->symbols, descriptors->fds[0], &container->problems);
    descriptors_close(descriptors);
    let_go(container, message->id);
    /* Its samples come by another way, and may have been first. */
    for (size_t i = 0; i < container->member_count; i++)
        code_files_mend(&container->members[i]->process->files);
}

void members_admit(struct container *container, const struct intake_message *message, struct descriptors *descriptors) {
    if (message->hello.magic == PROTOCOL_LIBRARY_MAGIC) {
        keep_library(container, message, descriptors);
        return;
    }
    if (!container->first_seen)
        container->first_seen = message->arrived;
    if (!container->member_count && !container->run_pid) { /* the container may have been started anew */
        coverage_check_way_in(&container->coverage);
        coverage_offer_way_in(&container->coverage, process_root_in(&message->hello, descriptors), message->hello.pid);
    }
    struct process *process = process_open(message, descriptors, container->symbols, &container->problems);
    if (process) {
        process->scripts.maps = container->source_maps;
        process->files.kept = &container->kept;
    }
    if (process && process->pid)
        retire_replaced(container, process->pid);
    struct member *member = process ? add_member(container, process) : NULL;
    if (!member) {
        if (process)
            process_close(process);
        let_go(container, message->id);
        return;
    }
    process_read_cpu_time(process);
    join_open_windows(container, member);
    dismiss_all_if_off(container);
    update_offer(container);
}
