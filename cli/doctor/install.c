/* The links that all workloads share: the cluster's version and the webhook. */
#include <errno.h>

#include "cli/doctor/doctor.h"
#include "contract/pod.h"
#include "webhook/decisions/text/words.h"

enum { OLDEST_MINOR = 29 }; /* the first with native sidecars on by default */

/* "v1.28.3-gke.100". What cannot be read is given the benefit of the doubt. */
static bool is_too_old(const char *version) {
    return text_starts_with(version, "v1.") && strtol(version + strlen("v1."), NULL, 10) < OLDEST_MINOR;
}

static bool check_nodes(const struct doctor *doctor) {
    const char *link = "cluster version";
    const char *format =
        "jsonpath={range .items[*]}{.status.nodeInfo.kubeletVersion} on node {.metadata.name}{'\\n'}{end}";
    AUTO(buffer_release) struct buffer lines = {0};
    struct error err;
    if (!kubectl_run(&doctor->kubectl, KUBECTL_ARGS("get", "nodes", "-o", format), NULL, &lines, &err))
        return doctor_unknown(link, &err);
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));) {
        if (is_too_old(line)) {
            doctor_broken(link, "The kubelet is %s. An injected pod cannot start there.", line);
            return doctor_cure("Upgrade the node to 1.%d or later, or keep profiled pods off it.", OLDEST_MINOR);
        }
    }
    return true;
}

bool doctor_check_version(const struct doctor *doctor) {
    struct error err;
    AUTO(release_json)
    cJSON *server = kubectl_json(&doctor->kubectl, KUBECTL_ARGS("get", "--raw=/version", DOCTOR_TIMEOUT), NULL, &err);
    if (!server) {
        doctor_broken("cluster", "%s", err.text);
        return doctor_cure("Make `kubectl get pods` work, or choose a cluster with --context or --kubeconfig.");
    }
    const char *version = json_text(server, "gitVersion", "of an unknown version");
    if (is_too_old(version)) {
        doctor_broken("cluster version", "Kubernetes %s has no native sidecars.", version);
        return doctor_cure("Upgrade the cluster to 1.%d or later.", OLDEST_MINOR);
    }
    return check_nodes(doctor) && doctor_ok("cluster version", "Kubernetes %s", version);
}

static bool admits_pods(const cJSON *webhook) {
    const cJSON *rule, *resource;
    cJSON_ArrayForEach (rule, json_get(webhook, "rules")) {
        cJSON_ArrayForEach (resource, json_get(rule, "resources")) {
            if (text_is(cJSON_GetStringValue(resource), "pods"))
                return true;
        }
    }
    return false;
}

static bool explain_no_replica(const struct doctor *doctor, const cJSON *pod, bool has_standby) {
    const char *effect =
        has_standby ? "only the standby injects pods, and nothing is mirrored or refused" : "new pods are not injected";
    const char *link = "webhook", *home = doctor->home;
    const cJSON *status = pod_container_status(pod, "webhook");
    if (!pod) {
        doctor_broken(link, "It has no pod, so %s.", effect);
        return doctor_cure("See why with `kubectl describe -n %s deployment/podprof-webhook`; it needs replicas.",
                           home);
    }
    doctor_broken(link, "No replica is ready, so %s. Pod %s: %s", effect, kube_name(pod),
                  pod_delay(pod, "webhook", "not ready"));
    if (container_lacks_image(status))
        return doctor_cure("Push %s where the nodes can pull it, or correct the chart's `image` values.",
                           json_text(status, "image", "the image"));
    if (text_is(container_wait_reason(status), "ContainerCreating"))
        return doctor_cure("It may be waiting for its certificate: kubectl logs -n %s deployment/podprof-certs", home);
    return doctor_cure("Read `kubectl describe -n %s pod/%s` and its log.", home, kube_name(pod));
}

/* Through the API server's proxy, which takes the same road as an admission call but does not check the certificate. */
static bool check_road(const struct doctor *doctor, int ready) {
    AUTO(buffer_release) struct buffer path = {0};
    buffer_printf(&path, "--raw=/api/v1/namespaces/%s/services/https:podprof-webhook:443/proxy/readyz", doctor->home);
    struct error err;
    if (kubectl_run(&doctor->kubectl, KUBECTL_ARGS("get", buffer_text(&path), DOCTOR_TIMEOUT), NULL, NULL, &err))
        return doctor_ok("webhook", "The API server reaches it; replicas ready: %d", ready);
    if (err.code == EACCES)
        return doctor_unknown("webhook", &err);
    doctor_broken("webhook", "Its pods are ready, but the API server cannot reach them: %s", err.text);
    return doctor_cure("Check Service podprof-webhook, and let the control plane through any firewall or "
                       "NetworkPolicy to port 10250 of its pods. On EKS with Fargate the kubelet has that port: "
                       "set the chart's webhook.port to another.");
}

static bool check_replicas(const struct doctor *doctor) {
    const char *selector = "app.kubernetes.io/name=podprof,app.kubernetes.io/component=webhook";
    struct error err;
    AUTO(release_json)
    cJSON *pods = kubectl_json(
        &doctor->kubectl, KUBECTL_ARGS("get", "pods", "-n", doctor->home, "-l", selector, "-o", "json"), NULL, &err);
    if (!pods)
        return doctor_unknown("webhook", &err);
    int ready = 0;
    bool has_standby = false;
    const cJSON *pod, *example = NULL;
    cJSON_ArrayForEach (pod, json_get(pods, "items")) {
        /* The standby has a port of the Service to itself, and answers no call that is meant for the replicas. */
        if (text_is(json_text(json_at(pod, "metadata", "labels"), ROLE_LABEL, ""), "standby")) {
            has_standby |= pod_is_ready(pod);
            continue;
        }
        ready += pod_is_ready(pod);
        if (!json_at(pod, "metadata", "deletionTimestamp"))
            example = pod;
    }
    if (!ready)
        return explain_no_replica(doctor, example, has_standby);
    return check_road(doctor, ready) && doctor_check_certificate(doctor, example);
}

bool doctor_check_webhook(struct doctor *doctor) {
    struct error err;
    doctor->webhooks = kubectl_json(
        &doctor->kubectl, KUBECTL_ARGS("get", "mutatingwebhookconfiguration", "podprof", "-o", "json"), NULL, &err);
    if (!doctor->webhooks && err.code != ENOENT)
        return doctor_unknown("webhook", &err);
    const cJSON *first = cJSON_GetArrayItem(json_get(doctor->webhooks, "webhooks"), 0);
    if (!first) {
        doctor_broken("webhook", "podprof is not installed in this cluster.");
        return doctor_cure("helm install podprof charts/podprof -n podprof --create-namespace "
                           "--set image.repository=REGISTRY/podprof");
    }
    doctor->home = json_text(json_at(first, "clientConfig", "service"), "namespace", "podprof");
    if (!admits_pods(first)) {
        doctor_broken("webhook", "Injection is switched off.");
        return doctor_cure("Upgrade the chart with --set injection.enabled=true.");
    }
    return check_replicas(doctor);
}
