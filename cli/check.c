/* podprof check: the version policy's verdict on manifests, with no cluster. */
#include "cli/check/report.h"
#include "cli/commands.h"
#include "cli/manifest_input.h"
#include "cli/output.h"
#include "common/log.h"

struct check {
    const struct report_format *format;
    const struct manifests *manifests;
    struct report report;
};

static const struct report_format *find_format(const char *name) {
    static const struct report_format *const formats[] = {&table_report, &json_report, &sarif_report, &junit_report,
                                                          NULL};
    const struct report_format *const *format = formats;
    while (*format && !text_is((*format)->name, name))
        format++;
    return *format;
}

static void add_verdict(void *context, const struct verdict *verdict) {
    struct check *check = context;
    struct report *report = &check->report;
    check->format->add(report, verdict);
    report->count++;
    report->denied += text_is(verdict->word, "denied");
    report->skipped += text_is(verdict->word, "skipped");
    report->left_out += verdict->is_left_out;
}

static bool check_one(void *context, struct manifest *manifest, UNUSED struct error *err) {
    struct check *check = context;
    verdicts_visit(manifest, check->manifests->default_namespace, add_verdict, check);
    for (const char *text = NULL; (text = remarks_next(&manifest->plan.warnings, text));)
        manifest_input_warn(manifest, manifest_line(manifest, NULL, text), text);
    return true;
}

static void release_check(struct check *check) {
    buffer_release(&check->report.body);
    columns_release(&check->report.table);
    columns_release(&check->report.notes);
}

int command_check(int argc, char **argv) {
    AUTO(manifest_input_release) struct manifest_input input = {0};
    const char *format = "table";
    const struct usage usage = {
        .command = "podprof check",
        .synopsis = "-f PATH... [options]",
        .summary = "Shows the service, version and verdict that the webhook would give each "
                   "container.\nExits with 1 if any is denied.",
        .options = (struct option_spec[]){MANIFEST_OPTIONS(&input),
                                          {"output", "FORMAT", "table, json, sarif or junit", 'o', .text = &format},
                                          {0}},
        .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    AUTO(release_check)
    struct check check = {find_format(format), &input.manifests, {.is_all_enabled = input.manifests.is_all_enabled}};
    if (!check.format)
        options_refuse(&usage, "--output takes table, json, sarif or junit, not \"%s\"", format);

    struct error err;
    if (!manifest_input_load(&input, &usage, argv + first, &err) ||
        !manifests_visit(&input.manifests, check_one, &check, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    AUTO(buffer_release) struct buffer out = {.failed = check.report.body.failed};
    check.format->finish(&check.report, &out);
    if (!check.report.count)
        log_warning("the input holds no pod or workload");
    return output_result(&out, check.report.denied > 0);
}
