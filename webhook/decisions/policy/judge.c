#include "webhook/decisions/policy/judge.h"

#include <ctype.h>

#include "common/yaml/node.h"
#include "contract/annotations.h"
#include "webhook/decisions/policy/budget.h"
#include "webhook/decisions/policy/notices.h"
#include "webhook/decisions/version/kind.h"
#include "webhook/decisions/version/per_run.h"

enum { DIGEST_DIGITS = 12 };

/* One source's value, on its way to being a version. */
struct candidate {
    const char *origin, *cure;
    struct span given;
    int line;
    bool is_tag;
    char version[VERSION_INPUT_MAX_BYTES + 1];
    struct version_shape shape;
};

int image_line(const cJSON *container) {
    return yaml_line(json_get(container, "image") ?: container);
}

static int shown_length(struct span text) {
    return text.length < 80 ? (int)text.length : 80;
}

static void report_fault(struct judgement *out, enum finding finding, const struct candidate *candidate,
                         const char *fault, const char *cure) {
    judgement_add_finding(out, finding, candidate->line, "%s \"%.*s\" %s; %s", candidate->origin,
                          shown_length(candidate->given), candidate->given.at, fault, cure);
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

static void take_named_service(const struct subject *subject, const char *origin, struct written named,
                               struct judgement *out) {
    const char *text = named.text;
    struct span given = span_trim(span_of(text));
    if (given.length > VERSION_INPUT_MAX_BYTES) {
        judgement_add_finding(out, FINDING_SERVICE, named.line, "%s " QUOTED " is too long; use at most %d characters",
                              origin, text, SERVICE_MAX_BYTES);
        return;
    }
    if (varies_by_pod(text, &subject->identity)) {
        judgement_add_finding(out, FINDING_SERVICE, named.line,
                              "%s " QUOTED " differs for each pod; give one fixed name", origin, text);
        return;
    }
    service_make_valid(given, out->service);
    if (strlen(out->service) != given.length || strncmp(out->service, given.at, given.length) != 0)
        judgement_add_finding(out, FINDING_SERVICE, named.line,
                              "%s " QUOTED " is not a valid service name; write it like " QUOTED, origin, text,
                              *out->service ? out->service : "my-service");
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

/* A service's name, before and after the ids of one run are cut out of it. */
struct naming {
    char whole[SERVICE_MAX_BYTES + 1];
    bool is_given;       /* by the author, so that no rule's template has a say */
    struct span missing; /* the field that a template lacked a value for; else empty */
};

static void apply_template(const struct service_facts *facts, struct naming *naming, struct judgement *out) {
    struct service_facts with_ids = *facts;
    with_ids.keeps_run_ids = true;
    if (derive_service(out->rule, &with_ids, out, &naming->missing))
        naming->missing = span_of("");
    memcpy(naming->whole, out->service, sizeof out->service);
    if (facts->subject->identity.is_one_run)
        derive_service(out->rule, facts, out, &(struct span){0});
}

/* A rule may both match on the service and name it, so each rule is tried with the name that it would give. */
static void choose_rule(const struct judge *judge, const struct service_facts *facts, struct naming *naming,
                        struct judgement *out) {
    const struct policy *policy = judge->policy;
    for (size_t i = 0; i <= policy->rule_count; i++) {
        const struct policy_rule *rule = out->rule = i < policy->rule_count ? &policy->rules[i] : &policy->defaults;
        if (!policy_list_matches(rule->namespaces, facts->subject->namespace))
            continue;
        if (!naming->is_given)
            apply_template(facts, naming, out);
        bool is_cut = !text_is(naming->whole, out->service);
        if (!policy_list_matches(rule->services, out->service) &&
            !(is_cut && policy_list_matches(rule->services, naming->whole)))
            continue;
        if (term_state_at(&rule->term, judge->now) != TERM_ENDED)
            return;
        if (!out->ended_rule || rule->term.end > out->ended_rule->term.end)
            out->ended_rule = rule;
    }
}

static int name_line(const struct subject *subject) {
    const cJSON *metadata = json_get(subject->object, "metadata");
    const cJSON *owner = subject->is_pod ? json_get(subject->controller, "name") : NULL;
    return yaml_line(owner ?: json_get(metadata, "generateName") ?: json_get(metadata, "name") ?: subject->object);
}

/* `out` may hold a name that the author gave, with its ids. */
static void choose_service_and_rule(const struct judge *judge, const struct service_facts *facts, struct written named,
                                    struct judgement *out) {
    struct naming naming = {0};
    memcpy(naming.whole, out->service, sizeof out->service);
    if (named.text && per_run_cut(out->service, &facts->subject->identity, true))
        judgement_add_finding(out, FINDING_SERVICE, named.line,
                              "%s " QUOTED " differs for each run; give one fixed name",
                              annotation_key(ANNOTATION_SERVICE), naming.whole);
    naming.is_given = *out->service;
    choose_rule(judge, facts, &naming, out);
    if (naming.missing.length)
        judgement_add_finding(
            out, FINDING_SERVICE, name_line(facts->subject),
            "the service name needs %.*s, which is missing or invalid here; add it, or set podprof.dev/service",
            shown_length(naming.missing), naming.missing.at);
    else if (!naming.is_given && !text_is(naming.whole, out->service))
        judgement_add_finding(out, FINDING_PER_RUN, name_line(facts->subject),
                              "the service name " QUOTED " differs for each run; set podprof.dev/service",
                              naming.whole);
    memcpy(out->wanted_service, out->service, sizeof out->service);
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

static const char *why_mutable(const struct version_shape *shape) {
    if (shape->is_dirty)
        return "is mutable: it marks uncommitted changes, and so names no one build";
    return shape->floats ? "is mutable: it moves from build to build" : "is mutable: it names no build";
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
        report_fault(out, FINDING_MUTABLE, candidate, why_mutable(&candidate->shape),
                     candidate->shape.is_dirty ? "commit the changes and build again" : candidate->cure);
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
    struct written annotation;
    int image_line;
    char digest[32];
};

/* Returns false if the source has nothing to offer. */
static bool fetch(enum version_source source, struct offer *offer, struct candidate *candidate, struct judgement *out) {
    const struct image_reference *image = offer->image;
    const char *text = NULL;
    candidate->is_tag = source == SOURCE_TAG || source == SOURCE_DIGEST;
    candidate->cure = "use a release, commit or build number";
    candidate->line = offer->image_line;
    switch (source) {
    case SOURCE_ANNOTATION:
        candidate->origin = annotation_key(ANNOTATION_VERSION);
        text = offer->annotation.text;
        candidate->line = offer->annotation.line;
        break;
    case SOURCE_LABEL:
        candidate->origin = "label " VERSION_LABEL;
        text = subject_label(offer->subject, VERSION_LABEL);
        text = text && *text ? text : NULL;
        candidate->line = yaml_line(json_at(offer->subject->pod, "metadata", "labels", VERSION_LABEL));
        break;
    case SOURCE_TAG:
        candidate->origin = "image tag";
        candidate->cure = "tag each build, or set podprof.dev/version";
        candidate->given = image->tag;
        if (!image->tag.length && !image->hex.length)
            judgement_add_finding(out, FINDING_MUTABLE, offer->image_line,
                                  "image \"%.*s\" has no tag, which means \"latest\"; %s",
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
        judgement_add_finding(out, FINDING_NO_VERSION, offer->image_line,
                              "nothing in the policy's versionFrom gives a version; set the %s",
                              version_source_names[out->rule->sources[0]]);
}

/* ---- The whole --------------------------------------------------------------------------------------------------- */

/* A container with its annotations, or with what it declares. */
struct question {
    const cJSON *container;
    struct written service, version;
    const struct declaration *declaration;
};

static void hold_to_budget(struct judge *judge, const struct service_facts *facts, struct judgement *out) {
    if (!budget_fits_service(judge, out)) {
        out->service_source = "image";
        if (!service_from_template("{image}", facts, out->service, &(struct span){0}) ||
            !budget_has_service(judge, out->service)) {
            strcpy(out->service, VERSION_OVER_BUDGET);
            out->service_source = "budget";
            take_version(out, VERSION_OVER_BUDGET, "budget");
            return;
        }
    }
    if (budget_fits_version(judge, out))
        return;
    char tag[VERSION_MAX_BYTES + 1];
    snprintf(tag, sizeof tag, "%.*s", SPAN_ARGS(facts->image->tag));
    if (budget_has_version(judge, out->service, tag))
        take_version(out, tag, version_source_names[SOURCE_TAG]);
    else
        take_version(out, VERSION_OVER_BUDGET, "budget");
}

static void judge_annotated(struct judge *judge, const struct question *question, const struct service_facts *facts,
                            struct judgement *out) {
    out->service_source = "annotation";
    if (question->service.text && span_trim(span_of(question->service.text)).length)
        take_named_service(judge->subject, annotation_key(ANNOTATION_SERVICE), question->service, out);
    choose_service_and_rule(judge, facts, question->service, out);
    choose_version(&(struct offer){.subject = judge->subject,
                                   .image = facts->image,
                                   .annotation = question->version,
                                   .image_line = image_line(question->container)},
                   out);
    memcpy(out->wanted_version, out->version, sizeof out->version);
    hold_to_budget(judge, facts, out);
}

static void judge_declared(struct judge *judge, const struct declaration *declaration,
                           const struct service_facts *facts, struct judgement *out) {
    char origin[96];
    snprintf(origin, sizeof origin, "the service in %s,", declaration->origin);
    out->service_source = "declared";
    if (*declaration->service)
        take_named_service(judge->subject, origin, (struct written){declaration->service, declaration->line}, out);
    choose_service_and_rule(judge, facts, (struct written){0}, out);
    if (declaration->is_hidden) {
        take_version(out, "", "hidden");
        return;
    }
    take_version(out, *declaration->version ? declaration->version : VERSION_NONE, "declared");
    memcpy(out->wanted_version, out->version, sizeof out->version);
    snprintf(origin, sizeof origin, "the version in %s,", declaration->origin);
    struct candidate candidate = {.origin = origin,
                                  .cure = "use a release, commit or build number",
                                  .given = span_trim(span_of(declaration->version)),
                                  .line = declaration->line};
    /* A copy of the image's tag is as fixed as the tag. */
    struct span tag = facts->image->tag;
    candidate.is_tag = tag.length == candidate.given.length && strncmp(tag.at, candidate.given.at, tag.length) == 0;
    if (make_usable(&candidate, &judge->subject->identity, out))
        make_allowed(&candidate, out);
    if (budget_fits_service(judge, out))
        budget_fits_version(judge, out);
}

static void judge_once(struct judge *judge, const struct question *question, struct judgement *out) {
    struct image_reference image;
    image_reference_parse(json_text(question->container, "image", ""), &image);
    const struct service_facts facts = {
        .subject = judge->subject, .container = json_text(question->container, "name", ""), .image = &image};
    if (question->declaration)
        judge_declared(judge, question->declaration, &facts, out);
    else
        judge_annotated(judge, question, &facts, out);
}

/* With no budget, which is not known for another time. */
static void judge_as_of(const struct judge *judge, const struct question *question, int64_t time,
                        struct judgement *out) {
    judge_once(&(struct judge){.policy = judge->policy, .subject = judge->subject, .now = time}, question, out);
}

/* The rule that comes next may be about to end too. */
static void look_ahead(const struct judge *judge, const struct question *question, struct judgement *out) {
    for (const struct policy_rule *rule = out->rule; term_state_at(&rule->term, judge->now) == TERM_ENDING;) {
        AUTO(judgement_release) struct judgement later = {0};
        judge_as_of(judge, question, rule->term.end, &later);
        if (notices_warn_of_end(judge, out, rule, &later, image_line(question->container)))
            return;
        rule = later.rule;
    }
}

static void look_back(const struct judge *judge, const struct question *question, struct judgement *out) {
    if (!out->ended_rule || !judgement_is_deniable(out))
        return;
    AUTO(judgement_release) struct judgement earlier = {0};
    judge_as_of(judge, question, out->ended_rule->term.end - 1, &earlier);
    const struct deployment deployment = {judge->subject->namespace, earlier.service, earlier.version};
    out->ran_under_ended_rule = judge->ledger && ledger_has(judge->ledger, &deployment);
}

static void answer(struct judge *judge, const struct question *question, struct judgement *out) {
    judge_once(judge, question, out);
    notices_explain_findings(out);
    look_ahead(judge, question, out);
    look_back(judge, question, out);
}

void judge_container(struct judge *judge, const cJSON *container, struct written service, struct written version,
                     struct judgement *out) {
    answer(judge, &(struct question){.container = container, .service = service, .version = version}, out);
}

void judge_declaration(struct judge *judge, const cJSON *container, const struct declaration *declaration,
                       struct judgement *out) {
    answer(judge, &(struct question){.container = container, .declaration = declaration}, out);
}
