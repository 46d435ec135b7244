#include "cli/manifest_input.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

/* Such a file's neighbours are not what reaches the cluster: their images, names and namespaces may yet change. */
static bool check_rendered(const char *path, struct error *err) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct span folder = slash ? (struct span){path, (size_t)(slash - path) ?: 1} : span_of(".");
    if (text_is(name, "kustomization.yaml") || text_is(name, "kustomization.yml") || text_is(name, "Kustomization"))
        return error_set(err, EINVAL,
                         "%s: a Kustomize folder must be rendered first; pipe `kubectl kustomize %.*s` into -f -", path,
                         SPAN_ARGS(folder));
    if (text_is(name, "Chart.yaml"))
        return error_set(err, EINVAL, "%s: a chart must be rendered first; pipe `helm template %.*s` into -f -", path,
                         SPAN_ARGS(folder));
    return true;
}

static bool read_file(struct manifests *manifests, const char *path, struct error *err) {
    AUTO(buffer_release) struct buffer text = {0};
    if (text_is(path, "-")) {
        path = STANDARD_INPUT_NAME;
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

static const char *join_path(struct buffer *path, const char *folder, const char *name) {
    buffer_printf(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    return buffer_text(path);
}

/* Links to folders are not followed, so there is no cycle. */
static bool read_folder(struct manifests *manifests, const char *folder, int depth, size_t *files, struct error *err) {
    if (depth > MANIFEST_FOLDER_MAX_DEPTH)
        return error_set(err, ELOOP, "%s: folders are nested deeper than the limit of %d", folder,
                         MANIFEST_FOLDER_MAX_DEPTH);
    AUTO(release_memory) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    bool is_fine = count >= 0 || error_errno(err, "read %s", folder);
    /* Before any file is read, since a template's or a patch's own error would mislead. */
    for (int i = 0; is_fine && i < count; i++) {
        AUTO(buffer_release) struct buffer path = {0};
        is_fine = check_rendered(join_path(&path, folder, entries[i]->d_name), err);
    }
    for (int i = 0; i < count; i++) {
        AUTO(release_memory) struct dirent *entry = entries[i];
        AUTO(buffer_release) struct buffer path = {0};
        struct stat status;
        join_path(&path, folder, entry->d_name);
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
        return check_rendered(path, err) && read_file(manifests, path, err);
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
    input->manifests.policy = input->policy;
    input->manifests.settings = input->settings;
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

void manifest_input_warn(const struct manifest *manifest, int line, const char *text) {
    log_warning("%s:%d: %s %s: %s", manifest->file, line, manifest->subject.kind->name,
                subject_display_name(&manifest->subject), text);
}
