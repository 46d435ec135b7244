#include "webhook/server/reports/reporter.h"

#include "common/clock.h"
#include "common/flag.h"
#include "common/log.h"
#include "common/metrics.h"

static const struct {
    const char *kind, *api_version, *group_path, *resource, *selector;
    bool is_optional;
} resources[REPORTER_SOURCE_COUNT] = {
    {"Deployment", "apps/v1", "/apis/apps/v1", .resource = "deployments"},
    {"StatefulSet", "apps/v1", "/apis/apps/v1", .resource = "statefulsets"},
    {"DaemonSet", "apps/v1", "/apis/apps/v1", .resource = "daemonsets"},
    {"Job", "batch/v1", "/apis/batch/v1", .resource = "jobs"},
    {"CronJob", "batch/v1", "/apis/batch/v1", .resource = "cronjobs"},
    {"Rollout", "argoproj.io/v1alpha1", "/apis/argoproj.io/v1alpha1", "rollouts", .is_optional = true},
    {"Pod", "v1", "/api/v1", "pods", .selector = INJECTED_LABEL "=true"},
};

/* ---- Namespaces that opt in ---- */

static bool is_enabled_in(const struct table *namespaces, const char *name) {
    uint32_t id = table_find(namespaces, name, strlen(name));
    return id != TABLE_NONE && *(const bool *)table_value(namespaces, id);
}

static bool note_namespace(struct table *namespaces, const cJSON *namespace, bool exists) {
    const cJSON *metadata = json_get(namespace, "metadata");
    const char *name = json_text(metadata, "name", "");
    bool is_enabled = false;
    if (exists)
        flag_parse(json_text(json_get(metadata, "labels"), ENABLED_LABEL, ""), &is_enabled);
    bool has_changed = is_enabled != is_enabled_in(namespaces, name);
    namespaces->value_size = sizeof is_enabled;
    uint32_t id = table_add(namespaces, name, strlen(name), NULL);
    if (id != TABLE_NONE)
        *(bool *)table_value(namespaces, id) = is_enabled;
    return has_changed;
}

static bool on_namespace(void *context, enum watch_event event, const cJSON *namespace) {
    struct reporter *self = context;
    switch (event) {
    case WATCH_LIST_BEGINS:
        table_release(&self->listed_namespaces);
        break;
    case WATCH_LISTED:
        note_namespace(&self->listed_namespaces, namespace, true);
        break;
    case WATCH_LIST_ENDS:
        table_release(&self->enabled_namespaces);
        self->enabled_namespaces = self->listed_namespaces;
        self->listed_namespaces = (struct table){0};
        self->have_namespaces_changed = true;
        break;
    default:
        self->have_namespaces_changed |= note_namespace(&self->enabled_namespaces, namespace, event != WATCH_DELETED);
    }
    return true;
}

/* ---- Workloads and pods ---- */

static bool is_excluded(const struct reporter *self, const char *namespace) {
    for (size_t i = 0; i < self->excluded.count; i++)
        if (text_is(self->excluded.items[i], namespace))
            return true;
    return false;
}

static bool judge(const struct report_source *source, cJSON *object, struct case_draft *draft) {
    const struct reporter *self = source->reporter;
    const char *namespace = json_text(json_get(object, "metadata"), "namespace", "");
    if (is_excluded(self, namespace))
        return true;
    struct settings settings = *self->configuration->settings;
    settings.enabled = true; /* the platform's off switch is no finding of each workload */
    const struct plan_inputs inputs = {.policy = self->configuration->policy,
                                       .settings = &settings,
                                       .now = clock_calendar() / SECOND,
                                       .is_namespace_enabled = is_enabled_in(&self->enabled_namespaces, namespace),
                                       .has_lookup = self->has_lookup};
    return case_judge(source->kind, source->api_version, object, &inputs, draft);
}

static void note_object(struct report_source *source, cJSON *object, bool exists) {
    struct reporter *self = source->reporter;
    AUTO(case_draft_release) struct case_draft draft = {0};
    case_identify(source->kind, object, &draft);
    if ((!exists || judge(source, object, &draft)) && casebook_note(&self->book, source->kind, &draft))
        return;
    source->lacks_room = true;
    if (!self->has_met_limit)
        log_warning("the findings of %s, and perhaps of others, are not reported: there is room for %d MiB in a "
                    "namespace and %d MiB in all; podprof audit lists them",
                    draft.key, CASEBOOK_MAX_NAMESPACE_BYTES >> 20, CASEBOOK_MAX_BYTES >> 20);
    self->has_met_limit = true;
}

static bool on_object(void *context, enum watch_event event, const cJSON *object) {
    struct report_source *source = context;
    if (event == WATCH_LIST_BEGINS) {
        source->is_listing = true;
        source->lacks_room = false;
        casebook_doubt(&source->reporter->book, source->kind);
    } else if (event == WATCH_LIST_ENDS) {
        source->is_listing = false;
        casebook_drop_doubted(&source->reporter->book, source->kind);
    } else {
        note_object(source, (cJSON *)object, event != WATCH_DELETED);
    }
    return true;
}

/* ---- The whole ---- */

static int64_t today(void) {
    return clock_calendar() / SECOND / LEDGER_DAY_SECONDS; /* rules end at midnight, UTC */
}

static bool is_outdated(const struct reporter *self) {
    return self->have_namespaces_changed || self->judged_loads != self->configuration->loads ||
           self->judged_day != today();
}

static bool is_busy_listing(const struct reporter *self) {
    for (const struct report_source *source = self->sources; source < self->sources + REPORTER_SOURCE_COUNT; source++)
        if (source->is_listing && !source->watch.failures)
            return true;
    return false;
}

static bool sees_everything(const struct reporter *self) {
    bool is_current = self->namespaces.is_current;
    for (size_t i = 0; i < REPORTER_SOURCE_COUNT; i++)
        is_current &= self->sources[i].watch.is_current;
    return is_current;
}

static void judge_again(struct reporter *self) {
    self->have_namespaces_changed = false;
    self->judged_loads = self->configuration->loads;
    self->judged_day = today();
    self->judged_at = clock_steady();
    for (size_t i = 0; i < REPORTER_SOURCE_COUNT; i++)
        resource_watch_list_again(&self->sources[i].watch);
}

void reporter_tick(struct reporter *reporter) {
    if (!reporter->api || !reporter->namespaces.is_current)
        return;
    if (sees_everything(reporter))
        publisher_tick(&reporter->publisher);
    bool has_rested = !reporter->judged_at || clock_steady() - reporter->judged_at >= REPORTER_REJUDGE_SECONDS * SECOND;
    if (is_outdated(reporter) && has_rested && !is_busy_listing(reporter))
        judge_again(reporter);
}

bool reporter_start(struct reporter *reporter, struct event_base *loop, struct kube_api *api,
                    const struct configuration *configuration, struct error *err) {
    if (!reporter->is_enabled || !api)
        return true;
    reporter->api = api;
    reporter->configuration = configuration;
    for (size_t i = 0; i < REPORTER_SOURCE_COUNT; i++) {
        struct report_source *source = &reporter->sources[i];
        *source = (struct report_source){.reporter = reporter,
                                         .kind = workload_kind_find(resources[i].api_version, resources[i].kind),
                                         .api_version = resources[i].api_version};
        source->watch = (struct resource_watch){.group_path = resources[i].group_path,
                                                .resource = resources[i].resource,
                                                .selector = resources[i].selector,
                                                .is_optional = resources[i].is_optional,
                                                .on_event = on_object,
                                                .context = source};
        /* The first list waits for the namespaces, without which it would miss most findings. */
        if (!resource_watch_prepare(&source->watch, loop, api, err))
            return false;
    }
    reporter->namespaces = (struct resource_watch){.group_path = "/api/v1",
                                                   .resource = "namespaces",
                                                   .selector = ENABLED_LABEL,
                                                   .is_metadata_only = true,
                                                   .on_event = on_namespace,
                                                   .context = reporter};
    return resource_watch_start(&reporter->namespaces, loop, api, err) &&
           announcer_start(&reporter->announcer, loop, api, &reporter->book, err) &&
           publisher_start(&reporter->publisher, loop, api, &reporter->book, err);
}

static void append_open_findings(const struct casebook *book, struct buffer *out) {
    metrics_describe(out, "podprof_open_findings", "gauge", "Findings of the workloads that exist now.");
    for (size_t first = 0, end; first < book->count; first = end) {
        struct case_namespace namespace = open_case_namespace(book->cases[first]);
        unsigned count = 0;
        end = casebook_namespace(book, namespace.name).end;
        for (size_t i = first; i < end; i++)
            count += casebook_is_silent(book, i) ? 0 : book->cases[i]->count;
        metrics_value(out, "podprof_open_findings", METRIC_LABELS("namespace", namespace.name), count);
    }
}

void reporter_metrics(const struct reporter *reporter, struct buffer *out) {
    if (!reporter->api)
        return;
    bool is_current = sees_everything(reporter) && !reporter->publisher.is_failing;
    for (size_t i = 0; i < REPORTER_SOURCE_COUNT; i++)
        is_current &= !reporter->sources[i].lacks_room;
    metrics_single(out, "podprof_reports_current", "gauge", "Whether every finding is known and reported.", is_current);
    append_open_findings(&reporter->book, out);
    const char *name = "podprof_report_writes_total";
    metrics_describe(out, name, "counter", "Calls that post an Event or keep a PolicyReport.");
    metrics_value(out, name, METRIC_LABELS("kind", "Event", "outcome", "ok"), (double)reporter->announcer.posted);
    metrics_value(out, name, METRIC_LABELS("kind", "Event", "outcome", "failed"), (double)reporter->announcer.failed);
    metrics_value(out, name, METRIC_LABELS("kind", "PolicyReport", "outcome", "ok"),
                  (double)reporter->publisher.written);
    metrics_value(out, name, METRIC_LABELS("kind", "PolicyReport", "outcome", "failed"),
                  (double)reporter->publisher.failed);
}

void reporter_release(struct reporter *reporter) {
    announcer_release(&reporter->announcer);
    publisher_release(&reporter->publisher);
    resource_watch_stop(&reporter->namespaces);
    for (size_t i = 0; i < REPORTER_SOURCE_COUNT; i++)
        resource_watch_stop(&reporter->sources[i].watch);
    table_release(&reporter->enabled_namespaces);
    table_release(&reporter->listed_namespaces);
    casebook_release(&reporter->book);
    free(reporter->excluded.items);
}
