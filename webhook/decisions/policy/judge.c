#include "webhook/decisions/policy/judge.h"

#include <ctype.h>
#include <stdarg.h>

#include "contract/annotations.h"
#include "webhook/decisions/version/kind.h"

enum { DIGEST_DIGITS = 12 };

const char *const finding_names[] = {"per-pod",    "mutable",     "malformed", "not-allowed",
                                     "no-version", "over-budget", "service",   NULL};

/* One source's value, on its way to being a version. */
struct candidate {
    const char *origin, *cure;
    struct span given;
    bool is_tag;
    char version[VERSION_INPUT_MAX_BYTES + 1];
    struct version_shape shape;
};

void judgement_add_finding(struct judgement *judgement, enum finding finding, const char *format, ...) {
    char text[REMARK_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    remarks_add(&judgement->findings, "%s", text);
    judgement->finding_mask |= 1U << finding;
}

static int shown_length(struct span text) {
    return text.length < 80 ? (int)text.length : 80;
}

static void report_fault(struct judgement *out, enum finding finding, const struct candidate *candidate,
                         const char *fault, const char *cure) {
    judgement_add_finding(out, finding, "%s \"%.*s\" %s; %s", candidate->origin, shown_length(candidate->given),
                          candidate->given.at, fault, cure);
}

/* ---- Service ----------------------------------------------------------------------------------------------------- */

static bool varies_by_pod(const char *text, const struct pod_identity *pod) {
    for (const char *at = text; *at; at++)
        if (per_pod_match_variable(at))
            return true;
    bool holds_hash = pod->template_hash.length > 4 && strstr(text, pod->template_hash.at);
    bool has_generated_name = pod->is_controlled && pod->name.length > pod->workload.length;
    return holds_hash || (has_generated_name && strstr(text, pod->name.at));
}

static void take_named_service(const struct subject *subject, const char *origin, const char *text,
                               struct judgement *out) {
    struct span given = span_trim(span_of(text));
    if (given.length > VERSION_INPUT_MAX_BYTES) {
        judgement_add_finding(out, FINDING_SERVICE, "%s " QUOTED " is too long; use at most %d characters", origin,
                              text, SERVICE_MAX_BYTES);
        return;
    }
    if (varies_by_pod(text, &subject->identity)) {
        judgement_add_finding(out, FINDING_SERVICE, "%s " QUOTED " differs for each pod; give one fixed name", origin,
                              text);
        return;
    }
    service_make_valid(given, out->service);
    if (strlen(out->service) != given.length || strncmp(out->service, given.at, given.length) != 0)
        judgement_add_finding(out, FINDING_SERVICE, "%s " QUOTED " is not a valid service name; write it like " QUOTED,
                              origin, text, *out->service ? out->service : "my-service");
}

/* Returns false if the rule's template lacked a value. */
static bool derive_service(const struct policy_rule *rule, const struct service_facts *facts, struct judgement *out,
                           struct span *missing) {
    struct span ignored;
    out->service_source = text_is(rule->service, "{image}") ? "image" : "policy";
    if (service_from_template(rule->service, facts, out->service, missing))
        return true;
    out->service_source = "image";
    if (!service_from_template("{image}", facts, out->service, &ignored)) {
        out->service_source = "container";
        if (!service_from_template("{container}", facts, out->service, &ignored))
            strcpy(out->service, "unnamed");
    }
    return false;
}

/* A rule may both match on the service and name it, so each rule is tried with the name that it would give. */
static void choose_service_and_rule(const struct judge *judge, const struct service_facts *facts,
                                    struct judgement *out) {
    const struct policy *policy = judge->policy;
    if (*out->service) {
        out->rule = policy_rule_for(policy, facts->subject->namespace, out->service, judge->now);
        return;
    }
    struct span missing = span_of("");
    bool is_complete = true;
    for (size_t i = 0; i <= policy->rule_count; i++) {
        out->rule = i < policy->rule_count ? &policy->rules[i] : &policy->defaults;
        if (term_state_at(&out->rule->term, judge->now) == TERM_ENDED ||
            !policy_list_matches(out->rule->namespaces, facts->subject->namespace))
            continue;
        is_complete = derive_service(out->rule, facts, out, &missing);
        if (policy_list_matches(out->rule->services, out->service))
            break;
    }
    if (!is_complete)
        judgement_add_finding(
            out, FINDING_SERVICE,
            "the service name needs %.*s, which is missing or invalid here; add it, or set podprof.dev/service",
            shown_length(missing), missing.at);
}

/* ---- Version ----------------------------------------------------------------------------------------------------- */

/* Turns each run of characters that have no place in a version into one dash. Returns whether there was one. */
static bool mend_characters(char *version) {
    char *to = version;
    bool was_mended = false, owes_dash = false;
    for (const char *at = version; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("._+-:/~@", *at)) {
            was_mended = owes_dash = true;
            continue;
        }
        if (owes_dash && to > version && isalnum((unsigned char)to[-1]) && isalnum((unsigned char)*at))
            *to++ = '-';
        owes_dash = false;
        *to++ = *at;
    }
    *to = '\0';
    return was_mended;
}

/* Repairs what it can and reports the rest. Returns whether a version is left. */
static bool make_usable(struct candidate *candidate, const struct pod_identity *pod, struct judgement *out) {
    char *version = candidate->version, fault[160];
    if (!candidate->given.length || candidate->given.length > VERSION_INPUT_MAX_BYTES) {
        report_fault(out, FINDING_MALFORMED, candidate, candidate->given.length ? "is too long" : "is empty",
                     candidate->cure);
        return false;
    }
    memcpy(version, candidate->given.at, candidate->given.length);
    version[candidate->given.length] = '\0';
    bool was_cut = false;
    for (struct per_pod_part part; per_pod_find(version, pod, candidate->is_tag, &part); was_cut = true) {
        if (!was_cut) {
            snprintf(fault, sizeof fault, "holds %s (\"%.*s\")", part.what, shown_length(part.text), part.text.at);
            report_fault(out, FINDING_PER_POD, candidate, fault, "take that part out");
        }
        per_pod_cut(version, part.text);
    }
    candidate->shape = version_classify(version);
    if (candidate->shape.kinds && mend_characters(version)) {
        report_fault(out, FINDING_MALFORMED, candidate, "has characters that a version cannot",
                     "use letters, digits and . _ + -");
        candidate->shape = version_classify(version);
    }
    if (!candidate->shape.kinds && !was_cut)
        report_fault(out, FINDING_MUTABLE, candidate,
                     candidate->shape.floats ? "is mutable: it moves from build to build"
                                             : "is mutable: it names no build",
                     candidate->cure);
    if (candidate->shape.kinds && strlen(version) > VERSION_MAX_BYTES) {
        report_fault(out, FINDING_MALFORMED, candidate, "is too long", "use at most 128 characters");
        return false;
    }
    return candidate->shape.kinds;
}

static bool passes(const struct policy_rule *rule, const char *version, unsigned kinds) {
    return (rule->allow & kinds) && (!rule->pattern || pattern_matches(rule->pattern, version));
}

/* Returns whether the version passes the rule, if need be once it is cut to its release number. */
static bool make_allowed(struct candidate *candidate, struct judgement *out) {
    const struct policy_rule *rule = out->rule;
    if (passes(rule, candidate->version, candidate->shape.kinds))
        return true;
    AUTO(buffer_release) struct buffer cure = {0};
    char fault[64] = "does not match the policy's pattern";
    if (rule->allow & candidate->shape.kinds) {
        buffer_printf(&cure, "use a version like %.120s", rule->pattern_text);
    } else {
        snprintf(fault, sizeof fault, "is a %s, which the policy does not allow",
                 version_kind_names[__builtin_ctz(candidate->shape.kinds)]);
        for (unsigned bit = 0; version_kind_names[bit]; bit++)
            if (rule->allow & 1U << bit)
                buffer_printf(&cure, "%s%s", cure.length ? " or " : "use a ", version_kind_names[bit]);
    }
    report_fault(out, FINDING_NOT_ALLOWED, candidate, fault, buffer_text(&cure));
    char release[VERSION_MAX_BYTES + 1];
    snprintf(release, sizeof release, "%.*s", SPAN_ARGS(candidate->shape.release));
    if (!*release || !passes(rule, release, VERSION_RELEASE))
        return false;
    memcpy(candidate->version, release, sizeof release);
    return true;
}

struct offer {
    const struct subject *subject;
    const struct image_reference *image;
    const char *annotation;
    char digest[32];
};

/* Returns false if the source has nothing to offer. */
static bool fetch(enum version_source source, struct offer *offer, struct candidate *candidate, struct judgement *out) {
    const struct image_reference *image = offer->image;
    const char *text = NULL;
    candidate->is_tag = source == SOURCE_TAG || source == SOURCE_DIGEST;
    candidate->cure = "use a release, commit or build number";
    switch (source) {
    case SOURCE_ANNOTATION:
        candidate->origin = annotation_key(ANNOTATION_VERSION);
        text = offer->annotation;
        break;
    case SOURCE_LABEL:
        candidate->origin = "label " VERSION_LABEL;
        text = subject_label(offer->subject, VERSION_LABEL);
        text = text && *text ? text : NULL;
        break;
    case SOURCE_TAG:
        candidate->origin = "image tag";
        candidate->cure = "tag each build, or set podprof.dev/version";
        candidate->given = image->tag;
        if (!image->tag.length && !image->hex.length)
            judgement_add_finding(out, FINDING_MUTABLE, "image \"%.*s\" has no tag, which means \"latest\"; %s",
                                  shown_length(image->basename), image->basename.at, candidate->cure);
        return image->tag.length;
    default:
        candidate->origin = "image digest";
        if (image->hex.length) {
            snprintf(offer->digest, sizeof offer->digest, "%.*s-%.*s",
                     image->algorithm.length < 16 ? (int)image->algorithm.length : 16, image->algorithm.at,
                     DIGEST_DIGITS, image->hex.at);
            text = offer->digest;
        }
    }
    candidate->given = span_trim(span_of(text ?: ""));
    return text;
}

static void take_version(struct judgement *out, const char *version, const char *source) {
    size_t length = strnlen(version, VERSION_MAX_BYTES);
    memcpy(out->version, version, length);
    out->version[length] = '\0';
    out->version_source = source;
}

static void choose_version(struct offer *offer, struct judgement *out) {
    unsigned findings_before = out->findings.count;
    for (size_t i = 0; i < out->rule->source_count; i++) {
        enum version_source source = out->rule->sources[i];
        struct candidate candidate;
        if (!fetch(source, offer, &candidate, out) || !make_usable(&candidate, &offer->subject->identity, out))
            continue;
        bool is_allowed = make_allowed(&candidate, out);
        if (is_allowed || !*out->version)
            take_version(out, candidate.version, version_source_names[source]);
        if (is_allowed)
            return;
    }
    if (*out->version)
        return;
    take_version(out, VERSION_NONE, "none");
    if (out->findings.count == findings_before)
        judgement_add_finding(out, FINDING_NO_VERSION,
                              "nothing in the policy's versionFrom gives a version; set the %s",
                              version_source_names[out->rule->sources[0]]);
}

/* ---- Budget ------------------------------------------------------------------------------------------------------ */

static bool is_counted(const struct judge *judge, const struct deployment *deployment) {
    return ledger_has(judge->ledger, deployment) || ledger_has(&judge->added, deployment);
}

/* Returns false. */
static bool report_over_budget(struct judgement *out, unsigned limit, const char *holder, const char *policy_key) {
    judgement_add_finding(out, FINDING_OVER_BUDGET,
                          "version " QUOTED
                          " is over the budget of %u a day for %s; use one version for each build, or raise %s",
                          out->version, limit, holder, policy_key);
    return false;
}

static bool fits_budget(struct judge *judge, struct judgement *out) {
    memcpy(out->wanted_version, out->version, sizeof out->version);
    const struct deployment deployment = {judge->subject->namespace, out->service, out->version};
    if (!judge->ledger || is_counted(judge, &deployment))
        return true;
    unsigned own_limit = out->rule->max_versions, cluster_limit = judge->policy->max_cluster_versions;
    if (!cluster_limit || cluster_limit > LEDGER_MAX_VERSIONS)
        cluster_limit = LEDGER_MAX_VERSIONS;
    if (own_limit && ledger_count(judge->ledger, &deployment) + ledger_count(&judge->added, &deployment) >= own_limit) {
        char holder[96];
        snprintf(holder, sizeof holder, "service %.80s", out->service);
        return report_over_budget(out, own_limit, holder, "maxVersionsPerDay");
    }
    if (judge->ledger->versions.count + judge->added.versions.count >= cluster_limit)
        return report_over_budget(out, cluster_limit, "the cluster", "maxClusterVersionsPerDay");
    ledger_record(&judge->added, &deployment, 0);
    return true;
}

void judge_container(struct judge *judge, const cJSON *container, const char *service, const char *version,
                     struct judgement *out) {
    struct image_reference image;
    image_reference_parse(json_text(container, "image", ""), &image);
    const struct service_facts facts = {judge->subject, json_text(container, "name", ""), &image};
    out->service_source = "annotation";
    if (service && span_trim(span_of(service)).length)
        take_named_service(judge->subject, annotation_key(ANNOTATION_SERVICE), service, out);
    choose_service_and_rule(judge, &facts, out);
    choose_version(&(struct offer){.subject = judge->subject, .image = &image, .annotation = version}, out);
    if (fits_budget(judge, out))
        return;
    char tag[VERSION_MAX_BYTES + 1];
    snprintf(tag, sizeof tag, "%.*s", SPAN_ARGS(image.tag));
    if (is_counted(judge, &(struct deployment){judge->subject->namespace, out->service, tag}))
        take_version(out, tag, version_source_names[SOURCE_TAG]);
    else
        take_version(out, VERSION_OVER_BUDGET, "budget");
}

void judge_declaration(struct judge *judge, const cJSON *container, const struct declaration *declaration,
                       struct judgement *out) {
    struct image_reference image;
    image_reference_parse(json_text(container, "image", ""), &image);
    const struct service_facts facts = {judge->subject, json_text(container, "name", ""), &image};
    char origin[96];
    snprintf(origin, sizeof origin, "the service in %s,", declaration->origin);
    out->service_source = "declared";
    if (*declaration->service)
        take_named_service(judge->subject, origin, declaration->service, out);
    choose_service_and_rule(judge, &facts, out);
    if (declaration->is_hidden) {
        take_version(out, "", "hidden");
        return;
    }
    take_version(out, *declaration->version ? declaration->version : VERSION_NONE, "declared");
    snprintf(origin, sizeof origin, "the version in %s,", declaration->origin);
    struct candidate candidate = {.origin = origin,
                                  .cure = "use a release, commit or build number",
                                  .given = span_trim(span_of(declaration->version))};
    /* A copy of the image's tag is as fixed as the tag. */
    candidate.is_tag =
        image.tag.length == candidate.given.length && strncmp(image.tag.at, candidate.given.at, image.tag.length) == 0;
    if (make_usable(&candidate, &judge->subject->identity, out))
        make_allowed(&candidate, out);
    fits_budget(judge, out);
}
