#include "cli/manifest_input.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

static bool read_file(struct manifests *manifests, const char *path, struct error *err) {
    AUTO(buffer_release) struct buffer text = {0};
    if (text_is(path, "-")) {
        path = "standard input";
        if (!file_read_fd(STDIN_FILENO, MANIFEST_FILE_MAX_BYTES, &text, err))
            return error_wrap(err, "%s", path);
    } else if (!file_read(path, MANIFEST_FILE_MAX_BYTES, &text, err)) {
        return false;
    }
    return manifests_add(manifests, path, buffer_text(&text), text.length, err);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* Links to folders are not followed, so there is no cycle. */
static bool read_folder(struct manifests *manifests, const char *folder, int depth, size_t *files, struct error *err) {
    if (depth > MANIFEST_FOLDER_MAX_DEPTH)
        return error_set(err, ELOOP, "%s: folders are nested deeper than the limit of %d", folder,
                         MANIFEST_FOLDER_MAX_DEPTH);
    AUTO(release_memory) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    bool is_fine = count >= 0 || error_errno(err, "read %s", folder);
    for (int i = 0; i < count; i++) {
        AUTO(release_memory) struct dirent *entry = entries[i];
        AUTO(buffer_release) struct buffer path = {0};
        struct stat status;
        buffer_printf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", entry->d_name);
        bool is_manifest = words_find(WORDS(".yaml", ".yml", ".json"), span_of(strrchr(entry->d_name, '.') ?: "")) >= 0;
        if (is_fine && lstat(buffer_text(&path), &status) == 0 && S_ISDIR(status.st_mode)) {
            is_fine = read_folder(manifests, path.data, depth + 1, files, err);
        } else if (is_fine && is_manifest) {
            ++*files;
            is_fine = read_file(manifests, buffer_text(&path), err);
        }
    }
    return is_fine;
}

static bool read_path(struct manifests *manifests, const char *path, struct error *err) {
    struct stat status;
    if (text_is(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return read_file(manifests, path, err);
    size_t files = 0;
    return read_folder(manifests, path, 0, &files, err) &&
           (files || error_set(err, ENOENT, "%s holds no .yaml, .yml or .json file", path));
}

bool manifest_input_load(struct manifest_input *input, const struct usage *usage, char *const *operands,
                         struct error *err) {
    if (!input->paths.count)
        options_refuse(usage, "name the manifests with -f PATH");
    input->manifests.default_namespace = input->manifests.default_namespace ?: "default";
    input->manifests.now = clock_calendar() / SECOND;
    input->policy = policy_load(input->policy_path, file_read, err);
    if (!input->policy)
        return false;
    input->settings = settings_load(input->settings_path, input->image ?: DEFAULT_IMAGE, file_read, err);
    if (!input->settings)
        return false;
    for (size_t i = 0; i < input->paths.count; i++)
        if (!read_path(&input->manifests, input->paths.items[i], err))
            return false;
    for (; *operands; operands++)
        if (!read_path(&input->manifests, *operands, err))
            return false;
    return true;
}

void manifest_input_release(struct manifest_input *input) {
    manifests_release(&input->manifests);
    policy_free(input->policy);
    settings_free(input->settings);
    free(input->paths.items);
}

void manifest_input_warn(const struct manifest *manifest, const struct subject *subject, const char *text) {
    log_warning("%s:%d: %s %s: %s", manifest->file, yaml_line(manifest->object), subject->kind->name,
                subject_display_name(subject), text);
}
