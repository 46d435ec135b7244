/* For scripts: an array with an object for each container, each on a line of its own, for grep. */
#include "cli/check/report.h"

static void write_findings(struct json_writer *json, const struct verdict *verdict) {
    json_begin_array(json, "findings");
    for (const struct reason *reason = verdict->reasons; reason < verdict->reasons + verdict->reason_count; reason++) {
        if (!reason->topic)
            continue;
        json_begin_object(json, NULL);
        json_write_text(json, "rule", reason->topic);
        json_write_text(json, "level", level_names[reason->level]);
        json_write_integer(json, "line", reason->line);
        json_write_text(json, "message", reason->text);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add(struct report *report, const struct verdict *verdict) {
    buffer_append_text(&report->body, report->count ? ",\n  " : "\n  ");
    struct json_writer json = {.out = &report->body};
    json_begin_object(&json, NULL);
    json_write_text(&json, "kind", verdict->kind);
    json_write_text(&json, "namespace", verdict->namespace);
    json_write_text(&json, "name", verdict->name);
    json_write_text(&json, "container", verdict->container);
    json_write_text(&json, "service", verdict->service);
    json_write_text(&json, "version", verdict->version);
    json_write_text(&json, "verdict", verdict->word);
    json_begin_array(&json, "reasons");
    for (size_t i = 0; i < verdict->reason_count; i++)
        json_write_text(&json, NULL, verdict->reasons[i].text);
    json_end_array(&json);
    if (verdict->notes.count) {
        json_begin_array(&json, "notes");
        remarks_write_items(&json, &verdict->notes);
        json_end_array(&json);
    }
    json_write_text(&json, "file", verdict->file);
    json_write_integer(&json, "line", verdict->line);
    write_findings(&json, verdict);
    json_end_object(&json);
}

static void finish(const struct report *report, struct buffer *out) {
    buffer_printf(out, "[%s%s]\n", buffer_text(&report->body), report->count ? "\n" : "");
}

const struct report_format json_report = {"json", add, finish};
