#include "sidecar/profiling/coverage/verdict.h"

#include "contract/pod.h"

#define NO_AGENT_IN_POD                                                                                                \
    "Unless another problem says why, it has " DISABLE_VARIABLE " or is static. " CURE_FOR_STATIC_PROGRAMS
#define NO_AGENT_IN_RUN                                                                                                \
    "Unless another message says why, it has " DISABLE_VARIABLE ", or a program with no agent started it"

static const char *why_no_agent(bool has_declined, bool is_run) {
    if (has_declined)
        return is_run ? "Another message says why" : "Another problem says why";
    return is_run ? NO_AGENT_IN_RUN : NO_AGENT_IN_POD;
}

static double rounded(double number) {
    return (double)(int64_t)(number * 1000 + 0.5) / 1000;
}

static double share_of(const struct shortfall *shortfall, double seconds) {
    return shortfall->total > 0 ? rounded(seconds / shortfall->total) : 0;
}

static void explain_shortfall(const struct shortfall *shortfall, bool is_run, struct buffer *out) {
    const struct shortfall_part *largest = shortfall->parts;
    buffer_printf(out, "%.0f%% of the CPU time is not profiled, chiefly ",
                  100 * share_of(shortfall, shortfall->missing));
    if (largest->missing < shortfall->unnamed)
        buffer_append_text(out, "that of processes which were too short-lived or too many to name. Starting a program "
                                "takes time that no sample can catch, and a static one may end before it is reached; "
                                "do the work in fewer processes to see it");
    else if (largest->has_agent && !largest->has_declined)
        buffer_printf(out,
                      "that of %s, which has the agent but gave too few samples. Unless another problem says why, its "
                      "threads keep SIGURG blocked or were not made by pthread_create; leave that signal unblocked",
                      largest->name);
    else
        buffer_printf(out, "that of %s, which no agent samples. %s", largest->name,
                      why_no_agent(largest->has_declined, is_run));
}

static void add_processes(const struct shortfall *shortfall, cJSON *list) {
    for (size_t i = 0; i < shortfall->part_count; i++) {
        cJSON *process = cJSON_CreateObject();
        cJSON_AddStringToObject(process, "name", shortfall->parts[i].name);
        cJSON_AddNumberToObject(process, "share", share_of(shortfall, shortfall->parts[i].missing));
        cJSON_AddBoolToObject(process, "hasAgent", shortfall->parts[i].has_agent);
        if (!cJSON_AddItemToArray(list, process))
            cJSON_Delete(process);
    }
}

void verdict_describe_coverage(const struct verdict_on_coverage *verdict, bool is_run, cJSON *status, cJSON *problems) {
    if (verdict->basis == BASIS_NONE)
        return;
    const struct shortfall *shortfall = &verdict->shortfall;
    bool is_most = shortfall_is_most(shortfall, verdict->seconds), is_broken = is_most || *verdict->main_program;
    cJSON *report = cJSON_AddObjectToObject(status, "notProfiled");
    cJSON_AddNumberToObject(report, "share", share_of(shortfall, shortfall->missing));
    cJSON_AddNumberToObject(report, "cpuSeconds", rounded(shortfall->missing));
    cJSON_AddNumberToObject(report, "seconds", rounded(verdict->seconds));
    cJSON_AddStringToObject(report, "basis", verdict->basis == BASIS_WINDOW ? "window" : "lifetime");
    add_processes(shortfall, cJSON_AddArrayToObject(report, "processes"));
    cJSON_AddBoolToObject(report, "broken", is_broken);
    if (*verdict->main_program)
        cJSON_AddStringToObject(report, "mainProgram", verdict->main_program);

    AUTO(buffer_release) struct buffer message = {0};
    if (*verdict->main_program && !is_most)
        buffer_printf(&message, "no agent samples the main program, %s, or anything that it started. %s",
                      verdict->main_program, why_no_agent(verdict->main_has_declined, is_run));
    else if (shortfall->missing > 0)
        explain_shortfall(shortfall, is_run, &message);
    if (message.length)
        cJSON_AddStringToObject(report, "message", message.data);
    if (is_broken)
        cJSON_AddItemToArray(problems, cJSON_CreateString(buffer_text(&message)));
}
