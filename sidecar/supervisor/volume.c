#include "sidecar/supervisor/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/file.h"
#include "contract/protocol.h"
#include "sidecar/supervisor/agent_copy.h"
#include "sidecar/supervisor/inert_library.h"

#define FUSES_FOLDER "fuses"
#define INERT_LIBRARY "inert.so"
#define FUSE_RECORD "record"
#define WITHDRAWN_MARK "withdrawn"

/* Descriptors that wait in the backlog count against the app's own limit, so it is short. */
enum { BACKLOG = 24, AGENT_FILE_MAX_BYTES = 8 << 20 };

static bool path_in(char path[PATH_MAX], const char *folder, const char *name, struct error *err) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           error_set(err, ENAMETOOLONG, "the path %s is too long", folder);
}

static bool folder_of(char folder[PATH_MAX], const char *volume, const char *name, struct error *err) {
    char containers[PATH_MAX];
    return path_in(containers, volume, VOLUME_CONTAINERS_FOLDER, err) && path_in(folder, containers, name, err);
}

static bool container_file(char path[PATH_MAX], const struct sidecar_config *config, size_t container, const char *name,
                           struct error *err) {
    char folder[PATH_MAX];
    return folder_of(folder, config->volume, config->containers[container].name, err) &&
           path_in(path, folder, name, err);
}

static bool fuse_file(char path[PATH_MAX], const struct sidecar_config *config, size_t container, const char *name,
                      struct error *err) {
    char fuses[PATH_MAX], folder[PATH_MAX];
    return path_in(fuses, config->volume, FUSES_FOLDER, err) &&
           path_in(folder, fuses, config->containers[container].name, err) && path_in(path, folder, name, err);
}

/* A descriptor, or -1. */
static int open_file(const char *path, int flags, mode_t mode, struct error *err) {
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, mode);
    if (fd < 0)
        error_errno(err, "open %s", path);
    return fd;
}

/* By a rename, as other containers have links to the old file, and running processes have it mapped. */
static bool link_over(const char *source, const char *folder, const char *name, struct error *err) {
    char path[PATH_MAX], draft[PATH_MAX];
    if (!path_in(path, folder, name, err) || !path_in(draft, folder, ".draft", err))
        return false;
    unlink(draft);
    bool linked = (link(source, draft) == 0 && rename(draft, path) == 0) || error_errno(err, "link %s", path);
    unlink(draft); /* rename leaves it if the two were one file already */
    return linked;
}

static bool copy_file(const char *source, const char *path, unsigned types, struct error *err) {
    AUTO(buffer_release) struct buffer content = {0};
    if (!file_read(source, AGENT_FILE_MAX_BYTES, &content, err))
        return false;
    agent_copy_trim(&content, types);
    return file_replace(path, content.data, content.length, 0555, err);
}

/* The volume is memory, so a folder gets a link if its twin, the first with the same files, has the copy. */
static bool place_file(const char *source, const char *twin, const char *folder, unsigned types, struct error *err) {
    const char *name = strrchr(source, '/') + 1;
    char first[PATH_MAX];
    if (!path_in(first, twin, name, err))
        return false;
    return strcmp(twin, folder) == 0 ? copy_file(source, first, types, err) : link_over(first, folder, name, err);
}

static void append_literal_pattern(struct buffer *pattern, const char *text) {
    for (; *text; text++) {
        if (strchr("\\*?[{", *text))
            buffer_append_text(pattern, "\\");
        buffer_append(pattern, text, 1);
    }
}

/* The agent comes first, then the programs beside it. */
static bool find_agent_files(glob_t *files, struct error *err) {
    AUTO(buffer_release) struct buffer folder = {0};
    AUTO(buffer_release) struct buffer pattern = {0};
    if (!file_beside_program("../lib/", &folder, err))
        return false;
    append_literal_pattern(&pattern, folder.data);
    buffer_append_text(&pattern, "{" AGENT_FILE ",podprof-*}");
    bool has_agent =
        glob(buffer_text(&pattern), GLOB_BRACE, NULL, files) == 0 && strstr(files->gl_pathv[0], "/" AGENT_FILE);
    return has_agent || error_set(err, ENOENT, "%s" AGENT_FILE " is missing; install podprof again", folder.data);
}

/* ---- Control files and sockets ---- */

/* By the clock, as a control file that was switched off no longer tells which epochs the running agents have known. */
static struct control fresh_control(const struct sidecar_config *config, size_t container) {
    if (volume_is_withdrawn(config, container))
        return (struct control){0};
    uint32_t epoch = (uint32_t)(clock_steady() / MILLISECOND), types = config->containers[container].types;
    return (struct control){
        .epoch = MAX(epoch, 1), .wanted = types, .allowed = types, .is_local = config->for_podprof_run};
}

/* A descriptor, or -1. */
static int open_control(const struct sidecar_config *config, size_t container, int flags, struct error *err) {
    char path[PATH_MAX];
    return container_file(path, config, container, PROTOCOL_CONTROL, err) ? open_file(path, flags | O_RDWR, 0644, err)
                                                                          : -1;
}

static bool write_control(int fd, struct control control, struct error *err) {
    return pwrite(fd, &control, sizeof control, 0) == sizeof control || error_errno(err, "write a control file");
}

static bool start_control(const struct sidecar_config *config, size_t container, int *control_fd, struct error *err) {
    AUTO(release_fd) int fd = open_control(config, container, O_CREAT, err);
    if (fd < 0 || !write_control(fd, fresh_control(config, container), err))
        return false;
    *control_fd = TAKE_FD(fd);
    return true;
}

bool volume_switch_off(const struct sidecar_config *config, size_t container, struct error *err) {
    AUTO(release_fd) int fd = open_control(config, container, 0, err);
    return fd >= 0 && write_control(fd, (struct control){0}, err);
}

void volume_switch_on(const struct sidecar_config *config, size_t container) {
    struct error ignored;
    AUTO(release_fd) int fd = open_control(config, container, 0, &ignored);
    struct control control;
    if (pread(fd, &control, sizeof control, 0) == sizeof control && !control.epoch)
        write_control(fd, fresh_control(config, container), &ignored);
}

static bool open_listener(const char *folder, int *listener, struct error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/" PROTOCOL_SOCKET, folder) >=
        (int)sizeof address.sun_path)
        return error_set(err, ENAMETOOLONG, "the path %s is too long for a socket", folder);
    unlink(address.sun_path);
    AUTO(release_fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Any uid may connect: only its own container can see the folder. */
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || chmod(address.sun_path, 0666) != 0 ||
        listen(fd, BACKLOG) != 0)
        return error_errno(err, "listen on %s", address.sun_path);
    *listener = TAKE_FD(fd);
    return true;
}

static bool write_preload_list(const char *folder, struct error *err) {
    static const char list[] = AGENT_LIBRARY "\n";
    char path[PATH_MAX];
    return path_in(path, folder, PRELOAD_LIST_FILE, err) && file_replace(path, list, sizeof list - 1, 0444, err);
}

/* ---- Fuses ---- */

/* All that blowing a fuse needs is made now: by then the volume may be full. */
static bool prepare_fuse(const struct sidecar_config *config, size_t container, struct error *err) {
    char folder[PATH_MAX], library[PATH_MAX];
    return fuse_file(folder, config, container, "", err) && file_make_folders(folder, 0700, err) &&
           fuse_file(library, config, container, INERT_LIBRARY, err) && inert_library_write(library, err);
}

static bool place_inert_library(const struct sidecar_config *config, size_t container, struct error *err) {
    char library[PATH_MAX], folder[PATH_MAX];
    if (!fuse_file(library, config, container, INERT_LIBRARY, err) ||
        !folder_of(folder, config->volume, config->containers[container].name, err))
        return false;
    if (link_over(library, folder, AGENT_FILE, err))
        return true;
    /* In a sandbox the folder is a volume of its own, which no link reaches. */
    return path_in(library, folder, AGENT_FILE, err) && inert_library_write(library, err);
}

static bool mark_withdrawn(const struct sidecar_config *config, size_t container, struct error *err) {
    char path[PATH_MAX];
    return fuse_file(path, config, container, WITHDRAWN_MARK, err) && file_replace(path, "", 0, 0600, err);
}

bool volume_withdraw_agent(const struct sidecar_config *config, size_t container, struct error *err) {
    /* Each step helps by itself, so one that fails does not stop the next. */
    bool is_marked = mark_withdrawn(config, container, err);
    bool is_replaced = place_inert_library(config, container, err);
    return volume_switch_off(config, container, err) && is_marked && is_replaced;
}

bool volume_is_withdrawn(const struct sidecar_config *config, size_t container) {
    char path[PATH_MAX];
    return fuse_file(path, config, container, WITHDRAWN_MARK, &(struct error){0}) && access(path, F_OK) == 0;
}

int volume_open_fuse_record(const struct sidecar_config *config, size_t container, struct error *err) {
    char path[PATH_MAX];
    return fuse_file(path, config, container, FUSE_RECORD, err) ? open_file(path, O_RDWR | O_CREAT, 0600, err) : -1;
}

int volume_open_agent(const struct sidecar_config *config, size_t container, struct error *err) {
    char path[PATH_MAX];
    return container_file(path, config, container, AGENT_FILE, err) ? open_file(path, O_RDONLY, 0, err) : -1;
}

/* ---- The whole ---- */

static size_t first_with_same_agent(const struct sidecar_config *config, size_t container) {
    unsigned variant = agent_copy_variant(config->containers[container].types);
    for (size_t other = 0; other < container; other++)
        if (agent_copy_variant(config->containers[other].types) == variant && !volume_is_withdrawn(config, other))
            return other;
    return container;
}

static bool place_files(const struct sidecar_config *config, size_t container, const glob_t *files, const char *folder,
                        struct error *err) {
    unsigned types = config->containers[container].types;
    for (size_t file = 0; file < files->gl_pathc; file++) {
        bool is_agent = file == 0; /* only it differs from one container to the next */
        if (is_agent && volume_is_withdrawn(config, container)) {
            if (!place_inert_library(config, container, err))
                return false;
            continue;
        }
        size_t first_alike = is_agent ? first_with_same_agent(config, container) : 0;
        char twin[PATH_MAX];
        if (!folder_of(twin, config->volume, config->containers[first_alike].name, err) ||
            !place_file(files->gl_pathv[file], twin, folder, types, err))
            return false;
    }
    return true;
}

static bool fill_folder(const struct sidecar_config *config, size_t container, const glob_t *files, struct error *err) {
    char folder[PATH_MAX];
    return folder_of(folder, config->volume, config->containers[container].name, err) &&
           file_make_folders(folder, 0755, err) && prepare_fuse(config, container, err) &&
           place_files(config, container, files, folder, err) && write_preload_list(folder, err);
}

static bool open_folder(const struct sidecar_config *config, size_t container, struct volume_folder *opened,
                        struct error *err) {
    char folder[PATH_MAX];
    return folder_of(folder, config->volume, config->containers[container].name, err) &&
           open_listener(folder, &opened->listener, err) && start_control(config, container, &opened->control, err);
}

/* Every folder is filled before any is opened: an app can do without a socket, but cannot start without its launcher.
 */
static bool prepare_folders(const struct sidecar_config *config, struct volume_folder *folders, struct error *err) {
    char ready_file[PATH_MAX];
    AUTO(globfree) glob_t files = {0};
    umask(022);
    if (!path_in(ready_file, config->volume, VOLUME_READY_FILE, err) || !find_agent_files(&files, err))
        return false;
    unlink(ready_file);
    for (size_t i = 0; i < config->container_count; i++)
        if (!fill_folder(config, i, &files, err))
            return false;
    for (size_t i = 0; i < config->container_count; i++)
        if (!open_folder(config, i, &folders[i], err))
            return false;
    return true;
}

bool volume_prepare(const struct sidecar_config *config, struct volume_folder *folders, struct error *err) {
    if (prepare_folders(config, folders, err))
        return true;
    /* Nobody will answer, and a hello that waits in a backlog holds its segment. */
    for (size_t i = 0; i < config->container_count; i++)
        volume_switch_off(config, i, &(struct error){0});
    return false;
}

bool volume_place_launchers(const struct sidecar_config *config, struct error *err) {
    AUTO(buffer_release) struct buffer source = {0};
    char first[PATH_MAX], folder[PATH_MAX], path[PATH_MAX];
    umask(022);
    if (!file_beside_program("../lib/" LAUNCHER_FILE, &source, err))
        return false;
    for (size_t i = 0; i < config->container_count; i++) {
        if (!container_file(first, config, 0, LAUNCHER_FILE, err) ||
            !folder_of(folder, config->volume, config->containers[i].name, err) ||
            !file_make_folders(folder, 0755, err) || !path_in(path, folder, LAUNCHER_FILE, err))
            return false;
        bool is_there = access(path, F_OK) == 0 || link(first, path) == 0;
        if (!is_there && !copy_file(source.data, path, PROFILE_ALL_TYPES, err))
            return false;
    }
    return true;
}

bool volume_mark_ready(const char *volume, struct error *err) {
    char path[PATH_MAX];
    return path_in(path, volume, VOLUME_READY_FILE, err) && file_replace(path, "", 0, 0444, err);
}
