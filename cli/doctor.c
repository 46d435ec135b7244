/* podprof doctor: follows the chain from an annotation to a stored profile, and stops at the first broken link. */
#include "cli/doctor/doctor.h"
#include "cli/commands.h"
#include "common/log.h"

static void release_doctor(struct doctor *doctor) {
    cJSON_Delete(doctor->webhooks);
    workloads_release(&doctor->workloads);
}

/* Each workload has a chain of its own, so one that is broken does not hide the next. */
static bool check_all_workloads(const struct doctor *doctor) {
    bool whole = true, any = false;
    const cJSON *item;
    cJSON_ArrayForEach (item, doctor->workloads.items) {
        if (!workloads_owner(&doctor->workloads, item) && doctor_is_opted_in(doctor, item)) {
            putchar('\n');
            whole &= doctor_check_workload(doctor, item);
            any = true;
        }
    }
    if (!any)
        doctor_note("opt-in",
                    "Nothing in %s is opted in. Use: kubectl annotate deployment NAME podprof.dev/enabled=true",
                    doctor->namespace);
    return whole;
}

/* `name` may be NULL. */
static int check_workloads(struct doctor *doctor, const char *name) {
    struct error err;
    bool is_loaded = workloads_load(&doctor->kubectl, doctor->namespace, &doctor->workloads, &err);
    const cJSON *workload = is_loaded && name ? workloads_find(&doctor->workloads, name, &err) : NULL;
    if (!is_loaded || (name && !workload)) {
        log_error("in namespace %s: %s", doctor->namespace, err.text);
        return EXIT_BAD_INPUT;
    }
    bool is_whole = workload ? doctor_check_workload(doctor, workload) : check_all_workloads(doctor);
    if (!is_whole)
        return EXIT_FINDING;
    puts(doctor_has_notes() ? "\nFound no broken link, but see the notes." : "\nAll is well.");
    return EXIT_FINE;
}

int command_doctor(int argc, char **argv) {
    AUTO(release_doctor) struct doctor doctor = {0};
    const struct option_spec options[] = {
        {"namespace", "NAME", "The namespace (that of the current context)", 'n', .text = &doctor.namespace},
        KUBECTL_OPTIONS(&doctor.kubectl),
        {0}};
    const struct usage usage = {.command = "podprof doctor",
                                .synopsis = "[-n NAMESPACE] [[KIND/]NAME]",
                                .summary = "Says why a workload has no profiles, and what cures it. With no name it "
                                           "checks every\nopted-in workload of the namespace. It changes nothing.",
                                .options = options,
                                .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    if (argc - first > 1)
        options_refuse(&usage, "name one workload, as NAME or KIND/NAME");

    if (!doctor_check_version(&doctor) || !doctor_check_webhook(&doctor))
        return EXIT_FINDING;
    doctor_check_store(&doctor);
    AUTO(buffer_release) struct buffer namespace = {0};
    struct error err;
    if (!workloads_namespace(&doctor.kubectl, doctor.namespace, &namespace, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    doctor.namespace = namespace.data;
    if (!doctor_check_namespace(&doctor))
        return EXIT_FINDING;
    return check_workloads(&doctor, first < argc ? argv[first] : NULL);
}
