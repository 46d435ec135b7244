/* The bundled collector: whether its pod serves, and whether its store takes profiles and keeps them. */
#include <errno.h>

#include "cli/doctor/doctor.h"
#include "webhook/decisions/workload/subject.h"

#define LINK "collector"
#define MEBIBYTE (1024.0 * 1024)

static const cJSON *data_volume(const cJSON *deployment) {
    return named_item(json_at(deployment, "spec", "template", "spec", "volumes"), "data", NULL);
}

static bool was_out_of_memory(const cJSON *status) {
    return text_is(json_text(json_at(status, "lastState", "terminated"), "reason", ""), "OOMKilled");
}

static bool explain_unready(const struct doctor *doctor, const cJSON *pod) {
    const char *effect = "sidecars can only queue their profiles", *home = doctor->home;
    if (!pod) {
        doctor_broken(LINK, "It has no pod, so %s.", effect);
        return doctor_cure("See why with `kubectl describe -n %s deployment/podprof-collector`; it needs one replica.",
                           home);
    }
    const cJSON *status = pod_container_status(pod, "collector");
    const char *delay = pod_delay(pod, "collector", "not ready");
    const char *last_words = json_text(json_at(status, "lastState", "terminated"), "message", "");
    doctor_broken(LINK, "It is not ready, so %s. Pod %s: %s%s%s", effect, kube_name(pod), delay,
                  *last_words ? ". Its last words: " : "", last_words);
    if (container_lacks_image(status))
        return doctor_cure("Push %s where the nodes can pull it, or correct the chart's `image` values.",
                           json_text(status, "image", "the image"));
    if (was_out_of_memory(status))
        return doctor_cure("It ran out of memory: raise the chart's collector.resources.limits.memory.");
    if (strcasestr(delay, "PersistentVolumeClaim"))
        return doctor_cure("Its claim has no volume: see `kubectl describe -n %s pvc`, and the chart's "
                           "collector.persistence.storageClassName.",
                           home);
    return doctor_cure("Read `kubectl describe -n %s pod/%s` and its log.", home, kube_name(pod));
}

static bool check_pod(const struct doctor *doctor) {
    const char *selector = "app.kubernetes.io/name=podprof,app.kubernetes.io/component=collector";
    struct error err;
    AUTO(release_json)
    cJSON *pods = kubectl_json(
        &doctor->kubectl, KUBECTL_ARGS("get", "pods", "-n", doctor->home, "-l", selector, "-o", "json"), NULL, &err);
    if (!pods)
        return doctor_unknown(LINK, &err);
    const cJSON *pod, *example = NULL;
    cJSON_ArrayForEach (pod, json_get(pods, "items"))
        if (!object_has_ended(pod) && !pod_is_ready(example))
            example = pod;
    if (!pod_is_ready(example))
        return explain_unready(doctor, example);
    const cJSON *status = pod_container_status(example, "collector");
    doctor_ok(LINK, "Pod %s is ready; restarts: %.0f", kube_name(example), json_number(status, "restartCount", 0));
    if (was_out_of_memory(status))
        doctor_warn(LINK, "It has run out of memory before. Raise the chart's collector.resources.limits.memory.");
    return true;
}

/* 0 if it is absent, as from an older collector. */
static double metric(const struct buffer *metrics, const char *series) {
    char start[128];
    snprintf(start, sizeof start, "\npodprof_collector_%s ", series);
    const char *line = strstr(buffer_text(metrics), start);
    return line ? strtod(line + strlen(start), NULL) : 0;
}

static bool judge_store(const struct doctor *doctor, const struct buffer *metrics) {
    double used = metric(metrics, "store_bytes") / MEBIBYTE, cap = metric(metrics, "store_limit_bytes") / MEBIBYTE;
    if (metric(metrics, "store_failing{cause=\"disk-full\"}")) {
        doctor_broken("store", "Its disk is full, with %.0f MiB of profiles, so uploads are refused.", used);
        return doctor_cure("Enlarge the volume, or lower the chart's collector.maxSizeMb below its size.");
    }
    if (metric(metrics, "store_failing{cause=\"error\"}")) {
        doctor_broken("store", "Its last write failed, so uploads are refused.");
        return doctor_cure("kubectl logs -n %s deployment/podprof-collector", doctor->home);
    }
    if (!cap)
        return doctor_note("store", "It holds %.0f MiB. This collector is too old to say whether writes work.", used);
    doctor_ok("store", "It holds %.0f of %.0f MiB; profiles stored since its start: %.0f", used, cap,
              metric(metrics, "profiles_total{event=\"stored\"}"));
    if (metric(metrics, "evicted_sums_total{span=\"day\"}"))
        doctor_warn("store", "The size cap has removed whole days before their retention was up. Raise the chart's "
                             "collector.maxSizeMb, and the volume's size with it.");
    return true;
}

static bool check_store(const struct doctor *doctor) {
    AUTO(buffer_release) struct buffer path = {0}, metrics = {0};
    buffer_printf(&path, "--raw=/api/v1/namespaces/%s/services/https:podprof-collector:443/proxy/metrics",
                  doctor->home);
    struct error err;
    /* No sidecar takes this road, and a firewall may well close it. */
    if (!kubectl_run(&doctor->kubectl, KUBECTL_ARGS("get", buffer_text(&path), DOCTOR_TIMEOUT), NULL, &metrics, &err))
        return doctor_unknown("store", &err);
    return judge_store(doctor, &metrics);
}

/* Silent with another back end, and for a user who may not read podprof's namespace and so could not act on it. */
bool doctor_check_collector(const struct doctor *doctor) {
    if (!doctor->home)
        return true;
    struct error err;
    AUTO(release_json)
    cJSON *collector =
        kubectl_json(&doctor->kubectl,
                     KUBECTL_ARGS("get", "deployment/podprof-collector", "-n", doctor->home, "-o", "json"), NULL, &err);
    if (!collector)
        return err.code == ENOENT || err.code == EACCES || doctor_unknown(LINK, &err);
    bool is_whole = check_pod(doctor) && check_store(doctor);
    if (json_get(data_volume(collector), "emptyDir"))
        doctor_warn("store", "Profiles are not on a volume, so an upgrade, a drain or an eviction erases them. "
                             "See \"Keeping profiles on a volume\" in docs/install.md.");
    return is_whole;
}
