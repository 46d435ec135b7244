/* Walks the path by hand: openat2 needs Linux 5.6, and some sandboxes refuse it. */
#include "common/symbols/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_LINKS = 16, MAX_FOLDERS = 64 };

struct walk {
    int folders[MAX_FOLDERS + 1]; /* the first is the borrowed root; ".." pops, so it cannot climb out */
    size_t depth, links;
    char path[PATH_MAX], *rest;
};

static void climb_to(struct walk *walk, size_t depth) {
    while (walk->depth > depth)
        close(walk->folders[walk->depth--]);
}

static int fail(int code) {
    errno = code;
    return -1;
}

static int follow_link(struct walk *walk, const char *name) {
    char target[PATH_MAX];
    if (++walk->links > MAX_LINKS)
        return fail(ELOOP);
    ssize_t length = readlinkat(walk->folders[walk->depth], name, target, sizeof target);
    if (length < 0)
        return -1;
    size_t room = sizeof target - (size_t)length;
    if (!room || (size_t)snprintf(target + length, room, "%s%s", walk->rest ? "/" : "", walk->rest ?: "") >= room)
        return fail(ENAMETOOLONG);
    if (target[0] == '/')
        climb_to(walk, 0);
    walk->rest = memcpy(walk->path, target, strlen(target) + 1);
    return 0;
}

static int enter_folder(struct walk *walk, const char *name) {
    if (walk->depth == MAX_FOLDERS)
        return fail(ENAMETOOLONG);
    int fd = openat(walk->folders[walk->depth], name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        walk->folders[++walk->depth] = fd;
    return fd;
}

/* Looks again after opening, in case the name was given to something else meanwhile. */
static int open_regular(int folder, const char *name) {
    struct stat status;
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    return fail(EINVAL);
}

static int walk_path(struct walk *walk) {
    for (const char *name; (name = strsep(&walk->rest, "/"));) {
        struct stat status;
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            climb_to(walk, walk->depth ? walk->depth - 1 : 0);
            continue;
        }
        if (fstatat(walk->folders[walk->depth], name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return -1;
        if (!S_ISLNK(status.st_mode) && !walk->rest)
            return S_ISREG(status.st_mode) ? open_regular(walk->folders[walk->depth], name) : fail(EINVAL);
        if ((S_ISLNK(status.st_mode) ? follow_link(walk, name) : enter_folder(walk, name)) < 0)
            return -1;
    }
    return fail(EINVAL);
}

int open_beneath(int root_fd, const char *path, struct error *err) {
    struct walk walk = {.folders = {root_fd}};
    walk.rest = walk.path;
    bool fits = (size_t)snprintf(walk.path, sizeof walk.path, "%s", path) < sizeof walk.path;
    int fd = fits ? walk_path(&walk) : fail(ENAMETOOLONG);
    if (fd < 0 && errno == EINVAL)
        error_set(err, EINVAL, "open %s: not a regular file", path);
    else if (fd < 0)
        error_errno(err, "open %s", path);
    climb_to(&walk, 0);
    return fd;
}
