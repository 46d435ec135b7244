#include "webhook/server/images/lookups.h"

#include "common/file.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/timer.h"
#include "webhook/decisions/text/words.h"
#include "webhook/registry/address.h"
#include "webhook/registry/documents.h"
#include "webhook/server/images/cache.h"
#include "webhook/server/images/fetch.h"

enum { CA_MAX_BYTES = 1 << 20, NAMESPACE_BYTES = 64, LOG_LINES_PER_MINUTE = 60 };

/* Who wants which image. */
struct question {
    struct image_location image;
    char namespace[NAMESPACE_BYTES];
    struct buffer pod_secrets; /* names, each with a space after it */
};

struct lookup {
    TAILQ_ENTRY(lookup) link;
    struct image_lookups *lookups;
    struct question question;
    struct cached_image *entry;
    struct image_fetch *fetch; /* NULL while it is queued */
    struct event *patience;    /* looks, when a review would have given up, whether the registry has answered at all */
    uint64_t number;
    int64_t began;
};

struct image_lookups {
    const struct lookup_settings *settings;
    struct http_client *client;
    struct keyring *keyring;
    struct image_cache cache;
    TAILQ_HEAD(, lookup) pending; /* the oldest first */
    struct event *dispatch;
    lookup_ended *ended;
    void *context;

    uint64_t last_number, outcomes[LOOKUP_OUTCOME_COUNT];
    struct latency latency;
    int64_t log_minute;
    unsigned log_lines;
};

static const struct image_facts no_reference = {.missing =
                                                    "the image's name is not one that a registry can be asked about"};
static const struct image_facts too_late = {.missing = IMAGE_CAME_TOO_LATE
                                            "; restart the pod "
                                            "when it does, or raise imageLookup.timeoutSeconds"};
static const struct image_facts too_busy = {
    .missing = "too many images were being looked up at once; restart the pod to ask again"};

static int64_t timeout_of(const struct image_lookups *lookups) {
    return (int64_t)(lookups->settings->timeout_seconds * SECOND);
}

/* ---- Keys ---- */

/* Besides images, the cache remembers two things of a registry, under keys of their own. */
enum topic {
    TOPIC_IMAGE,
    TOPIC_RATE_LIMIT, /* shared by those who share credentials */
    TOPIC_SILENCE,    /* for one namespace, so that none can make others stop waiting */
};

/* No part holds a line break. */
static bool write_key(const struct question *question, enum topic topic, struct buffer *key) {
    const struct image_location *image = &question->image;
    bool is_private = question->pod_secrets.length || topic == TOPIC_SILENCE;
    buffer_printf(key, "%d\n%s\n%s\n%s", topic, is_private ? question->namespace : "",
                  topic == TOPIC_SILENCE ? "" : buffer_text(&question->pod_secrets), image->registry);
    if (topic == TOPIC_IMAGE)
        buffer_printf(key, "\n%s\n%s", image->repository, image->reference);
    return !key->failed;
}

static struct cached_image *recall(struct image_lookups *lookups, const struct question *question, enum topic topic) {
    AUTO(buffer_release) struct buffer key = {0};
    return write_key(question, topic, &key) ? image_cache_find(&lookups->cache, key.data) : NULL;
}

static struct cached_image *add_entry(struct image_lookups *lookups, const struct question *question,
                                      enum topic topic) {
    AUTO(buffer_release) struct buffer key = {0};
    return write_key(question, topic, &key) ? image_cache_add(&lookups->cache, key.data) : NULL;
}

static void remember(struct lookup *lookup, enum topic topic, const struct lookup_verdict *verdict) {
    struct cached_image *entry = add_entry(lookup->lookups, &lookup->question, topic);
    if (entry)
        image_cache_record(&lookup->lookups->cache, entry, verdict, NULL, "", clock_steady());
}

static bool is_younger(const struct cached_image *entry, int64_t life, int64_t now) {
    return entry && entry->ended && now < entry->ended + life;
}

/* The entry that says so, while the registry's Retry-After lasts. */
static const struct cached_image *find_rate_limit(struct image_lookups *lookups, const struct question *question) {
    const struct cached_image *limit = recall(lookups, question, TOPIC_RATE_LIMIT);
    return limit && is_younger(limit, limit->verdict.retry_after, clock_steady()) ? limit : NULL;
}

/* ---- A lookup's life ---- */

static void free_lookup(struct lookup *lookup) {
    TAILQ_REMOVE(&lookup->lookups->pending, lookup, link);
    lookup->entry->lookup = NULL;
    image_fetch_free(lookup->fetch);
    timer_free(lookup->patience);
    buffer_release(&lookup->question.pod_secrets);
    free(lookup);
}

static void log_failure(const struct lookup *lookup, const struct fetch_result *result) {
    struct image_lookups *lookups = lookup->lookups;
    int64_t minute = clock_steady() / (60 * SECOND);
    lookups->log_lines = minute == lookups->log_minute ? lookups->log_lines + 1 : 1;
    lookups->log_minute = minute;
    const struct image_location *image = &lookup->question.image;
    if (lookups->log_lines <= LOG_LINES_PER_MINUTE)
        log_line(LOG_LEVEL_WARNING,
                 LOG_FIELDS("namespace", lookup->question.namespace, "outcome",
                            lookup_outcome_names[result->verdict.outcome], "detail", result->detail),
                 "cannot look up %s%c%s: %s", image->repository, image->is_digest ? '@' : ':', image->reference,
                 result->verdict.sentence);
}

static void conclude(struct lookup *lookup, struct fetch_result *result) {
    struct image_lookups *lookups = lookup->lookups;
    enum lookup_outcome outcome = result->verdict.outcome;
    int64_t now = clock_steady();
    image_cache_record(&lookups->cache, lookup->entry, &result->verdict,
                       outcome == LOOKUP_FOUND ? TAKE(result->platforms) : NULL, result->digest, now);
    lookups->outcomes[outcome]++;
    latency_observe(&lookups->latency, now - lookup->began);
    if (lookup->entry->failure.missing)
        log_failure(lookup, result);
    uint64_t number = lookup->number;
    free_lookup(lookup);
    lookups->ended(lookups->context, number);
}

static void note_silence(struct lookup *lookup) {
    remember(lookup, TOPIC_SILENCE, &(struct lookup_verdict){.outcome = LOOKUP_TIMEOUT});
}

static void on_fetched(void *context) {
    struct lookup *lookup = context;
    struct fetch_result *result = image_fetch_result(lookup->fetch);
    struct cached_image *silence = recall(lookup->lookups, &lookup->question, TOPIC_SILENCE);
    if (result->verdict.outcome == LOOKUP_TIMEOUT && !result->last_reply)
        note_silence(lookup);
    else if (result->verdict.outcome != LOOKUP_TIMEOUT && silence)
        silence->ended = 0;
    if (result->verdict.outcome == LOOKUP_RATE_LIMITED)
        remember(lookup, TOPIC_RATE_LIMIT, &result->verdict);
    timer_set(lookup->lookups->dispatch, 0);
    conclude(lookup, result);
}

static void on_patience_spent(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct lookup *lookup = context;
    if (!image_fetch_result(lookup->fetch)->last_reply)
        note_silence(lookup);
}

static bool start(struct lookup *lookup) {
    struct image_lookups *lookups = lookup->lookups;
    const struct question *question = &lookup->question;
    lookup->patience = evtimer_new(http_client_loop(lookups->client), on_patience_spent, lookup);
    if (!lookup->patience)
        return false;
    timer_set(lookup->patience, lookup->began + timeout_of(lookups) - clock_steady());
    lookup->fetch = image_fetch_start(&(struct fetch_order){.client = lookups->client,
                                                            .keyring = lookups->keyring,
                                                            .routes = &lookups->settings->routes,
                                                            .image = &question->image,
                                                            .namespace = question->namespace,
                                                            .pod_secrets = buffer_text(&question->pod_secrets),
                                                            .known_digest = lookup->entry->digest,
                                                            .deadline = lookup->began + LOOKUP_MAX_SECONDS * SECOND,
                                                            .done = on_fetched,
                                                            .context = lookup});
    return lookup->fetch;
}

/* ---- Turns ---- */

/* The lookups that have something in common with a question. */
enum crowd { CROWD_ALL, CROWD_NAMESPACE, CROWD_REGISTRY, CROWD_BOTH, CROWD_COUNT };

struct load {
    unsigned running[CROWD_COUNT], pending[CROWD_COUNT]; /* pending ones are running or queued */
};

/* Each share is less than the whole of which it is part, so that whoever fills one leaves room for the rest. */
static const struct load most = {
    .running = {[CROWD_ALL] = 48, [CROWD_NAMESPACE] = 12, [CROWD_REGISTRY] = 16, [CROWD_BOTH] = 8},
    .pending = {[CROWD_ALL] = 512, [CROWD_NAMESPACE] = 96, [CROWD_REGISTRY] = 256, [CROWD_BOTH] = 64},
};

static struct load measure_load(const struct image_lookups *lookups, const struct question *question) {
    struct load load = {0};
    const struct lookup *other;
    TAILQ_FOREACH (other, &lookups->pending, link) {
        bool has_namespace = text_is(other->question.namespace, question->namespace);
        bool has_registry = text_is(other->question.image.registry, question->image.registry);
        const bool belongs[CROWD_COUNT] = {true, has_namespace, has_registry, has_namespace && has_registry};
        for (enum crowd crowd = 0; crowd < CROWD_COUNT; crowd++) {
            load.pending[crowd] += belongs[crowd];
            load.running[crowd] += belongs[crowd] && other->fetch;
        }
    }
    return load;
}

static bool is_below(const unsigned *counts, const unsigned *limits) {
    for (enum crowd crowd = 0; crowd < CROWD_COUNT; crowd++)
        if (counts[crowd] >= limits[crowd])
            return false;
    return true;
}

static bool has_turn(const struct image_lookups *lookups, const struct question *question) {
    struct load load = measure_load(lookups, question);
    return is_below(load.running, most.running);
}

/* Runs after every new lookup and every end. A queued lookup is behind one that began before it, or soon after, so its
 * own deadline needs no timer. */
static void on_dispatch(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct image_lookups *lookups = context;
    for (struct lookup *lookup = TAILQ_FIRST(&lookups->pending), *next; lookup; lookup = next) {
        next = TAILQ_NEXT(lookup, link);
        if (lookup->fetch)
            continue;
        const struct question *question = &lookup->question;
        const struct cached_image *limit = find_rate_limit(lookups, question);
        bool is_spent = clock_steady() > lookup->began + (LOOKUP_MAX_SECONDS - 1) * SECOND;
        if (limit)
            conclude(lookup, &(struct fetch_result){.verdict = limit->verdict});
        else if (is_spent || (has_turn(lookups, question) && !start(lookup)))
            conclude(lookup,
                     &(struct fetch_result){.verdict = lookup_failure(&question->image, LOOKUP_TIMEOUT,
                                                                      "was not asked in time, behind other lookups")});
    }
    image_cache_trim(&lookups->cache);
}

/* Takes the question's secrets over. NULL if there is no room. */
static struct lookup *enqueue(struct image_lookups *lookups, struct question *question) {
    struct load load = measure_load(lookups, question);
    if (!is_below(load.pending, most.pending))
        return NULL;
    struct cached_image *entry = add_entry(lookups, question, TOPIC_IMAGE);
    if (!entry || !(entry->lookup = malloc(sizeof *entry->lookup)))
        return NULL;
    *entry->lookup = (struct lookup){.lookups = lookups,
                                     .question = *question,
                                     .entry = entry,
                                     .number = ++lookups->last_number,
                                     .began = clock_steady()};
    question->pod_secrets = (struct buffer){0};
    TAILQ_INSERT_TAIL(&lookups->pending, entry->lookup, link);
    timer_set(lookups->dispatch, 0);
    return entry->lookup;
}

/* A lookup that is stuck in one namespace's queue must not hold up another that wants the same image. */
static void lend_turn(struct lookup *lookup, const struct question *question) {
    if (lookup->fetch || text_is(lookup->question.namespace, question->namespace) ||
        !has_turn(lookup->lookups, question))
        return;
    memcpy(lookup->question.namespace, question->namespace, sizeof question->namespace);
    lookup->began = clock_steady();
    timer_set(lookup->lookups->dispatch, 0);
}

/* ---- Answers ---- */

static void list_pod_secrets(const cJSON *spec, struct buffer *names) {
    const cJSON *secrets = json_get(spec, "imagePullSecrets"), *secret;
    unsigned count = 0;
    cJSON_ArrayForEach (secret, secrets) {
        const char *name = json_text(secret, "name", "");
        if (count++ == LOOKUP_MAX_SECRETS)
            break;
        if (is_object_name(name))
            buffer_printf(names, "%s ", name);
    }
}

static enum image_naming naming_of(const struct image_location *image, const cJSON *container) {
    if (image->is_digest)
        return NAMED_BY_DIGEST;
    const char *usual_policy = text_is(image->reference, "latest") ? "Always" : "IfNotPresent";
    return text_is(json_text(container, "imagePullPolicy", usual_policy), "Always") ? NAMED_BY_PULLED_TAG
                                                                                    : NAMED_BY_TAG;
}

/* Not if it has been quiet for as long as a review would wait, nor if this image or its registry has lately hung. */
static bool is_worth_waiting_for(struct lookup *lookup, const struct question *question) {
    int64_t now = clock_steady(), last_reply = lookup->fetch ? image_fetch_result(lookup->fetch)->last_reply : 0;
    if (now >= (last_reply ?: lookup->began) + timeout_of(lookup->lookups))
        return false;
    if (lookup->entry->verdict.outcome == LOOKUP_TIMEOUT &&
        is_younger(lookup->entry, SILENCE_LIFE_SECONDS * SECOND, now))
        return false;
    return last_reply ||
           !is_younger(recall(lookup->lookups, question, TOPIC_SILENCE), SILENCE_LIFE_SECONDS * SECOND, now);
}

static const struct image_facts *answer(struct image_inquiry *inquiry, struct question *question,
                                        const cJSON *container) {
    struct image_lookups *lookups = inquiry->lookups;
    const struct cached_image *entry = recall(lookups, question, TOPIC_IMAGE), *limit;
    enum image_naming naming = naming_of(&question->image, container);
    const struct image_facts *known = cached_image_answer(entry, naming, inquiry->began);
    if (known)
        return known;
    const struct image_facts *fallback = cached_image_fallback(entry, naming, inquiry->began);
    struct lookup *lookup = entry ? entry->lookup : NULL;
    if (lookup)
        lend_turn(lookup, question);
    else if ((limit = find_rate_limit(lookups, question)))
        return fallback ?: &limit->failure;
    else
        lookup = enqueue(lookups, question);
    if (!lookup)
        return fallback ?: &too_busy;
    if (!inquiry->may_wait || !is_worth_waiting_for(lookup, question))
        return fallback ?: &too_late;
    inquiry->awaited = lookup->number;
    memcpy(inquiry->namespace, question->namespace, sizeof inquiry->namespace);
    return NULL;
}

const struct image_facts *image_lookups_find(void *context, const char *namespace, const cJSON *spec,
                                             const cJSON *container) {
    struct image_inquiry *inquiry = context;
    const struct lookup_settings *settings = inquiry->lookups->settings;
    struct question question = {0};
    if (!image_locate(json_text(container, "image", ""), &settings->routes, &question.image) ||
        (question.image.is_digest && !digest_is_valid(question.image.reference))) {
        inquiry->lacks_facts = true;
        return &no_reference;
    }
    if (is_object_name(namespace) && strlen(namespace) < sizeof question.namespace)
        memcpy(question.namespace, namespace, strlen(namespace));
    if (settings->uses_pod_secrets && *question.namespace)
        list_pod_secrets(spec, &question.pod_secrets);
    const struct image_facts *facts = answer(inquiry, &question, container);
    buffer_release(&question.pod_secrets);
    inquiry->lacks_facts |= facts && facts->missing;
    return facts;
}

/* ---- The whole ---- */

void image_lookups_metrics(const struct image_lookups *lookups, struct buffer *out) {
    metrics_describe(out, "podprof_image_lookups_total", "counter", "Image lookups that have ended.");
    for (int outcome = 0; outcome < LOOKUP_OUTCOME_COUNT; outcome++)
        metrics_value(out, "podprof_image_lookups_total", METRIC_LABELS("outcome", lookup_outcome_names[outcome]),
                      (double)lookups->outcomes[outcome]);
    metrics_latency(out, "podprof_image_lookup_seconds", "Time that an image lookup took.", &lookups->latency);
    metrics_single(out, "podprof_image_lookups_pending", "gauge", "Image lookups that are running or queued.",
                   measure_load(lookups, &(struct question){0}).pending[CROWD_ALL]);
    metrics_single(out, "podprof_image_cache_bytes", "gauge", "Memory that holds what lookups found.",
                   (double)lookups->cache.bytes);
}

struct image_lookups *image_lookups_new(struct event_base *loop, struct kube_api *api,
                                        const struct lookup_settings *settings, lookup_ended *ended, void *context,
                                        struct error *err) {
    AUTO(buffer_release) struct buffer ca = {0};
    if (settings->ca_file && !file_read(settings->ca_file, CA_MAX_BYTES, &ca, err))
        return NULL;
    AUTO(release_http_client)
    struct http_client *client =
        http_client_new(loop, &(struct http_client_options){.ca_pem = ca.data, .may_connect = address_is_allowed}, err);
    if (!client) {
        error_wrap(err, "%s", settings->ca_file ?: "image lookups");
        return NULL;
    }
    struct image_lookups *lookups = malloc(sizeof *lookups);
    if (lookups) {
        *lookups = (struct image_lookups){.settings = settings,
                                          .client = TAKE(client),
                                          .keyring = keyring_new(loop, api, settings),
                                          .dispatch = evtimer_new(loop, on_dispatch, lookups),
                                          .ended = ended,
                                          .context = context};
        TAILQ_INIT(&lookups->pending);
        image_cache_init(&lookups->cache);
    }
    if (lookups && lookups->keyring && lookups->dispatch)
        return lookups;
    image_lookups_free(lookups);
    error_no_memory(err);
    return NULL;
}

void image_lookups_free(struct image_lookups *lookups) {
    if (!lookups)
        return;
    for (struct lookup *lookup = TAILQ_FIRST(&lookups->pending), *next; lookup; lookup = next) {
        next = TAILQ_NEXT(lookup, link);
        free_lookup(lookup);
    }
    image_cache_release(&lookups->cache);
    keyring_free(lookups->keyring);
    http_client_free(lookups->client);
    timer_free(lookups->dispatch);
    free(lookups);
}
