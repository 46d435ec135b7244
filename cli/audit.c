/* podprof audit: reads a cluster through kubectl, and prints what needs attention. */
#include "cli/audit/deliveries.h"
#include "cli/audit/listing.h"
#include "cli/audit/tables.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/output.h"
#include "cli/refusals.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/yaml/yaml.h"

static bool examine(struct deliveries *deliveries, struct audit *audit, struct error *err) {
    const struct kubectl *kubectl = deliveries->kubectl;
    const char *namespace = audit->namespace;
    AUTO(release_json) cJSON *namespaces = cJSON_CreateArray(), *items = cJSON_CreateArray();
    if (!namespaces || !items)
        return error_no_memory(err);
    api_proxy_open(deliveries->proxy, kubectl);
    const struct listing listing = {kubectl, deliveries->proxy, namespace};
    if (!listing_add_workloads(&listing, items, err))
        return false;
    struct error optional;
    if (!listing_add_namespaces(&listing, namespaces, &optional))
        log_warning("namespaces that opt in by label are not seen: %s", optional.text);
    cJSON *item;
    cJSON_ArrayForEach (item, namespaces)
        audit_add_namespace(audit, item);
    AUTO(workloads_release) struct workloads workloads = {0};
    if (!workloads_index(TAKE(items), &workloads, err) || !deliveries_learn(deliveries, &workloads, err))
        return false;
    AUTO(refusals_release) struct refusals refusals = {0};
    if (!refusals_load(&refusals, kubectl, namespace, &workloads, &optional))
        log_warning("refused pods of StatefulSets, DaemonSets and Jobs are not seen: %s", optional.text);
    cJSON_ArrayForEach (item, workloads.items) {
        struct object_facts facts = {.reason = refusals_find(&refusals, item)};
        facts.refused_pods = facts.reason ? refusals_missing_pods(item) : 0;
        deliveries_tell(deliveries, item, &facts);
        audit_add_object(audit, item, workloads_top(&workloads, item), &facts);
    }
    return audit_finish(audit, err);
}

int command_audit(int argc, char **argv) {
    struct kubectl kubectl = {0};
    const char *namespace = NULL, *policy_path = NULL, *format = "table";
    AUTO(api_proxy_close) struct api_proxy proxy = {0};
    AUTO(deliveries_release) struct deliveries deliveries = {.kubectl = &kubectl, .proxy = &proxy};
    const struct usage usage = {
        .command = "podprof audit",
        .synopsis = "[options]",
        .summary =
            "Reports each namespace's coverage: which pods are opted in, injected and delivering, and why others are "
            "not.\n"
            "Also findings, outdated sidecars, exceptions that end soon, shared service names and version budgets.\n"
            "Exits with 1 if there is a problem.",
        .options = (struct option_spec[]){
            {"namespace", "NAME", "Only this namespace", 'n', .text = &namespace},
            {"policy", "FILE", "Judge by this policy, not the cluster's", .text = &policy_path},
            {"output", "FORMAT", "table or json", 'o', .text = &format},
            {"no-logs", NULL, "Ask no sidecar, and leave delivery unknown", .flag = &deliveries.asks_nobody},
            KUBECTL_OPTIONS(&kubectl),
            {0}}};
    options_parse(&usage, argc, argv);
    if (!text_is(format, "table") && !text_is(format, "json"))
        options_refuse(&usage, "--output takes table or json, not \"%s\"", format);

    AUTO(buffer_release) struct buffer own_namespace = {0};
    struct error err;
    if (text_is(namespace, "")) { /* as kubectl takes it */
        if (!workloads_namespace(&kubectl, NULL, &own_namespace, &err))
            options_refuse(&usage, "%s", err.text);
        namespace = own_namespace.data;
    }
    AUTO(installation_release) struct installation installation = {0};
    bool is_read = installation_read(&kubectl, policy_path, &installation, &err);
    AUTO(audit_release)
    struct audit audit = {.policy = installation.policy,
                          .settings = installation.settings,
                          .now = clock_calendar() / SECOND,
                          .image = installation.image,
                          .are_settings_known = installation.config,
                          .excluded = installation_excluded_namespaces(installation.webhooks),
                          .namespace = namespace};
    deliveries.home = installation.home;
    if (!is_read || !examine(&deliveries, &audit, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    AUTO(buffer_release) struct buffer out = {0};
    if (text_is(format, "json"))
        yaml_append_as_json(&out, audit.report);
    else
        audit_append_tables(&audit, &out);
    return output_result(&out, audit.problems > 0);
}
