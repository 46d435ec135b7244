#include "collector/auth/reviews.h"

#include <errno.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/json_writer.h"
#include "common/kube_api.h"
#include "common/table.h"
#include "contract/pod.h"

#define REVIEW_TIMEOUT (10 * SECOND)

struct review {
    TAILQ_ENTRY(review) link;
    struct reviews *owner;
    const char *path;
    struct buffer body;
    unsigned char digest[SHA256_DIGEST_LENGTH]; /* of the body, so that no token is kept */
    struct http_call *call;
    review_done *done;
    void *context;
};

struct reviews {
    struct kube_api *api;
    struct event *wake;
    TAILQ_HEAD(review_list, review) fresh, waiting, under_way;
    unsigned under_way_count;
    size_t open_bytes;
    bool is_closed;
    /* Forgotten all at once. Each value is where the answer's JSON starts in `answers`. */
    struct table known;
    struct buffer answers;
    int64_t known_since;
};

static void forget_if_due(struct reviews *reviews) {
    int64_t now = clock_steady();
    if (now - reviews->known_since < REVIEW_MEMORY_SECONDS * SECOND &&
        reviews->answers.length + table_bytes(&reviews->known) < REVIEW_MAX_REMEMBERED_BYTES &&
        !reviews->answers.failed)
        return;
    table_release(&reviews->known);
    buffer_release(&reviews->answers);
    reviews->known_since = now;
}

static void remember(struct reviews *reviews, const struct review *review, const cJSON *status) {
    forget_if_due(reviews);
    size_t start = reviews->answers.length;
    if (!json_append(&reviews->answers, status) || !buffer_append(&reviews->answers, "", 1))
        return;
    uint32_t id = table_add(&reviews->known, review->digest, sizeof review->digest, NULL);
    if (id != TABLE_NONE)
        *(size_t *)table_value(&reviews->known, id) = start;
}

static cJSON *recall(struct reviews *reviews, const struct review *review) {
    forget_if_due(reviews);
    uint32_t id = table_find(&reviews->known, review->digest, sizeof review->digest);
    return id == TABLE_NONE ? NULL : cJSON_Parse(reviews->answers.data + *(size_t *)table_value(&reviews->known, id));
}

static void conclude(struct review *review, const cJSON *status, struct error *err) {
    if (!status) {
        error_wrap(err, "the collector cannot check credentials with the API server");
        err->code = EAGAIN;
    }
    review->done(review->context, status, err);
    review->owner->open_bytes -= review->body.length;
    buffer_release(&review->body);
    free(review);
}

static void on_reply(void *context, struct http_reply *reply) {
    struct review *review = context;
    struct reviews *reviews = review->owner;
    TAILQ_REMOVE(&reviews->under_way, review, link);
    reviews->under_way_count--;
    event_active(reviews->wake, EV_TIMEOUT, 0);
    struct error err = {.text = "its reply has no status"};
    AUTO(release_json) cJSON *result = kube_api_result(reply, &err);
    const cJSON *status = json_get(result, "status");
    if (status)
        remember(reviews, review, status);
    conclude(review, status, &err);
}

static struct review *take_first(struct review_list *list) {
    struct review *review = TAILQ_FIRST(list);
    if (review)
        TAILQ_REMOVE(list, review, link);
    return review;
}

static bool answer_from_memory(struct review *review) {
    AUTO(release_json) cJSON *status = recall(review->owner, review);
    if (status)
        conclude(review, status, NULL);
    return status;
}

static void send_review(struct review *review) {
    struct reviews *reviews = review->owner;
    struct error err;
    const struct http_request request = {
        .url = review->path, .body = review->body.data, .body_size = review->body.length, .timeout = REVIEW_TIMEOUT};
    if (!(review->call = kube_api_send(reviews->api, &request, on_reply, review, &err))) {
        conclude(review, NULL, &err);
        return;
    }
    TAILQ_INSERT_TAIL(&reviews->under_way, review, link);
    reviews->under_way_count++;
}

/* What is remembered never waits behind what is not. */
static void on_wake(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct reviews *reviews = context;
    for (struct review *review; (review = take_first(&reviews->fresh));)
        if (!answer_from_memory(review))
            TAILQ_INSERT_TAIL(&reviews->waiting, review, link);
    for (struct review *review;
         reviews->under_way_count < REVIEW_MAX_UNDER_WAY && (review = take_first(&reviews->waiting));)
        if (!answer_from_memory(review))
            send_review(review);
}

/* Takes the body. */
static bool ask(struct reviews *reviews, const char *path, struct buffer *body, review_done *done, void *context) {
    bool has_room = !reviews->is_closed && reviews->open_bytes < REVIEW_MAX_OPEN_BYTES;
    struct review *review = body->failed || !has_room ? NULL : malloc(sizeof *review);
    if (!review) {
        buffer_release(body);
        return false;
    }
    *review = (struct review){.owner = reviews, .path = path, .body = *body, .done = done, .context = context};
    reviews->open_bytes += body->length;
    SHA256((const unsigned char *)body->data, body->length, review->digest);
    TAILQ_INSERT_TAIL(&reviews->fresh, review, link);
    event_active(reviews->wake, EV_TIMEOUT, 0);
    return true;
}

static struct json_writer begin_spec(struct buffer *body, const char *api_version, const char *kind) {
    struct json_writer json = {.out = body};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", api_version);
    json_write_text(&json, "kind", kind);
    json_begin_object(&json, "spec");
    return json;
}

static void end_spec(struct json_writer *json) {
    json_end_object(json);
    json_end_object(json);
}

bool review_token(struct reviews *reviews, const char *token, const char *audience, review_done *done, void *context) {
    struct buffer body = {0};
    struct json_writer json = begin_spec(&body, "authentication.k8s.io/v1", "TokenReview");
    json_write_text(&json, "token", token);
    if (audience) {
        json_begin_array(&json, "audiences");
        json_write_text(&json, NULL, audience);
        json_end_array(&json);
    }
    end_spec(&json);
    return ask(reviews, "/apis/authentication.k8s.io/v1/tokenreviews", &body, done, context);
}

bool review_access(struct reviews *reviews, const cJSON *user, enum right right, const char *namespace,
                   review_done *done, void *context) {
    static const struct {
        const char *in_user, *in_spec;
    } fields[] = {{"username", "user"}, {"uid", "uid"}, {"groups", "groups"}, {"extra", "extra"}};
    struct buffer body = {0};
    struct json_writer json = begin_spec(&body, "authorization.k8s.io/v1", "SubjectAccessReview");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (json_get(user, fields[i].in_user))
            json_write_tree(&json, fields[i].in_spec, json_get(user, fields[i].in_user));
    json_begin_object(&json, "resourceAttributes");
    json_write_text(&json, "group", PODPROF_DOMAIN);
    json_write_text(&json, "resource", right == RIGHT_UPLOAD_SYMBOLS ? "symbols" : "profiles");
    json_write_text(&json, "verb", right == RIGHT_UPLOAD_SYMBOLS ? "create" : "list");
    json_write_text(&json, "namespace", namespace);
    json_end_object(&json);
    end_spec(&json);
    return ask(reviews, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &body, done, context);
}

struct reviews *reviews_new(struct event_base *loop, struct error *err) {
    struct reviews *reviews = calloc(1, sizeof *reviews);
    if (!reviews || !(reviews->wake = event_new(loop, -1, 0, on_wake, reviews))) {
        free(reviews);
        error_no_memory(err);
        return NULL;
    }
    TAILQ_INIT(&reviews->fresh);
    TAILQ_INIT(&reviews->waiting);
    TAILQ_INIT(&reviews->under_way);
    reviews->known.value_size = sizeof(size_t);
    if ((reviews->api = kube_api_new(loop, err)))
        return reviews;
    reviews_free(reviews);
    return NULL;
}

void reviews_close(struct reviews *reviews) {
    reviews->is_closed = true;
    TAILQ_CONCAT(&reviews->under_way, &reviews->waiting, link);
    TAILQ_CONCAT(&reviews->under_way, &reviews->fresh, link);
    for (struct review *review; (review = take_first(&reviews->under_way));) {
        http_call_cancel(review->call);
        conclude(review, NULL, &(struct error){.text = "it is shutting down"});
    }
}

void reviews_free(struct reviews *reviews) {
    if (!reviews)
        return;
    reviews_close(reviews);
    release_kube_api(&reviews->api);
    event_free(reviews->wake);
    table_release(&reviews->known);
    buffer_release(&reviews->answers);
    free(reviews);
}
