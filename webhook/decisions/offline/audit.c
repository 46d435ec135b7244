#include "webhook/decisions/offline/audit.h"

#include <ctype.h>
#include <stdarg.h>

#include "common/flag.h"
#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/status.h"
#include "webhook/decisions/workload/containers.h"

enum { NAME_MAX_BYTES = 400, MAX_NAMED_USERS = 10 };

#define OWN_PROFILER "it runs a profiler of its own, which podprof cannot ask"

const char *const audit_topic_keys[] = {"findings",        "notInjected",      "outdatedSidecars", "sharedServices",
                                        "budgets",         "blocked",          "notDelivering",    "notRunning",
                                        "deliveryUnknown", "endingExceptions", "coverage",         NULL};

struct place {
    const char *namespace;
    char name[NAME_MAX_BYTES]; /* "Deployment/cart" */
};

static cJSON *topic_list(struct audit *audit, enum audit_topic topic) {
    if (!audit->report) {
        audit->report = cJSON_CreateObject();
        for (int i = 0; i < AUDIT_TOPIC_COUNT; i++)
            cJSON_AddArrayToObject(audit->report, audit_topic_keys[i]);
    }
    cJSON *list = json_get(audit->report, audit_topic_keys[topic]);
    audit->failed |= !list;
    return list;
}

static cJSON *add_item(struct audit *audit, enum audit_topic topic, const char *namespace, const char *name,
                       const char *message) {
    cJSON *item = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(topic_list(audit, topic), item)) {
        cJSON_Delete(item);
        audit->failed = true;
        return NULL;
    }
    audit->failed |= !cJSON_AddStringToObject(item, "namespace", namespace) ||
                     !cJSON_AddStringToObject(item, "name", name) || !cJSON_AddStringToObject(item, "message", message);
    return item;
}

/* A workload's pods mostly have the same thing wrong, and it is said once for each `identity`. NULL if out of memory.
 */
static cJSON *item_for(struct audit *audit, enum audit_topic topic, const struct place *place, const char *identity,
                       const char *message) {
    AUTO(buffer_release) struct buffer key = {0};
    bool is_new = false;
    audit->said.value_size = sizeof(void *);
    uint32_t id = buffer_printf(&key, "%s %s %s", place->namespace, place->name, identity)
                      ? table_add(&audit->said, key.data, key.length, &is_new)
                      : TABLE_NONE;
    audit->failed |= id == TABLE_NONE;
    if (id == TABLE_NONE)
        return NULL;
    cJSON **item = table_value(&audit->said, id);
    if (is_new) {
        *item = add_item(audit, topic, place->namespace, place->name, message);
        audit->problems += topic != AUDIT_NOT_RUNNING && topic != AUDIT_UNKNOWN;
    }
    return *item;
}

PRINTF_LIKE(4)
static void report_once(struct audit *audit, enum audit_topic topic, const struct place *place, const char *format,
                        ...) {
    char message[2 * REMARK_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    item_for(audit, topic, place, message, message);
}

/* Reasons that differ only in their numbers are the same one. */
static void report_pods(struct audit *audit, enum audit_topic topic, const struct place *place, const char *reason,
                        unsigned pods) {
    AUTO(buffer_release) struct buffer identity = {0};
    buffer_append_text(&identity, audit_topic_keys[topic]);
    for (const char *at = reason; *at; at++)
        if (!isdigit((unsigned char)*at))
            buffer_append(&identity, at, 1);
    cJSON *item = item_for(audit, topic, place, buffer_text(&identity), reason);
    cJSON *count = json_get(item, "pods") ?: cJSON_AddNumberToObject(item, "pods", 0);
    audit->failed |= !count || identity.failed;
    if (count)
        cJSON_SetNumberHelper(count, count->valuedouble + pods);
}

void audit_add_namespace(struct audit *audit, const cJSON *namespace) {
    const cJSON *metadata = json_get(namespace, "metadata");
    const char *name = json_text(metadata, "name", "");
    bool is_enabled = false;
    if (flag_parse(json_text(json_get(metadata, "labels"), ENABLED_LABEL, ""), &is_enabled) && is_enabled)
        audit->failed |= table_add(&audit->enabled_namespaces, name, strlen(name), NULL) == TABLE_NONE;
}

/* `groups` has a table of workloads for each name. */
static void note_member(struct audit *audit, struct table *groups, const char *name, const struct place *place) {
    groups->value_size = sizeof(struct table);
    uint32_t id = table_add(groups, name, strlen(name), NULL);
    char user[2 * NAME_MAX_BYTES];
    snprintf(user, sizeof user, "%s/%s", place->namespace, place->name);
    audit->failed |= id == TABLE_NONE || table_add(table_value(groups, id), user, strlen(user), NULL) == TABLE_NONE;
}

static void append_members(const struct table *members, struct buffer *out) {
    for (uint32_t id = 0; id < members->count && id < MAX_NAMED_USERS; id++)
        buffer_printf(out, "%s%s", id ? ", " : "", (const char *)table_key(members, id, NULL));
    if (members->count > MAX_NAMED_USERS)
        buffer_printf(out, " and %u more", members->count - MAX_NAMED_USERS);
}

static void release_groups(struct table *groups) {
    for (uint32_t id = 0; id < groups->count; id++)
        table_release(table_value(groups, id));
    table_release(groups);
}

static void note_user(struct audit *audit, const char *service, const struct place *place) {
    note_member(audit, &audit->users, service, place);
}

struct rule_name {
    char text[32];
};

static struct rule_name name_of_rule(const struct audit *audit, const struct policy_rule *rule) {
    struct rule_name name;
    snprintf(name.text, sizeof name.text, "rules[%td]", rule - audit->policy->rules);
    return name;
}

static void note_exception(struct audit *audit, const struct judgement *judgement, const struct place *place) {
    if (!judgement->rule || term_state_at(&judgement->rule->term, audit->now) != TERM_ENDING)
        return;
    struct rule_name rule = name_of_rule(audit, judgement->rule);
    note_member(audit, &audit->excepted, rule.text, place);
    for (const char *text = NULL; (text = remarks_next(&judgement->notices, text));)
        if (text_is(remark_source(text).topic, TOPIC_EXCEPTION_ENDS))
            note_member(audit, &audit->affected, rule.text, place);
}

static void report_plan(struct audit *audit, const struct plan *plan, const struct place *place) {
    for (const char *text = NULL; (text = remarks_next(&plan->warnings, text));)
        report_once(audit, AUDIT_FINDINGS, place, "%s", text);
    if (plan->skipped)
        report_once(audit, AUDIT_NOT_INJECTED, place, "%s", plan->skipped);
    for (size_t i = 0; i < plan->count; i++) {
        const struct container_plan *container = &plan->containers[i];
        for (const char *text = NULL; (text = remarks_next(&container->judgement.findings, text));)
            report_once(audit, AUDIT_FINDINGS, place, "%s: %s", container->name, text);
        note_exception(audit, &container->judgement, place);
        if (container->treatment != TREAT_SKIP)
            note_user(audit, container->judgement.service, place);
        else if (!container->is_quiet)
            report_once(audit, AUDIT_NOT_INJECTED, place, "%s: %s", container->name,
                        buffer_text(&container->notes.text));
    }
}

/* The status says what a pod really reports, whatever the policy was when it began. */
static void read_status(struct audit *audit, const struct subject *pod, const cJSON *status,
                        const struct place *place) {
    const cJSON *containers = json_get(status, "containers"), *container;
    cJSON_ArrayForEach (container, containers) {
        struct deployment deployment;
        if (!status_deployment(container, pod->namespace, &deployment))
            continue;
        ledger_record(&audit->ledger, &deployment, 0);
        note_user(audit, deployment.service, place);
        if (json_flag(container, "overBudget", false))
            report_once(audit, AUDIT_FINDINGS, place, "%s: it was past its version budget, and is profiled as " QUOTED,
                        json_text(container, "name", ""), deployment.version);
    }
}

static void check_age(struct audit *audit, const cJSON *sidecar, const cJSON *status, const struct place *place) {
    const char *image = json_text(sidecar, "image", "");
    if (audit->image && !text_is(image, audit->image))
        report_once(audit, AUDIT_OUTDATED, place, "runs %.200s, not %.200s; restart it", image, audit->image);
    if (!audit->are_settings_known || !json_flag(status, "injected", false))
        return;
    AUTO(release_json) cJSON *config = read_sidecar_config(sidecar);
    const cJSON *own = json_get(config, "backend"), *wanted = json_at(audit->settings->source, "config", "backend");
    for (const char *const *key = WORDS("kind", "endpoint", "project", "tenant"); own && wanted && *key; key++) {
        if (!text_is(json_text(own, *key, ""), json_text(wanted, *key, ""))) {
            report_once(audit, AUDIT_OUTDATED, place, "its back end's %s is " QUOTED ", not " QUOTED "; restart it",
                        *key, json_text(own, *key, ""), json_text(wanted, *key, ""));
            return;
        }
    }
}

static void count_delivery(struct audit *audit, const struct object_facts *facts, const struct place *place) {
    static const struct {
        enum coverage_count count;
        enum audit_topic topic;
    } outcomes[] = {
        [DELIVERY_UNKNOWN] = {COVERAGE_UNKNOWN, AUDIT_UNKNOWN},
        [DELIVERY_UNPROVEN] = {COVERAGE_UNKNOWN, AUDIT_UNKNOWN},
        [DELIVERY_NOT_RUNNING] = {COVERAGE_NOT_RUNNING, AUDIT_NOT_RUNNING},
        [DELIVERY_NO] = {COVERAGE_NOT_DELIVERING, AUDIT_NOT_DELIVERING},
        [DELIVERY_YES] = {.count = COVERAGE_DELIVERING},
    };
    fleet_coverage_add(&audit->coverage, place->namespace, COVERAGE_INJECTED, 1);
    fleet_coverage_add(&audit->coverage, place->namespace, outcomes[facts->delivery].count, 1);
    if (facts->delivery != DELIVERY_YES)
        report_pods(audit, outcomes[facts->delivery].topic, place, facts->reason ?: OWN_PROFILER, 1);
}

static const char *why_not_injected(const cJSON *status) {
    const cJSON *container, *reason = NULL;
    cJSON_ArrayForEach (container, json_get(status, "containers"))
        reason = reason ?: cJSON_GetArrayItem(json_get(container, "reasons"), 0);
    return json_text(status, "skipped",
                     cJSON_GetStringValue(reason)
                         ?: "a pod was made before podprof or while the webhook was down; restart it");
}

/* Returns whether it is injected. */
static bool examine_pod(struct audit *audit, const struct subject *pod, const struct plan *plan,
                        const struct object_facts *facts, const struct place *place) {
    AUTO(release_json) cJSON *status = status_read(pod->object);
    const cJSON *sidecar = find_sidecar(pod->spec, NULL);
    bool is_injected = sidecar || (!plan->needs_sidecar && json_flag(status, "injected", false));
    audit->profiled_pods += is_injected;
    read_status(audit, pod, status, place);
    if (is_injected)
        count_delivery(audit, facts, place);
    else if (plan_changes_spec(plan))
        report_once(audit, AUDIT_NOT_INJECTED, place, "%s", why_not_injected(status));
    else if (plan_has_treatment(plan, TREAT_OWN_AGENT))
        report_pods(audit, AUDIT_UNKNOWN, place, OWN_PROFILER, 1);
    if (sidecar)
        check_age(audit, sidecar, status, place);
    return is_injected;
}

static struct place place_of(const struct subject *subject, const cJSON *top) {
    struct place place = {subject->namespace, ""};
    bool is_operators_pod = subject->is_pod && subject->object == top && subject->controller;
    if (is_operators_pod)
        snprintf(place.name, sizeof place.name, "%s/%s", json_text(subject->controller, "kind", ""),
                 json_text(subject->controller, "name", ""));
    else
        snprintf(place.name, sizeof place.name, "%s/%s", json_text(top, "kind", ""),
                 json_text(json_get(top, "metadata"), "name", ""));
    return place;
}

/* Whether the pod's workload is opted in by an annotation that neither its template nor the pod has. */
static bool missed_annotation(const struct subject *pod, const cJSON *top) {
    const char *key = annotation_key(ANNOTATION_ENABLED);
    const struct workload_kind *kind = workload_kind_find(json_text(top, "apiVersion", ""), json_text(top, "kind", ""));
    bool is_enabled = false;
    flag_parse(json_text(json_at(top, "metadata", "annotations"), key, ""), &is_enabled);
    return is_enabled && kind && kind->mirroring != MIRROR_NEVER && !subject_annotation(pod, key);
}

static bool is_excluded(const struct audit *audit, const char *namespace) {
    return audit->excluded && policy_list_matches(audit->excluded, namespace);
}

static void count_pod(struct audit *audit, const struct subject *pod, bool is_opted_in) {
    if (is_opted_in || !is_excluded(audit, pod->namespace))
        fleet_coverage_add(&audit->coverage, pod->namespace, COVERAGE_PODS, 1);
    if (is_opted_in)
        fleet_coverage_add(&audit->coverage, pod->namespace, COVERAGE_OPTED_IN, 1);
}

static void add_pod(struct audit *audit, const struct subject *pod, const struct plan *plan, const cJSON *top,
                    const struct object_facts *facts) {
    struct place place = place_of(pod, top);
    bool has_missed = !plan->is_opted_in && missed_annotation(pod, top), is_wanted = plan->is_opted_in || has_missed;
    if (is_excluded(audit, pod->namespace) && !find_sidecar(pod->spec, NULL)) {
        if (is_wanted)
            report_once(audit, AUDIT_NOT_INJECTED, &place,
                        "its namespace is podprof's own, or in the chart's injection.excludedNamespaces");
        count_pod(audit, pod, is_wanted);
        return;
    }
    report_plan(audit, plan, &place);
    bool is_injected = examine_pod(audit, pod, plan, facts, &place);
    count_pod(audit, pod, is_wanted || is_injected);
    if (has_missed)
        report_once(audit, AUDIT_NOT_INJECTED, &place,
                    "it was annotated before podprof or while the webhook was down, and a pod lacks the annotation; "
                    "restart it");
}

void audit_add_object(struct audit *audit, cJSON *object, const cJSON *top, const struct object_facts *facts) {
    struct subject subject;
    if (!subject_from_object(&subject, object, "") || object_has_ended(object))
        return;
    if (!subject.is_pod && object != top && !facts->refused_pods) /* its owner speaks for it */
        return;
    bool is_namespace_enabled =
        table_find(&audit->enabled_namespaces, subject.namespace, strlen(subject.namespace)) != TABLE_NONE;
    const struct plan_inputs inputs = {.policy = audit->policy,
                                       .settings = audit->settings,
                                       .now = audit->now,
                                       .is_namespace_enabled = is_namespace_enabled,
                                       .has_lookup = true};
    AUTO(plan_release) struct plan plan = {0};
    audit->failed |= !plan_with_foreign_sidecars(&subject, &inputs, &plan);
    if (subject.is_pod) {
        add_pod(audit, &subject, &plan, top, facts);
        return;
    }
    struct place place = place_of(&subject, top);
    if (object == top)
        report_plan(audit, &plan, &place);
    if (facts->refused_pods && (plan.is_opted_in || missed_annotation(&subject, top))) {
        fleet_coverage_add(&audit->coverage, subject.namespace, COVERAGE_BLOCKED, facts->refused_pods);
        report_pods(audit, AUDIT_BLOCKED, &place, facts->reason, facts->refused_pods);
    }
}

static void report_shared_services(struct audit *audit) {
    for (uint32_t id = 0; id < audit->users.count; id++) {
        const struct table *users = table_value(&audit->users, id);
        if (users->count < 2)
            continue;
        AUTO(buffer_release) struct buffer message = {0};
        buffer_append_text(&message, "used by ");
        append_members(users, &message);
        buffer_append_text(&message, "; if they are different programs, set podprof.dev/service");
        add_item(audit, AUDIT_SHARED_SERVICES, "", table_key(&audit->users, id, NULL), buffer_text(&message));
    }
}

static const struct table *members_of(const struct table *groups, const char *name) {
    static const struct table nobody;
    uint32_t id = table_find(groups, name, strlen(name));
    return id == TABLE_NONE ? &nobody : table_value(groups, id);
}

static void add_members(struct audit *audit, cJSON *item, const char *key, const struct table *members) {
    cJSON *list = cJSON_AddArrayToObject(item, key);
    audit->failed |= !list;
    for (uint32_t id = 0; list && id < members->count; id++)
        audit->failed |= !cJSON_AddItemToArray(list, cJSON_CreateString(table_key(members, id, NULL)));
}

static void report_ending_rule(struct audit *audit, const struct policy_rule *rule) {
    struct rule_name name = name_of_rule(audit, rule);
    const struct table *covered = members_of(&audit->excepted, name.text);
    const struct table *affected = members_of(&audit->affected, name.text);
    AUTO(buffer_release) struct buffer message = {0};
    buffer_printf(&message, "its last day is %s", rule->term.last_day);
    if (*rule->reason)
        buffer_printf(&message, " (%s)", rule->reason);
    buffer_printf(&message, "; workloads covered: %u%s", covered->count, affected->count ? "; its end affects " : "");
    append_members(affected, &message);
    cJSON *item = add_item(audit, AUDIT_EXCEPTIONS, "", name.text, buffer_text(&message));
    audit->failed |= !cJSON_AddStringToObject(item, "until", rule->term.last_day) ||
                     !cJSON_AddStringToObject(item, "reason", rule->reason);
    add_members(audit, item, "workloads", covered);
    add_members(audit, item, "affected", affected);
}

static void report_ending_rules(struct audit *audit) {
    for (size_t i = 0; i < audit->policy->rule_count; i++) {
        const struct policy_rule *rule = &audit->policy->rules[i];
        if (term_state_at(&rule->term, audit->now) == TERM_ENDING &&
            (!audit->namespace || policy_list_matches(rule->namespaces, audit->namespace)))
            report_ending_rule(audit, rule);
    }
}

static void report_budget(struct audit *audit, const char *namespace, const char *name, const char *unit,
                          unsigned count, unsigned limit) {
    char message[96];
    bool is_spent = limit && count >= limit;
    if (limit)
        snprintf(message, sizeof message, "%u of %u %s%s", count, limit, unit,
                 is_spent ? ": the next one is over budget" : "");
    else
        snprintf(message, sizeof message, "%u %s, with no limit", count, unit);
    cJSON *item = add_item(audit, AUDIT_BUDGETS, namespace, name, message);
    audit->failed |= !cJSON_AddNumberToObject(item, unit, count) || !cJSON_AddNumberToObject(item, "limit", limit);
    audit->problems += is_spent;
}

/* Most namespaces are far from this one, and get no line. */
static void report_service_budgets(struct audit *audit) {
    for (uint32_t id = 0; id < audit->ledger.namespaces.count; id++) {
        const char *namespace = table_key(&audit->ledger.namespaces, id, NULL);
        unsigned count = ledger_count_services(&audit->ledger, namespace);
        unsigned limit = policy_rule_for(audit->policy, namespace, "", audit->now)->max_services;
        if (limit && count >= limit / 2)
            report_budget(audit, namespace, "(services)", "services", count, limit);
    }
}

bool audit_finish(struct audit *audit, struct error *err) {
    audit->failed |= !fleet_coverage_write(&audit->coverage, topic_list(audit, AUDIT_COVERAGE));
    report_ending_rules(audit);
    report_shared_services(audit);
    for (uint32_t id = 0; id < audit->ledger.services.count; id++) {
        struct deployment deployment;
        unsigned count = ledger_service(&audit->ledger, id, &deployment);
        report_budget(
            audit, deployment.namespace, deployment.service, "versions", count,
            policy_rule_for(audit->policy, deployment.namespace, deployment.service, audit->now)->max_versions);
    }
    if (audit->policy->max_cluster_versions)
        report_budget(audit, "", "(all services)", "versions", audit->ledger.versions.count,
                      audit->policy->max_cluster_versions);
    report_service_budgets(audit);
    return !audit->failed || error_no_memory(err);
}

void audit_release(struct audit *audit) {
    release_groups(&audit->users);
    release_groups(&audit->excepted);
    release_groups(&audit->affected);
    fleet_coverage_release(&audit->coverage);
    table_release(&audit->enabled_namespaces);
    table_release(&audit->said);
    ledger_release(&audit->ledger);
    cJSON_Delete(audit->report);
}
