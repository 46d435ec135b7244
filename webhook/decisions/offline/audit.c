#include "webhook/decisions/offline/audit.h"

#include <stdarg.h>

#include "common/flag.h"
#include "webhook/decisions/inject/foreign_sidecars.h"
#include "webhook/decisions/inject/status.h"
#include "webhook/decisions/workload/containers.h"

enum { NAME_MAX_BYTES = 400, MAX_NAMED_USERS = 10 };

const char *const audit_topic_keys[] = {"findings",       "notInjected", "outdatedSidecars",
                                        "sharedServices", "budgets",     NULL};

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

/* A workload's pods mostly have the same thing wrong, and it is said once. */
PRINTF_LIKE(4)
static void report_once(struct audit *audit, enum audit_topic topic, const struct place *place, const char *format,
                        ...) {
    char message[2 * REMARK_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    AUTO(buffer_release) struct buffer key = {0};
    bool is_new = false;
    audit->failed |= !buffer_printf(&key, "%s %s %s", place->namespace, place->name, message) ||
                     table_add(&audit->said, key.data, key.length, &is_new) == TABLE_NONE;
    if (is_new) {
        add_item(audit, topic, place->namespace, place->name, message);
        audit->problems++;
    }
}

void audit_add_namespace(struct audit *audit, const cJSON *namespace) {
    const cJSON *metadata = json_get(namespace, "metadata");
    const char *name = json_text(metadata, "name", "");
    bool is_enabled = false;
    if (flag_parse(json_text(json_get(metadata, "labels"), ENABLED_LABEL, ""), &is_enabled) && is_enabled)
        audit->failed |= table_add(&audit->enabled_namespaces, name, strlen(name), NULL) == TABLE_NONE;
}

static void note_user(struct audit *audit, const char *service, const struct place *place) {
    audit->users.value_size = sizeof(struct table);
    uint32_t id = table_add(&audit->users, service, strlen(service), NULL);
    char user[2 * NAME_MAX_BYTES];
    snprintf(user, sizeof user, "%s/%s", place->namespace, place->name);
    audit->failed |=
        id == TABLE_NONE || table_add(table_value(&audit->users, id), user, strlen(user), NULL) == TABLE_NONE;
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

static void examine_pod(struct audit *audit, const struct subject *pod, const struct plan *plan,
                        const struct place *place) {
    AUTO(release_json) cJSON *status = status_read(pod->object);
    const cJSON *sidecar = find_sidecar(pod->spec, NULL);
    bool is_injected = sidecar || (!plan->needs_sidecar && json_flag(status, "injected", false));
    audit->profiled_pods += is_injected;
    read_status(audit, pod, status, place);
    if (!is_injected && plan_changes_spec(plan))
        report_once(
            audit, AUDIT_NOT_INJECTED, place, "%s",
            json_text(status, "skipped", "a pod was made before podprof or while the webhook was down; restart it"));
    const char *image = json_text(sidecar, "image", "");
    if (sidecar && audit->image && !text_is(image, audit->image))
        report_once(audit, AUDIT_OUTDATED, place, "runs %.200s, not %.200s; restart it", image, audit->image);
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

void audit_add_object(struct audit *audit, cJSON *object, const cJSON *top) {
    struct subject subject;
    if (!subject_from_object(&subject, object, "") || object_has_ended(object))
        return;
    if (!subject.is_pod && object != top) /* its owner speaks for it */
        return;
    struct place place = place_of(&subject, top);
    bool is_namespace_enabled =
        table_find(&audit->enabled_namespaces, subject.namespace, strlen(subject.namespace)) != TABLE_NONE;
    const struct plan_inputs inputs = {.policy = audit->policy,
                                       .settings = audit->settings,
                                       .now = audit->now,
                                       .is_namespace_enabled = is_namespace_enabled,
                                       .has_lookup = true};
    AUTO(plan_release) struct plan plan = {0};
    audit->failed |= !plan_with_foreign_sidecars(&subject, &inputs, &plan);
    report_plan(audit, &plan, &place);
    if (subject.is_pod)
        examine_pod(audit, &subject, &plan, &place);
    if (subject.is_pod && !plan.is_opted_in && missed_annotation(&subject, top))
        report_once(audit, AUDIT_NOT_INJECTED, &place,
                    "it was annotated before podprof or while the webhook was down, and a pod lacks the annotation; "
                    "restart it");
}

static void report_shared_services(struct audit *audit) {
    for (uint32_t id = 0; id < audit->users.count; id++) {
        const struct table *users = table_value(&audit->users, id);
        if (users->count < 2)
            continue;
        AUTO(buffer_release) struct buffer message = {0};
        for (uint32_t user = 0; user < users->count && user < MAX_NAMED_USERS; user++)
            buffer_printf(&message, "%s%s", user ? ", " : "used by ", (const char *)table_key(users, user, NULL));
        if (users->count > MAX_NAMED_USERS)
            buffer_printf(&message, " and %u more", users->count - MAX_NAMED_USERS);
        buffer_append_text(&message, "; if they are different programs, set podprof.dev/service");
        add_item(audit, AUDIT_SHARED_SERVICES, "", table_key(&audit->users, id, NULL), buffer_text(&message));
    }
}

static void report_budget(struct audit *audit, const char *namespace, const char *name, unsigned count,
                          unsigned limit) {
    char message[96];
    bool is_spent = limit && count >= limit;
    if (limit)
        snprintf(message, sizeof message, "%u of %u versions%s", count, limit,
                 is_spent ? ": the next one is over budget" : "");
    else
        snprintf(message, sizeof message, "%u versions, with no limit", count);
    cJSON *item = add_item(audit, AUDIT_BUDGETS, namespace, name, message);
    audit->failed |=
        !cJSON_AddNumberToObject(item, "versions", count) || !cJSON_AddNumberToObject(item, "limit", limit);
    audit->problems += is_spent;
}

bool audit_finish(struct audit *audit, struct error *err) {
    topic_list(audit, AUDIT_FINDINGS);
    report_shared_services(audit);
    for (uint32_t id = 0; id < audit->ledger.services.count; id++) {
        struct deployment deployment;
        unsigned count = ledger_service(&audit->ledger, id, &deployment);
        report_budget(
            audit, deployment.namespace, deployment.service, count,
            policy_rule_for(audit->policy, deployment.namespace, deployment.service, audit->now)->max_versions);
    }
    if (audit->policy->max_cluster_versions)
        report_budget(audit, "", "(all services)", audit->ledger.versions.count, audit->policy->max_cluster_versions);
    return !audit->failed || error_no_memory(err);
}

void audit_release(struct audit *audit) {
    for (uint32_t id = 0; id < audit->users.count; id++)
        table_release(table_value(&audit->users, id));
    table_release(&audit->users);
    table_release(&audit->enabled_namespaces);
    table_release(&audit->said);
    ledger_release(&audit->ledger);
    cJSON_Delete(audit->report);
}
