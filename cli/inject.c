/* podprof inject: writes the webhook's injection into manifests. */
#include "cli/commands.h"
#include "cli/manifest_input.h"
#include "cli/output.h"
#include "common/log.h"
#include "webhook/decisions/offline/rewrite.h"

struct rehearsal {
    const struct settings *settings;
    bool is_denied;
};

static bool rehearse(void *context, struct manifest *manifest, struct error *err) {
    struct rehearsal *rehearsal = context;
    if (!manifest->subject.kind)
        return true;
    AUTO(remarks_release) struct remarks warnings = {0};
    AUTO(buffer_release) struct buffer denial = {0};
    const struct change change = manifest_change(manifest);
    if (denial_explain(&change, &denial))
        manifest_input_warn(manifest, manifest_line(manifest, NULL, denial_first_cause(&change)), buffer_text(&denial));
    else
        plan_list_warnings(&manifest->plan, &warnings);
    for (const char *text = NULL; (text = remarks_next(&warnings, text));)
        manifest_input_warn(manifest, manifest_line(manifest, NULL, text), text);
    rehearsal->is_denied |= denial.length > 0;
    return manifest_inject(manifest, rehearsal->settings, err);
}

static void print(UNUSED void *context, const char *bytes, size_t count) {
    output_write(bytes, count);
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

    /* The output may be far larger than the input, so it is not gathered. A rehearsal keeps half of it from reaching
     * `kubectl apply` when a later object is bad. */
    struct error err;
    bool is_loaded = manifest_input_load(&input, &usage, argv + first, &err);
    struct rehearsal rehearsal = {.settings = input.settings};
    if (!is_loaded || !manifests_visit(&input.manifests, rehearse, &rehearsal, &err) ||
        !manifests_rewrite(&input.manifests, text_is(format, "json") ? REWRITE_JSON : REWRITE_YAML, print, NULL,
                           &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    return rehearsal.is_denied ? EXIT_FINDING : EXIT_FINE;
}
