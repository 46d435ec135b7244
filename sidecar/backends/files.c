#include "sidecar/backends/files.h"

#include "common/clock.h"
#include "common/file.h"

bool files_write(const struct sidecar_config *config, const struct queue *queue, const struct queued *entry,
                 const struct envelope *envelope, struct error *err) {
    const struct container_config *container = &config->containers[entry->container];
    const char *type = profile_type_name(envelope->type);
    bool whole_run = config->schedule.kind == SCHEDULE_WHOLE_RUN && !envelope->unasked;
    AUTO(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, config->backend.folder);
    if (!whole_run || config->container_count > 1)
        buffer_printf(&path, "/%s", whole_run ? container->name : container->service);
    if (!path.failed && !file_make_folders(path.data, 0755, err))
        return false;
    if (whole_run) {
        buffer_printf(&path, "/%s.pb.gz", type);
    } else {
        char stamp[32];
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){envelope->start / SECOND}, &(struct tm){0}));
        buffer_printf(&path, "/%s%s%s_%s_%s.%06dZ.pb.gz", config->pod, *config->pod ? "_" : "", container->name, type,
                      stamp, (int)(envelope->start % SECOND / 1000));
    }
    AUTO(release_memory) char *bytes = malloc(entry->size + 1);
    if (path.failed || !bytes)
        return error_no_memory(err);
    return queue_read(queue, entry, 0, bytes, entry->size, err) &&
           file_replace(path.data, bytes, entry->size, 0644, err);
}
