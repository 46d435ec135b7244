/* podprof doctor: follows the chain from an annotation to a stored profile, and stops at the first broken link. */
#include "cli/doctor/doctor.h"
#include "cli/commands.h"
#include "webhook/decisions/workload/subject.h"

#define HOW_TO_OPT_IN "Use: kubectl annotate deployment NAME podprof.dev/enabled=true"

static void release_doctor(struct doctor *doctor) {
    cJSON_Delete(doctor->webhooks);
    workloads_release(&doctor->workloads);
    refusals_release(&doctor->refusals);
}

/* A NULL `namespace` is all of them. */
static bool load_workloads(struct doctor *doctor, const char *namespace, struct error *err) {
    if (!workloads_load(&doctor->kubectl, namespace, &doctor->workloads, err))
        return namespace ? error_wrap(err, "in namespace %s", namespace) : false;
    struct error optional;
    if (!refusals_load(&doctor->refusals, &doctor->kubectl, namespace, &doctor->workloads, &optional))
        doctor_unknown("injection", &optional);
    return true;
}

/* The namespace's first opted-in workload from `item` on, or NULL. */
static const cJSON *find_patient(const struct doctor *doctor, const cJSON *item) {
    while (item && !(text_is(kube_namespace(item), doctor->namespace) && !workloads_owner(&doctor->workloads, item) &&
                     doctor_is_opted_in(doctor, item)))
        item = item->next;
    return item;
}

static const cJSON *first_patient(const struct doctor *doctor) {
    return find_patient(doctor, doctor->workloads.items->child);
}

/* Each workload has a chain of its own, so one that is broken does not hide the next. */
static void check_each_workload(const struct doctor *doctor) {
    for (const cJSON *item = first_patient(doctor); item; item = find_patient(doctor, item->next)) {
        doctor_blank_line();
        doctor_turn_to(doctor->namespace, item);
        doctor_check_workload(doctor, item);
    }
}

/* `name` may be NULL. Like the next, it fails only if the workloads cannot be found. */
static bool check_one_namespace(struct doctor *doctor, const char *name, struct buffer *namespace, struct error *err) {
    if (!workloads_namespace(&doctor->kubectl, doctor->namespace, namespace, err))
        return false;
    doctor->namespace = namespace->data;
    doctor_turn_to(doctor->namespace, NULL);
    if (!doctor_check_namespace(doctor))
        return true;
    if (!load_workloads(doctor, doctor->namespace, err))
        return false;
    if (!name && !first_patient(doctor))
        return doctor_note("opt-in", "Nothing in %s is opted in. " HOW_TO_OPT_IN, doctor->namespace);
    if (!name) {
        check_each_workload(doctor);
        return true;
    }
    const cJSON *workload = workloads_find(&doctor->workloads, name, err);
    if (!workload)
        return error_wrap(err, "in namespace %s", doctor->namespace);
    doctor_turn_to(doctor->namespace, workload);
    doctor_check_workload(doctor, workload);
    return true;
}

static bool check_all_namespaces(struct doctor *doctor, struct error *err) {
    AUTO(release_json)
    cJSON *namespaces = kubectl_json(&doctor->kubectl, KUBECTL_ARGS("get", "namespaces", "-o", "json"), NULL, err);
    if (!namespaces || !load_workloads(doctor, NULL, err))
        return false;
    bool is_any_opted_in = false;
    const cJSON *namespace;
    cJSON_ArrayForEach (namespace, json_get(namespaces, "items")) {
        doctor->namespace = kube_name(namespace);
        doctor->namespace_opted_in = doctor_namespace_opts_in(namespace);
        if (object_has_ended(namespace) || !first_patient(doctor))
            continue;
        is_any_opted_in = true;
        doctor_heading(doctor->namespace);
        doctor_turn_to(doctor->namespace, NULL);
        if (doctor_check_namespace(doctor))
            check_each_workload(doctor);
    }
    doctor_turn_to(NULL, NULL);
    return is_any_opted_in || doctor_note("opt-in", "Nothing in the cluster is opted in. " HOW_TO_OPT_IN);
}

int command_doctor(int argc, char **argv) {
    AUTO(release_doctor) struct doctor doctor = {0};
    bool is_for_all = false;
    const char *format = "text";
    const struct option_spec options[] = {
        {"namespace", "NAME", "The namespace (that of the current context)", 'n', .text = &doctor.namespace},
        {"all-namespaces", NULL, "Every namespace that has something opted in", 'A', .flag = &is_for_all},
        {"output", "FORMAT", "text or json", 'o', .text = &format},
        KUBECTL_OPTIONS(&doctor.kubectl),
        {0}};
    const struct usage usage = {.command = "podprof doctor",
                                .synopsis = "[-A | [-n NAMESPACE] [[KIND/]NAME]] [-o json]",
                                .summary = "Says why a workload has no profiles, and what cures it. With no name it "
                                           "checks every\nopted-in workload of the namespace. It changes nothing.",
                                .options = options,
                                .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    if (argc - first > 1)
        options_refuse(&usage, "name one workload, as NAME or KIND/NAME");
    if (is_for_all && (doctor.namespace || first < argc))
        options_refuse(&usage, "--all-namespaces takes no namespace and no workload");
    if (text_is(format, "json"))
        doctor_report_as_json();
    else if (!text_is(format, "text"))
        options_refuse(&usage, "--output takes text or json, not \"%s\"", format);

    if (!doctor_check_version(&doctor) || !doctor_check_webhook(&doctor))
        return doctor_conclude(NULL);
    doctor_check_collector(&doctor); /* pods are injected without it, so their own links are still worth checking */
    AUTO(buffer_release) struct buffer namespace = {0};
    struct error err;
    bool is_checked = is_for_all ? check_all_namespaces(&doctor, &err)
                                 : check_one_namespace(&doctor, first < argc ? argv[first] : NULL, &namespace, &err);
    return doctor_conclude(is_checked ? NULL : &err);
}
