/* podprof check: the version policy's verdict on manifests, with no cluster. */
#include "cli/columns.h"
#include "cli/commands.h"
#include "cli/manifest_input.h"
#include "cli/output.h"
#include "common/log.h"
#include "webhook/decisions/admission/denial.h"
#include "webhook/decisions/offline/foreign_templates.h"

struct report {
    struct buffer json;
    struct columns table;
    struct columns notes; /* what a verdict does not settle; they follow the table */
    size_t rows, left_out, denied;
};

struct row {
    const char *container, *service, *version, *verdict;
    struct remarks reasons, notes;
};

/* Each row is a line of its own, for grep. */
static void append_json_row(struct buffer *out, const char *const *values, const struct row *row,
                            const struct remarks *warnings) {
    const char *const *keys = WORDS("kind", "namespace", "name", "container", "service", "version", "verdict");
    buffer_append_text(out, out->length ? ",\n  " : "\n  ");
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    for (size_t i = 0; keys[i]; i++)
        json_write_text(&json, keys[i], values[i]);
    json_begin_array(&json, "reasons");
    remarks_write_items(&json, &row->reasons);
    remarks_write_items(&json, warnings);
    json_end_array(&json);
    if (row->notes.count) {
        json_begin_array(&json, "notes");
        remarks_write_items(&json, &row->notes);
        json_end_array(&json);
    }
    json_end_object(&json);
}

static void add_table_row(struct report *report, const char *const *values, const struct row *row) {
    if (report->rows++ == 0)
        columns_add_row(&report->table,
                        WORDS("KIND", "NAMESPACE", "NAME", "CONTAINER", "SERVICE", "VERSION", "VERDICT"));
    columns_add_row(&report->table, values);
    for (const char *text = NULL; (text = remarks_next(&row->reasons, text));)
        columns_add_note(&report->table, text);
    if (!row->notes.count)
        return;
    char place[512];
    snprintf(place, sizeof place, "%.63s %.63s/%.200s, container %.63s:", values[0], values[1], values[2],
             row->container);
    columns_add_row(&report->notes, WORDS(place));
    for (const char *text = NULL; (text = remarks_next(&row->notes, text));)
        columns_add_note(&report->notes, text);
}

static void add_row(struct report *report, const struct decision *decision, const struct row *row) {
    const struct subject *subject = &decision->subject;
    const char *const *values = WORDS(subject->kind->name, subject->namespace, subject_display_name(subject),
                                      row->container, row->service, row->version, row->verdict);
    append_json_row(&report->json, values, row, &decision->plan.warnings);
    if (!decision->plan.is_opted_in && !*row->service) {
        report->left_out++;
        return;
    }
    add_table_row(report, values, row);
}

/* Every container of a pod that was not looked into. */
static void add_skipped_pod(struct report *report, const struct decision *decision) {
    struct row row = {.container = "", .service = "", .version = "", .verdict = "skipped"};
    remarks_add(&row.reasons, "%s",
                decision->plan.skipped ?: "not opted in; set the annotation podprof.dev/enabled: \"true\"");
    const cJSON *containers = json_get(decision->subject.spec, "containers"), *container;
    cJSON_ArrayForEach (container, containers) {
        row.container = yaml_scalar_text(json_get(container, "name")) ?: "";
        add_row(report, decision, &row);
    }
    if (!containers || !containers->child)
        add_row(report, decision, &row);
    remarks_release(&row.reasons);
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

static void add_decision(struct report *report, const struct decision *decision) {
    const struct plan *plan = &decision->plan;
    bool has_own_containers = plan->count && !plan->containers[0].is_foreign_sidecar; /* those come first */
    if (!has_own_containers)
        add_skipped_pod(report, decision);
    for (size_t i = 0; i < plan->count; i++) {
        const struct container_plan *container = &plan->containers[i];
        bool is_denied = denial_applies(&(struct change){.subject = &decision->subject, .plan = plan}, container);
        struct row row = {.container = container->name,
                          .service = container->judgement.service,
                          .version = container->judgement.version,
                          .verdict = is_denied ? "denied" : container_plan_verdict(container)};
        remarks_add_all(&row.reasons, &container->judgement.findings);
        remarks_add_all(&row.reasons, &container->notes);
        if (!is_denied)
            note_launch(container, &row.notes);
        add_row(report, decision, &row);
        remarks_release(&row.reasons);
        remarks_release(&row.notes);
        report->denied += is_denied;
    }
}

struct foreign_object {
    struct report *report;
    const cJSON *object;
    const char *default_namespace;
};

static void add_foreign_container(void *context, const char *path, const cJSON *container) {
    const struct foreign_object *foreign = context;
    const cJSON *metadata = json_get(foreign->object, "metadata");
    const char *const *values =
        WORDS(json_text(foreign->object, "kind", ""), json_text(metadata, "namespace", foreign->default_namespace),
              json_text(metadata, "name", json_text(metadata, "generateName", "")), json_text(container, "name", ""),
              "", "", "skipped");
    struct row row = {0};
    remarks_add(&row.reasons,
                "not judged: %s is a pod template in a kind that podprof does not know; the webhook judges its pods, "
                "if they have podprof.dev/enabled or their namespace is opted in",
                path);
    append_json_row(&foreign->report->json, values, &row, &(struct remarks){0});
    add_table_row(foreign->report, values, &row);
    remarks_release(&row.reasons);
}

static bool check_all(struct manifest_input *input, struct report *report, struct error *err) {
    for (size_t i = 0; i < input->manifests.count; i++) {
        struct decision decision = {0};
        bool is_decided = manifests_decide(&input->manifests, i, input->policy, input->settings, &decision, err);
        if (is_decided && decision.subject.kind)
            add_decision(report, &decision);
        const cJSON *object = input->manifests.items[i].object;
        if (is_decided && !decision.subject.kind)
            foreign_templates_visit(object, add_foreign_container,
                                    &(struct foreign_object){report, object, input->manifests.default_namespace});
        for (const char *text = NULL; (text = remarks_next(&decision.plan.warnings, text));)
            manifest_input_warn(&input->manifests.items[i], &decision.subject, text);
        plan_release(&decision.plan);
        if (!is_decided)
            return false;
    }
    return true;
}

static void append_table(const struct report *report, bool is_all_enabled, struct buffer *out) {
    columns_append(&report->table, out);
    if (report->notes.cells.length)
        buffer_append_text(out, "\n");
    columns_append(&report->notes, out);
    if (report->left_out)
        buffer_printf(out, "%zu %s not opted in%s.\n", report->left_out,
                      report->left_out == 1 ? "container is" : "containers are",
                      is_all_enabled ? "" : "; --all judges those too");
}

static void release_report(struct report *report) {
    buffer_release(&report->json);
    columns_release(&report->table);
    columns_release(&report->notes);
}

int command_check(int argc, char **argv) {
    AUTO(manifest_input_release) struct manifest_input input = {0};
    const char *format = "table";
    const struct usage usage = {.command = "podprof check",
                                .synopsis = "-f PATH... [options]",
                                .summary = "Shows the service, version and verdict that the webhook would give each "
                                           "container.\nExits with 1 if any is denied.",
                                .options =
                                    (struct option_spec[]){MANIFEST_OPTIONS(&input),
                                                           {"output", "FORMAT", "table or json", 'o', .text = &format},
                                                           {0}},
                                .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    if (!text_is(format, "table") && !text_is(format, "json"))
        options_refuse(&usage, "--output takes table or json, not \"%s\"", format);

    AUTO(release_report) struct report report = {0};
    struct error err;
    if (!manifest_input_load(&input, &usage, argv + first, &err) || !check_all(&input, &report, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    AUTO(buffer_release) struct buffer out = {.failed = report.json.failed};
    if (text_is(format, "json"))
        buffer_printf(&out, "[%s%s]\n", buffer_text(&report.json), report.json.length ? "\n" : "");
    else
        append_table(&report, input.manifests.is_all_enabled, &out);
    if (!report.json.length)
        log_warning("the input holds no pod or workload");
    return output_result(&out, report.denied > 0);
}
