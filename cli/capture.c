/* podprof capture: asks one pod's sidecar for profiles by an annotation, and follows the capture in its status. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/workloads.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/flag.h"
#include "common/log.h"
#include "contract/annotations.h"
#include "contract/capture.h"

/* The kubelet passes an annotation on at once as a rule, and at its next periodic sync at the latest. */
enum { PICK_UP_SECONDS = 120, OVERRUN_SECONDS = 60, DELIVERY_SECONDS = 15, LONGEST_NAP_SECONDS = 10 };

struct session {
    struct kubectl kubectl;
    struct buffer namespace, value;
    const char *pod, *out;
    cJSON *status; /* the sidecar's latest */
};

static void release_session(struct session *session) {
    buffer_release(&session->namespace);
    buffer_release(&session->value);
    release_json(&session->status);
}

#define SIDECAR_COMMAND(session, ...)                                                                                  \
    KUBECTL_ARGS("exec", "-n", (session)->namespace.data, (session)->pod, "-c", SIDECAR_NAME, "--", SIDECAR_PROGRAM,   \
                 __VA_ARGS__)

/* An error with this code is a finding about the pod, and any other a failure to ask. */
enum { POD_CANNOT = ECANCELED };

static bool read_status(struct session *session, struct error *err) {
    cJSON *status = kubectl_json(&session->kubectl, SIDECAR_COMMAND(session, "status"), NULL, err);
    if (!status)
        return error_wrap(err, "cannot ask the sidecar of pod %s", session->pod);
    cJSON_Delete(session->status);
    session->status = status;
    return true;
}

static const cJSON *report_of(const struct session *session) {
    return json_get(session->status, "capture");
}

static bool is_in_state(const struct session *session, const char *state) {
    return strcmp(json_text(report_of(session), "state", ""), state) == 0;
}

static bool is_ours(const struct session *session) {
    return strcmp(json_text(report_of(session), "request", ""), session->value.data) == 0;
}

/* ---- Whether the pod can ---- */

static bool check_pod(const struct session *session, struct error *err) {
    const char *namespace = session->namespace.data, *name = session->pod;
    AUTO(release_json)
    cJSON *pod =
        kubectl_json(&session->kubectl, KUBECTL_ARGS("get", "pod", "-n", namespace, name, "-o", "json"), NULL, err);
    if (!pod)
        return error_wrap(err, "in namespace %s", namespace);
    const cJSON *metadata = json_get(pod, "metadata");
    const char *phase = json_text(json_get(pod, "status"), "phase", "Pending");
    bool paused = false;
    if (!json_at(metadata, "labels", INJECTED_LABEL))
        return error_set(err, POD_CANNOT,
                         "pod %s is not injected, and a running pod cannot be given the sidecar. "
                         "`podprof doctor -n %s pod/%s` says why it has none",
                         name, namespace, name);
    if (strcmp(phase, "Running") != 0)
        return error_set(err, POD_CANNOT, "pod %s is not running: it is %s", name, phase);
    if (flag_parse(json_text(json_get(metadata, "annotations"), annotation_key(ANNOTATION_PAUSED), ""), &paused) &&
        paused)
        return error_set(err, POD_CANNOT, "pod %s is paused. Run `podprof resume -n %s pod/%s` first", name, namespace,
                         name);
    return true;
}

static bool check_sidecar(const struct session *session, struct error *err) {
    const cJSON *report = report_of(session), *cause;
    if (!report)
        return error_set(err, POD_CANNOT,
                         "the sidecar of pod %s (version %s) is older than `podprof capture`. A pod keeps the sidecar "
                         "that it started with: upgrade the chart if need be, and replace the pod",
                         session->pod, json_text(session->status, "version", "unknown"));
    cJSON_ArrayForEach (cause, json_get(session->status, "causes"))
        if (strcmp(cJSON_GetStringValue(cause) ?: "", "bad-settings") == 0)
            return error_set(err, POD_CANNOT,
                             "the sidecar of pod %s cannot use its settings. `podprof doctor -n %s pod/%s` says why",
                             session->pod, session->namespace.data, session->pod);
    if (is_in_state(session, CAPTURE_RUNNING))
        return error_set(err, POD_CANNOT,
                         "another capture of pod %s has %.0f seconds left. Wait, or end it with "
                         "`kubectl annotate -n %s pod/%s %s-`",
                         session->pod, json_number(report, "secondsLeft", 0), session->namespace.data, session->pod,
                         annotation_key(ANNOTATION_CAPTURE));
    return true;
}

/* ---- Asking and waiting ---- */

static bool ask(const struct session *session, struct error *err) {
    AUTO(buffer_release) struct buffer change = {0};
    if (!buffer_printf(&change, "%s=%s", annotation_key(ANNOTATION_CAPTURE), session->value.data))
        return error_no_memory(err);
    return kubectl_run(
        &session->kubectl,
        KUBECTL_ARGS("annotate", "--overwrite", "-n", session->namespace.data, "pod", session->pod, change.data), NULL,
        NULL, err);
}

/* Each look starts a process in the pod, so there are few. */
static bool look_again(struct session *session, double seconds, struct error *err) {
    sleep((unsigned)MIN(MAX(seconds, 1), LONGEST_NAP_SECONDS));
    return read_status(session, err);
}

static bool await_start(struct session *session, struct error *err) {
    for (int64_t deadline = clock_steady() + PICK_UP_SECONDS * SECOND; !is_ours(session);) {
        if (clock_steady() > deadline)
            return error_set(err, POD_CANNOT,
                             "the sidecar of pod %s has not seen the request in %d seconds. Somebody has replaced it, "
                             "or the node's kubelet is not well",
                             session->pod, PICK_UP_SECONDS);
        if (!look_again(session, 1, err))
            return false;
    }
    return true;
}

static bool await_end(struct session *session, struct error *err) {
    if (is_in_state(session, CAPTURE_RUNNING))
        log_info("profiling pod %s for %g seconds", session->pod, json_number(report_of(session), "seconds", 0));
    int64_t deadline = clock_steady() + (CAPTURE_MAX_SECONDS + OVERRUN_SECONDS) * SECOND;
    while (is_in_state(session, CAPTURE_RUNNING)) {
        if (clock_steady() > deadline)
            return error_set(err, POD_CANNOT, "the capture of pod %s does not end; read its sidecar's log",
                             session->pod);
        if (!look_again(session, json_number(report_of(session), "secondsLeft", 0), err))
            return false;
        if (!is_ours(session))
            return error_set(err, POD_CANNOT,
                             "somebody has changed %s on pod %s, which ended this capture. What it had taken goes to "
                             "the back end",
                             annotation_key(ANNOTATION_CAPTURE), session->pod);
    }
    return true;
}

static bool is_any_queued(const struct session *session) {
    const cJSON *result;
    cJSON_ArrayForEach (result, json_get(report_of(session), "profiles"))
        if (json_flag(result, "queued", false))
            return true;
    return false;
}

static double dropped_count(const struct session *session) {
    return json_number(json_get(session->status, "uploads"), "dropped", 0);
}

/* Says what became of the uploads. True if they have all arrived. */
static bool await_delivery(struct session *session, double dropped_before) {
    const char *advice = session->out ? "" : "; with --out a capture needs no back end";
    int64_t deadline = clock_steady() + (session->out ? 0 : DELIVERY_SECONDS * SECOND);
    struct error err;
    while (is_any_queued(session) && clock_steady() < deadline) {
        if (!look_again(session, 1, &err)) {
            log_warning("%s", err.text);
            break;
        }
    }
    const char *backend = json_text(json_get(session->status, "backend"), "kind", "");
    if (is_any_queued(session)) {
        log_warning("the profiles are still in the pod's queue for the back end (%s)%s", backend, advice);
    } else if (dropped_count(session) > dropped_before) {
        log_warning("the pod has dropped profiles meanwhile, so the back end (%s) may lack these%s", backend, advice);
    } else {
        printf("The back end (%s) has them.\n", backend);
        return true;
    }
    const cJSON *problem;
    cJSON_ArrayForEach (problem, json_get(session->status, "problems"))
        log_warning("%s", cJSON_GetStringValue(problem) ?: "");
    return false;
}

/* ---- The results ---- */

static bool is_file_name(const char *name) {
    return *name && *name != '.' && *name != '-' && !strchr(name, '/');
}

/* The files are named as by `podprof run --out`, in a folder for each container if there are several. */
static bool save(const struct session *session, const cJSON *result, struct buffer *path, struct error *err) {
    const char *container = json_text(result, "container", ""), *type = json_text(result, "type", "");
    if (json_get(result, "notKept"))
        return error_set(err, ENOSPC, "%s", json_text(result, "notKept", ""));
    if (!is_file_name(container) || !is_file_name(type))
        return error_set(err, EINVAL, "the sidecar gave it a name that no file can have");
    AUTO(buffer_release) struct buffer name = {0}, bytes = {0};
    buffer_append_text(path, session->out);
    if (cJSON_GetArraySize(json_get(session->status, "containers")) > 1)
        buffer_printf(path, "/%s", container);
    if (path->failed || !buffer_printf(&name, "%s/%s", container, type))
        return error_no_memory(err);
    if (!file_make_folders(path->data, 0755, err) ||
        !kubectl_run(&session->kubectl, SIDECAR_COMMAND(session, CAPTURED_COMMAND, name.data), NULL, &bytes, err))
        return false;
    if ((double)bytes.length != json_number(result, "bytes", 0))
        return error_set(err, EIO, "%zu of its %.0f bytes came", bytes.length, json_number(result, "bytes", 0));
    return (buffer_printf(path, "/%s.pb.gz", type) || error_no_memory(err)) &&
           file_replace(path->data, bytes.data, bytes.length, 0644, err);
}

/* False if the profile is missing. */
static bool present(const struct session *session, const cJSON *result) {
    const char *container = json_text(result, "container", ""), *type = json_text(result, "type", "");
    AUTO(buffer_release) struct buffer path = {0};
    struct error err;
    if (json_get(result, "problem")) {
        log_error("container %s gave no %s profile: %s", container, type, json_text(result, "problem", ""));
        return false;
    }
    if (session->out && !save(session, result, &path, &err)) {
        log_error("the %s profile of container %s was taken, but not saved: %s", type, container, err.text);
        return false;
    }
    printf("Captured %s of container %s", type, container);
    if (json_number(result, "seconds", 0) > 0)
        printf(", over %.1f seconds", json_number(result, "seconds", 0));
    printf("%s%s\n", session->out ? ": " : "", buffer_text(&path));
    output_flush();
    return true;
}

static int conclude(struct session *session, double dropped_before) {
    bool is_whole = true;
    const cJSON *result;
    cJSON_ArrayForEach (result, json_get(report_of(session), "profiles"))
        is_whole &= present(session, result);
    if (!is_in_state(session, CAPTURE_DONE)) {
        log_error("the capture of pod %s failed: %s", session->pod, json_text(report_of(session), "problem", ""));
        return EXIT_FINDING;
    }
    bool is_delivered = await_delivery(session, dropped_before);
    return is_whole && (is_delivered || session->out) ? EXIT_FINE : EXIT_FINDING;
}

/* ---- The command ---- */

static int give_up(const struct error *err) {
    log_error("%s", err->text);
    return err->code == POD_CANNOT ? EXIT_FINDING : EXIT_BAD_INPUT;
}

static int ask_blindly(const struct session *session, struct error *err) {
    if (!ask(session, err))
        return give_up(err);
    printf("Asked pod %s for a capture.\n", session->pod);
    log_warning("without the right to create pods/exec, this cannot tell how it goes, nor whether the sidecar is too "
                "old for it. Read `kubectl logs -n %s %s -c " SIDECAR_NAME "`",
                session->namespace.data, session->pod);
    return EXIT_FINE;
}

static int capture_pod(struct session *session, const char *namespace) {
    struct error err;
    if (!workloads_namespace(&session->kubectl, namespace, &session->namespace, &err) || !check_pod(session, &err))
        return give_up(&err);
    if (!read_status(session, &err))
        return err.code == EACCES && !session->out ? ask_blindly(session, &err) : give_up(&err);
    double dropped_before = dropped_count(session);
    if (!check_sidecar(session, &err) || (session->out && !file_make_folders(session->out, 0755, &err)) ||
        !ask(session, &err) || !await_start(session, &err) || !await_end(session, &err))
        return give_up(&err);
    return conclude(session, dropped_before);
}

static void write_types(const struct usage *usage, const char *text, struct buffer *value) {
    struct profile_type_list list = profile_types_parse(text);
    if (list.unknown || !list.types)
        options_refuse(usage, "--types has \"%.*s\"; the types are %s", (int)list.unknown_length, list.unknown ?: "",
                       profile_types_phrase(" and ").text);
    const char *separator = " " CAPTURE_TYPES_WORD;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (list.types & PROFILE_BIT(type)) {
            buffer_printf(value, "%s%s", separator, profile_type_name(type));
            separator = ",";
        }
    }
}

static const char *pod_name(const struct usage *usage, const char *operand) {
    static const char *const kinds[] = {"pod/", "pods/", "po/"};
    const char *name = operand;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncasecmp(operand, kinds[i], strlen(kinds[i])) == 0)
            name = operand + strlen(kinds[i]);
    if (!is_file_name(name))
        options_refuse(usage, "\"%s\" is not a pod; `kubectl get pods` lists them", operand);
    return name;
}

int command_capture(int argc, char **argv) {
    AUTO(release_session) struct session session = {0};
    const char *namespace = NULL, *types = NULL;
    double seconds = -1;
    const struct option_spec options[] = {
        {"namespace", "NAME", "The namespace (that of the current context)", 'n', .text = &namespace},
        {"types", "LIST", "Such as cpu,heap (each that the pod can give)", .text = &types},
        {"seconds", "N", "How long to profile (the schedule's window)", .number = &seconds},
        {"out", "DIR", "Also save the profiles there, as TYPE.pb.gz", .text = &session.out},
        KUBECTL_OPTIONS(&session.kubectl),
        {0}};
    const struct usage usage = {.command = "podprof capture",
                                .synopsis = "[-n NAMESPACE] POD [options]",
                                .summary = "Profiles one running pod now, whatever the schedule and the back end.",
                                .options = options,
                                .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    if (argc - first != 1)
        options_refuse(&usage, "name one pod");
    session.pod = pod_name(&usage, argv[first]);
    if (seconds >= 0 && (seconds < 1 || seconds > CAPTURE_MAX_SECONDS || seconds != (int)seconds))
        options_refuse(&usage, "--seconds must be a whole number from 1 to %d", CAPTURE_MAX_SECONDS);
    if (session.out && !*session.out)
        options_refuse(&usage, "--out needs a folder");

    buffer_append_text(&session.value, clock_timestamp(clock_calendar()).text);
    if (types)
        write_types(&usage, types, &session.value);
    if (seconds >= 0)
        buffer_printf(&session.value, " " CAPTURE_SECONDS_WORD "%d", (int)seconds);
    if (session.out)
        buffer_append_text(&session.value, " " CAPTURE_KEEP_WORD);
    if (session.value.failed)
        return give_up(&(struct error){ENOMEM, "out of memory"});
    return capture_pod(&session, namespace);
}
