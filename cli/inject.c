/* podprof inject: writes the webhook's injection into manifests. */
#include "cli/commands.h"
#include "cli/manifest_input.h"
#include "cli/output.h"
#include "common/log.h"
#include "webhook/decisions/admission/denial.h"

static bool inject_one(struct manifest_input *input, size_t index, bool *is_denied, struct error *err) {
    struct decision decision = {0};
    bool is_done = manifests_decide(&input->manifests, index, input->policy, input->settings, &decision, err);
    if (is_done && decision.subject.kind) {
        AUTO(remarks_release) struct remarks warnings = {0};
        AUTO(buffer_release) struct buffer denial = {0};
        if (denial_explain(&(struct change){.subject = &decision.subject, .plan = &decision.plan}, &denial))
            manifest_input_warn(&input->manifests.items[index], &decision.subject, buffer_text(&denial));
        else
            plan_list_warnings(&decision.plan, &warnings);
        for (const char *text = NULL; (text = remarks_next(&warnings, text));)
            manifest_input_warn(&input->manifests.items[index], &decision.subject, text);
        *is_denied |= denial.length > 0;
        is_done = manifests_inject(&input->manifests, index, &decision, input->settings, err);
    }
    plan_release(&decision.plan);
    return is_done;
}

int command_inject(int argc, char **argv) {
    AUTO(manifest_input_release) struct manifest_input input = {0};
    const char *format = "yaml";
    const struct usage usage = {
        .command = "podprof inject",
        .synopsis = "-f PATH... [options]",
        .summary = "Prints the manifests with podprof injected into each opted-in pod and pod template.\n"
                   "Exits with 1 if the policy denies any.",
        .options = (struct option_spec[]){MANIFEST_OPTIONS(&input),
                                          {"image", "REF", "The sidecar's image (default " DEFAULT_IMAGE ")",
                                           .text = &input.image},
                                          {"output", "FORMAT", "yaml or json", 'o', .text = &format},
                                          {0}},
        .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    if (!text_is(format, "yaml") && !text_is(format, "json"))
        options_refuse(&usage, "--output takes yaml or json, not \"%s\"", format);

    struct error err;
    bool is_fine = manifest_input_load(&input, &usage, argv + first, &err), is_denied = false;
    for (size_t i = 0; is_fine && i < input.manifests.count; i++)
        is_fine = inject_one(&input, i, &is_denied, &err);
    if (!is_fine) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    AUTO(buffer_release) struct buffer out = {0};
    if (text_is(format, "json"))
        out.failed = !manifests_append_json(&input.manifests, &out);
    else
        out.failed = !manifests_append_yaml(&input.manifests, &out);
    return output_result(&out, is_denied);
}
