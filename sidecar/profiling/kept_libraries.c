#include "sidecar/profiling/kept_libraries.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static void drop_oldest(struct kept_libraries *kept) {
    symbol_file_close(kept->items[0].symbols);
    free(kept->items[0].name);
    memmove(kept->items, kept->items + 1, --kept->count * sizeof *kept->items);
}

void kept_libraries_release(struct kept_libraries *kept) {
    while (kept->count)
        drop_oldest(kept);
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

void kept_libraries_add(struct kept_libraries *kept, struct symbols *symbols, int fd) {
    char path[PATH_MAX];
    struct stat status;
    read_path(fd, path);
    AUTO(release_memory) char *name = strdup(basename(path));
    struct symbol_file *file =
        name && fstat(fd, &status) == 0 ? symbols_open(symbols, fd, -1, path, &(struct error){0}) : NULL;
    if (!file)
        return;
    for (size_t i = 0; i < kept->count; i++) {
        if (kept->items[i].symbols == file) { /* each child of a fork hands over a file in memory again */
            symbol_file_close(file);
            return;
        }
    }
    while (kept->count && !has_room_for(kept, (uint64_t)status.st_size))
        drop_oldest(kept);
    kept->items[kept->count++] = (struct kept_library){file, (uint64_t)status.st_size, TAKE(name)};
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
