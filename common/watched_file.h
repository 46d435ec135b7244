/* watched_file.h: notices that a path holds something new, also through the symlink swap of a mounted Secret. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

/* Start from {.path = PATH}. */
struct watched_file {
    const char *path;
    bool seen;
    long long signature[5];
};

/* True on the first call, and whenever the file has changed, come or gone since the last. */
static inline bool watched_file_changed(struct watched_file *file) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        status = (struct stat){0};
    const long long signature[] = {(long long)status.st_dev, (long long)status.st_ino, status.st_size,
                                   status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    bool changed = !file->seen || memcmp(signature, file->signature, sizeof signature) != 0;
    memcpy(file->signature, signature, sizeof signature);
    file->seen = true;
    return changed;
}
