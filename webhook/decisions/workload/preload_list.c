#include "webhook/decisions/workload/preload_list.h"

#include "contract/pod.h"
#include "contract/preload_list.h"
#include "webhook/decisions/text/words.h"

static struct span first_library(const char *at) {
    at += strspn(at, ": ");
    return (struct span){at, strcspn(at, ": ")};
}

static struct span next_library(struct span library) {
    return first_library(library.at + library.length);
}

static bool lists(const char *libraries, struct span wanted) {
    for (struct span library = first_library(libraries); library.length; library = next_library(library))
        if (library.length == wanted.length && memcmp(library.at, wanted.at, wanted.length) == 0)
            return true;
    return false;
}

bool preload_list_is_empty(const char *libraries) {
    return !first_library(libraries).length;
}

bool preload_list_has(const char *libraries, const char *library) {
    return lists(libraries, span_of(library));
}

bool preload_list_is_within(const char *libraries, const char *others) {
    for (struct span library = first_library(libraries); library.length; library = next_library(library))
        if (!lists(others, library))
            return false;
    return true;
}

void preload_list_append_without(struct buffer *out, const char *libraries, const char *unwanted) {
    for (struct span library = first_library(libraries); library.length; library = next_library(library))
        if (!lists(unwanted, library))
            buffer_printf(out, "%s%.*s", out->length ? ":" : "", SPAN_ARGS(library));
}

/* In the place that preload_list_add gives it, but always between colons. */
void preload_list_append_with_agent(struct buffer *out, const char *libraries, const char *agent) {
    struct span rest = first_library(libraries);
    const char *ahead = rest.at;
    size_t ahead_length = 0;
    for (; rest.length && preload_list_is_sanitizer(rest.at); rest = next_library(rest))
        ahead_length = (size_t)(rest.at + rest.length - ahead);
    if (ahead_length)
        buffer_printf(out, "%.*s:", (int)ahead_length, ahead);
    buffer_append_text(out, agent);
    if (rest.length)
        buffer_printf(out, ":%s", rest.at);
}

void preload_list_append_exchanged(struct buffer *out, const char *libraries, const char *old, const char *new) {
    AUTO(buffer_release) struct buffer others = {0};
    AUTO(buffer_release) struct buffer all = {0};
    preload_list_append_without(&others, libraries, old);
    preload_list_append_without(&all, new, AGENT_LIBRARY);
    preload_list_append_without(&all, buffer_text(&others), AGENT_LIBRARY);
    preload_list_append_with_agent(out, buffer_text(&all), AGENT_LIBRARY);
    out->failed |= others.failed || all.failed;
}
