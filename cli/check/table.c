/* For people: a row for each container that is opted in, with its reasons under it. */
#include "cli/check/report.h"

static void add_notes(struct columns *notes, const struct verdict *verdict) {
    char place[512];
    snprintf(place, sizeof place, "%.63s %.63s/%.200s, container %.63s:", verdict->kind, verdict->namespace,
             verdict->name, verdict->container);
    columns_add_row(notes, WORDS(place));
    for (const char *text = NULL; (text = remarks_next(&verdict->notes, text));)
        columns_add_note(notes, text);
}

static void add(struct report *report, const struct verdict *verdict) {
    if (verdict->is_left_out)
        return;
    if (!report->table.cells.length)
        columns_add_row(&report->table,
                        WORDS("KIND", "NAMESPACE", "NAME", "CONTAINER", "SERVICE", "VERSION", "VERDICT"));
    columns_add_row(&report->table, WORDS(verdict->kind, verdict->namespace, verdict->name, verdict->container,
                                          verdict->service, verdict->version, verdict->word));
    for (const struct reason *reason = verdict->reasons; reason < verdict->reasons + verdict->reason_count; reason++) {
        if (reason->is_about_pod) /* it is in the log */
            continue;
        AUTO(buffer_release) struct buffer line = {0};
        if (reason->topic)
            buffer_printf(&line, "%s:%d: ", verdict->file, reason->line);
        report->table.cells.failed |= !buffer_append_text(&line, reason->text);
        columns_add_note(&report->table, buffer_text(&line));
    }
    if (verdict->notes.count)
        add_notes(&report->notes, verdict);
}

static void finish(const struct report *report, struct buffer *out) {
    columns_append(&report->table, out);
    if (report->notes.cells.length)
        buffer_append_text(out, "\n");
    columns_append(&report->notes, out);
    if (report->left_out)
        buffer_printf(out, "%zu %s not opted in%s.\n", report->left_out,
                      report->left_out == 1 ? "container is" : "containers are",
                      report->is_all_enabled ? "" : "; --all judges those too");
}

const struct report_format table_report = {"table", add, finish};
