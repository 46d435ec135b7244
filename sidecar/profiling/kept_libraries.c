#include "sidecar/profiling/kept_libraries.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

void kept_libraries_drop(struct kept_libraries *kept, size_t index) {
    struct kept_library *library = &kept->items[index];
    symbol_file_close(library->symbols);
    free(library->name);
    memmove(library, library + 1, (--kept->count - index) * sizeof *library);
}

void kept_libraries_release(struct kept_libraries *kept) {
    while (kept->count)
        kept_libraries_drop(kept, 0);
}

uint64_t kept_libraries_all(const struct kept_libraries *kept) {
    return (UINT64_C(1) << kept->count) - 1;
}

/* A line has addresses, permissions, an offset and a device before it. */
static uint32_t inode_in(const char *line) {
    for (int field = 0; line && field < 4; field++)
        line = strchr(line + 1, ' ');
    return line ? (uint32_t)strtoull(line, NULL, 10) : 0;
}

uint64_t kept_libraries_unmapped(const struct kept_libraries *kept, uint64_t among, int maps_fd) {
    enum { MAX_LINES = 256 * 1024 };
    AUTO(release_fd) int fd = fcntl(maps_fd, F_DUPFD_CLOEXEC, 0);
    FILE *maps = fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 ? fdopen(fd, "r") : NULL;
    if (!maps)
        return 0;
    fd = -1;
    char line[256];
    for (size_t lines = 0; among && lines < MAX_LINES && fgets(line, sizeof line, maps); lines++) {
        uint32_t inode = *line ? inode_in(line) : 0;
        for (size_t i = 0; i < kept->count; i++)
            if (kept->items[i].inode == inode)
                among &= ~(UINT64_C(1) << i);
    }
    bool is_whole = feof(maps);
    fclose(maps);
    return is_whole ? among : 0;
}

/* A deleted file takes its room for as long as it is open. */
static bool has_room_for(const struct kept_libraries *kept, uint64_t bytes) {
    for (size_t i = 0; i < kept->count; i++)
        bytes += kept->items[i].bytes;
    return kept->count < KEPT_MAX_LIBRARIES && bytes >> 20 < KEPT_MAX_MIB;
}

static void read_path(int fd, char path[PATH_MAX]) {
    static const char deleted[] = " (deleted)";
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    char *note = strstr(path, deleted);
    if (note)
        *note = '\0';
}

void kept_libraries_add(struct kept_libraries *kept, struct symbols *symbols, int fd, struct problems *problems) {
    char path[PATH_MAX];
    struct stat status;
    read_path(fd, path);
    AUTO(release_memory) char *name = strdup(basename(path));
    struct symbol_file *file =
        name && fstat(fd, &status) == 0 ? symbols_open(symbols, fd, -1, path, &(struct error){0}) : NULL;
    if (!file)
        return;
    if (status.st_size >> 20 >= KEPT_MAX_MIB) {
        problems_note(problems,
                      "%s may have no function names, because the app deleted it and it has %d MiB or more; "
                      "leave the file in place, or strip its debug information",
                      name, KEPT_MAX_MIB);
        symbol_file_close(file);
        return;
    }
    for (size_t i = 0; i < kept->count; i++) {
        if (kept->items[i].symbols == file) { /* each child of a fork hands over a file in memory again */
            symbol_file_close(file);
            return;
        }
    }
    while (kept->count && !has_room_for(kept, (uint64_t)status.st_size))
        kept_libraries_drop(kept, 0);
    kept->items[kept->count++] =
        (struct kept_library){file, (uint64_t)status.st_size, TAKE(name), (uint32_t)status.st_ino};
}

struct symbol_file *kept_libraries_open(const struct kept_libraries *kept, const char *path, const char *build_id) {
    for (size_t i = kept->count; i-- > 0;) {
        const struct kept_library *library = &kept->items[i];
        if (strcmp(symbol_file_build_id(library->symbols), build_id) == 0 &&
            (*build_id || strcmp(library->name, basename(path)) == 0))
            return symbol_file_hold(library->symbols);
    }
    return NULL;
}
