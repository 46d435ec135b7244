/* script_files.h: opens the scripts that one process's JavaScript frames point into, with their source maps, each once.
 */
#pragma once

#include "common/table.h"
#include "sidecar/source_maps/source_maps.h"

struct script_file {
    struct mapped_script *mapped; /* NULL if no map is to be expected */
    struct script_classes classes;
};

/* Start from {0}, and set `maps`, without which no script is opened. */
struct script_files {
    struct source_maps *maps;
    struct table by_path; /* -> struct script_file */
};

/* NULL if scripts are out of reach. Borrowed until the next call. */
struct script_file *script_files_at(struct script_files *files, int root_fd, const char *path);
void script_files_release(struct script_files *files);
