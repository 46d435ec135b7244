/* map_files.h: opens a script and its source map beneath an app's root. They stay readable after the app has gone. */
#pragma once

#include <sys/stat.h>

#include "sidecar/source_maps/stream.h"

enum { MAP_FILE_MAX_MIB = 256 };

struct held_file {
    int fd;
    struct stat status;
};

struct map_files {
    struct held_file script, map; /* an inline map has -1 */
    char *map_path;               /* for an inline one, the script's */
};

/* Reads only the script's end. Fails with ENODATA if no map is to be expected. Release `files` either way. */
MUST_USE bool map_files_open(struct map_files *files, int root_fd, const char *path, struct error *err);
void map_files_release(struct map_files *files);

bool map_files_are_same(const struct map_files *one, const struct map_files *other);
/* Whether either has been overwritten since it was opened. */
bool map_files_changed(const struct map_files *files);
/* False if the script only seemed to end in an inline map. */
bool map_files_extents(const struct map_files *files, struct effort *effort, struct extent *script, struct extent *map);
