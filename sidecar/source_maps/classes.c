#include "sidecar/source_maps/classes.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/symbols/beneath.h"

void classes_release(struct classes *classes) {
    for (uint32_t id = 0; id < classes->scripts.count; id++)
        namesakes_release(table_value(&classes->scripts, id));
    classes->forgotten += classes->scripts.count;
    classes->bytes = 0;
    table_release(&classes->scripts);
}

const struct namesakes *classes_recall(const struct classes *classes, uint64_t ticket) {
    return ticket > classes->forgotten ? table_value(&classes->scripts, (uint32_t)(ticket - classes->forgotten - 1))
                                       : NULL;
}

static bool read_script(struct namesakes *out, int fd, off_t size, struct effort *effort, struct error *err) {
    if (size > (off_t)CLASSES_MAX_SCRIPT_MIB << 20)
        return error_set(err, E2BIG, "it has over %d MiB", CLASSES_MAX_SCRIPT_MIB);
    bool is_read = namesakes_read(out, (struct extent){.fd = fd, .end = (uint32_t)size}, effort, err);
    if (!effort->failure)
        return is_read;
    namesakes_release(out);
    return error_set(err, effort->failure, "read it: %s", strerror(effort->failure));
}

bool classes_learn(struct classes *classes, int root_fd, const char *path, struct effort *effort, uint64_t *ticket,
                   struct error *err) {
    struct stat status;
    AUTO(release_fd) int fd = open_beneath(root_fd, path, err);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(err, ENODATA, "it cannot be opened");
    const int64_t key[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec};
    uint32_t id = table_find(&classes->scripts, key, sizeof key);
    bool is_read = true;
    if (id == TABLE_NONE) {
        if (classes->bytes + table_bytes(&classes->scripts) > classes->room)
            classes_release(classes);
        classes->scripts.value_size = sizeof(struct namesakes);
        if ((id = table_add(&classes->scripts, key, sizeof key, NULL)) == TABLE_NONE)
            return error_no_memory(err);
        is_read = read_script(table_value(&classes->scripts, id), fd, status.st_size, effort, err);
        classes->bytes += namesakes_bytes(table_value(&classes->scripts, id));
    }
    *ticket = classes->forgotten + id + 1;
    return is_read;
}
