#include "webhook/decisions/inject/plan.h"

#include "contract/pod.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/inject/own_agent.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/quantity.h"

struct planner {
    const struct subject *subject;
    const struct plan_inputs *inputs;
    struct plan *plan;
    struct annotations annotations;
    struct judge judge;
    const char *sidecar_obstacle;
    int sidecar_index; /* -1 if the pod has none yet */
    size_t served;     /* containers that need the sidecar */
};

static struct container_plan *add_container(struct plan *plan, const cJSON *container) {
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

/* Lists the containers that run for the pod's life. Of its native sidecars, only those that were asked for. */
static bool list_containers(struct planner *planner) {
    const struct table *selected = &planner->annotations.selected;
    for (int is_init = 0; is_init <= 1; is_init++) {
        const cJSON *list = json_get(planner->subject->spec, is_init ? "initContainers" : "containers"), *container;
        int index = -1;
        cJSON_ArrayForEach (container, list) {
            index++;
            const char *name = json_text(container, "name", "");
            bool is_named = table_find(selected, name, strlen(name)) != TABLE_NONE;
            if (is_init && (!is_named || text_is(name, SIDECAR_NAME) ||
                            !text_is(json_text(container, "restartPolicy", NULL), "Always")))
                continue;
            struct container_plan *added = add_container(planner->plan, container);
            if (!added)
                return false;
            added->index = index;
            added->is_init = is_init;
            added->is_quiet = !is_named && (selected->count || is_mesh_proxy(container, planner->subject->spec));
            if (added->is_quiet)
                remarks_add(&added->notes, selected->count
                                               ? "it is not in podprof.dev/containers"
                                               : "it is a mesh proxy; name it in podprof.dev/containers to profile it");
        }
    }
    return true;
}

/* A pod has one loopback, so a port given for the whole pod belongs to one container: the one that declares it, else
 * the first that runs Go, else the first. */
static void assign_ports(const struct planner *planner) {
    unsigned shared = (unsigned)planner->annotations.general[ANNOTATION_PPROF_PORT].number;
    struct container_plan *owner = NULL;
    int best = -1;
    for (size_t i = 0; i < planner->plan->count; i++) {
        struct container_plan *container = &planner->plan->containers[i];
        const struct annotation_value *port = setting(planner, container, ANNOTATION_PPROF_PORT);
        if (port->is_for_one) {
            container->pprof_port = (unsigned)port->number;
        } else if (shared && !container->is_quiet) {
            int claim = 2 * declares_port(container->container, shared) +
                        (setting(planner, container, ANNOTATION_RUNTIME)->number == RUNTIME_CHOICE_GO);
            owner = claim > best ? container : owner;
            best = claim > best ? claim : best;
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
    if (is_labkit && setting(planner, container, ANNOTATION_RUNTIME)->number == RUNTIME_CHOICE_LABKIT &&
        !cJSON_IsObject(json_get(find_variable(container->container, LABKIT_VARIABLE, NULL), "valueFrom")))
        return false;
    const struct declaration declaration = {agent.origin, buffer_text(&agent.service), buffer_text(&agent.version),
                                            agent.is_hidden};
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

static void note_hazards(struct container_plan *container, enum treatment treatment) {
    if (treatment != TREAT_PRELOAD_ENV)
        return;
    const cJSON *mount = find_mount(container->container, SHARED_FOLDER, NULL),
                *sources = json_get(container->container, "envFrom");
    if (mount && !json_get(mount, "subPath"))
        remarks_add(&container->notes, "its hand-written mount at " SHARED_FOLDER
                                       " has no subPath, so it will not find the agent; remove the mount");
    if (!sources || !sources->child)
        return;
    const cJSON *preload = find_variable(container->container, PRELOAD_VARIABLE, NULL);
    const char *libraries = json_text(preload, "value", "");
    bool has_own = cJSON_IsObject(json_get(preload, "valueFrom")) ||
                   (libraries[strspn(libraries, ": ")] && !text_is(libraries, AGENT_LIBRARY));
    if (!has_own)
        remarks_add(&container->notes, "if envFrom sets LD_PRELOAD, podprof's shadows it; keep it with "
                                       "podprof.dev/preload: file, or set it in env");
}

static enum treatment choose_treatment(struct planner *planner, struct container_plan *container) {
    const struct annotation_value *runtime = setting(planner, container, ANNOTATION_RUNTIME);
    const struct annotation_value *preload = setting(planner, container, ANNOTATION_PRELOAD);
    const struct annotation_value *types = setting(planner, container, ANNOTATION_TYPES);
    if (judge_own_agent(planner, container))
        return TREAT_OWN_AGENT;
    if (runtime->number == RUNTIME_CHOICE_LABKIT)
        return TREAT_LABKIT;
    if (planner->sidecar_obstacle) {
        container->is_quiet = true; /* one warning speaks for the pod */
        return skip(container, planner->sidecar_obstacle);
    }
    if (planner->served == SIDECAR_MAX_CONTAINERS)
        return skip(container, "a sidecar serves at most 64 containers; choose them with podprof.dev/containers");
    container->types = (unsigned)types->number;

    enum treatment treatment = runtime->number == RUNTIME_CHOICE_GO ? TREAT_LAUNCHER
                               : preload->number == PRELOAD_FILE    ? TREAT_PRELOAD_FILE
                                                                    : TREAT_PRELOAD_ENV;
    const char *obstacle = obstacle_to_mounts(container->container, treatment == TREAT_PRELOAD_FILE);
    const cJSON *command = json_get(container->container, "command");
    if (treatment == TREAT_LAUNCHER && !(cJSON_IsArray(command) && command->child))
        obstacle = "runtime go needs `command` in the container, since admission cannot see the image's ENTRYPOINT; "
                   "add command: [\"/path/to/program\"] and put the image's CMD in args";
    if (obstacle && !container->pprof_port)
        return skip(container, obstacle);
    if (container->is_init && container->index < planner->sidecar_index)
        return skip(container, "it starts before the podprof sidecar; move that ahead of it");
    if (obstacle) {
        remarks_add(&container->notes, "only its pprof port is used: %s", obstacle);
        return TREAT_PORT_ONLY;
    }
    note_hazards(container, treatment);
    return treatment;
}

static void plan_container(struct planner *planner, struct container_plan *container) {
    container->treatment = choose_treatment(planner, container);
    planner->served += treatment_needs_sidecar(container->treatment);
    if (treatment_is_profiled(container->treatment))
        judge_container(&planner->judge, container->container, setting(planner, container, ANNOTATION_SERVICE)->text,
                        setting(planner, container, ANNOTATION_VERSION)->text, &container->judgement);
}

static bool plan_pod(struct planner *planner) {
    const struct subject *subject = planner->subject;
    const struct plan_inputs *inputs = planner->inputs;
    struct plan *plan = planner->plan;
    if (!annotations_read(subject, &planner->annotations, &plan->warnings))
        return false;
    const cJSON *sidecar = find_sidecar(subject->spec, &planner->sidecar_index);
    const struct annotation_value *enabled = &planner->annotations.general[ANNOTATION_ENABLED];
    /* A value that cannot be read may have been meant as "no". */
    plan->is_opted_in = enabled->text ? enabled->number : inputs->is_namespace_enabled || sidecar;
    if (!plan->is_opted_in || (plan->skipped = obstacle_to_pod(subject, inputs->settings)))
        return true;
    planner->sidecar_obstacle = obstacle_to_sidecar(subject, inputs->settings)
                                    ?: sizing_choose(subject->spec, inputs->settings, &planner->annotations,
                                                     sidecar ? NULL : inputs->bounds, &plan->sizing, &plan->warnings);
    int64_t existing_limit = quantity_of(json_at(sidecar, "resources", "limits", "memory")) / 1000;
    plan->sizing.memory_bytes = existing_limit ?: plan->sizing.memory_bytes;
    if (!list_containers(planner))
        return false;
    assign_ports(planner);
    bool has_candidate = false;
    for (size_t i = 0; i < plan->count; i++) {
        struct container_plan *container = &plan->containers[i];
        if (container->is_quiet)
            continue;
        has_candidate = true;
        plan_container(planner, container);
        if (container->is_quiet)
            plan->skipped = planner->sidecar_obstacle;
    }
    plan->needs_sidecar = planner->served > 0;
    if (!has_candidate)
        plan->skipped = "no container is selected; name one in podprof.dev/containers";
    return true;
}

bool plan_make(const struct subject *subject, const struct plan_inputs *inputs, struct plan *plan) {
    struct planner planner = {.subject = subject,
                              .inputs = inputs,
                              .plan = plan,
                              .sidecar_index = -1,
                              .judge = {.policy = inputs->policy, .subject = subject, .ledger = inputs->ledger}};
    bool is_made = plan_pod(&planner);
    annotations_release(&planner.annotations);
    ledger_release(&planner.judge.added);
    return is_made;
}

static bool is_planned(const struct plan *plan, const struct declaration *declaration) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct judgement *judgement = &plan->containers[i].judgement;
        if (text_is(judgement->service, declaration->service) && text_is(judgement->version, declaration->version))
            return true;
    }
    return false;
}

static bool add_declaration(struct plan *plan, struct judge *judge, const cJSON *sidecar,
                            const struct declaration *declaration) {
    if (is_planned(plan, declaration))
        return true;
    struct container_plan *added = add_container(plan, sidecar);
    if (!added)
        return false;
    added->treatment = TREAT_OWN_AGENT;
    added->is_foreign_sidecar = true;
    judge_declaration(judge, sidecar, declaration, &added->judgement);
    if (declaration->is_hidden)
        judgement_add_finding(&added->judgement, FINDING_NO_VERSION,
                              "the " SIDECAR_CONFIG_VARIABLE
                              " of this hand-written sidecar cannot be read here; let podprof inject the sidecar");
    return true;
}

static bool add_foreign_sidecar(struct plan *plan, struct judge *judge, const cJSON *sidecar, bool is_ours) {
    const cJSON *variable = find_variable(sidecar, SIDECAR_CONFIG_VARIABLE, NULL);
    /* Injection overwrites the configuration of the sidecar that it knows. */
    if ((!variable && !is_ours) || (is_ours && plan->needs_sidecar && (!judge->subject->is_pod || !variable)))
        return true;
    const char *text = json_text(variable, "value", "");
    AUTO(release_json) cJSON *config = json_parse(text, strlen(text), &(struct error){0});
    const cJSON *entries = json_get(config, "containers"), *entry;
    if (!cJSON_IsArray(entries) || cJSON_GetArraySize(entries) > SIDECAR_MAX_CONTAINERS)
        return add_declaration(plan, judge, sidecar, &(struct declaration){SIDECAR_CONFIG_VARIABLE, "", "?", true});
    cJSON_ArrayForEach (entry, entries) {
        const struct declaration declaration = {SIDECAR_CONFIG_VARIABLE,
                                                json_text(entry, "service", json_text(entry, "name", "")),
                                                json_text(entry, "version", ""), false};
        if (!add_declaration(plan, judge, sidecar, &declaration))
            return false;
    }
    return true;
}

bool plan_add_foreign_sidecars(const struct subject *subject, const struct plan_inputs *inputs, struct plan *plan) {
    enum { MAX_FOREIGN_DECLARATIONS = 1000 };
    struct judge judge = {.policy = inputs->policy, .subject = subject, .ledger = inputs->ledger};
    size_t limit = plan->count + MAX_FOREIGN_DECLARATIONS;
    const cJSON *ours = find_sidecar(subject->spec, NULL);
    bool is_fine = true;
    for (const char *const *key = WORDS("initContainers", "containers"); *key && !is_mirror_pod(subject); key++) {
        const cJSON *list = json_get(subject->spec, *key), *container;
        cJSON_ArrayForEach (container, list)
            is_fine =
                is_fine && (plan->count > limit || add_foreign_sidecar(plan, &judge, container, container == ours));
    }
    ledger_release(&judge.added);
    return is_fine;
}

void plan_release(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        remarks_release(&plan->containers[i].notes);
        remarks_release(&plan->containers[i].judgement.findings);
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
    return container->treatment <= TREAT_OWN_AGENT ? "skipped" : container->judgement.finding_mask ? "repaired" : "ok";
}

bool container_plan_is_deniable(const struct container_plan *container) {
    return container->judgement.finding_mask && container->judgement.rule->mode == MODE_DENY;
}

void plan_list_warnings(const struct plan *plan, struct remarks *out) {
    remarks_add_all(out, &plan->warnings);
    if (plan->skipped)
        remarks_add(out, "the pod is not profiled: %s", plan->skipped);
    for (size_t i = 0; i < plan->count; i++) {
        const struct container_plan *container = &plan->containers[i];
        const struct judgement *judgement = &container->judgement;
        for (const char *text = NULL;
             (text = remarks_next(&judgement->findings, text)) && judgement->rule->mode != MODE_AUDIT;) {
            if (container->treatment == TREAT_OWN_AGENT)
                remarks_add(out, "%s: %s", container->name, text);
            else
                remarks_add(out, "%s: %s (profiled as %.40s %.40s)", container->name, text, judgement->service,
                            judgement->version);
        }
        for (const char *text = NULL; !container->is_quiet && (text = remarks_next(&container->notes, text));)
            remarks_add(out, "%s: %s", container->name, text);
    }
}

bool plan_changes_spec(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (treatment_is_profiled(plan->containers[i].treatment))
            return true;
    return false;
}
