#include "cli/profiles/reader_token.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/json_writer.h"
#include "common/kube_api.h"
#include "common/log.h"

enum { PLUGIN_MAX_ARGUMENTS = 128, PLUGIN_MAX_OUTPUT_BYTES = 1024 * 1024 };

/* Runs in the child. */
/* A plugin learns from this variable which version to answer in, and whether it may prompt. */
static void announce_request(const cJSON *plugin) {
    AUTO(buffer_release) struct buffer request = {0};
    struct json_writer json = {.out = &request};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", json_text(plugin, "apiVersion", ""));
    json_write_text(&json, "kind", "ExecCredential");
    json_begin_object(&json, "spec");
    json_write_flag(&json, "interactive", isatty(STDIN_FILENO));
    json_end_object(&json);
    json_end_object(&json);
    setenv("KUBERNETES_EXEC_INFO", buffer_text(&request), 1);
}

__attribute__((noreturn)) static void become_plugin(const cJSON *plugin, int output) {
    const char *argv[PLUGIN_MAX_ARGUMENTS + 2] = {json_text(plugin, "command", "")};
    size_t count = 1;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(plugin, "args")) {
        if (count <= PLUGIN_MAX_ARGUMENTS)
            argv[count++] = cJSON_GetStringValue(item);
    }
    cJSON_ArrayForEach (item, json_get(plugin, "env")) {
        setenv(json_text(item, "name", ""), json_text(item, "value", ""), 1);
    }
    announce_request(plugin);
    dup2(output, STDOUT_FILENO);
    execvp(argv[0], (char *const *)argv);
    _exit(127);
}

/* A kubeconfig's credential plugin, such as gke-gcloud-auth-plugin, prints an ExecCredential. */
static bool ask_plugin(const cJSON *plugin, struct buffer *token, struct error *err) {
    int ends[2], status = -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    pid_t pid = fork();
    if (pid == 0)
        become_plugin(plugin, ends[1]);
    close(ends[1]);
    AUTO(buffer_release) struct buffer output = {0};
    bool is_read = file_read_fd(ends[0], PLUGIN_MAX_OUTPUT_BYTES, &output, err);
    close(ends[0]);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    AUTO(release_json) cJSON *credential = is_read && status == 0 ? json_parse(output.data, output.length, err) : NULL;
    if (!credential)
        return error_set(err, EIO, "the kubeconfig's credential plugin, %s, failed", json_text(plugin, "command", ""));
    return buffer_append_text(token, json_text(json_get(credential, "status"), "token", "")) || error_no_memory(err);
}

/* Leaves the token empty for a user who logs in with a certificate. */
static bool own_token(const struct kubectl *kubectl, struct buffer *token, struct error *err) {
    AUTO(release_json)
    cJSON *config = kubectl_json(kubectl, KUBECTL_ARGS("config", "view", "--minify", "--raw", "-o", "json"), NULL, err);
    if (!config)
        return false;
    const cJSON *user = json_get(cJSON_GetArrayItem(json_get(config, "users"), 0), "user");
    if (json_text(user, "tokenFile", NULL))
        return kube_token_read(json_text(user, "tokenFile", NULL), token, err);
    if (json_get(user, "exec"))
        return ask_plugin(json_get(user, "exec"), token, err);
    const char *oidc = json_text(json_at(user, "auth-provider", "config"), "id-token", "");
    return buffer_append_text(token, json_text(user, "token", oidc)) || error_no_memory(err);
}

bool reader_token_get(const struct kubectl *kubectl, const char *install_namespace, const char *role,
                      struct buffer *token, struct error *err) {
    struct error refusal;
    if (kubectl_run(
            kubectl,
            KUBECTL_ARGS("create", "token", role, "--namespace", install_namespace, "--audience", "podprof-viewer"),
            NULL, token, &refusal)) {
        token->length = strcspn(buffer_text(token), "\r\n");
        return buffer_append(token, "", 0) || error_no_memory(err);
    }
    /* Only a refusal is a reason to show the collector a stronger credential. */
    if (!strcasestr(refusal.text, "forbidden"))
        return error_set(err, refusal.code,
                         "cannot get a token for the collector (is the chart's backend `collector`?): %s",
                         refusal.text);
    buffer_clear(token);
    if (!own_token(kubectl, token, err))
        return false;
    if (token->length == 0)
        return error_set(err, EACCES,
                         "you log in with a certificate, which the collector cannot check, and may not create a token "
                         "for %s. Give --token-file, with a token from `kubectl create token ACCOUNT "
                         "--audience podprof-viewer` for a service account that has the ClusterRole %s",
                         role, role);
    log_info("signing in to the collector with your own cluster token");
    return true;
}
