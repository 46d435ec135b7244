#include "cli/audit/sidecar_log.h"

#include "cli/profiles/times.h"
#include "common/clock.h"
#include "contract/pod.h"
#include "contract/standing.h"
#include "webhook/decisions/text/words.h"

#define STANDING_STALE_AFTER (STANDING_REPEAT_SECONDS * SECOND * 3 / 2)

struct judged {
    enum delivery delivery;
    const char *container; /* that the reason is about, or NULL */
    const char *reason;
};

static const char *message_of(const cJSON *line) {
    return json_text(line, "message", "");
}

static bool is_start(const cJSON *line) {
    return text_starts_with(message_of(line), SIDECAR_PROGRAM " ") && strstr(message_of(line), " sends to ");
}

/* The lines of the present worker, as far back as the log goes. */
static cJSON *parse_lines(const char *log) {
    cJSON *lines = cJSON_CreateArray();
    for (size_t length; lines && (length = text_length_through(log, '\n')); log += length) {
        cJSON *line = json_parse(log, length, &(struct error){0});
        while (is_start(line) && lines->child)
            cJSON_DeleteItemFromArray(lines, 0);
        cJSON_AddItemToArray(lines, line);
    }
    return lines;
}

/* What the supervisor says when there is no worker to speak, or a worker when it cannot begin. */
static const cJSON *find_breakdown(const cJSON *lines) {
    const cJSON *line;
    cJSON_ArrayForEach (line, lines)
        for (const char *const *start = WORDS("Nothing is profiled", "the worker was killed", "the worker exited");
             *start; start++)
            if (text_starts_with(message_of(line), *start))
                return line;
    return NULL;
}

static struct judged take_standing(const cJSON *line, int64_t now) {
    const char *word = json_text(line, STANDING_FIELD, "");
    int64_t time;
    if (times_parse(json_text(line, "time", ""), &time) && now - time > STANDING_STALE_AFTER)
        return (struct judged){DELIVERY_UNKNOWN, NULL,
                               "its sidecar has missed its hourly line in the log; ask podprof doctor"};
    if (text_is(word, standing_name(STANDING_DELIVERING)))
        return (struct judged){.delivery = DELIVERY_YES};
    if (text_is(word, standing_name(STANDING_WAITING)))
        return (struct judged){DELIVERY_UNPROVEN, NULL,
                               "nothing is in the way, but no replica is known to have had a turn yet"};
    return (struct judged){text_is(word, standing_name(STANDING_STOPPED)) ? DELIVERY_NO : DELIVERY_UNKNOWN, NULL,
                           message_of(line)};
}

/* ---- A sidecar that logs no standing. These go by the words that such sidecars were released with ---- */

/* The back end's causes take each other's place with no line that says so. These come and go on their own. */
static const char *const lone_causes[] = {"storage", "queue-full", "low-memory", NULL};

static const char *replay_obstacles(const cJSON *lines) {
    const char *pause = NULL, *causes[COUNT_OF(lone_causes)] = {0}; /* the back end's, then the lone ones */
    const cJSON *line;
    cJSON_ArrayForEach (line, lines) {
        const char *arisen = json_text(line, "cause", NULL), *cause = arisen ?: json_text(line, "resolved", NULL);
        if (cause)
            causes[1 + words_find(lone_causes, span_of(cause))] = arisen ? message_of(line) : NULL;
        else if (text_starts_with(message_of(line), "Sampling is paused"))
            pause = "Sampling is paused; podprof resume starts it again.";
        else if (text_starts_with(message_of(line), "Sampling is resumed"))
            pause = NULL;
    }
    for (size_t i = 0; !pause && i < COUNT_OF(causes); i++)
        if (causes[i])
            return causes[i];
    return pause;
}

static struct judged replay_container(const cJSON *lines, const char *name) {
    bool is_sampled = false;
    const char *problem = NULL;
    struct judged coverage = {.delivery = DELIVERY_UNPROVEN};
    const cJSON *line;
    cJSON_ArrayForEach (line, lines) {
        const char *message = message_of(line);
        if (!text_is(json_text(line, "container", NULL), name))
            continue;
        if (text_is(json_text(line, "fuse", NULL), "blown"))
            return (struct judged){DELIVERY_NO, name, message};
        if (text_starts_with(message, "Profiling ")) {
            is_sampled = true;
        } else if (text_starts_with(message, "The container's problems are gone")) {
            problem = NULL;
            coverage.delivery = DELIVERY_UNPROVEN;
        } else if (text_starts_with(message, "no agent samples the main program")) {
            coverage = (struct judged){DELIVERY_NO, name, message};
        } else if (strstr(message, "% of the CPU time is not profiled")) { /* its end is not always logged */
            coverage = (struct judged){DELIVERY_UNKNOWN, name, message};
        } else {
            problem = message;
        }
    }
    if (is_sampled)
        return coverage;
    return (struct judged){problem ? DELIVERY_NO : DELIVERY_UNKNOWN, name,
                           problem ?: "it has no process to sample yet"};
}

static struct judged replay(const cJSON *lines, const cJSON *containers) {
    const char *obstacle = replay_obstacles(lines);
    if (obstacle)
        return (struct judged){DELIVERY_NO, NULL, obstacle};
    if (!lines || !is_start(lines->child))
        return (struct judged){DELIVERY_UNKNOWN, NULL,
                               "its sidecar's log does not reach back to its start; ask podprof doctor"};
    struct judged result = {DELIVERY_UNPROVEN, NULL,
                            "its log shows no fault, but this sidecar is too old to log deliveries; restart it, or ask "
                            "podprof doctor"};
    const cJSON *container;
    cJSON_ArrayForEach (container, containers) {
        struct judged one = replay_container(lines, json_text(container, "name", ""));
        if (one.delivery != DELIVERY_UNPROVEN && result.delivery != DELIVERY_NO)
            result = one;
    }
    return result;
}

static struct judged judge_lines(const cJSON *lines, const cJSON *containers, int64_t now) {
    const cJSON *breakdown = find_breakdown(lines), *line, *standing = NULL;
    if (breakdown)
        return (struct judged){DELIVERY_NO, NULL, message_of(breakdown)};
    cJSON_ArrayForEach (line, lines)
        if (json_get(line, STANDING_FIELD))
            standing = line;
    return standing ? take_standing(standing, now) : replay(lines, containers);
}

enum delivery sidecar_log_judge(const char *log, const cJSON *containers, int64_t now, struct buffer *reason) {
    AUTO(release_json) cJSON *lines = parse_lines(log);
    struct judged judged = judge_lines(lines, containers, now);
    if (judged.container)
        buffer_printf(reason, "Container %s: ", judged.container);
    buffer_append_text(reason, judged.reason ?: "");
    return judged.delivery;
}
