#include "common/google/credentials.h"

#include <errno.h>
#include <string.h>

#include "common/base64.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/google/jwt.h"
#include "common/json_writer.h"

#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define STS_URL "https://sts.googleapis.com/v1"
#define IMPERSONATION_URL "service_account_impersonation_url"
#define CLOUD_PLATFORM_SCOPE "https://www.googleapis.com/auth/cloud-platform"

enum { USUAL_LIFETIME_SECONDS = 3600, DOUBTFUL_LIFETIME_SECONDS = 600, LIFETIME_MAX_SECONDS = 12 * 3600 };

/* ---- Finding ---- */

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool require(const cJSON *object, const char *const *keys, struct error *err) {
    for (; *keys; keys++)
        if (!*json_text(object, *keys, ""))
            return error_set(err, EINVAL, "credentials of type %s need \"%s\"", json_text(object, "type", ""), *keys);
    return true;
}
#define REQUIRE(object, err, ...) require(object, (const char *const[]){__VA_ARGS__, NULL}, err)

static bool add_impersonation(struct google_credentials *credentials, const cJSON *object, struct error *err) {
    if (credentials->impersonation_count == GOOGLE_MAX_IMPERSONATIONS)
        return error_set(err, E2BIG, "credentials are nested deeper than the limit of %d", GOOGLE_MAX_IMPERSONATIONS);
    credentials->impersonations[credentials->impersonation_count++] = object;
    return true;
}

static bool plan(struct google_credentials *credentials, const cJSON *object, struct error *err) {
    const char *type = json_text(object, "type", "");
    credentials->source = object;
    if (strcmp(type, "service_account") == 0) {
        credentials->grant = GOOGLE_GRANT_KEY;
        return REQUIRE(object, err, "client_email", "private_key");
    }
    if (strcmp(type, "authorized_user") == 0) {
        credentials->grant = GOOGLE_GRANT_USER;
        return REQUIRE(object, err, "client_id", "client_secret", "refresh_token");
    }
    if (strcmp(type, "external_account_authorized_user") == 0) {
        credentials->grant = GOOGLE_GRANT_WORKFORCE_USER;
        return REQUIRE(object, err, "client_id", "client_secret", "refresh_token");
    }
    if (strcmp(type, "external_account") == 0) {
        credentials->grant = GOOGLE_GRANT_FEDERATED;
        if (!*json_text(json_get(object, "credential_source"), "file", ""))
            return error_set(err, EINVAL,
                             "credentials of type external_account need \"credential_source\" with a "
                             "\"file\"; URL, executable and AWS sources are not supported");
        return REQUIRE(object, err, "audience", "subject_token_type") &&
               (!*json_text(object, IMPERSONATION_URL, "") || add_impersonation(credentials, object, err));
    }
    if (strcmp(type, "impersonated_service_account") == 0)
        return REQUIRE(object, err, IMPERSONATION_URL) &&
               (plan(credentials, json_get(object, "source_credentials"), err) ||
                error_wrap(err, "source_credentials")) &&
               add_impersonation(credentials, object, err);
    return error_set(err, EINVAL,
                     "the type \"%.60s\" is none of service_account, authorized_user, external_account, "
                     "external_account_authorized_user and impersonated_service_account",
                     type);
}

/* Leaves `path` empty if there is no file to read. */
static void find_file(struct buffer *path) {
    const char *named = setting("GOOGLE_APPLICATION_CREDENTIALS"), *gcloud = setting("CLOUDSDK_CONFIG"),
               *home = setting("HOME");
    if (named) {
        buffer_append_text(path, named);
    } else if (gcloud || home) {
        buffer_printf(path, "%s%s/application_default_credentials.json", gcloud ?: home,
                      gcloud ? "" : "/.config/gcloud");
        if (!path->failed && access(path->data, F_OK) != 0)
            buffer_clear(path);
    }
}

bool google_credentials_find(const cJSON *configured, struct google_credentials *credentials, struct error *err) {
    *credentials = (struct google_credentials){0};
    if (configured)
        return (credentials->file = cJSON_Duplicate(configured, true))
                   ? plan(credentials, credentials->file, err) || error_wrap(err, "the configured credentials")
                   : error_no_memory(err);
    AUTO(buffer_release) struct buffer path = {0};
    find_file(&path);
    if (!path.length)
        return !path.failed || error_no_memory(err);
    return (credentials->file = json_read_file(path.data, GOOGLE_CREDENTIALS_MAX_BYTES, err)) &&
           (plan(credentials, credentials->file, err) || error_wrap(err, "%s", path.data));
}

void google_credentials_release(struct google_credentials *credentials) {
    cJSON_Delete(credentials->file);
    *credentials = (struct google_credentials){0};
}

const char *google_credentials_type(const struct google_credentials *credentials) {
    return credentials->file ? json_text(credentials->file, "type", "") : "metadata";
}

const char *google_credentials_project(const struct google_credentials *credentials) {
    return setting("GOOGLE_CLOUD_PROJECT") ?: json_text(credentials->file, "project_id", "");
}

const char *google_credentials_quota_project(const struct google_credentials *credentials) {
    return setting("GOOGLE_CLOUD_QUOTA_PROJECT") ?: json_text(credentials->file, "quota_project_id", "");
}

void google_credentials_account(const struct google_credentials *credentials, char *email, size_t size) {
    const char *slash = strrchr(json_text(credentials->file, IMPERSONATION_URL, ""), '/');
    const char *name = slash ? slash + 1 : json_text(credentials->file, "client_email", "");
    snprintf(email, size, "%.*s", (int)strcspn(name, ":"), name);
}

/* ---- Requests ---- */

static void add_field(struct buffer *form, const char *name, const char *value) {
    buffer_printf(form, "%s%s=", form->length ? "&" : "", name);
    http_append_escaped(form, value);
}

static bool write_key_grant(const cJSON *key, const char *scope, struct buffer *form, struct error *err) {
    int64_t now = clock_calendar() / SECOND;
    AUTO(release_json) cJSON *claims = cJSON_CreateObject();
    AUTO(buffer_release) struct buffer assertion = {0};
    if (!cJSON_AddStringToObject(claims, "iss", json_text(key, "client_email", "")) ||
        !cJSON_AddStringToObject(claims, "scope", scope) || !cJSON_AddStringToObject(claims, "aud", TOKEN_URL) ||
        !cJSON_AddNumberToObject(claims, "iat", (double)now) ||
        !cJSON_AddNumberToObject(claims, "exp", (double)(now + USUAL_LIFETIME_SECONDS)))
        return error_no_memory(err);
    if (!jwt_sign(claims, json_text(key, "private_key", ""), json_text(key, "private_key_id", ""), &assertion, err))
        return false;
    add_field(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    add_field(form, "assertion", assertion.data);
    return true;
}

static void write_user_grant(const cJSON *user, struct buffer *form) {
    static const char *const keys[] = {"client_id", "client_secret", "refresh_token"};
    add_field(form, "grant_type", "refresh_token");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add_field(form, keys[i], json_text(user, keys[i], ""));
}

static void write_workforce_grant(const cJSON *user, struct buffer *form) {
    add_field(form, "grant_type", "refresh_token");
    add_field(form, "refresh_token", json_text(user, "refresh_token", ""));
}

/* STS takes an OAuth client's credentials in a header. */
static void add_client_header(const cJSON *account, struct google_exchange *exchange) {
    if (!*json_text(account, "client_id", ""))
        return;
    AUTO(buffer_release) struct buffer pair = {0};
    buffer_printf(&pair, "%s:%s", json_text(account, "client_id", ""), json_text(account, "client_secret", ""));
    buffer_append_text(&exchange->authorization, "Authorization: Basic ");
    base64_encode(&exchange->authorization, pair.data, pair.length);
    exchange->authorization.failed |= pair.failed;
    exchange->headers[0] = exchange->authorization.data;
    exchange->request.headers = exchange->headers;
}

/* A workforce pool belongs to no project, so the exchange names one to bill, unless a client's id does. */
static void add_user_project(const cJSON *account, struct buffer *form) {
    const char *project = json_text(account, "workforce_pool_user_project", "");
    if (!*project || *json_text(account, "client_id", ""))
        return;
    AUTO(buffer_release) struct buffer options = {0};
    struct json_writer json = {.out = &options};
    json_begin_object(&json, NULL);
    json_write_text(&json, "userProject", project);
    json_end_object(&json);
    add_field(form, "options", buffer_text(&options));
    form->failed |= options.failed;
}

static bool write_federated_grant(const cJSON *account, const char *scope, struct buffer *form, struct error *err) {
    const cJSON *source = json_get(account, "credential_source"), *format = json_get(source, "format");
    const char *path = json_text(source, "file", ""), *field = json_text(format, "subject_token_field_name", "");
    AUTO(buffer_release) struct buffer text = {0};
    if (!file_read(path, GOOGLE_CREDENTIALS_MAX_BYTES, &text, err))
        return error_wrap(err, "the token to exchange");
    bool is_json = strcmp(json_text(format, "type", "text"), "json") == 0;
    AUTO(release_json) cJSON *json = is_json ? json_parse(text.data, text.length, err) : NULL;
    const char *subject = is_json ? json_text(json, field, "") : buffer_text(&text);
    if (!*subject)
        return error_set(err, EINVAL, "%s holds no token%s%s", path, is_json ? " under the key " : "", field);
    add_field(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    add_field(form, "audience", json_text(account, "audience", ""));
    add_field(form, "scope", scope);
    add_field(form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    add_field(form, "subject_token", subject);
    add_field(form, "subject_token_type", json_text(account, "subject_token_type", ""));
    add_user_project(account, form);
    return true;
}

static void write_impersonation(const cJSON *account, const char *scope, struct buffer *body) {
    const cJSON *delegates = json_get(account, "delegates");
    double seconds = json_number(json_get(account, "service_account_impersonation"), "token_lifetime_seconds", 0);
    char lifetime[16];
    snprintf(lifetime, sizeof lifetime, "%ds",
             seconds >= 1 && seconds <= LIFETIME_MAX_SECONDS ? (int)seconds : USUAL_LIFETIME_SECONDS);
    struct json_writer json = {.out = body};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "scope");
    json_write_text(&json, NULL, scope);
    json_end_array(&json);
    json_write_text(&json, "lifetime", lifetime);
    if (cJSON_IsArray(delegates) && delegates->child)
        json_write_tree(&json, "delegates", delegates);
    json_end_object(&json);
}

bool google_exchange_write(const struct google_credentials *credentials, size_t step, const char *scope,
                           struct google_exchange *exchange, struct error *err) {
    struct http_request *request = &exchange->request;
    struct buffer *body = &exchange->body;
    static const char *const secret_fields[] = {"assertion", "client_secret", "refresh_token", "subject_token", NULL};
    const cJSON *source = credentials->source;
    if (step < credentials->impersonation_count)
        scope = CLOUD_PLATFORM_SCOPE; /* this token only buys the next */
    *request = (struct http_request){.url = json_text(source, "token_uri", TOKEN_URL),
                                     .content_type = "application/x-www-form-urlencoded",
                                     .secret_fields = step == 0 ? secret_fields : NULL,
                                     .reply_limit = GOOGLE_CREDENTIALS_MAX_BYTES};
    if (step > 0) {
        request->url = json_text(credentials->impersonations[step - 1], IMPERSONATION_URL, "");
        request->content_type = "application/json";
        write_impersonation(credentials->impersonations[step - 1], scope, body);
    } else if (credentials->grant == GOOGLE_GRANT_USER) {
        write_user_grant(source, body);
    } else if (credentials->grant == GOOGLE_GRANT_WORKFORCE_USER) {
        request->url = json_text(source, "token_url", STS_URL "/oauthtoken");
        add_client_header(source, exchange);
        write_workforce_grant(source, body);
    } else if (credentials->grant == GOOGLE_GRANT_FEDERATED) {
        request->url = json_text(source, "token_url", STS_URL "/token");
        add_client_header(source, exchange);
        if (!write_federated_grant(source, scope, body, err))
            return false;
    } else if (!write_key_grant(source, scope, body, err)) {
        return false;
    }
    request->body = body->data;
    request->body_size = body->length;
    return (!body->failed && !exchange->authorization.failed) || error_no_memory(err);
}

void google_exchange_release(struct google_exchange *exchange) {
    buffer_release(&exchange->body);
    buffer_release(&exchange->authorization);
}

/* ---- Replies ---- */

static int64_t lifetime_of(const cJSON *reply) {
    double seconds = json_number(reply, "expires_in", DOUBTFUL_LIFETIME_SECONDS);
    struct tm expiry = {0};
    if (strptime(json_text(reply, "expireTime", ""), "%Y-%m-%dT%H:%M:%S", &expiry)) {
        seconds = difftime(timegm(&expiry), time(NULL));
        if (seconds <= 0) /* it was made just now, so our clock is wrong */
            seconds = DOUBTFUL_LIFETIME_SECONDS;
    }
    return (int64_t)((seconds < 0 ? 0 : seconds > LIFETIME_MAX_SECONDS ? LIFETIME_MAX_SECONDS : seconds) * 1e9);
}

static bool is_token(const char *text) {
    size_t length = 0;
    while (text[length] > ' ' && text[length] < 0x7f)
        length++;
    return length && length <= GOOGLE_TOKEN_MAX_BYTES && !text[length];
}

bool google_exchange_read(const struct http_reply *reply, struct buffer *token, int64_t *lifetime, struct error *err) {
    if (!reply->status)
        return error_set(err, EAGAIN, "no answer (%s)", reply->error.text);
    AUTO(release_json) cJSON *json = json_parse(reply->body.data, reply->body.length, err);
    if (!http_reply_ok(reply)) {
        /* OAuth's endpoints and Google's APIs shape their errors differently. */
        const char *words = json_text(json_get(json, "error"), "message", json_text(json, "error", "no reason given"));
        const char *more = json_text(json, "error_description", "");
        bool passing = reply->status >= 500 || reply->status == 408 || reply->status == 429;
        return error_set(err, passing ? EAGAIN : EACCES, "answered %d (%.200s%s%.200s)", reply->status, words,
                         *more ? ": " : "", more);
    }
    const char *text = json_text(json, "access_token", json_text(json, "accessToken", ""));
    if (!is_token(text))
        return error_set(err, EAGAIN, "the reply holds no access token of at most %d bytes", GOOGLE_TOKEN_MAX_BYTES);
    *lifetime = lifetime_of(json);
    return buffer_append_text(token, text) || error_no_memory(err);
}
