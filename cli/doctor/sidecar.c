/* The links inside the pod, from the sidecar's image to its uploads. Most come from `podprof-sidecar status`. */
#include "cli/doctor/doctor.h"
#include "webhook/decisions/inject/status.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/subject.h"

#define SHARE_WORTH_A_NOTE 0.1

static const char *const credential_causes[] = {"no-metadata-server",
                                                "bad-credentials",
                                                "account-not-linked",
                                                "unauthenticated",
                                                "role-missing",
                                                "no-project",
                                                NULL};

bool doctor_check_image(const cJSON *pods) {
    const cJSON *pod;
    cJSON_ArrayForEach (pod, pods) {
        const cJSON *status = pod_container_status(pod, SIDECAR_NAME);
        if (!container_lacks_image(status))
            continue;
        doctor_broken("sidecar image", "Pod %s cannot start, because its node cannot pull %s: %s", kube_name(pod),
                      json_text(status, "image", "the image"),
                      json_text(json_at(status, "state", "waiting"), "message", container_wait_reason(status)));
        return doctor_cure("Push the image, or copy its pull secret into this namespace. To get pods running first, "
                           "upgrade the chart with --set injection.enabled=false and delete the stuck ones.");
    }
    return true;
}

static bool is_running(const cJSON *pod, const char *container) {
    return container_is_running(pod_container_status(pod, container));
}

static bool explain_stopped(const struct doctor *doctor, const cJSON *pod, const char *container) {
    doctor_broken("pod", "Container %s of pod %s is not running: %s", container, kube_name(pod),
                  pod_delay(pod, container, "it has ended or not begun"));
    return doctor_cure("Wait if it is new; else read `kubectl describe -n %s pod/%s`.", doctor->namespace,
                       kube_name(pod));
}

/* NULL if the container's fuse has nothing to say, as with a sidecar that is too old to have one. */
static const char *fuse_message(const cJSON *container) {
    return json_text(json_get(container, "fuse"), "message", NULL);
}

/* Before the other links of the containers: it explains why one is not running, or has no agent. */
static bool check_fuses(const cJSON *pod, const cJSON *containers) {
    bool all_hold = true;
    const cJSON *container;
    cJSON_ArrayForEach (container, containers) {
        bool is_blown = json_flag(json_get(container, "fuse"), "blown", false);
        if (fuse_message(container))
            (is_blown ? doctor_broken : doctor_note)("fuse", "Container %s of pod %s: %s",
                                                     json_text(container, "name", ""), kube_name(pod),
                                                     fuse_message(container));
        all_hold &= !is_blown;
    }
    return all_hold;
}

/* The sidecar's sentences hold their own cures. */
static bool report_problems(bool broken, const char *link, const cJSON *container) {
    const cJSON *problem;
    cJSON_ArrayForEach (problem, json_get(container, "problems")) {
        const char *text = cJSON_GetStringValue(problem) ?: "";
        if (!text_is(fuse_message(container) ?: "", text))
            (broken ? doctor_broken : doctor_note)(link, "Container %s: %s", json_text(container, "name", ""), text);
    }
    return !broken;
}

/* The launcher needs no loading, so what it reports is about the program that it was given. */
static bool is_launched(const cJSON *pod, const char *container) {
    AUTO(release_json) cJSON *status = status_read(pod);
    return status_has_runtime(named_item(json_get(status, "containers"), container, NULL), RUNTIME_CHOICE_GO);
}

/* What admission decided about how the agent gets in. A pod of an older podprof says nothing of it. */
static void report_ways_in(const cJSON *pod, const char *name) {
    AUTO(release_json) cJSON *status = status_read(pod);
    const cJSON *container = named_item(json_get(status, "containers"), name, NULL);
    const char *reason = json_text(container, "launcherReason", NULL);
    if (reason)
        doctor_note("launcher", "Container %s has none: %s", name, reason);
    else if (container && !json_get(container, "launcher") && !status_has_runtime(container, RUNTIME_CHOICE_GO))
        doctor_note("launcher", "Container %s has none: an older podprof injected pod %s. Replace the pod.", name,
                    kube_name(pod));
}

/* A sidecar that is too old to measure it says nothing, which passes. */
static bool check_coverage(const cJSON *pod, const cJSON *container) {
    const cJSON *report = json_get(container, "notProfiled"), *process;
    const char *name = json_text(container, "name", ""), *message = json_text(report, "message", "");
    if (json_flag(report, "broken", false)) {
        report_ways_in(pod, name);
        return report_problems(true, "agent", container);
    }
    if (json_number(report, "share", 0) < SHARE_WORTH_A_NOTE)
        return true;
    AUTO(buffer_release) struct buffer list = {0};
    cJSON_ArrayForEach (process, json_get(report, "processes")) {
        buffer_printf(&list, "%s%s %.0f%%", list.length ? ", " : ". By process: ", json_text(process, "name", ""),
                      100 * json_number(process, "share", 0));
    }
    return doctor_note("agent", "Container %s, %.2f s of CPU in %.0f s: %s%s", name,
                       json_number(report, "cpuSeconds", 0), json_number(report, "seconds", 0), message,
                       buffer_text(&list));
}

static bool check_container(const struct doctor *doctor, const cJSON *pod, const cJSON *container) {
    const char *name = json_text(container, "name", ""), *runtime = json_text(container, "runtime", "unknown");
    const cJSON *types = json_get(container, "types"), *type;
    bool explained = cJSON_GetArraySize(json_get(container, "problems")) > (fuse_message(container) ? 1 : 0);
    double processes = json_number(container, "processes", cJSON_GetArraySize(json_get(container, "processes")));
    if (!is_running(pod, name))
        return explain_stopped(doctor, pod, name);
    if (processes == 0 && !cJSON_GetArraySize(types)) {
        report_ways_in(pod, name);
        if (explained)
            return report_problems(true, is_launched(pod, name) ? "runtime" : "agent", container);
        doctor_broken("agent", "No process of container %s has loaded it.", name);
        return doctor_cure(
            "If it has only just started, ask again. A static program needs the launcher, and that needs the "
            "container's command: set `command`, or let the chart's imageLookup read the image.");
    }
    if (cJSON_GetArraySize(types) && !check_coverage(pod, container))
        return false;
    doctor_ok("agent", "Container %s: processes seen: %.0f", name, processes);
    if (!cJSON_GetArraySize(types)) {
        report_problems(true, "runtime", container);
        doctor_broken("runtime", "Container %s (%s) can give none of the profile types that are asked for.", name,
                      runtime);
        return doctor_cure("Compare podprof.dev/runtime and podprof.dev/types with docs/runtimes.md.");
    }
    AUTO(buffer_release) struct buffer list = {0};
    cJSON_ArrayForEach (type, types) {
        buffer_printf(&list, "%s%s", list.length ? ", " : "", cJSON_GetStringValue(type) ?: "");
    }
    doctor_ok("runtime", "Container %s is %s: %s", name, runtime, buffer_text(&list));
    return report_problems(false, "runtime", container);
}

/* Reports the sidecar's first problem that is, or is not, about credentials. */
static bool check_causes(const cJSON *status, bool credentials) {
    const cJSON *cause, *problem = cJSON_GetArrayItem(json_get(status, "problems"), 0);
    cJSON_ArrayForEach (cause, json_get(status, "causes")) {
        const char *code = cJSON_GetStringValue(cause) ?: "";
        if ((words_find(credential_causes, span_of(code)) >= 0) == credentials)
            return doctor_broken(credentials ? "credentials" : "uploads", "%s", cJSON_GetStringValue(problem) ?: code);
        problem = problem ? problem->next : NULL;
    }
    return true;
}

static bool check_delivery(const cJSON *status) {
    const cJSON *backend = json_get(status, "backend"), *uploads = json_get(status, "uploads");
    const char *kind = json_text(backend, "kind", "");
    if (!check_causes(status, true) || !doctor_ok("credentials", "No complaint from the %s back end", kind) ||
        !check_causes(status, false))
        return false;
    double delivered = json_number(uploads, "ok", 0), dropped = json_number(uploads, "dropped", 0);
    if (delivered == 0 && dropped > 0) {
        doctor_broken("uploads", "All %.0f profiles so far were dropped.", dropped);
        return doctor_cure("The log of container podprof gives the reason for each.");
    }
    if (delivered == 0)
        return doctor_note("uploads", "None yet, and no error. Replicas take turns, about once a minute.");
    return doctor_ok("uploads", "%.0f delivered, %.0f queued, %.0f dropped", delivered,
                     json_number(uploads, "queued", 0), dropped);
}

static bool check_sidecar(const struct doctor *doctor, const cJSON *pod) {
    const char *name = kube_name(pod);
    struct error err;
    AUTO(release_json)
    cJSON *status = kubectl_json(
        &doctor->kubectl,
        KUBECTL_ARGS("exec", "-n", doctor->namespace, name, "-c", SIDECAR_NAME, "--", SIDECAR_PROGRAM, "status"), NULL,
        &err);
    if (!status && !strstr(err.text, "command terminated with exit code"))
        return doctor_unknown("sidecar", &err);
    if (!status) {
        doctor_broken("sidecar", "Its worker in pod %s does not answer: %s", name, err.text);
        return doctor_cure("kubectl logs -n %s %s -c " SIDECAR_NAME, doctor->namespace, name);
    }
    if (json_flag(status, "paused", false)) {
        doctor_broken("sidecar", "Sampling is paused in pod %s.", name);
        return doctor_cure("podprof resume -n %s pod/%s", doctor->namespace, name);
    }
    doctor_ok("sidecar", "Running in pod %s; restarts of its worker: %.0f", name,
              json_number(status, "workerRestarts", 0));
    if (!check_fuses(pod, json_get(status, "containers")))
        return false;
    const cJSON *container;
    cJSON_ArrayForEach (container, json_get(status, "containers")) {
        if (!check_container(doctor, pod, container))
            return false;
    }
    return check_delivery(status);
}

static bool pod_has_restarted(const cJSON *pod) {
    const cJSON *status;
    cJSON_ArrayForEach (status, json_at(pod, "status", "containerStatuses")) {
        if (json_number(status, "restartCount", 0) > 0)
            return true;
    }
    return false;
}

/* Only a few pods are asked, and a blown fuse is most likely in one that has restarted. */
static cJSON *restarted_first(const cJSON *pods) {
    cJSON *ordered = cJSON_CreateArray(), *pod;
    cJSON_ArrayForEach (pod, pods) {
        if (pod_has_restarted(pod))
            cJSON_AddItemReferenceToArray(ordered, pod);
    }
    cJSON_ArrayForEach (pod, pods) {
        if (!pod_has_restarted(pod))
            cJSON_AddItemReferenceToArray(ordered, pod);
    }
    return ordered;
}

bool doctor_check_sidecars(const struct doctor *doctor, const cJSON *pods) {
    int asked = 0, count = cJSON_GetArraySize(pods);
    const cJSON *pod;
    cJSON_ArrayForEach (pod, pods) {
        if (!is_running(pod, SIDECAR_NAME))
            return explain_stopped(doctor, pod, SIDECAR_NAME);
    }
    doctor_ok("sidecar image", "Pulled for every pod");
    AUTO(release_json) cJSON *in_order = restarted_first(pods);
    cJSON_ArrayForEach (pod, in_order) {
        if (asked++ == DOCTOR_MAX_PODS_ASKED)
            return doctor_note("sidecar", "Asked %d of %d pods. To ask another, name it: pod/NAME", asked - 1, count);
        if (!check_sidecar(doctor, pod))
            return false;
    }
    return true;
}
