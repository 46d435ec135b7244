#include "collector/auth/access.h"

#include <errno.h>
#include <string.h>

#include "collector/auth/loopback.h"
#include "collector/store/read.h"

#define SERVICE_ACCOUNT_PREFIX "system:serviceaccount:"

static void end_unless_asked(struct call *call, bool asked) {
    if (!asked)
        call_refuse(call, EAGAIN, "the collector cannot check credentials now");
}

/* False, with the call ended, if there is nothing to go on with. */
static bool is_answered(struct call *call, const cJSON *status, const struct error *err) {
    bool goes_on = call->exchange && status;
    if (!call->exchange)
        call_free(call);
    else if (!status)
        call_refuse(call, err->code, "%s", err->text);
    return goes_on;
}

static void check_token(struct call *call, const char *audience, review_done *done) {
    const char *header = http_exchange_header(call->exchange, "Authorization");
    if (!header || strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0 || !header[strlen("Bearer ")])
        call_refuse(call, ENOKEY, "the request has no bearer token");
    else if (strlen(header) > ACCESS_MAX_TOKEN_BYTES)
        call_refuse(call, ENOKEY, "the token is longer than the limit of %d bytes", ACCESS_MAX_TOKEN_BYTES);
    else
        end_unless_asked(call,
                         review_token(call->collector->reviews, header + strlen("Bearer "), audience, done, call));
}

/* An authenticator that knows nothing of audiences accepts a token whatever was asked for, and then names none. */
static bool is_authenticated(const cJSON *status, const char *audience) {
    bool has_audience = !audience;
    const cJSON *each;
    cJSON_ArrayForEach (each, json_get(status, "audiences"))
        has_audience = has_audience || strcmp(cJSON_GetStringValue(each) ?: "", audience) == 0;
    return has_audience && json_flag(status, "authenticated", false);
}

/* With no credentials to check, only this keeps web pages in the user's browser away from a loopback port. */
static void check_not_from_the_web(struct call *call, bool writes) {
    if (writes && http_exchange_header(call->exchange, "Origin"))
        call_refuse(call, EACCES, "web pages may not upload profiles or debug files");
    else if (!writes && !loopback_is_host(http_exchange_header(call->exchange, "Host")))
        call_refuse(call, EACCES, "under --auth none, address the collector as localhost or by its loopback address");
    else
        call->granted(call);
}

static bool is_from_the_proxy(const struct call *call) {
    return proxy_is_claimed(&call->collector->proxy, call->exchange);
}

/* A browser sends the proxy's cookie unasked, so it must be good for no change. */
static void refuse_signed_in_writer(struct call *call) {
    call_refuse(call, EACCES, "a user who has signed in may only read; an upload needs a bearer token");
}

/* ---- Writers ---- */

static void on_writer_token(void *context, const cJSON *status, const struct error *err) {
    struct call *call = context;
    if (!is_answered(call, status, err))
        return;
    const char *user = json_text(json_get(status, "user"), "username", "");
    if (!is_authenticated(status, WRITER_AUDIENCE)) {
        call_refuse(call, ENOKEY, "the token is not valid for the audience \"" WRITER_AUDIENCE "\": %s",
                    json_text(status, "error", "the API server does not accept it"));
    } else if (strncmp(user, SERVICE_ACCOUNT_PREFIX, strlen(SERVICE_ACCOUNT_PREFIX)) != 0) {
        call_refuse(call, EACCES, "only a service account may upload profiles, and %s is none", user);
    } else {
        const char *namespace = user + strlen(SERVICE_ACCOUNT_PREFIX);
        if ((call->own_namespace = call_own(call, strndup(namespace, strcspn(namespace, ":")))))
            call->granted(call);
        else
            call_refuse(call, ENOMEM, "out of memory");
    }
}

void access_check_writer(struct call *call, call_stage *granted) {
    call->granted = granted;
    if (is_from_the_proxy(call))
        refuse_signed_in_writer(call);
    else if (call->collector->reviews)
        check_token(call, WRITER_AUDIENCE, on_writer_token);
    else
        check_not_from_the_web(call, true);
}

/* ---- Users, who read profiles or upload debug files ---- */

static void refuse_user(struct call *call, const char *namespace) {
    static const struct {
        const char *deed, *role;
    } rights[] = {[RIGHT_READ_PROFILES] = {"read profiles", "podprof-viewer"},
                  [RIGHT_UPLOAD_SYMBOLS] = {"upload debug files", "podprof-symbol-uploader"}};
    call_refuse(call, EACCES, "%s may not %s in %s%s: bind the ClusterRole %s there",
                json_text(call->user, "username", "the user"), rights[call->right].deed,
                namespace && *namespace ? "namespace " : "",
                !namespace   ? "any namespace that has them"
                : *namespace ? namespace
                             : "the whole cluster",
                rights[call->right].role);
}

static void check_next_namespace(struct call *call);

static void on_namespace_access(void *context, const cJSON *status, const struct error *err) {
    struct call *call = context;
    if (!is_answered(call, status, err))
        return;
    cJSON *namespace = cJSON_DetachItemFromArray(call->unchecked_namespaces, 0);
    if (json_flag(status, "allowed", false))
        cJSON_AddItemToArray(call->readable_namespaces, namespace);
    else
        cJSON_Delete(namespace);
    check_next_namespace(call);
}

static void check_next_namespace(struct call *call) {
    const char *next = cJSON_GetStringValue(call->unchecked_namespaces->child);
    if (next)
        end_unless_asked(
            call, review_access(call->collector->reviews, call->user, call->right, next, on_namespace_access, call));
    else if (!call->readable_namespaces->child)
        refuse_user(call, NULL);
    else if ((call->query.selection.readable = call_own(call, cJSON_PrintUnformatted(call->readable_namespaces))))
        call->granted(call);
    else
        call_refuse(call, ENOMEM, "out of memory");
}

static bool list_namespaces(struct call *call, sqlite3 *db) {
    AUTO(buffer_release) struct buffer list = {0};
    return store_namespaces(db, &list, &call->err) &&
           (call->unchecked_namespaces = json_parse(list.data, list.length, &call->err)) &&
           ((call->readable_namespaces = cJSON_CreateArray()) || error_no_memory(&call->err));
}

static void on_user_access(void *context, const cJSON *status, const struct error *err) {
    struct call *call = context;
    if (!is_answered(call, status, err))
        return;
    if (json_flag(status, "allowed", false))
        call->granted(call);
    else if (call->query.selection.namespace)
        refuse_user(call, call->query.selection.namespace);
    else
        call_submit(call, call->collector->readers, list_namespaces, check_next_namespace);
}

/* Takes `user`, or NULL if memory ran out. */
static void check_role(struct call *call, cJSON *user) {
    call->user = user;
    end_unless_asked(call, call->user && review_access(call->collector->reviews, call->user, call->right,
                                                       call->query.selection.namespace ?: "", on_user_access, call));
}

static void on_cluster_token(void *context, const cJSON *status, const struct error *err) {
    struct call *call = context;
    if (!is_answered(call, status, err))
        return;
    if (is_authenticated(status, NULL))
        check_role(call, cJSON_Duplicate(json_get(status, "user"), true));
    else
        call_refuse(call, ENOKEY,
                    "the token is valid neither for the audience \"" READER_AUDIENCE "\" nor for the API server: %s",
                    json_text(status, "error", "it is not accepted"));
}

static void on_user_token(void *context, const cJSON *status, const struct error *err) {
    struct call *call = context;
    if (!is_answered(call, status, err))
        return;
    if (is_authenticated(status, READER_AUDIENCE))
        check_role(call, cJSON_Duplicate(json_get(status, "user"), true));
    else
        check_token(call, NULL, on_cluster_token);
}

static void check_signed_in_user(struct call *call) {
    cJSON *user = proxy_identify(&call->collector->proxy, call->exchange, &call->err);
    if (user)
        check_role(call, user);
    else
        call_fail(call);
}

static void check_user(struct call *call, enum right right, call_stage *granted) {
    call->granted = granted;
    call->right = right;
    if (is_from_the_proxy(call))
        (right == RIGHT_READ_PROFILES ? check_signed_in_user : refuse_signed_in_writer)(call);
    else if (call->collector->reviews)
        check_token(call, READER_AUDIENCE, on_user_token);
    else
        check_not_from_the_web(call, right != RIGHT_READ_PROFILES);
}

void access_check_reader(struct call *call, call_stage *granted) {
    check_user(call, RIGHT_READ_PROFILES, granted);
}

void access_check_symbol_uploader(struct call *call, call_stage *granted) {
    call->query.selection.namespace = call->piece.namespace;
    check_user(call, RIGHT_UPLOAD_SYMBOLS, granted);
}
