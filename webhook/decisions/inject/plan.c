#include "webhook/decisions/inject/plan.h"

#include <limits.h>

#include "common/yaml/node.h"
#include "contract/pod.h"
#include "webhook/decisions/inject/launcher_hazards.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/inject/own_agent.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/debug_copy.h"
#include "webhook/decisions/workload/preload_list.h"

struct planner {
    const struct subject *subject;
    const struct plan_inputs *inputs;
    struct plan *plan;
    struct annotations annotations;
    struct judge judge;
    const char *sidecar_obstacle, *agent_obstacle; /* each holds for the whole pod */
    const char *launcher_hazard;                   /* likewise */
    int sidecar_index;                             /* -1 if the pod has none yet */
    size_t served;                                 /* containers that need the sidecar */
};

struct container_plan *plan_add_container(struct plan *plan, const cJSON *container) {
    if (!array_reserve(&plan->containers, &plan->capacity, plan->count + 1, sizeof *plan->containers))
        return NULL;
    struct container_plan *added = &plan->containers[plan->count++];
    added->container = container;
    added->name = json_text(container, "name", "");
    return added;
}

static const struct annotation_value *setting(const struct planner *planner, const struct container_plan *container,
                                              enum annotation key) {
    return annotations_get(&planner->annotations, key, container->name);
}

static bool is_selected(const struct planner *planner, const char *name) {
    return table_find(&planner->annotations.selected, name, strlen(name)) != TABLE_NONE;
}

/* NULL if the container is one to profile. */
static const char *why_not_selected(const struct planner *planner, const struct container_plan *container) {
    if (planner->plan->is_debug_copy)
        return has_our_mount(container->container, SHARED_FOLDER)
                   ? NULL
                   : "the pod is a debug copy, and this had no agent in the original";
    if (is_selected(planner, container->name))
        return NULL;
    if (planner->annotations.selected.count || container->is_init)
        return "it is not in podprof.dev/containers";
    if (is_mesh_proxy(container->container, planner->subject->spec))
        return "it is a mesh proxy; name it in podprof.dev/containers to profile it";
    return NULL;
}

/* Only native sidecars that were asked for, or that were injected before. */
static bool is_listed_init_container(const struct planner *planner, const cJSON *container) {
    const char *name = json_text(container, "name", "");
    if (!is_native_sidecar(container) || text_is(name, SIDECAR_NAME))
        return false;
    return is_selected(planner, name) || has_our_mount(container, SHARED_FOLDER);
}

/* False when out of memory. */
static bool list_containers(struct planner *planner, bool is_init) {
    const cJSON *list = json_get(planner->subject->spec, is_init ? "initContainers" : "containers"), *container;
    int index = -1;
    cJSON_ArrayForEach (container, list) {
        index++;
        if (is_init && !is_listed_init_container(planner, container))
            continue;
        struct container_plan *added = plan_add_container(planner->plan, container);
        if (!added)
            return false;
        added->index = index;
        added->is_init = is_init;
        const char *reason = why_not_selected(planner, added);
        if (reason) {
            added->is_quiet = true;
            remarks_add(&added->notes, "%s", reason);
        }
    }
    return true;
}

/* A pod has one loopback, so a port given for the whole pod belongs to one container: the one that declares it, else
 * the first that runs Go, else the first. */
static void assign_ports(const struct planner *planner) {
    enum { RUNS_GO = 1, DECLARES_IT = 2 };
    unsigned shared = (unsigned)planner->annotations.general[ANNOTATION_PPROF_PORT].number;
    struct container_plan *owner = NULL;
    int best_claim = -1;
    for (size_t i = 0; i < planner->plan->count; i++) {
        struct container_plan *container = &planner->plan->containers[i];
        const struct annotation_value *port = setting(planner, container, ANNOTATION_PPROF_PORT);
        if (port->is_for_one) {
            container->pprof_port = (unsigned)port->number;
        } else if (shared && !container->is_quiet) {
            int claim = declares_port(container->container, shared) ? DECLARES_IT : 0;
            if (setting(planner, container, ANNOTATION_RUNTIME)->number == RUNTIME_CHOICE_GO)
                claim += RUNS_GO;
            if (claim > best_claim) {
                owner = container;
                best_claim = claim;
            }
        }
    }
    if (owner)
        owner->pprof_port = shared;
}

static bool judge_own_agent(struct planner *planner, struct container_plan *container) {
    AUTO(own_agent_release) struct own_agent agent = {0};
    if (!own_agent_find(planner->subject, container->container, &agent))
        return false;
    bool is_labkit = text_is(agent.origin, LABKIT_VARIABLE);
    bool is_ours_to_set = is_labkit &&
                          setting(planner, container, ANNOTATION_RUNTIME)->number == RUNTIME_CHOICE_LABKIT &&
                          !has_value_from(find_variable(container->container, LABKIT_VARIABLE, NULL));
    if (is_ours_to_set)
        return false;
    const struct declaration declaration = {agent.origin, buffer_text(&agent.service), buffer_text(&agent.version),
                                            agent.is_hidden, agent.line};
    judge_declaration(&planner->judge, container->container, &declaration, &container->judgement);
    remarks_add(&container->notes, "it runs Google's own agent (%s), and is not profiled twice%s",
                is_labkit ? LABKIT_VARIABLE : "-cprof_ flags",
                agent.is_hidden ? "; its version is set where admission cannot see it" : "");
    return true;
}

static enum treatment skip(struct container_plan *container, const char *reason) {
    remarks_add(&container->notes, "not profiled: %s", reason);
    return TREAT_SKIP;
}

/* It is set right for a container that cannot start without its files, and left as it is for LD_PRELOAD. */
static bool mounts_whole_volume(const cJSON *container) {
    const cJSON *mount = find_mount(container, SHARED_FOLDER, NULL);
    return text_is(json_text(mount, "name", NULL), SHARED_VOLUME) && !json_get(mount, "subPath");
}

static void note_preload_hazards(struct container_plan *container) {
    const cJSON *sources = json_get(container->container, "envFrom");
    if (mounts_whole_volume(container->container))
        remarks_add(&container->notes, "its hand-written mount at " SHARED_FOLDER
                                       " has no subPath, so it will not find the agent; remove the mount");
    if (sources && sources->child && !container->launch.has_own_preload)
        remarks_add_at(&container->notes, (struct remark_source){TOPIC_ENV_FROM, yaml_line(sources)},
                       "if envFrom sets LD_PRELOAD, podprof's shadows it; keep it with "
                       "podprof.dev/preload: file, or set it in env");
}

static bool has_launcher_alone(const cJSON *container) {
    const char *libraries = json_text(find_variable(container, PRELOAD_VARIABLE, NULL), "value", "");
    return text_is(container_word(container, 0), LAUNCHER_PROGRAM) && !preload_list_has(libraries, AGENT_LIBRARY);
}

static enum treatment treatment_asked_for(const struct planner *planner, const struct container_plan *container) {
    /* A debug copy may have lost its annotations, and should still run as its original does. */
    if (planner->plan->is_debug_copy && has_our_mount(container->container, PRELOAD_LIST_PATH))
        return TREAT_PRELOAD_FILE;
    if (planner->plan->is_debug_copy && has_launcher_alone(container->container))
        return TREAT_LAUNCHER;
    switch (setting(planner, container, ANNOTATION_RUNTIME)->number) {
    case RUNTIME_CHOICE_LABKIT:
        return TREAT_LABKIT;
    case RUNTIME_CHOICE_GO:
        return TREAT_LAUNCHER;
    default:
        return setting(planner, container, ANNOTATION_PRELOAD)->number == PRELOAD_FILE ? TREAT_PRELOAD_FILE
                                                                                       : TREAT_PRELOAD_ENV;
    }
}

static const char *veto_on_launcher(const struct planner *planner, const struct container_plan *container,
                                    enum treatment treatment) {
    if (setting(planner, container, ANNOTATION_LAUNCHER)->number == LAUNCHER_OFF)
        return "podprof.dev/launcher is off";
    if (treatment == TREAT_LAUNCHER)
        return NULL;
    if (treatment == TREAT_PRELOAD_ENV && mounts_whole_volume(container->container))
        return "its hand-written mount at " SHARED_FOLDER " does not hold the launcher; remove the mount";
    if (container->pprof_port)
        return "it is profiled through its pprof port; set podprof.dev/runtime: go to have the launcher too";
    if (planner->plan->runtime_class.allows == CLASS_ALLOWS_WHOLE_VOLUME)
        return "in a sandbox, only podprof.dev/runtime: go adds the launcher";
    return NULL;
}

/* Returns NULL, or why the treatment cannot be given. It may choose another way to load the agent. */
static const char *plan_launch(struct planner *planner, struct container_plan *container, enum treatment *treatment) {
    const struct plan_inputs *inputs = planner->inputs;
    const struct launch_request request = {
        .subject = planner->subject,
        .container = container->container,
        .images = inputs->settings->enabled ? inputs->images : NULL,
        .has_lookup = inputs->has_lookup,
        .veto = veto_on_launcher(planner, container, *treatment),
        .veto_if_new = planner->plan->is_debug_copy
                           ? "the pod is a debug copy, and this command had none in the original"
                           : planner->launcher_hazard,
        .insists = *treatment == TREAT_LAUNCHER,
        .sets_preload = *treatment == TREAT_PRELOAD_ENV,
        .may_use_preload_file =
            !obstacle_to_mounts(container->container, true) && !mounts_whole_volume(container->container)};
    launch_decide(&request, &container->launch);
    planner->plan->awaits_image |= container->launch.awaits_image;
    if (container->launch.needs_preload_file)
        *treatment = TREAT_PRELOAD_FILE;
    /* A second call keeps a copy's file without asking why it is there, and must write the same status. */
    if (container->launch.needs_preload_file && planner->plan->is_debug_copy)
        remarks_release(&container->launch.preload_reason);
    if (*treatment != TREAT_LAUNCHER || container->launch.has_launcher)
        return NULL;
    if (planner->plan->is_debug_copy) { /* its new image may be anything */
        launch_release(&container->launch);
        *treatment = TREAT_PRELOAD_ENV;
        return plan_launch(planner, container, treatment);
    }
    if (request.veto)
        return "runtime go needs the launcher; remove podprof.dev/launcher: off";
    return "runtime go needs `command` in the container, unless the webhook can use the image's ENTRYPOINT; "
           "add command: [\"/path/to/program\"] and put the image's CMD in args";
}

static enum treatment choose_treatment(struct planner *planner, struct container_plan *container) {
    enum treatment treatment = treatment_asked_for(planner, container);
    if (judge_own_agent(planner, container))
        return TREAT_OWN_AGENT;
    if (treatment == TREAT_LABKIT)
        return TREAT_LABKIT;
    if (planner->sidecar_obstacle) {
        container->is_quiet = true; /* one warning speaks for the pod */
        planner->plan->skipped = planner->sidecar_obstacle;
        return skip(container, planner->sidecar_obstacle);
    }
    if (planner->served == SIDECAR_MAX_CONTAINERS)
        return skip(container, "a sidecar serves at most 64 containers; choose them with podprof.dev/containers");
    /* The sidecar links the files of one container's folder into the others', which it cannot do across volumes. */
    if (planner->served && planner->plan->runtime_class.allows == CLASS_ALLOWS_WHOLE_VOLUME)
        return skip(container, "in a sandbox, a sidecar serves one container; choose it with podprof.dev/containers");
    container->types = (unsigned)setting(planner, container, ANNOTATION_TYPES)->number;

    const char *obstacle =
        planner->agent_obstacle ?: obstacle_to_mounts(container->container, treatment == TREAT_PRELOAD_FILE);
    if (!obstacle)
        obstacle = plan_launch(planner, container, &treatment);
    if (obstacle && !container->pprof_port)
        return skip(container, obstacle);
    if (container->is_init && container->index < planner->sidecar_index) {
        launch_release(&container->launch);
        return skip(container, "it starts before the podprof sidecar; move that ahead of it");
    }
    if (obstacle) {
        remarks_add(&container->notes, "only its pprof port is used: %s", obstacle);
        return TREAT_PORT_ONLY;
    }
    if (treatment == TREAT_PRELOAD_ENV)
        note_preload_hazards(container);
    return treatment;
}

static struct written written(const struct annotation_value *value) {
    return (struct written){value->text, value->line};
}

static void plan_container(struct planner *planner, struct container_plan *container) {
    container->treatment = choose_treatment(planner, container);
    planner->served += treatment_needs_sidecar(container->treatment);
    if (treatment_is_profiled(container->treatment))
        judge_container(&planner->judge, container->container, written(setting(planner, container, ANNOTATION_SERVICE)),
                        written(setting(planner, container, ANNOTATION_VERSION)), &container->judgement);
}

static bool is_opted_in(const struct planner *planner, bool was_injected) {
    const struct annotation_value *enabled = &planner->annotations.general[ANNOTATION_ENABLED];
    if (enabled->text)
        return enabled->number; /* a value that cannot be read may have been meant as "no" */
    return planner->inputs->is_namespace_enabled || was_injected;
}

/* Returns NULL, or why a sidecar would be of no use. */
static const char *heed_runtime_class(struct planner *planner) {
    struct plan *plan = planner->plan;
    struct runtime_class *class = &plan->runtime_class;
    runtime_class_judge(planner->subject->spec, planner->inputs->settings, planner->inputs->rules, class);
    if (!*class->obstacle)
        return NULL;
    planner->agent_obstacle = class->obstacle;
    for (size_t i = 0; class->allows == CLASS_ALLOWS_SIDECAR && i < plan->count; i++)
        if (plan->containers[i].pprof_port && !plan->containers[i].is_quiet)
            return NULL;
    return class->obstacle;
}

/* The sidecar goes ahead of the native sidecars that it profiles, so no earlier than this. */
static int earliest_position(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->containers[i].is_init)
            return plan->containers[i].index;
    return INT_MAX;
}

/* Returns NULL, or why no sidecar fits. */
static const char *fit_sidecar(struct planner *planner, const cJSON *existing) {
    const struct subject *subject = planner->subject;
    struct plan *plan = planner->plan;
    const struct cluster_rules *rules = planner->inputs->rules;
    const struct sizing_inputs inputs = {
        .spec = subject->spec,
        .settings = planner->inputs->settings,
        .annotations = &planner->annotations,
        .limit_ranges = cluster_rules_get(rules, RULE_LIMIT_RANGE, subject->namespace),
        /* A workload's pods will meet the quota as it is then. */
        .quotas = subject->is_pod ? cluster_rules_get(rules, RULE_QUOTA, subject->namespace) : NULL,
        .existing = existing,
        .position = existing ? planner->sidecar_index : earliest_position(plan)};
    const char *obstacle = sizing_choose(&inputs, &plan->sizing, &plan->warnings);
    plan->removes_sidecar = existing && obstacle;
    return obstacle;
}

static bool plan_pod(struct planner *planner) {
    const struct subject *subject = planner->subject;
    struct plan *plan = planner->plan;
    if (!annotations_read(subject, &planner->annotations, &plan->warnings))
        return false;
    const cJSON *sidecar = find_sidecar(subject->spec, &planner->sidecar_index);
    bool has_lost_sidecar = !sidecar && has_our_volumes(subject->spec); /* as in a copy with no init containers */
    plan->is_debug_copy = is_debug_copy(subject);
    plan->is_opted_in = is_opted_in(planner, sidecar || has_lost_sidecar);
    if (!plan->is_opted_in)
        return true;
    plan->skipped = obstacle_to_pod(subject);
    if (plan->skipped)
        return true;
    if (!list_containers(planner, false) || !list_containers(planner, true))
        return false;
    assign_ports(planner);
    planner->sidecar_obstacle =
        obstacle_to_sidecar(subject, planner->inputs->settings) ?: heed_runtime_class(planner) ?: fit_sidecar(planner, sidecar);
    planner->launcher_hazard = sidecar ? launcher_hazard_in_sidecar(sidecar, planner->inputs->settings) : NULL;
    bool has_candidate = false;
    for (size_t i = 0; i < plan->count; i++) {
        struct container_plan *container = &plan->containers[i];
        if (container->is_quiet)
            continue;
        has_candidate = true;
        plan_container(planner, container);
    }
    plan->needs_sidecar = planner->served > 0;
    plan->withdraws_agent = has_lost_sidecar || plan->removes_sidecar || planner->agent_obstacle;
    if (!has_candidate)
        plan->skipped = plan->is_debug_copy ? "it is a debug copy of a pod that had no agent; profile the original"
                                            : "no container is selected; name one in podprof.dev/containers";
    return true;
}

/* With injection off, only the judgements are left. Else what was admitted meanwhile would be exempt from `deny`. */
static void stand_down(struct plan *plan) {
    plan->skipped = "injection is switched off in podprof's settings";
    plan->needs_sidecar = plan->removes_sidecar = plan->withdraws_agent = false;
    for (size_t i = 0; i < plan->count; i++) {
        struct container_plan *container = &plan->containers[i];
        container->treatment = TREAT_SKIP;
        container->is_quiet = true;
        launch_release(&container->launch);
        remarks_release(&container->notes);
        remarks_add(&container->notes, "not profiled: %s", plan->skipped);
    }
}

bool plan_make(const struct subject *subject, const struct plan_inputs *inputs, struct plan *plan) {
    struct planner planner = {
        .subject = subject,
        .inputs = inputs,
        .plan = plan,
        .sidecar_index = -1,
        .judge = {.policy = inputs->policy, .subject = subject, .now = inputs->now, .ledger = inputs->ledger}};
    bool is_made = plan_pod(&planner);
    if (plan->count && !inputs->settings->enabled)
        stand_down(plan);
    annotations_release(&planner.annotations);
    ledger_release(&planner.judge.added);
    return is_made;
}

void plan_release(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        launch_release(&plan->containers[i].launch);
        remarks_release(&plan->containers[i].notes);
        judgement_release(&plan->containers[i].judgement);
    }
    free(plan->containers);
    remarks_release(&plan->warnings);
    *plan = (struct plan){0};
}

const char *treatment_runtime_name(enum treatment treatment) {
    switch (treatment) {
    case TREAT_LABKIT:
        return annotation_choice(ANNOTATION_RUNTIME, RUNTIME_CHOICE_LABKIT);
    case TREAT_LAUNCHER:
        return annotation_choice(ANNOTATION_RUNTIME, RUNTIME_CHOICE_GO);
    default:
        return annotation_choice(ANNOTATION_RUNTIME, RUNTIME_CHOICE_AUTO);
    }
}

const char *container_plan_verdict(const struct container_plan *container) {
    if (!treatment_is_profiled(container->treatment))
        return "skipped";
    return container->judgement.finding_mask ? "repaired" : "ok";
}

static void list_findings(const struct container_plan *container, struct remarks *out) {
    const struct judgement *judgement = &container->judgement;
    if (!judgement->findings.count || judgement->rule->mode == MODE_AUDIT)
        return;
    for (const char *text = NULL; (text = remarks_next(&judgement->findings, text));) {
        if (treatment_is_profiled(container->treatment))
            remarks_add_at(out, remark_source(text), "%s: %s (profiled as %.40s %.40s)", container->name, text,
                           judgement->service, judgement->version);
        else
            remarks_add_at(out, remark_source(text), "%s: %s", container->name, text);
    }
}

bool container_plan_warns_of(const struct container_plan *container, const char *note) {
    /* It is a guess about most pods, and `audit` is for a trial that no author notices. */
    bool is_guess = text_is(remark_source(note).topic, TOPIC_ENV_FROM);
    return !container->is_quiet && !(is_guess && container->judgement.rule->mode == MODE_AUDIT);
}

void plan_list_warnings(const struct plan *plan, struct remarks *out) {
    remarks_add_all(out, &plan->warnings);
    if (plan->skipped)
        remarks_add(out, "the pod is not profiled: %s", plan->skipped);
    for (size_t i = 0; i < plan->count; i++) {
        const struct container_plan *container = &plan->containers[i];
        list_findings(container, out);
        for (const char *text = NULL; (text = remarks_next(&container->judgement.notices, text));)
            remarks_add_at(out, remark_source(text), "%s: %s", container->name, text);
        for (const char *text = NULL; (text = remarks_next(&container->notes, text));)
            if (container_plan_warns_of(container, text))
                remarks_add_at(out, remark_source(text), "%s: %s", container->name, text);
    }
}

bool plan_has_treatment(const struct plan *plan, enum treatment treatment) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->containers[i].treatment == treatment)
            return true;
    return false;
}

const struct container_plan *plan_sandboxed_container(const struct plan *plan) {
    for (size_t i = 0; plan->runtime_class.allows == CLASS_ALLOWS_WHOLE_VOLUME && i < plan->count; i++)
        if (treatment_needs_mount(plan->containers[i].treatment))
            return &plan->containers[i];
    return NULL;
}

bool plan_changes_spec(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (treatment_is_profiled(plan->containers[i].treatment))
            return true;
    return false;
}
