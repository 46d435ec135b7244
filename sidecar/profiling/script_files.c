#include "sidecar/profiling/script_files.h"

#include <string.h>

enum { MAX_BYTES = 256 * 1024 }; /* past it, all are closed, and opened again as needed */

void script_files_release(struct script_files *files) {
    for (uint32_t id = 0; id < files->by_path.count; id++)
        mapped_script_drop(((struct script_file *)table_value(&files->by_path, id))->mapped);
    table_release(&files->by_path);
}

struct script_file *script_files_at(struct script_files *files, int root_fd, const char *path) {
    if (!files->maps || root_fd < 0)
        return NULL;
    if (table_bytes(&files->by_path) > MAX_BYTES)
        script_files_release(files);
    files->by_path.value_size = sizeof(struct script_file);
    bool added;
    uint32_t id = table_add(&files->by_path, path, strlen(path), &added);
    if (id == TABLE_NONE)
        return NULL;
    struct script_file *script = table_value(&files->by_path, id);
    if (added)
        script->mapped = mapped_script_open(files->maps, root_fd, path);
    return script;
}
