/* JUnit's XML, for a CI system's page of tests: a case for each container, which fails if it is denied. */
#include "cli/check/report.h"
#include "common/utf8.h"

/* XML 1.0 has no way to write most control characters, U+FFFE or U+FFFF. */
static void append_xml(struct buffer *out, const char *text) {
    size_t start = out->length;
    for (const char *at = text; *at; at++) {
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            buffer_append_text(out, "?");
            at += 2;
        } else if (strchr("<>&\"", *at)) {
            buffer_printf(out, "&#%d;", *at);
        } else {
            buffer_append(out, (unsigned char)*at < ' ' ? " " : at, 1);
        }
    }
    if (out->length > start)
        utf8_mend(out->data + start, out->length - start);
}

/* Its value is `parts`, joined. */
static void append_attribute(struct buffer *out, const char *name, const char *const *parts) {
    buffer_printf(out, " %s=\"", name);
    for (; *parts; parts++)
        append_xml(out, *parts);
    buffer_append_text(out, "\"");
}

static void append_reasons(struct buffer *out, const struct verdict *verdict) {
    for (size_t i = 0; i < verdict->reason_count; i++) {
        append_xml(out, verdict->file);
        buffer_printf(out, ":%d: ", verdict->reasons[i].line);
        append_xml(out, verdict->reasons[i].text);
        buffer_append_text(out, "\n");
    }
}

static void add(struct report *report, const struct verdict *verdict) {
    struct buffer *out = &report->body;
    const char *first = verdict->reason_count ? verdict->reasons[0].text : "";
    buffer_append_text(out, "    <testcase");
    append_attribute(out, "classname", WORDS(verdict->namespace));
    append_attribute(
        out, "name",
        WORDS(verdict->kind, " ", verdict->name, *verdict->container ? ", container " : "", verdict->container));
    append_attribute(out, "file", WORDS(verdict->file));
    buffer_printf(out, " line=\"%d\" time=\"0\">", verdict->line);
    if (text_is(verdict->word, "denied")) {
        buffer_append_text(out, "<failure type=\"denied\"");
        append_attribute(out, "message", WORDS(first));
        buffer_append_text(out, ">");
        append_reasons(out, verdict);
        buffer_append_text(out, "</failure></testcase>\n");
        return;
    }
    if (text_is(verdict->word, "skipped")) {
        buffer_append_text(out, "<skipped");
        append_attribute(out, "message", WORDS(first));
        buffer_append_text(out, "/>");
    }
    if (verdict->reason_count) {
        buffer_append_text(out, "<system-out>");
        append_reasons(out, verdict);
        buffer_append_text(out, "</system-out>");
    }
    buffer_append_text(out, "</testcase>\n");
}

static void finish(const struct report *report, struct buffer *out) {
    char counts[128];
    snprintf(counts, sizeof counts, "name=\"podprof\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" time=\"0\"",
             report->count, report->denied);
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s skipped=\"%zu\">\n"
                  "%s  </testsuite>\n</testsuites>\n",
                  counts, counts, report->skipped, buffer_text(&report->body));
}

const struct report_format junit_report = {"junit", add, finish};
