#include "sidecar/source_maps/map_files.h"

#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "common/symbols/beneath.h"
#include "sidecar/source_maps/map_comment.h"
#include "sidecar/source_maps/paths.h"

static bool hold(struct held_file *file, int root_fd, const char *path, struct error *err) {
    file->fd = open_beneath(root_fd, path, err);
    if (file->fd < 0)
        return false;
    if (fstat(file->fd, &file->status) != 0)
        return error_errno(err, "examine %s", path);
    if (file->status.st_size <= (off_t)MAP_FILE_MAX_MIB << 20)
        return true;
    close(TAKE_FD(file->fd));
    return error_set(err, EFBIG, "%s has over %d MiB", path, MAP_FILE_MAX_MIB);
}

static struct extent whole(const struct held_file *file) {
    return (struct extent){.fd = file->fd, .end = (uint32_t)file->status.st_size};
}

/* Takes `path`. */
static bool hold_map(struct map_files *files, int root_fd, struct buffer *path, struct error *err) {
    free(files->map_path);
    files->map_path = path->data;
    if (path->failed || !path->data)
        return error_set(err, EINVAL, "its sourceMappingURL names no file");
    if (files->map_path[0] != '/')
        return error_set(err, EINVAL, "its sourceMappingURL is neither a file nor base64");
    return hold(&files->map, root_fd, files->map_path, err);
}

static bool hold_named_map(struct map_files *files, int root_fd, const char *script, char *url, struct error *err) {
    struct buffer path = {0};
    path_from_url(url);
    path_resolve(&path, script, url);
    return hold_map(files, root_fd, &path, err);
}

static bool hold_map_beside(struct map_files *files, int root_fd, const char *script, struct error *err) {
    struct buffer path = {0};
    buffer_printf(&path, "%s.map", script);
    return hold_map(files, root_fd, &path, err);
}

static bool fail_quietly(struct error *err) {
    return error_set(err, ENODATA, "it has no source map");
}

bool map_files_open(struct map_files *files, int root_fd, const char *path, struct error *err) {
    *files = (struct map_files){.script.fd = -1, .map.fd = -1};
    if (!hold(&files->script, root_fd, path, err)) /* a program may give any name to code that it makes */
        return err->code == ENOENT || err->code == ENOTDIR || err->code == EINVAL ? fail_quietly(err) : false;
    struct map_comment comment;
    map_comment_find(whole(&files->script), false, &(struct effort){.deadline = INT64_MAX}, &comment);
    if (comment.kind == COMMENT_INLINE || comment.kind == COMMENT_FAR)
        return (files->map_path = strdup(path)) || error_no_memory(err);
    if (comment.kind == COMMENT_NONE)
        return hold_map_beside(files, root_fd, path, err) || (err->code == ENOENT && fail_quietly(err));
    if (hold_named_map(files, root_fd, path, comment.url, err) ||
        hold_map_beside(files, root_fd, path, &(struct error){0}))
        return true;
    /* Many packages are published with the comment and without the map, which their users cannot mend. */
    return err->code == ENOENT && strstr(path, "/node_modules/") && fail_quietly(err);
}

void map_files_release(struct map_files *files) {
    release_fd(&files->script.fd);
    release_fd(&files->map.fd);
    free(files->map_path);
    *files = (struct map_files){.script.fd = -1, .map.fd = -1};
}

static bool is_same(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino && one->st_size == other->st_size &&
           one->st_mtim.tv_sec == other->st_mtim.tv_sec && one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

bool map_files_are_same(const struct map_files *one, const struct map_files *other) {
    return is_same(&one->script.status, &other->script.status) && is_same(&one->map.status, &other->map.status) &&
           one->map_path && other->map_path && strcmp(one->map_path, other->map_path) == 0;
}

static bool has_changed(const struct held_file *file) {
    struct stat now;
    return file->fd >= 0 && (fstat(file->fd, &now) != 0 || !is_same(&now, &file->status));
}

bool map_files_changed(const struct map_files *files) {
    return has_changed(&files->script) || has_changed(&files->map);
}

bool map_files_extents(const struct map_files *files, struct effort *effort, struct extent *script,
                       struct extent *map) {
    *script = whole(&files->script);
    *map = whole(&files->map);
    if (files->map.fd >= 0)
        return true;
    struct map_comment comment = {0};
    map_comment_find(*script, true, effort, &comment);
    *map = comment.map;
    return comment.kind == COMMENT_INLINE;
}
