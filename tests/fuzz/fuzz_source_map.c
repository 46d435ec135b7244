/* Any bytes as a script and, after a NUL, its source map. With no NUL the map may be inline. */
#include <assert.h>
#include <string.h>

#include "sidecar/source_maps/map_comment.h"
#include "sidecar/source_maps/original.h"
#include "sidecar/source_maps/paths.h"
#include "tests/unit/symbols/made_elf.h"

enum { ROOM = 64 * 1024, MAX_OFFSET = 160 };

static void look_everywhere(const struct map_index *index, const struct namesakes *namesakes, struct effort *effort) {
    static const char *const names[] = {"a", "a.b", "", SCRIPT_TOP_LEVEL, SCRIPT_ANONYMOUS};
    for (uint32_t offset = 0; offset <= index->script_length + 1 && offset < MAX_OFFSET; offset++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            AUTO(original_release) struct original found = {0};
            struct method_owner owner;
            bool is_owned = namesakes_find(namesakes, names[i], offset, &owner);
            struct script_frame frame = {
                names[i], {offset, index->script_length}, offset % 7, is_owned ? &owner : NULL};
            assert(!original_find(index, "/app/a.js.map", frame, effort, &found) || found.line > 0);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(release_fd) int fd = file_holding(data, size);
    uint32_t script_size = strnlen((const char *)data, size);
    AUTO(map_index_release)
    struct map_index index = {.script = {fd, 0, script_size}, .map = {fd, script_size + 1, size}};
    struct effort effort = {.deadline = INT64_MAX};
    struct map_comment comment;
    map_comment_find(index.script, true, &effort, &comment);
    if (comment.kind == COMMENT_INLINE)
        index.map = comment.map;
    if (comment.kind == COMMENT_URL) {
        AUTO(buffer_release) struct buffer path = {0};
        path_from_url(comment.url);
        path_resolve(&path, "/app/a.js", comment.url);
    }
    AUTO(namesakes_release) struct namesakes namesakes = {0};
    bool is_read = namesakes_read(&namesakes, index.script, &effort, &(struct error){0});
    assert(is_read || !namesakes.count);
    if (map_index_build(&index, ROOM, &effort, &(struct error){0})) {
        assert(map_index_bytes(&index) <= ROOM);
        look_everywhere(&index, &namesakes, &effort);
    }
    return 0;
}
