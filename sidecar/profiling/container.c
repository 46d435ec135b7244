#include "sidecar/profiling/container.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#include "common/timer.h"
#include "sidecar/profiling/encode.h"
#include "sidecar/profiling/gather.h"

#define SHORTEST_DRAIN (5 * MILLISECOND)
#define LONGEST_DRAIN (400 * MILLISECOND)
#define LONGEST_ALLOC_DRAIN (50 * MILLISECOND) /* allocation comes in bursts that no timer bounds */
#define LONGEST_WALL_DRAIN (100 * MILLISECOND) /* running time is shared out among the samples of one drain */
#define LOOK_PERIOD (7 * MILLISECOND)
#define ANSWER_POLL (5 * MILLISECOND)
#define ANSWER_LIMIT (1500 * MILLISECOND)
#define THREADS_WINDOW (120 * MILLISECOND) /* long enough for a running thread to be sampled */
#define UNASKED_INTERVAL (60 * SECOND)
#define START_UP (2 * SECOND)
#define LONGEST_PROBE (5 * SECOND)

/* One container's work in one turn of the loop, so that it cannot starve the others. */
enum { TURN_WORDS = 4 * RING_WORDS, TURN_HEAP_BYTES = 64 << 20, REST_PER_WORK = 200, WORTH_A_LAST_PROFILE = 4 << 20 };

#define FOR_EACH_MEMBER(member, container)                                                                             \
    for (struct member **at_ = (container)->members, *(member);                                                        \
         at_ < (container)->members + (container)->member_count && ((member) = *at_); at_++)

static bool any_window(const struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase != WINDOW_SHUT)
            return true;
    return false;
}

/* ---- What the processes can give ---- */

/* The runtime is part of a deployment's identity, so the first one stays, and a passing exec probe has no say. */
static bool is_the_app(const struct member *member) {
    const struct container *container = member->container;
    int64_t arrived = member->process->arrived;
    return container->options->last_snapshots || container->member_count == 1 ||
           arrived - container->first_seen < START_UP || clock_steady() - arrived > LONGEST_PROBE;
}

static void update_offer(struct container *container) {
    unsigned types = 0;
    enum runtime_id runtime = container->runtime;
    FOR_EACH_MEMBER (member, container) {
        uint32_t offered = process_types(member->process), own = member->process->header->runtime;
        types |= offered & container->control->wanted;
        if (runtime == RUNTIME_NATIVE && own < RUNTIME_COUNT && (offered || container->member_count == 1) &&
            is_the_app(member))
            runtime = own;
    }
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        container->windows[type].served |= types & PROFILE_BIT(type);
    bool settled =
        runtime != RUNTIME_NATIVE || (container->first_seen && clock_steady() - container->first_seen >= START_UP);
    if (types == container->types && runtime == container->runtime && settled == container->settled)
        return;
    container->settled = settled;
    container->types = types;
    container->runtime = runtime;
    const struct profiler_listener *listener = &container->options->listener;
    if (listener->changed)
        listener->changed(listener->context, container->index);
}

const char *container_runtime(const struct container *container) {
    return runtimes[container->runtime].name;
}

const char *container_language(const struct container *container) {
    return runtimes[container->runtime].language;
}

/* Releases the tally. `profile` borrows from `bytes`. */
static bool write_profile(struct container *container, struct tally *tally, struct profile *profile,
                          struct buffer *bytes, struct error *err) {
    struct encoding encoding = {profile->type, container->runtime, profile->start, profile->duration};
    if (tally->over_budget)
        problems_note(&container->problems,
                      "part of a %s profile shows as [over budget], as it had too many different "
                      "stacks; raise podprof.dev/sidecar-memory",
                      profile_type_name(profile->type));
    bool written = encode_profile(tally, &encoding, &container->problems, bytes, err);
    tally_release(tally);
    profile->container = container->index;
    profile->language = container_language(container);
    profile->bytes = bytes->data;
    profile->size = bytes->length;
    return written;
}

/* ---- Processes ---- */

static void free_member(struct member *member) {
    timer_free(member->exit_event);
    thread_states_release(&member->wall);
    thread_states_release(&member->threads);
    process_close(member->process);
    free(member);
}

static void let_go(const struct container *container, uint64_t id) {
    struct intake_message message = {.kind = INTAKE_RELEASE, .id = id};
    intake_send(container->options->intake_fd, &message, sizeof message, NULL, 0);
}

static void send_last_heap(struct container *container, struct member *member) {
    const struct profiler_listener *listener = &container->options->listener;
    if (!listener->unasked || member->process->header->flags & SEGMENT_EXITING || !member->process->header->heap_used ||
        (container->last_unasked && clock_steady() - container->last_unasked < UNASKED_INTERVAL))
        return;
    struct tally tally;
    tally_start(&tally, &container->room);
    gather_heap(member, &tally);
    if (tally_total(&tally) < WORTH_A_LAST_PROFILE) {
        tally_release(&tally);
        return;
    }
    container->last_unasked = clock_steady();
    AUTO(buffer_release) struct buffer bytes = {0};
    struct profile profile = {.type = PROFILE_HEAP, .start = clock_calendar()};
    struct error err;
    if (write_profile(container, &tally, &profile, &bytes, &err))
        listener->unasked(listener->context, &profile);
    else
        problems_note(&container->problems, "the last heap profile of %s was lost: %s", member->process->command,
                      err.text);
}

static void retire(struct member *member, bool exited) {
    struct container *container = member->container;
    bool is_last_look = exited && container->options->last_snapshots;
    update_offer(container);
    process_note_problems(member->process);
    gather_records(member);
    gather_rest(member, PROFILE_WALL, true);
    gather_rest(member, PROFILE_THREADS, is_last_look);
    if (is_last_look && container->windows[PROFILE_HEAP].phase != WINDOW_SHUT)
        gather_heap(member, &container->windows[PROFILE_HEAP].tally);
    else if (exited && !is_last_look)
        send_last_heap(container, member);

    for (size_t i = 0; i < container->member_count; i++)
        if (container->members[i] == member)
            container->members[i] = container->members[--container->member_count];
    let_go(container, member->process->id);
    free_member(member);
}

static void on_exit_of(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct container *container = ((struct member *)context)->container;
    retire(context, true);
    update_offer(container);
}

/* Nothing tells of an exec, nor of an exit on a kernel with no pidfd. `pid` 0 is any. */
static void retire_the_gone(struct container *container, uint32_t pid) {
    for (size_t i = container->member_count; i-- > 0;) {
        const struct process *process = container->members[i]->process;
        bool same = pid && process->pid == pid;
        if ((same && process->fds[HELLO_MAPS] < 0) || ((same || !pid) && process_is_gone(process)))
            retire(container->members[i], !same);
    }
}

void container_review(struct container *container) {
    retire_the_gone(container, 0);
    FOR_EACH_MEMBER (member, container) {
        process_note_problems(member->process);
    }
    update_offer(container);
}

void container_admit(struct container *container, const struct intake_message *message,
                     struct descriptors *descriptors) {
    container->first_seen = container->first_seen ? container->first_seen : message->arrived;
    struct process *process = process_open(message, descriptors, container->symbols, &container->problems);
    if (process && process->pid)
        retire_the_gone(container, process->pid);
    struct member *member = process && container->member_count < MAX_MEMBERS ? calloc(1, sizeof *member) : NULL;
    if (!member) {
        if (process)
            process_close(process);
        let_go(container, message->id);
        return;
    }
    *member = (struct member){.container = container, .process = process};
    container->members[container->member_count++] = member;
    if (process->fds[HELLO_PIDFD] >= 0 &&
        (member->exit_event = event_new(container->loop, process->fds[HELLO_PIDFD], EV_READ, on_exit_of, member)))
        event_add(member->exit_event, NULL);
    if (process->arrived < container->started) /* what it recorded was for an earlier worker */
        process_skip_records(process);
    int64_t since = container->windows[PROFILE_WALL].opened;
    if (container->control->open & PROFILE_THREAD_STATE_TYPES &&
        gather_waits(member, since > process->arrived ? since : process->arrived))
        timer_set(container->timer, 0);
    update_offer(container);
}

/* ---- Windows ---- */

static void drain(struct container *container) {
    size_t total = 0, fullest = 0;
    for (size_t turns = 0; turns < container->member_count && total < TURN_WORDS; turns++) {
        size_t words = gather_records(container->members[container->next_to_drain++ % container->member_count]);
        total += words;
        fullest = words > fullest ? words : fullest;
    }
    uint32_t open = container->control->open;
    int64_t longest = open & PROFILE_BIT(PROFILE_ALLOC)  ? LONGEST_ALLOC_DRAIN
                      : open & PROFILE_BIT(PROFILE_WALL) ? LONGEST_WALL_DRAIN
                                                         : LONGEST_DRAIN;
    int64_t period = fullest > RING_WORDS / 4    ? container->drain_period / 4
                     : fullest > RING_WORDS / 8  ? container->drain_period
                     : fullest > RING_WORDS / 64 ? container->drain_period * 2
                                                 : container->drain_period * 4;
    container->drain_period = period < SHORTEST_DRAIN ? SHORTEST_DRAIN : period > longest ? longest : period;
    container->drain_at = clock_steady() + container->drain_period;
}

static void tell_agents(struct container *container, uint32_t open) {
    container->control->open = open;
    FOR_EACH_MEMBER (member, container) {
        process_ring_doorbell(member->process);
    }
}

static bool all_have_answered(const struct container *container, enum profile_type type) {
    uint32_t late = SEGMENT_BATCHES | (PROFILE_BIT(type) & PROFILE_THREAD_STATE_TYPES ? SEGMENT_WATCHED : 0);
    for (size_t i = 0; i < container->member_count; i++) {
        const struct process *process = container->members[i]->process;
        if (process->header->flags & late && process->header->answered != process->header->doorbell &&
            !process_is_gone(process))
            return false;
    }
    return true;
}

static void begin_closing(struct container *container, enum profile_type type) {
    container->windows[type].phase = WINDOW_CLOSING;
    container->windows[type].closes_at = clock_steady();
    tell_agents(container, container->control->open & ~PROFILE_BIT(type));
}

static void gather_everything(struct container *container, enum profile_type type) {
    size_t heap_bytes = 0;
    container_review(container);
    FOR_EACH_MEMBER (member, container) {
        gather_records(member);
        gather_rest(member, type, true);
        if (type == PROFILE_HEAP && heap_bytes < TURN_HEAP_BYTES)
            heap_bytes += gather_heap(member, &container->windows[type].tally);
    }
    if (heap_bytes >= TURN_HEAP_BYTES)
        problems_note(&container->problems,
                      "the heap profile leaves processes out: together they hold too many samples");
}

static void finish(struct container *container, enum profile_type type) {
    struct window *window = &container->windows[type];
    gather_everything(container, type);
    bool is_snapshot = profile_type_is_snapshot(type), served = window->served;
    struct profile profile = {.type = type,
                              .start = is_snapshot ? clock_calendar() : window->start,
                              .duration = is_snapshot ? 0 : window->closes_at - window->opened};
    AUTO(buffer_release) struct buffer bytes = {0};
    struct error err;
    bool written = write_profile(container, &window->tally, &profile, &bytes, &err);
    window->phase = WINDOW_SHUT;
    if (!any_window(container)) {
        FOR_EACH_MEMBER (member, container) {
            process_trim_ring(member->process);
        }
        malloc_trim(0);
    }
    if (served)
        window->done(window->context, written ? &profile : NULL, written ? NULL : err.text);
    else
        window->done(window->context, NULL,
                     container->first_seen ? "no process that can give this type was running" : CONTAINER_NO_AGENT);
}

/* Returns when to look again. */
static int64_t look_at_waits(struct container *container, int64_t now) {
    if (!(container->control->open & PROFILE_THREAD_STATE_TYPES))
        return INT64_MAX;
    int64_t work = -clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool looked = false;
    FOR_EACH_MEMBER (member, container) {
        looked |= gather_waits(member, now);
    }
    work += clock_read(CLOCK_THREAD_CPUTIME_ID);
    int64_t rest = work * REST_PER_WORK > LOOK_PERIOD ? work * REST_PER_WORK : LOOK_PERIOD;
    return looked ? now + rest + now / 1000 * 7919 % LOOK_PERIOD : INT64_MAX; /* the remainder is jitter */
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct container *container = context;
    int64_t now = clock_steady(), next = look_at_waits(container, now);
    if (now >= container->drain_at)
        drain(container);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct window *window = &container->windows[type];
        if (window->phase == WINDOW_OPEN && now >= window->closes_at)
            begin_closing(container, type);
        if (window->phase == WINDOW_CLOSING &&
            (all_have_answered(container, type) || now >= window->closes_at + ANSWER_LIMIT))
            finish(container, type);
    }
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct window *window = &container->windows[type];
        int64_t due = window->phase == WINDOW_OPEN ? window->closes_at : now + ANSWER_POLL;
        next = window->phase != WINDOW_SHUT && due < next ? due : next;
    }
    if (any_window(container))
        timer_set(container->timer, (next < container->drain_at ? next : container->drain_at) - clock_steady());
}

bool container_collect(struct container *container, enum profile_type type, int64_t duration, profiler_done *done,
                       void *context, struct error *err) {
    struct window *window = &container->windows[type];
    if (window->phase != WINDOW_SHUT)
        return error_set(err, EBUSY, "a %s profile is already under way", profile_type_name(type));
    FOR_EACH_MEMBER (member, container) {
        gather_records(member); /* none of that belongs to the new window */
    }
    if (profile_type_is_snapshot(type))
        duration = container->options->last_snapshots ? PROFILER_UNTIL_FLUSH
                   : type == PROFILE_THREADS          ? THREADS_WINDOW
                                                      : 0;
    int64_t now = clock_steady();
    *window = (struct window){.phase = WINDOW_OPEN,
                              .served = container->types & PROFILE_BIT(type),
                              .start = clock_calendar(),
                              .opened = now,
                              .closes_at = duration > INT64_MAX - now ? INT64_MAX : now + duration,
                              .done = done,
                              .context = context};
    tally_start(&window->tally, &container->room);
    if (PROFILE_BIT(type) & PROFILE_THREAD_STATE_TYPES)
        container->control->opened++;
    tell_agents(container, container->control->open | (PROFILE_BIT(type) & container->control->wanted));
    container->drain_period = 4 * SHORTEST_DRAIN;
    container->drain_at = now + container->drain_period;
    timer_set(container->timer, 0);
    return true;
}

void container_begin_flush(struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase == WINDOW_OPEN)
            begin_closing(container, type);
}

void container_end_flush(struct container *container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        const struct window *window = &container->windows[type];
        while (window->phase == WINDOW_CLOSING && !all_have_answered(container, type) &&
               clock_steady() < window->closes_at + ANSWER_LIMIT) {
            drain(container);
            usleep(1000);
        }
        if (window->phase == WINDOW_CLOSING)
            finish(container, type);
    }
}

void container_pause(struct container *container, bool paused) {
    if (!paused && !container->control->allowed && container->types & PROFILE_BIT(PROFILE_HEAP))
        problems_note(&container->problems, "the heap profile lacks what was allocated while sampling was paused");
    container->control->allowed = paused ? 0 : container->control->wanted;
    tell_agents(container, container->control->open);
}

bool container_start(struct container *container, unsigned wanted, struct error *err) {
    container->started = clock_steady();
    container->control->open = 0;
    container->control->wanted = container->control->allowed = wanted;
    return (container->timer = evtimer_new(container->loop, on_timer, container)) || error_no_memory(err);
}

void container_release(struct container *container) {
    if (container->control) {
        container->control->open = 0;
        munmap(container->control, sizeof *container->control);
    }
    while (container->member_count)
        free_member(container->members[--container->member_count]);
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (container->windows[type].phase != WINDOW_SHUT)
            tally_release(&container->windows[type].tally);
    timer_free(container->timer);
    problems_release(&container->problems);
}
