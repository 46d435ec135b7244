#include "webhook/server/images/keyring.h"

#include <errno.h>
#include <sys/queue.h>

#include "common/google/auth.h"
#include "common/log.h"
#include "common/timer.h"
#include "webhook/decisions/text/words.h"
#include "webhook/registry/pull_secret.h"

#define GOOGLE_SCOPE_CLOUD "https://www.googleapis.com/auth/cloud-platform"

enum { SECRET_REPLY_MAX_BYTES = 256 * 1024 };

enum stage { STAGE_SECRETS, STAGE_GOOGLE, STAGE_AWAITING_GOOGLE, STAGE_OVER };

struct login_search {
    LIST_ENTRY(login_search) link;
    struct keyring *keyring;
    const struct image_location *image;
    const char *namespace, *pod_secrets_left;
    size_t own_secrets_read;
    struct span secret;   /* the latest one's name */
    struct logins logins; /* and what it holds */
    size_t logins_offered;
    struct http_call *call;
    enum stage stage;
    bool has_offered_login;
    char trouble[160]; /* the first login that could not be had */
    login_offer *offer;
    void *context;
};

struct keyring {
    struct event_base *loop;
    struct kube_api *api;
    const struct lookup_settings *settings;
    LIST_HEAD(, login_search) searches;
    /* Apart from the registries' client, which may not reach the metadata server. */
    struct http_client *google_client;
    struct google_auth *google;
    struct event *google_settled;
};

static void make_offer(struct login_search *search, enum login_kind kind, const struct buffer *login) {
    search->has_offered_login |= login->length > 0;
    search->offer(search->context, kind, login);
}

/* ---- Secrets ---- */

static void note_bad_secret(struct login_search *search, const char *fault) {
    if (!*search->trouble)
        snprintf(search->trouble, sizeof search->trouble, "refused access, and the Secret %.*s %s",
                 search->secret.length < 64 ? (int)search->secret.length : 64, search->secret.at, fault);
}

static void on_secret(void *context, struct http_reply *reply) {
    struct login_search *search = context;
    search->call = NULL;
    struct error err;
    AUTO(release_json) cJSON *secret = kube_api_result(reply, &err);
    if (!secret)
        note_bad_secret(search, err.code == ENOENT ? "does not exist" : "could not be read");
    else if (!pull_secret_read(secret, search->image, &search->logins))
        note_bad_secret(search, "is not a valid pull secret");
    login_search_next(search);
}

/* Moves on to the next Secret, and returns its namespace; NULL if there is none left. */
static const char *choose_secret(struct login_search *search) {
    const struct keyring *keyring = search->keyring;
    if (words_next(&search->pod_secrets_left, &search->secret))
        return search->namespace;
    if (search->own_secrets_read == keyring->settings->secrets.count)
        return NULL;
    search->secret = span_of(keyring->settings->secrets.items[search->own_secrets_read++]);
    return keyring->api ? kube_api_namespace(keyring->api) : "";
}

/* False if there is none left. */
static bool ask_for_secret(struct login_search *search) {
    logins_release(&search->logins);
    search->logins_offered = 0;
    for (const char *namespace; (namespace = choose_secret(search));) {
        AUTO(buffer_release) struct buffer path = {0};
        if (search->keyring->api && is_object_name(namespace) &&
            buffer_printf(&path, "/api/v1/namespaces/%s/secrets/%.*s", namespace, SPAN_ARGS(search->secret))) {
            const struct http_request request = {.url = path.data, .reply_limit = SECRET_REPLY_MAX_BYTES};
            search->call = kube_api_send(search->keyring->api, &request, on_secret, search, &(struct error){0});
        }
        if (search->call)
            return true;
        note_bad_secret(search, "could not be read");
    }
    return false;
}

/* ---- Google ---- */

static void offer_google_token(struct login_search *search) {
    const char *token = search->keyring->google ? google_auth_token(search->keyring->google) : NULL;
    AUTO(buffer_release) struct buffer login = {0};
    search->stage = STAGE_OVER;
    if (token)
        buffer_printf(&login, "oauth2accesstoken:%s", token);
    else if (!*search->trouble)
        snprintf(search->trouble, sizeof search->trouble, "refused access, and the webhook got no Google token");
    make_offer(search, login.length ? LOGIN_FROM_GOOGLE : LOGIN_NONE_LEFT, &login);
}

static void on_google_settled(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct keyring *keyring = context;
    const struct error *problem = keyring->google ? google_auth_problem(keyring->google) : NULL;
    if (problem && !google_auth_token(keyring->google)) {
        log_warning("no Google token for image lookups: %s", problem->text);
        google_auth_free(TAKE(keyring->google)); /* or, outside Google's cloud, it would go on asking for ever */
    }
    struct login_search *search;
    LIST_FOREACH (search, &keyring->searches, link)
        if (search->stage == STAGE_AWAITING_GOOGLE)
            offer_google_token(search);
}

/* A google_auth may not be freed from its own callback. */
static void defer_google_settled(void *context) {
    timer_set(((struct keyring *)context)->google_settled, 0);
}

static void ask_google(struct login_search *search) {
    struct keyring *keyring = search->keyring;
    const struct google_auth_options options = {
        .scope = GOOGLE_SCOPE_CLOUD, .settled = defer_google_settled, .context = keyring};
    struct error err;
    if (!keyring->google_client)
        keyring->google_client = http_client_new(keyring->loop, NULL, &err);
    if (keyring->google_client && !keyring->google)
        keyring->google = google_auth_new(keyring->google_client, &options, &err);
    if (!keyring->google || google_auth_token(keyring->google)) {
        offer_google_token(search);
        return;
    }
    search->stage = STAGE_AWAITING_GOOGLE;
    google_auth_hurry(keyring->google);
}

/* ---- Searches ---- */

void login_search_next(struct login_search *search) {
    const struct image_location *image = search->image;
    if (search->stage == STAGE_GOOGLE) {
        ask_google(search);
    } else if (search->stage == STAGE_OVER) {
        make_offer(search, LOGIN_NONE_LEFT, &(struct buffer){0});
    } else if (search->logins_offered < search->logins.count) {
        make_offer(search, LOGIN_FROM_SECRET, &search->logins.items[search->logins_offered++]);
    } else if (!ask_for_secret(search)) {
        search->stage = registry_is_googles(image->registry) && !image->is_plain_http ? STAGE_GOOGLE : STAGE_OVER;
        make_offer(search, LOGIN_ANONYMOUS, &(struct buffer){0});
    }
}

const char *login_search_explain(const struct login_search *search) {
    if (*search->trouble)
        return search->trouble;
    return search->has_offered_login ? "refused the credentials that the webhook has for it" : NULL;
}

struct login_search *login_search_new(struct keyring *keyring, const struct image_location *image,
                                      const char *namespace, const char *pod_secrets, login_offer *offer,
                                      void *context) {
    struct login_search *search = malloc(sizeof *search);
    if (!search)
        return NULL;
    *search = (struct login_search){.keyring = keyring,
                                    .image = image,
                                    .namespace = namespace,
                                    .pod_secrets_left = pod_secrets,
                                    .offer = offer,
                                    .context = context};
    LIST_INSERT_HEAD(&keyring->searches, search, link);
    return search;
}

void login_search_free(struct login_search *search) {
    if (!search)
        return;
    LIST_REMOVE(search, link);
    http_call_cancel(search->call);
    logins_release(&search->logins);
    free(search);
}

struct keyring *keyring_new(struct event_base *loop, struct kube_api *api, const struct lookup_settings *settings) {
    AUTO(release_memory) struct keyring *keyring = malloc(sizeof *keyring);
    if (!keyring)
        return NULL;
    *keyring = (struct keyring){.loop = loop, .api = api, .settings = settings};
    keyring->google_settled = evtimer_new(loop, on_google_settled, keyring);
    return keyring->google_settled ? TAKE(keyring) : NULL;
}

void keyring_free(struct keyring *keyring) {
    if (!keyring)
        return;
    google_auth_free(keyring->google);
    http_client_free(keyring->google_client);
    timer_free(keyring->google_settled);
    free(keyring);
}
