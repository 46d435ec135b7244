#include "cli/check/verdicts.h"

#include "webhook/decisions/offline/foreign_templates.h"

const char *const level_names[] = {"note", "warning", "error"};

struct walk {
    const struct manifest *manifest;
    const char *default_namespace;
    verdict_visitor *visit;
    void *context;
    size_t count;
};

static void begin(struct verdict *verdict, struct walk *walk, const cJSON *container) {
    const struct manifest *manifest = walk->manifest;
    const cJSON *metadata = json_get(manifest->object, "metadata");
    const struct subject *subject = &manifest->subject;
    *verdict = (struct verdict){
        .kind = json_text(manifest->object, "kind", ""),
        .namespace = subject->kind ? subject->namespace : json_text(metadata, "namespace", walk->default_namespace),
        .name = subject->kind ? subject_display_name(subject)
                              : json_text(metadata, "name", json_text(metadata, "generateName", "")),
        .container = yaml_scalar_text(json_get(container, "name")) ?: "",
        .service = "",
        .version = "",
        .word = "skipped",
        .file = manifest->file,
        .line = manifest_line(manifest, container, NULL),
        .is_first = walk->count++ == 0};
}

static struct reason *add_reason(struct verdict *verdict, const char *text, const char *topic, enum level level) {
    struct reason *reason = &verdict->reasons[verdict->reason_count++];
    *reason = (struct reason){.text = text, .topic = topic, .level = level, .line = verdict->line};
    return reason;
}

static struct reason *add_remark(struct verdict *verdict, const char *remark, const char *topic, enum level level) {
    struct remark_source source = remark_source(remark);
    struct reason *reason = add_reason(verdict, remark, source.topic ?: topic, level);
    reason->line = source.line ?: reason->line;
    return reason;
}

static void finish(struct verdict *verdict, const struct walk *walk) {
    if (verdict->reason_count)
        verdict->line = verdict->reasons[0].line;
    for (const char *text = NULL; (text = remarks_next(&walk->manifest->plan.warnings, text));) {
        struct reason *reason = add_remark(verdict, text, TOPIC_SETUP, LEVEL_WARNING);
        reason->line = manifest_line(walk->manifest, NULL, text);
        reason->is_about_pod = true;
    }
    walk->visit(walk->context, verdict);
    remarks_release(&verdict->notes);
}

static void visit_unexamined(struct walk *walk, const cJSON *container) {
    const struct plan *plan = &walk->manifest->plan;
    struct verdict verdict;
    begin(&verdict, walk, container);
    verdict.is_left_out = !plan->is_opted_in;
    if (plan->skipped)
        add_reason(&verdict, plan->skipped, TOPIC_NOT_PROFILED, LEVEL_WARNING);
    else
        add_reason(&verdict, "not opted in; set the annotation podprof.dev/enabled: \"true\"", NULL, LEVEL_NOTE);
    finish(&verdict, walk);
}

/* The verdict is the version policy's. Whether a program is reached also depends on how it starts. */
static void note_launch(const struct container_plan *container, struct remarks *notes) {
    const struct launch *launch = &container->launch;
    if (launch->needs_entrypoint)
        remarks_add(notes, "not known offline: the image's entrypoint. A Go or static program is profiled only if the "
                           "webhook can look it up, or if you set command");
    else if (launch->launcher_reason.count && !container->pprof_port)
        remarks_add(notes, "no launcher, which a Go or static program needs: %s",
                    remarks_next(&launch->launcher_reason, NULL));
    if (launch->needs_preload)
        remarks_add(notes, "not known offline: whether the image sets LD_PRELOAD. That is kept only if the webhook can "
                           "look it up, or if you repeat it in env");
}

static void add_judgement(struct verdict *verdict, const struct judgement *judgement, bool is_denied) {
    verdict->service = judgement->service;
    verdict->version = judgement->version;
    for (const char *text = NULL; (text = remarks_next(&judgement->findings, text));)
        add_remark(verdict, text, NULL,
                   is_denied                             ? LEVEL_ERROR
                   : judgement->rule->mode == MODE_AUDIT ? LEVEL_NOTE
                                                         : LEVEL_WARNING);
    for (const char *text = NULL; (text = remarks_next(&judgement->notices, text));)
        add_remark(verdict, text, NULL, text_is(remark_source(text).topic, TOPIC_RULE) ? LEVEL_NOTE : LEVEL_WARNING);
}

static void visit_planned(struct walk *walk, const struct container_plan *container) {
    const struct plan *plan = &walk->manifest->plan;
    const struct change change = manifest_change(walk->manifest);
    bool is_denied = denial_applies(&change, container);
    struct verdict verdict;
    begin(&verdict, walk, container->container);
    verdict.word = is_denied ? "denied" : container_plan_verdict(container);
    add_judgement(&verdict, &container->judgement, is_denied);
    bool is_on_purpose = container->is_quiet && !plan->skipped;
    const char *topic = container->treatment == TREAT_SKIP ? TOPIC_NOT_PROFILED : TOPIC_SETUP;
    for (const char *text = NULL; (text = remarks_next(&container->notes, text));)
        add_remark(&verdict, text, is_on_purpose ? NULL : topic,
                   plan->skipped || container_plan_warns_of(container, text) ? LEVEL_WARNING : LEVEL_NOTE);
    if (!is_denied)
        note_launch(container, &verdict.notes);
    finish(&verdict, walk);
}

static void visit_foreign(void *context, const char *path, const cJSON *container) {
    struct verdict verdict;
    begin(&verdict, context, container);
    AUTO(remarks_release) struct remarks why = {0};
    remarks_add(&why,
                "not judged: %s is a pod template in a kind that podprof does not know; the webhook judges its pods, "
                "if they have podprof.dev/enabled or their namespace is opted in",
                path);
    add_reason(&verdict, buffer_text(&why.text), TOPIC_NOT_JUDGED, LEVEL_NOTE);
    finish(&verdict, context);
}

void verdicts_visit(const struct manifest *manifest, const char *default_namespace, verdict_visitor *visit,
                    void *context) {
    struct walk walk = {manifest, default_namespace, visit, context, 0};
    if (!manifest->subject.kind) {
        foreign_templates_visit(manifest->object, visit_foreign, &walk);
        return;
    }
    const struct plan *plan = &manifest->plan;
    bool has_own_containers = plan->count && !plan->containers[0].is_foreign_sidecar; /* those come first */
    const cJSON *containers = has_own_containers ? NULL : json_get(manifest->subject.spec, "containers"), *container;
    cJSON_ArrayForEach (container, containers)
        visit_unexamined(&walk, container);
    if (!has_own_containers && !walk.count)
        visit_unexamined(&walk, NULL);
    for (size_t i = 0; i < plan->count; i++)
        visit_planned(&walk, &plan->containers[i]);
}
