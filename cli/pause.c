/* podprof pause and resume: set and clear an annotation that each running sidecar watches. */
#include <errno.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/workloads.h"
#include "common/log.h"
#include "contract/annotations.h"

#define RUNNING_INJECTED                                                                                               \
    "--selector=" INJECTED_LABEL "=true", "--field-selector=status.phase!=Succeeded,status.phase!=Failed"

enum { PODS_PER_CALL = 200, FIXED_WORDS = 6 };

struct change {
    struct kubectl kubectl;
    char annotation[64]; /* as kubectl annotate takes it */
    size_t pods;
};

/* `targets` end with NULL. A pod that has gone meanwhile needs no change. */
static bool annotate(struct change *change, const char *scope, const char *const *targets, struct error *err) {
    const char *words[FIXED_WORDS + PODS_PER_CALL + 1] = {"annotate", "--overwrite", "--output=name", scope, "pods"};
    size_t count = FIXED_WORDS - 1;
    while (*targets)
        words[count++] = *targets++;
    words[count] = change->annotation;
    AUTO(buffer_release) struct buffer names = {0};
    bool done = kubectl_run(&change->kubectl, words, NULL, &names, err) || err->code == ENOENT;
    for (const char *line = buffer_text(&names); (line = strstr(line, "pod/")); line++)
        change->pods++;
    return done;
}

static bool annotate_workload(struct change *change, const char *namespace, const char *scope, const char *name,
                              struct error *err) {
    AUTO(workloads_release) struct workloads workloads = {0};
    if (!workloads_load(&change->kubectl, namespace, &workloads, err))
        return false;
    const cJSON *workload = workloads_find(&workloads, name, err), *pod;
    if (!workload)
        return error_wrap(err, "in namespace %s", namespace);

    const char *batch[PODS_PER_CALL + 1];
    size_t count = 0;
    cJSON_ArrayForEach (pod, workloads.items) {
        if (workloads_is_live_pod_of(&workloads, pod, workload) && json_at(pod, "metadata", "labels", INJECTED_LABEL))
            batch[count++] = kube_name(pod);
        bool is_last_batch = count && !pod->next;
        if (count == PODS_PER_CALL || is_last_batch) {
            batch[count] = NULL;
            count = 0;
            if (!annotate(change, scope, batch, err))
                return false;
        }
    }
    return true;
}

static bool annotate_namespace(struct change *change, const char *given, const char *workload, struct error *err) {
    AUTO(buffer_release) struct buffer namespace = {0};
    AUTO(buffer_release) struct buffer scope = {0};
    if (!workloads_namespace(&change->kubectl, given, &namespace, err))
        return false;
    if (!buffer_printf(&scope, "--namespace=%s", namespace.data))
        return error_no_memory(err);
    return workload ? annotate_workload(change, namespace.data, scope.data, workload, err)
                    : annotate(change, scope.data, KUBECTL_ARGS(RUNNING_INJECTED), err);
}

static int set_paused(bool paused, int argc, char **argv) {
    struct change change = {0};
    snprintf(change.annotation, sizeof change.annotation, "%s%s", annotation_key(ANNOTATION_PAUSED),
             paused ? "=true" : "-");
    const char *namespace = NULL;
    bool everywhere = false;
    const struct option_spec options[] = {
        {"namespace", "NAME", "The namespace (that of the current context)", 'n', .text = &namespace},
        {"all-namespaces", NULL, "Every injected pod of the cluster", 'A', .flag = &everywhere},
        KUBECTL_OPTIONS(&change.kubectl),
        {0}};
    const struct usage usage = {
        .command = paused ? "podprof pause" : "podprof resume",
        .synopsis = "[-n NAMESPACE | -A] [[KIND/]NAME]",
        .summary = paused ? "Stops sampling, with no restart, in the running pods of a workload, namespace or cluster."
                          : "Starts sampling again in the paused pods of a workload, namespace or cluster.",
        .options = options,
        .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    const char *workload = first < argc ? argv[first] : NULL;
    if (argc - first > 1)
        options_refuse(&usage, "name one workload, as NAME or KIND/NAME");
    if (everywhere && (namespace || workload))
        options_refuse(&usage, "-A takes no namespace and no workload");

    struct error err = {0};
    bool done = everywhere ? annotate(&change, "--all-namespaces", KUBECTL_ARGS(RUNNING_INJECTED), &err)
                           : annotate_namespace(&change, namespace, workload, &err);
    if (change.pods)
        printf("%s %zu pod%s.%s\n", paused ? "Paused" : "Resumed", change.pods, change.pods == 1 ? "" : "s",
               paused ? " Pods that are created later will be profiled." : "");
    if (!done) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    if (!change.pods)
        log_error("no running pod there has podprof's sidecar");
    return change.pods ? EXIT_FINE : EXIT_FINDING;
}

int command_pause(int argc, char **argv) {
    return set_paused(true, argc, argv);
}

int command_resume(int argc, char **argv) {
    return set_paused(false, argc, argv);
}
