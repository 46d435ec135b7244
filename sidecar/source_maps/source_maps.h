/* source_maps.h: gives JavaScript frames the names, files and lines that their authors wrote. Scripts and maps come
 * from app containers, so none is trusted. Memory, descriptors and CPU time each have one budget for the whole sidecar.
 */
#pragma once

#include "sidecar/source_maps/original.h"

struct source_maps;
struct mapped_script;

MUST_USE struct source_maps *source_maps_new(size_t budget_bytes);
/* After every script has been dropped. */
void source_maps_free(struct source_maps *maps);

/* Cheap: nothing large is read yet, and processes that run the same files share them. Borrows `root_fd`.
 * NULL if no map is to be expected. If one cannot be opened, each look-up says why. */
MUST_USE struct mapped_script *mapped_script_open(struct source_maps *maps, int root_fd, const char *path);
struct mapped_script *mapped_script_hold(struct mapped_script *script);
/* Takes NULL too. */
void mapped_script_drop(struct mapped_script *script);

/* What a process knows of a script's classes. Start from {0}. */
struct script_classes {
    uint64_t ticket;
    bool is_missing;
};

/* The class of a method whose name is not its own alone (namesakes.h), with or without a map. It reads the script at
 * `path` if need be. Fails with ENODATA for any other function, and otherwise says why the script was not read. */
MUST_USE bool source_maps_find_owner(struct source_maps *maps, int root_fd, const char *path,
                                     struct script_classes *known, struct script_frame frame, struct method_owner *out,
                                     struct error *err);

/* The texts last until the next call. */
struct source_frame {
    const char *name, *file;
    uint32_t line;
};

/* Fails with ENODATA if the map has no source for this frame. Any other error has the cause and the cure. */
MUST_USE bool mapped_script_look_up(struct mapped_script *script, struct script_frame frame, struct source_frame *found,
                                    struct error *err);
