/* Takes processes in from the supervisor, and sends each request to the container's agents or to its pprof port. */
#include "sidecar/profiling/profiler.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "common/timer.h"
#include "sidecar/profiling/go/pprof_port.h"
#include "sidecar/profiling/members.h"
#include "sidecar/profiling/windows.h"

#define REVIEW_PERIOD (10 * SECOND)
#define FIRST_REVIEW (SECOND / 2)     /* a runtime may show itself a moment after its process has registered */
#define REVIEW_FOR_EXITS (2 * SECOND) /* a fuse must blow well within the kubelet's back-off */
#define AGENTS_RETURN_BY (3 * SECOND)
#define AGENT_EXPECTED_BY (10 * SECOND)
enum { UNLIMITED_MEMORY = 1 << 30, HELLOS_PER_PASS = 16, PROCESSES_LISTED = 64 };

struct profiler {
    struct profiler_options options;
    struct symbols *symbols;
    struct source_maps *source_maps;
    struct event *intake, *review;
    int64_t started, review_at;
    bool paused, flushed;
    struct source {
        struct container agents;
        struct pprof_port *port;
        unsigned port_types;
    } sources[];
};

/* False when nothing is waiting. */
static bool take_message(struct profiler *profiler) {
    struct intake_message message;
    struct descriptors descriptors;
    long size = intake_receive(profiler->options.intake_fd, &message, sizeof message, &descriptors, MSG_DONTWAIT);
    if (size == 0)
        event_del(profiler->intake);
    if (size != sizeof message)
        return false;
    struct container *container = &profiler->sources[message.container].agents;
    if (message.kind == INTAKE_HELLO)
        members_admit(container, &message, &descriptors);
    else
        problems_note(&container->problems,
                      "the container reached the limit of %d profiled processes at once; later ones wait for a place",
                      MAX_PROCESSES);
    return true;
}

static void review_in(struct profiler *profiler, int64_t delay) {
    profiler->review_at = clock_steady() + delay;
    timer_set(profiler->review, delay);
}

static void on_intake(UNUSED evutil_socket_t fd, short what, void *context) {
    struct profiler *profiler = context;
    if (what & EV_TIMEOUT) /* the first pass of the loop, by when the first windows are open */
        intake_send(profiler->options.intake_fd, &(struct intake_message){.kind = INTAKE_READY},
                    sizeof(struct intake_message), NULL, 0);
    for (int taken = 0; taken < HELLOS_PER_PASS && take_message(profiler); taken++)
        continue;
    if (profiler->review_at - clock_steady() > FIRST_REVIEW)
        review_in(profiler, FIRST_REVIEW);
}

static void on_review(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct profiler *profiler = context;
    int64_t delay = REVIEW_PERIOD;
    for (size_t i = 0; i < profiler->options.container_count; i++) {
        struct container *agents = &profiler->sources[i].agents;
        members_review(agents);
        if ((agents->first_seen || agents->run_pid) && !agents->settled)
            delay = FIRST_REVIEW;
        else if (members_may_exit_unnoticed(agents))
            delay = MIN(delay, REVIEW_FOR_EXITS);
    }
    review_in(profiler, delay);
}

static struct control *receive_control(int intake_fd, struct error *err) {
    struct intake_message message;
    AUTO(descriptors_close) struct descriptors descriptors = {0};
    void *control = MAP_FAILED;
    if (intake_receive(intake_fd, &message, sizeof message, &descriptors, 0) > 0 && descriptors.count)
        control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED, descriptors.fds[0], 0);
    if (control == MAP_FAILED)
        error_errno(err, "get a control file from the supervisor");
    return control == MAP_FAILED ? NULL : control;
}

static bool start_source(struct profiler *profiler, struct event_base *loop, size_t index, size_t memory,
                         struct error *err) {
    const struct profiler_options *options = &profiler->options;
    const struct profiler_container *wanted = &options->containers[index];
    struct source *source = &profiler->sources[index];
    if (wanted->pprof_port)
        source->port_types = wanted->types & PPROF_PORT_TYPES & ~(wanted->launched ? PROFILE_BIT(PROFILE_CPU) : 0);
    struct container *agents = &source->agents;
    agents->index = index;
    agents->listener = &options->listener;
    agents->intake_fd = options->intake_fd;
    agents->last_snapshots = options->last_snapshots;
    agents->run_pid = options->run_pid;
    agents->is_launched = wanted->launched;
    agents->loop = loop;
    agents->symbols = profiler->symbols;
    agents->source_maps = profiler->source_maps;
    agents->room = memory / 8 / options->container_count;
    bool is_go = wanted->pprof_port || wanted->launched;
    agents->choice = (struct runtime_choice){
        .runtime = is_go ? RUNTIME_GO : RUNTIME_NATIVE, .is_fixed = is_go, .covers_whole_run = options->last_snapshots};
    agents->control = receive_control(options->intake_fd, err);
    if (!agents->control)
        return false;
    container_start(agents, wanted->types & ~source->port_types);
    if (!windows_start(agents, err))
        return false;
    if (!source->port_types)
        return true;
    const struct pprof_port_options port = {.container = index,
                                            .port = wanted->pprof_port,
                                            .types = source->port_types,
                                            .memory_budget = memory / 4,
                                            .last_snapshots = options->last_snapshots,
                                            .changed = options->listener.changed,
                                            .context = options->listener.context};
    source->port = pprof_port_new(loop, &port, err);
    return source->port;
}

struct profiler *profiler_new(struct event_base *loop, const struct profiler_options *options, struct error *err) {
    size_t memory = options->memory_limit ? options->memory_limit : UNLIMITED_MEMORY;
    struct profiler *profiler = calloc(1, sizeof *profiler + options->container_count * sizeof *profiler->sources);
    if (!profiler) {
        error_no_memory(err);
        return NULL;
    }
    profiler->options = *options;
    profiler->started = clock_steady();
    profiler->symbols = symbols_new(memory / 8);
    profiler->source_maps = source_maps_new(memory / 32);
    profiler->intake = event_new(loop, options->intake_fd, EV_READ | EV_PERSIST, on_intake, profiler);
    profiler->review = evtimer_new(loop, on_review, profiler);
    bool started =
        (profiler->symbols && profiler->source_maps && profiler->intake && profiler->review) || error_no_memory(err);
    for (size_t i = 0; started && i < options->container_count; i++)
        started = start_source(profiler, loop, i, memory, err);
    if (!started) {
        profiler_free(profiler);
        return NULL;
    }
    review_in(profiler, FIRST_REVIEW);
    event_add(profiler->intake, NULL);
    event_active(profiler->intake, EV_TIMEOUT, 0);
    return profiler;
}

void profiler_free(struct profiler *profiler) {
    if (!profiler)
        return;
    for (size_t i = 0; i < profiler->options.container_count; i++) {
        pprof_port_free(profiler->sources[i].port);
        members_release(&profiler->sources[i].agents);
        windows_release(&profiler->sources[i].agents);
        container_release(&profiler->sources[i].agents);
    }
    timer_free(profiler->intake);
    timer_free(profiler->review);
    if (profiler->symbols)
        symbols_free(profiler->symbols);
    source_maps_free(profiler->source_maps);
    free(profiler);
}

static unsigned sampled_types(const struct source *source) {
    return source->agents.types | (source->port ? pprof_port_types(source->port) : 0);
}

unsigned profiler_types(const struct profiler *profiler, size_t container) {
    const struct source *source = &profiler->sources[container];
    return sampled_types(source) | (source->agents.offers_bare_cpu ? PROFILE_BIT(PROFILE_CPU) : 0);
}

bool profiler_is_settled(const struct profiler *profiler, size_t container) {
    return profiler->sources[container].agents.settled || profiler->sources[container].port;
}

const char *profiler_language(const struct profiler *profiler, size_t container) {
    return runtimes[profiler->sources[container].agents.choice.runtime].language;
}

bool profiler_collect(struct profiler *profiler, size_t container, enum profile_type type, int64_t duration,
                      profiler_done *done, void *context, struct error *err) {
    struct source *source = &profiler->sources[container];
    if (profiler->paused)
        return error_set(err, EAGAIN, "sampling is paused");
    if (source->port_types & PROFILE_BIT(type))
        return pprof_port_collect(source->port, type, duration, done, context, err);
    return windows_open(&source->agents, type, duration, done, context, err);
}

void profiler_flush(struct profiler *profiler) {
    profiler->flushed = !profiler->paused;
    for (int taken = 0; taken < MAX_PROCESSES && take_message(profiler); taken++)
        continue;
    for (size_t i = 0; i < profiler->options.container_count; i++)
        windows_begin_flush(&profiler->sources[i].agents);
    for (size_t i = 0; i < profiler->options.container_count; i++) {
        windows_end_flush(&profiler->sources[i].agents);
        members_review(&profiler->sources[i].agents);
        if (profiler->sources[i].port)
            pprof_port_flush(profiler->sources[i].port);
    }
}

void profiler_pause(struct profiler *profiler, bool paused) {
    profiler->paused = paused;
    if (paused)
        profiler_flush(profiler);
    for (size_t i = 0; i < profiler->options.container_count; i++) {
        container_pause(&profiler->sources[i].agents, paused);
        if (profiler->sources[i].port)
            pprof_port_pause(profiler->sources[i].port, paused);
    }
}

/* A pprof port does not tell which process it speaks for, and Go times its profile itself. */
static bool has_coverage(const struct source *source) {
    bool uses_agents_for_cpu = source->agents.control->wanted & PROFILE_BIT(PROFILE_CPU);
    return (!source->port || uses_agents_for_cpu) && !container_is_off(&source->agents);
}

void profiler_examine(struct profiler *profiler) {
    /* The agents of a sidecar that has just restarted are yet to register again. */
    bool is_settled = clock_steady() - profiler->started >= AGENTS_RETURN_BY;
    for (size_t i = 0; is_settled && i < profiler->options.container_count; i++)
        if (has_coverage(&profiler->sources[i]))
            members_examine_coverage(&profiler->sources[i].agents);
}

void profiler_describe(const struct profiler *profiler, size_t container, cJSON *status) {
    const struct source *source = &profiler->sources[container];
    const struct container *agents = &source->agents;
    cJSON_AddStringToObject(status, "runtime", runtimes[agents->choice.runtime].name);
    cJSON *types = cJSON_AddArrayToObject(status, "types");
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (sampled_types(source) & PROFILE_BIT(type))
            cJSON_AddItemToArray(types, cJSON_CreateString(profile_type_name(type)));
    cJSON_AddNumberToObject(status, "processes", (double)agents->member_count);
    cJSON *commands = cJSON_AddArrayToObject(status, "commands");
    for (size_t i = 0; i < agents->member_count && i < PROCESSES_LISTED; i++)
        cJSON_AddItemToArray(commands, cJSON_CreateString(agents->members[i]->process->command));

    cJSON *problems = cJSON_AddArrayToObject(status, "problems");
    bool has_launcher = profiler->options.containers[container].launched;
    if (source->port)
        pprof_port_describe(source->port, problems);
    if (!source->port || has_launcher)
        problems_describe(&agents->problems, problems);
    if (has_coverage(source))
        coverage_describe(&agents->coverage, status, problems);
    if (!agents->first_seen && !source->port && !container_is_off(agents) &&
        (profiler->flushed || clock_steady() - profiler->started >= AGENT_EXPECTED_BY))
        cJSON_AddItemToArray(problems, cJSON_CreateString(container_why_no_agent(agents)));
}
