/* plan.h: decides what podprof does to a pod, and why. It changes nothing; inject.h carries the plan out. */
#pragma once

#include "webhook/decisions/inject/launch.h"
#include "webhook/decisions/inject/runtime_class.h"
#include "webhook/decisions/inject/sizing.h"
#include "webhook/decisions/policy/judge.h"

#define TOPIC_ENV_FROM "env-from"

/* In order of how much the container is given. */
enum treatment {
    TREAT_SKIP,        /* not touched, and judged only while injection is switched off */
    TREAT_OWN_AGENT,   /* it profiles itself, so it is only judged */
    TREAT_LABKIT,      /* its own profiler is configured */
    TREAT_PORT_ONLY,   /* the sidecar collects from its pprof port */
    TREAT_LAUNCHER,    /* the launcher alone */
    TREAT_PRELOAD_ENV, /* the agent, and the launcher too if `launch` says so */
    TREAT_PRELOAD_FILE,
};

struct container_plan {
    const cJSON *container;
    const char *name;
    int index;
    bool is_init;
    enum treatment treatment;
    unsigned types, pprof_port; /* 0 if unset */
    struct launch launch;
    struct judgement judgement;
    struct remarks notes; /* why it is skipped, or what to beware of */
    bool is_quiet;        /* the skip was asked for, and deserves no warning */
    bool is_foreign_sidecar;
};

/* What a decision rests on, besides the object. */
struct plan_inputs {
    const struct policy *policy;
    const struct settings *settings;
    int64_t now;                       /* seconds since 1970, by which the policy's rules end */
    const struct ledger *ledger;       /* NULL: no budget applies */
    const struct cluster_rules *rules; /* NULL: none is known */
    bool is_namespace_enabled;
    const struct image_source *images; /* NULL: nothing is looked up */
    bool has_lookup; /* the webhook that injects the pods looks images up, even if this decision does not */
};

/* Start from {0}, and do not move it. Borrows from the subject and the inputs. */
struct plan {
    bool is_opted_in;
    const char *skipped; /* why an opted-in pod is left alone, or NULL */
    struct remarks warnings;
    struct container_plan *containers;
    size_t count, capacity;
    bool needs_sidecar;
    bool removes_sidecar; /* the pod has one, and would be refused for it */
    bool withdraws_agent; /* an earlier injection's containers would no longer find its file */
    bool is_debug_copy;
    bool awaits_image; /* a lookup is under way, so this is the plan for having no facts */
    struct sizing sizing;
    struct runtime_class runtime_class;
};

/* False when out of memory. */
MUST_USE bool plan_make(const struct subject *subject, const struct plan_inputs *inputs, struct plan *plan);
/* Adds an entry that is skipped until it is filled in. NULL when out of memory. */
struct container_plan *plan_add_container(struct plan *plan, const cJSON *container);
void plan_release(struct plan *plan);
/* Whether any container is to be profiled by what podprof adds. */
bool plan_changes_spec(const struct plan *plan);
bool plan_has_treatment(const struct plan *plan, enum treatment treatment);

/* The container that mounts SANDBOX_VOLUME, or NULL. */
const struct container_plan *plan_sandboxed_container(const struct plan *plan);

/* By something that podprof adds or sets. */
static inline bool treatment_is_profiled(enum treatment treatment) {
    return treatment >= TREAT_LABKIT;
}

static inline bool treatment_needs_sidecar(enum treatment treatment) {
    return treatment >= TREAT_PORT_ONLY;
}

/* Whether the container runs a file from the shared volume. */
static inline bool treatment_needs_mount(enum treatment treatment) {
    return treatment >= TREAT_LAUNCHER;
}

/* The value of the annotation `runtime` that leads to it. */
const char *treatment_runtime_name(enum treatment treatment);
/* "ok", "repaired" or "skipped". */
const char *container_plan_verdict(const struct container_plan *container);
/* Whether one of its notes deserves a warning. */
bool container_plan_warns_of(const struct container_plan *container, const char *note);
/* Adds everything that the author should see: mistakes, skips, and the findings that the mode shows. */
void plan_list_warnings(const struct plan *plan, struct remarks *out);
