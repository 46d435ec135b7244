#include "webhook/server/images/fetch.h"

#include <errno.h>

#include "common/base64.h"
#include "common/timer.h"
#include "webhook/decisions/text/words.h"
#include "webhook/registry/challenge.h"
#include "webhook/registry/documents.h"

enum { TRANSFERS = 2, SMALL_REPLY_MAX_BYTES = 64 * 1024 };

enum errand {
    ERRAND_RECHECK, /* of a tag's digest, by HEAD, which Docker Hub does not count as a pull */
    ERRAND_ROOT,
    ERRAND_DOCUMENT,
    ERRAND_CHALLENGE, /* from /v2/, for a registry that refuses without saying how to log in */
    ERRAND_TOKEN,
};

/* One request, and the redirects that follow it. */
struct transfer {
    struct image_fetch *fetch;
    struct http_call *call;
    enum errand errand;
    const struct descriptor *document;
    struct registry_url url;
    unsigned redirects;
    bool has_left_origin;
};

struct image_fetch {
    struct fetch_order order;
    struct fetch_result result;
    struct event *ending; /* at the deadline, or as soon as it is over */
    bool is_over, may_recheck;
    struct transfer transfers[TRANSFERS];

    struct challenge challenge;
    struct login_search *search;
    unsigned logins_tried;
    struct buffer authorization; /* the whole header, for whom we are talking to now; or empty */
    bool was_not_found;          /* under some login, which says more than the refusal of the others */

    struct descriptor documents[FETCH_MAX_DOCUMENTS];
    size_t documents_listed, documents_asked;
};

/* ---- Ending ---- */

static void cancel_transfers(struct image_fetch *fetch) {
    for (struct transfer *transfer = fetch->transfers; transfer < fetch->transfers + TRANSFERS; transfer++)
        http_call_cancel(TAKE(transfer->call));
}

static void end(struct image_fetch *fetch, struct lookup_verdict verdict) {
    cancel_transfers(fetch);
    fetch->is_over = true;
    fetch->result.verdict = verdict;
    timer_set(fetch->ending, 0);
}

static void fail(struct image_fetch *fetch, enum lookup_outcome outcome, const char *deed) {
    end(fetch, lookup_failure(fetch->order.image, outcome, deed));
}

static void fail_for_memory(struct image_fetch *fetch) {
    fail(fetch, LOOKUP_UNREACHABLE, "was not asked, for lack of memory");
}

static void on_ending(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct image_fetch *fetch = context;
    if (fetch->is_over)
        fetch->order.done(fetch->order.context);
    else
        fail(fetch, LOOKUP_TIMEOUT, NULL);
}

/* ---- Requests ---- */

static void on_reply(void *context, struct http_reply *reply);

static size_t reply_limit(const struct transfer *transfer) {
    if (transfer->errand == ERRAND_ROOT)
        return DOCUMENT_MAX_BYTES;
    /* A redirect or a refusal may be longer than the document. */
    bool is_large = transfer->errand == ERRAND_DOCUMENT && transfer->document->size > SMALL_REPLY_MAX_BYTES;
    return is_large ? transfer->document->size : SMALL_REPLY_MAX_BYTES;
}

static void send_request(struct transfer *transfer) {
    struct image_fetch *fetch = transfer->fetch;
    bool wants_manifest =
        transfer->errand == ERRAND_DOCUMENT ? !transfer->document->is_configuration : transfer->errand <= ERRAND_ROOT;
    const char *authorization =
        transfer->has_left_origin || !fetch->authorization.length ? NULL : fetch->authorization.data;
    /* It times out just before the fetch does, since only then is a stuck connection given up. */
    int64_t time_left = fetch->order.deadline - clock_steady() - 100 * MILLISECOND;
    const struct http_request request = {
        .method = transfer->errand == ERRAND_RECHECK ? "HEAD" : NULL,
        .url = transfer->url.text.data,
        .headers = HTTP_HEADERS(wants_manifest ? "Accept: " MANIFEST_MEDIA_TYPES : "Accept: */*", authorization),
        .timeout = time_left > 0 ? time_left : 1,
        .reply_limit = reply_limit(transfer)};
    transfer->call = http_client_send(fetch->order.client, &request, on_reply, transfer, &(struct error){0});
    if (!transfer->call)
        fail_for_memory(fetch);
}

/* False if the fetch has failed. */
static bool aim(struct transfer *transfer, const char *base, const struct buffer *url) {
    struct error err;
    if (registry_url_read(base, url->failed ? "" : buffer_text(url), transfer->fetch->order.routes, &transfer->url,
                          &err))
        return true;
    fail(transfer->fetch, err.code == EPERM ? LOOKUP_FORBIDDEN_ADDRESS : LOOKUP_BAD_REPLY, err.text);
    return false;
}

static bool prepare(struct transfer *transfer, enum errand errand, const struct buffer *url) {
    transfer->errand = errand;
    transfer->redirects = 0;
    transfer->has_left_origin = false;
    return aim(transfer, NULL, url);
}

/* With a NULL `kind` it asks for /v2/ alone. */
static void ask_registry(struct transfer *transfer, enum errand errand, const char *kind, const char *name) {
    const struct image_location *image = transfer->fetch->order.image;
    AUTO(buffer_release) struct buffer url = {0};
    buffer_printf(&url, "%s://%s/v2/", image->is_plain_http ? "http" : "https", image->registry);
    if (kind)
        buffer_printf(&url, "%s/%s/%s", image->repository, kind, name);
    if (prepare(transfer, errand, &url))
        send_request(transfer);
}

static void follow_redirect(struct transfer *transfer, const struct http_reply *reply) {
    if (transfer->redirects++ == FETCH_MAX_REDIRECTS) {
        fail(transfer->fetch, LOOKUP_BAD_REPLY, "redirects too many times");
        return;
    }
    AUTO(registry_url_release) struct registry_url before = transfer->url;
    AUTO(buffer_release) struct buffer location = {0};
    transfer->url = (struct registry_url){0};
    http_reply_append_header(reply, "Location", &location);
    if (!aim(transfer, before.text.data, &location))
        return;
    transfer->has_left_origin |= !text_is(before.origin.data, transfer->url.origin.data);
    send_request(transfer);
}

/* ---- Documents ---- */

static void ask_for_root(struct image_fetch *fetch) {
    fetch->documents_listed = fetch->documents_asked = 0;
    cJSON_Delete(fetch->result.platforms);
    if ((fetch->result.platforms = cJSON_CreateArray()))
        ask_registry(fetch->transfers, fetch->may_recheck ? ERRAND_RECHECK : ERRAND_ROOT, "manifests",
                     fetch->order.image->reference);
    else
        fail_for_memory(fetch);
}

static void ask_for_documents(struct image_fetch *fetch) {
    bool is_busy = false;
    for (struct transfer *transfer = fetch->transfers; transfer < fetch->transfers + TRANSFERS; transfer++) {
        if (!fetch->is_over && !transfer->call && fetch->documents_asked < fetch->documents_listed) {
            const struct descriptor *document = transfer->document = &fetch->documents[fetch->documents_asked++];
            ask_registry(transfer, ERRAND_DOCUMENT, document->is_configuration ? "blobs" : "manifests",
                         document->digest);
        }
        is_busy |= transfer->call != NULL;
    }
    if (is_busy || fetch->is_over)
        return;
    if (fetch->result.platforms->child)
        end(fetch, (struct lookup_verdict){.outcome = LOOKUP_FOUND});
    else
        fail(fetch, LOOKUP_NOT_FOUND, "has no image for Linux on amd64 or arm64 under this name");
}

static bool take_manifest(struct image_fetch *fetch, const struct buffer *body, const char *architecture,
                          struct error *err) {
    struct descriptors next;
    if (!manifest_read(buffer_text(body), body->length, &next, err))
        return false;
    if (fetch->documents_listed + next.count > FETCH_MAX_DOCUMENTS)
        return error_set(err, E2BIG, "splits the image into more than the limit of %d documents", FETCH_MAX_DOCUMENTS);
    for (struct descriptor *document = next.items; document < next.items + next.count; document++) {
        if (!*document->architecture)
            snprintf(document->architecture, sizeof document->architecture, "%s", architecture);
        fetch->documents[fetch->documents_listed++] = *document;
    }
    return true;
}

/* In the order of their architectures, and not of their arrival, so that every replica says the same of an image. */
static bool take_configuration(cJSON *platforms, const struct buffer *body, const char *architecture,
                               struct error *err) {
    if (cJSON_GetArraySize(platforms) == IMAGE_MAX_PLATFORMS)
        return error_set(err, E2BIG, "lists more than the limit of %d platforms", IMAGE_MAX_PLATFORMS);
    cJSON *platform = platform_read(buffer_text(body), body->length, architecture, err), *other;
    if (!platform)
        return err->code == ENOEXEC;
    int position = 0;
    cJSON_ArrayForEach (other, platforms)
        position += strcmp(platform_describe(other).architecture, platform_describe(platform).architecture) <= 0;
    return cJSON_InsertItemInArray(platforms, position, platform);
}

static bool take_document(struct image_fetch *fetch, const struct descriptor *document, const struct buffer *body,
                          struct error *err) {
    if (body->length != document->size || !digest_matches(document->digest, buffer_text(body), body->length))
        return error_set(err, EBADMSG, "sent a document that does not match its digest");
    return document->is_configuration ? take_configuration(fetch->result.platforms, body, document->architecture, err)
                                      : take_manifest(fetch, body, document->architecture, err);
}

static bool take_root(struct image_fetch *fetch, const struct http_reply *reply, struct error *err) {
    const struct image_location *image = fetch->order.image;
    const char *body = buffer_text(&reply->body);
    char *digest = fetch->result.digest;
    if (image->is_digest)
        snprintf(digest, REGISTRY_DIGEST_BYTES, "%s", image->reference);
    else if (!http_reply_header(reply, "Docker-Content-Digest", digest, REGISTRY_DIGEST_BYTES))
        digest_compute(body, reply->body.length, digest);
    /* Read first: schema 1 has digests of another kind, and deserves its own sentence. */
    return take_manifest(fetch, &reply->body, "", err) &&
           (digest_matches(digest, body, reply->body.length) ||
            error_set(err, EBADMSG, "sent a manifest that does not match its digest"));
}

static void take_recheck(struct image_fetch *fetch, const struct http_reply *reply) {
    char digest[REGISTRY_DIGEST_BYTES];
    if (http_reply_ok(reply) && http_reply_header(reply, "Docker-Content-Digest", digest, sizeof digest) &&
        text_is(digest, fetch->order.known_digest)) {
        end(fetch, (struct lookup_verdict){.outcome = LOOKUP_UNCHANGED});
        return;
    }
    fetch->may_recheck = false;
    ask_for_root(fetch);
}

/* ---- Logging in ---- */

static void give_up_logging_in(struct image_fetch *fetch) {
    if (fetch->was_not_found)
        fail(fetch, LOOKUP_NOT_FOUND, NULL);
    else
        fail(fetch, LOOKUP_DENIED, fetch->search ? login_search_explain(fetch->search) : NULL);
}

static void ask_for_token(struct image_fetch *fetch, enum login_kind kind) {
    struct transfer *transfer = fetch->transfers;
    AUTO(buffer_release) struct buffer url = {0};
    challenge_append_token_url(&fetch->challenge, fetch->order.image->repository, &url);
    if (!prepare(transfer, ERRAND_TOKEN, &url))
        return;
    if (kind == LOGIN_FROM_GOOGLE && !transfer->url.is_googles)
        fail(fetch, LOOKUP_DENIED, "names a token service that is not Google's, and so gets no Google token");
    else
        send_request(transfer);
}

static void on_login(void *context, enum login_kind kind, const struct buffer *login) {
    struct image_fetch *fetch = context;
    if (fetch->is_over)
        return;
    buffer_clear(&fetch->authorization);
    if (login->length) {
        buffer_append_text(&fetch->authorization, "Authorization: Basic ");
        base64_encode(&fetch->authorization, login->data, login->length);
    }
    if (kind == LOGIN_NONE_LEFT)
        give_up_logging_in(fetch);
    else if (fetch->challenge.scheme == LOGIN_BEARER)
        ask_for_token(fetch, kind);
    else if (kind == LOGIN_ANONYMOUS)
        login_search_next(fetch->search); /* that is how the fetch began */
    else
        ask_for_root(fetch);
}

static void try_next_login(struct image_fetch *fetch) {
    const struct fetch_order *order = &fetch->order;
    cancel_transfers(fetch);
    if (!fetch->search)
        fetch->search =
            login_search_new(order->keyring, order->image, order->namespace, order->pod_secrets, on_login, fetch);
    if (!fetch->search)
        fail_for_memory(fetch);
    else if (fetch->logins_tried++ == FETCH_MAX_LOGINS)
        give_up_logging_in(fetch);
    else
        login_search_next(fetch->search);
}

static void take_token(struct image_fetch *fetch, const struct buffer *body) {
    buffer_clear(&fetch->authorization);
    buffer_append_text(&fetch->authorization, "Authorization: Bearer ");
    if (token_reply_read(buffer_text(body), body->length, &fetch->authorization))
        ask_for_root(fetch);
    else
        fail(fetch, LOOKUP_BAD_REPLY, "has a token service that gave no token");
}

/* Only the registry's own refusals count: a blob store that asked for a login must not be given one. */
static bool calls_for_login(const struct transfer *transfer, int status) {
    bool has_challenge = transfer->fetch->challenge.scheme != LOGIN_UNKNOWN;
    /* Some registries hide from a login what it may not see. */
    bool may_be_hidden = status == 404 && has_challenge && transfer->errand <= ERRAND_ROOT;
    return !transfer->has_left_origin && (status == 401 || status == 403 || may_be_hidden);
}

static void take_refusal(struct transfer *transfer, const struct http_reply *reply) {
    struct image_fetch *fetch = transfer->fetch;
    fetch->was_not_found |= reply->status == 404;
    AUTO(buffer_release) struct buffer header = {0};
    if (fetch->challenge.scheme == LOGIN_UNKNOWN && http_reply_append_header(reply, "WWW-Authenticate", &header))
        challenge_read(buffer_text(&header), &fetch->challenge);
    if (fetch->challenge.scheme != LOGIN_UNKNOWN) {
        try_next_login(fetch);
    } else if (transfer->errand == ERRAND_CHALLENGE) {
        give_up_logging_in(fetch);
    } else {
        cancel_transfers(fetch);
        ask_registry(transfer, ERRAND_CHALLENGE, NULL, NULL);
    }
}

/* ---- Replies ---- */

static void take_failure(struct transfer *transfer, const struct http_reply *reply) {
    struct fetch_result *result = &transfer->fetch->result;
    /* The origin alone, since a blob store's URL is a credential. */
    if (reply->status)
        snprintf(result->detail, sizeof result->detail, "%s answered %d", transfer->url.origin.data, reply->status);
    else
        snprintf(result->detail, sizeof result->detail, "%.90s: %.160s", transfer->url.origin.data, reply->error.text);
    end(transfer->fetch, lookup_failure_of_reply(transfer->fetch->order.image, reply));
}

static void take_success(struct transfer *transfer, const struct http_reply *reply) {
    struct image_fetch *fetch = transfer->fetch;
    struct error err;
    if (transfer->errand == ERRAND_RECHECK)
        take_recheck(fetch, reply);
    else if (transfer->errand == ERRAND_TOKEN)
        take_token(fetch, &reply->body);
    else if (transfer->errand == ERRAND_CHALLENGE)
        give_up_logging_in(fetch);
    else if (transfer->errand == ERRAND_ROOT ? take_root(fetch, reply, &err)
                                             : take_document(fetch, transfer->document, &reply->body, &err))
        ask_for_documents(fetch);
    else
        fail(fetch, LOOKUP_BAD_REPLY, err.text);
}

static void on_reply(void *context, struct http_reply *reply) {
    struct transfer *transfer = context;
    int status = reply->status;
    transfer->call = NULL;
    if (status)
        transfer->fetch->result.last_reply = clock_steady();
    if (http_reply_ok(reply))
        take_success(transfer, reply);
    else if (status == 301 || status == 302 || status == 303 || status == 307 || status == 308)
        follow_redirect(transfer, reply);
    else if (calls_for_login(transfer, status))
        take_refusal(transfer, reply);
    else if (transfer->errand == ERRAND_RECHECK && (status == 405 || status == 501))
        take_recheck(transfer->fetch, reply); /* it does not take HEAD */
    else
        take_failure(transfer, reply);
}

/* ---- The fetch ---- */

struct image_fetch *image_fetch_start(const struct fetch_order *order) {
    AUTO(release_memory) struct image_fetch *fetch = calloc(1, sizeof *fetch);
    if (!fetch || !(fetch->ending = evtimer_new(http_client_loop(order->client), on_ending, fetch)))
        return NULL;
    fetch->order = *order;
    fetch->may_recheck = *order->known_digest;
    for (size_t i = 0; i < TRANSFERS; i++)
        fetch->transfers[i].fetch = fetch;
    timer_set(fetch->ending, order->deadline - clock_steady());
    ask_for_root(fetch);
    return TAKE(fetch);
}

struct fetch_result *image_fetch_result(struct image_fetch *fetch) {
    return &fetch->result;
}

void image_fetch_free(struct image_fetch *fetch) {
    if (!fetch)
        return;
    cancel_transfers(fetch);
    for (size_t i = 0; i < TRANSFERS; i++)
        registry_url_release(&fetch->transfers[i].url);
    login_search_free(fetch->search);
    challenge_release(&fetch->challenge);
    buffer_release(&fetch->authorization);
    cJSON_Delete(fetch->result.platforms);
    timer_free(fetch->ending);
    free(fetch);
}
