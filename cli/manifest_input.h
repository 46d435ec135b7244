/* manifest_input.h: the options that `check` and `inject` share, and the reading of the files that they name. */
#pragma once

#include "common/options.h"
#include "webhook/decisions/offline/manifests.h"

enum { MANIFEST_FILE_MAX_BYTES = 64 * 1024 * 1024, MANIFEST_FOLDER_MAX_DEPTH = 32 };

#define STANDARD_INPUT_NAME "standard input"

/* Start from {0}. */
struct manifest_input {
    struct option_list paths;
    const char *policy_path, *settings_path, *image;
    struct manifests manifests;
    struct policy *policy;
    struct settings *settings;
};

/* Rows for a command's table of options. */
/* clang-format off */
#define MANIFEST_OPTIONS(input) \
    {"filename", "PATH", "A file, a folder, or - for standard input; may be repeated", 'f', .list = &(input)->paths}, \
    {"policy", "FILE", "The version policy", .text = &(input)->policy_path}, \
    {"settings", "FILE", "The webhook's settings", .text = &(input)->settings_path}, \
    {"all", NULL, "Treat every workload as opted in, unless it opts out", .flag = &(input)->manifests.is_all_enabled}, \
    {"namespace", "NAME", "For objects that name none (default: default)", 'n', .text = &(input)->manifests.default_namespace}
/* clang-format on */

/* Reads the policy, the settings and every path; the operands are further paths. Exits on bad usage. */
MUST_USE bool manifest_input_load(struct manifest_input *input, const struct usage *usage, char *const *operands,
                                  struct error *err);
void manifest_input_release(struct manifest_input *input);
/* Logs a line that names the object. */
void manifest_input_warn(const struct manifest *manifest, int line, const char *text);
