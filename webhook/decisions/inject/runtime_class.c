#include "webhook/decisions/inject/runtime_class.h"

#include <fnmatch.h>
#include <stdio.h>

#include "webhook/decisions/policy/policy.h"
#include "webhook/decisions/text/words.h"

#define PROFILE_VALUE "the chart's injection.runtimeClasses.profile"

/* The globs are for the names that each project's installers give to a class or to its handler. */
static const struct known_runtime {
    const char *const *globs;
    const char *what;
    bool is_sandbox, takes_gvisor_hints;
} known_runtimes[] = {
    {WORDS("*gvisor*", "*runsc*"),
     "gVisor, which shares a socket between containers only if it gets a pod's dev.gvisor.* annotations; if it does, "
     "add the class to " PROFILE_VALUE,
     .is_sandbox = true, .takes_gvisor_hints = true},
    {WORDS("kata*", "*-kata", "*-kata-*"),
     "Kata, which shares a socket between containers only if it keeps emptyDirs in its guest; if it does, add the "
     "class to " PROFILE_VALUE,
     .is_sandbox = true},
    {WORDS("*wasm*", "spin", "spin-*", "slight", "wws", "lunatic", "wamr"),
     .what = "for WebAssembly, which loads no agent; if it is not, add it to " PROFILE_VALUE},
    {WORDS("runhcs-wcow*"), .what = "for Windows, and podprof runs only on Linux; opt the pod out"},
};

static const struct known_runtime *find_runtime(const char *name) {
    for (const struct known_runtime *known = known_runtimes; known < known_runtimes + COUNT_OF(known_runtimes); known++)
        for (const char *const *glob = known->globs; *glob; glob++)
            if (fnmatch(*glob, name, 0) == 0)
                return known;
    return NULL;
}

static bool is_listed(const cJSON *globs, const char *class) {
    return globs && policy_list_matches(globs, class);
}

void runtime_class_judge(const cJSON *spec, const struct settings *settings, const struct cluster_rules *rules,
                         struct runtime_class *out) {
    const char *class = json_text(spec, "runtimeClassName", "");
    if (!*class)
        return;
    const cJSON *object = json_get(cluster_rules_get(rules, RULE_RUNTIME_CLASS, ""), class);
    const struct known_runtime *known = find_runtime(json_text(object, "handler", "")) ?: find_runtime(class);
    if (is_listed(settings->profiled_classes, class)) {
        out->allows = known && known->is_sandbox ? CLASS_ALLOWS_WHOLE_VOLUME : CLASS_ALLOWS_ALL;
        out->needs_gvisor_hints = known && known->takes_gvisor_hints;
        return;
    }
    bool is_skipped = is_listed(settings->skipped_classes, class);
    if (!is_skipped && !known)
        return;
    out->allows = !is_skipped && known->is_sandbox ? CLASS_ALLOWS_SIDECAR : CLASS_ALLOWS_NOTHING;
    snprintf(out->obstacle, sizeof out->obstacle, "its runtime class " QUOTED " is %s", class,
             is_skipped ? "in the chart's injection.runtimeClasses.skip; use another class, or take it out there"
                        : known->what);
}
