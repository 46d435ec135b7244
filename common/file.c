#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

bool file_read_fd(int fd, size_t limit, struct buffer *out, struct error *err) {
    for (size_t total = 0;;) {
        if (!buffer_reserve(out, 4096))
            return error_no_memory(err);
        ssize_t count = read(fd, out->data + out->length, out->capacity - out->length - 1);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_set(err, errno, "%s", strerror(errno));
        if (count == 0)
            return true;
        buffer_commit(out, (size_t)count);
        total += (size_t)count;
        if (total > limit)
            return error_set(err, EFBIG, "larger than the limit of %zu bytes", limit);
    }
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err) {
    AUTO(release_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open %s", path);
    return file_read_fd(fd, limit, out, err) || error_wrap(err, "read %s", path);
}

bool file_write_fd(int fd, const void *bytes, size_t count, struct error *err) {
    for (size_t done = 0; done < count;) {
        ssize_t written = write(fd, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR)
            return error_set(err, errno, "%s", strerror(errno));
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_replace(const char *path, const void *bytes, size_t count, mode_t mode, struct error *err) {
    AUTO(buffer_release) struct buffer draft = {0};
    if (!buffer_printf(&draft, "%s.XXXXXX", path))
        return error_no_memory(err);
    AUTO(release_fd) int fd = mkostemp(draft.data, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "create %s", path);
    bool done = file_write_fd(fd, bytes, count, err) || error_wrap(err, "write %s", path);
    /* Closed before the rename: a program that is still open for writing cannot be run. */
    if (done && (fchmod(fd, mode) != 0 || close(TAKE_FD(fd)) != 0 || rename(draft.data, path) != 0))
        done = error_errno(err, "replace %s", path);
    if (!done)
        unlink(draft.data);
    return done;
}

bool file_make_folders(const char *path, mode_t mode, struct error *err) {
    AUTO(buffer_release) struct buffer copy = {0};
    if (!buffer_printf(&copy, "%s/", path))
        return error_no_memory(err);
    for (char *slash = strchr(copy.data + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(copy.data, mode) != 0 && errno != EEXIST)
            return error_errno(err, "create folder %s", copy.data);
        *slash = '/';
    }
    return access(copy.data, F_OK) == 0 || error_errno(err, "create folder %s", path);
}

static int remove_entry(const char *path, UNUSED const struct stat *about, UNUSED int kind, UNUSED struct FTW *place) {
    remove(path);
    return 0;
}

void file_remove_tree(const char *path) {
    enum { MAX_OPEN_FOLDERS = 8 };
    nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool file_beside_program(const char *relative, struct buffer *out, struct error *err) {
    char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program);
    const char *slash = length > 0 ? memrchr(program, '/', (size_t)length) : NULL;
    if (!slash)
        return error_errno(err, "find this program's folder");
    return buffer_printf(out, "%.*s/%s", (int)(slash - program), program, relative) || error_no_memory(err);
}
