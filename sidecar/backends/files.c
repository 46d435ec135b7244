/* The back end `files`: writes each profile into a folder. A file appears whole or not at all. */
#include "common/clock.h"
#include "common/file.h"
#include "sidecar/backends/operations.h"

/* FOLDER/TYPE.pb.gz, or FOLDER/CONTAINER/TYPE.pb.gz with several containers. */
static void name_whole_run(const struct sidecar_config *config, const struct envelope *envelope, struct buffer *folder,
                           struct buffer *name) {
    if (config->container_count > 1)
        buffer_printf(folder, "/%s", config->containers[envelope->container].name);
    buffer_append_text(name, profile_type_name(envelope->type));
}

/* FOLDER/SERVICE/[POD_]CONTAINER_TYPE_TIME.pb.gz */
static void name_one_of_many(const struct sidecar_config *config, const struct envelope *envelope,
                             struct buffer *folder, struct buffer *name) {
    const struct container_config *container = &config->containers[envelope->container];
    buffer_printf(folder, "/%s", container->service);
    if (*config->pod)
        buffer_printf(name, "%s_", config->pod);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){envelope->start / SECOND}, &(struct tm){0}));
    int microseconds = (int)(envelope->start % SECOND / 1000);
    buffer_printf(name, "%s_%s_%s.%06dZ", container->name, profile_type_name(envelope->type), stamp, microseconds);
}

static bool write_profile(const struct sidecar_config *config, const struct parcel *parcel, struct error *err) {
    AUTO(buffer_release) struct buffer path = {0}, name = {0};
    buffer_append_text(&path, config->backend.folder);
    if (config->schedule.kind == SCHEDULE_WHOLE_RUN && !parcel->envelope.unasked)
        name_whole_run(config, &parcel->envelope, &path, &name);
    else
        name_one_of_many(config, &parcel->envelope, &path, &name);
    if (!path.failed && !file_make_folders(path.data, 0755, err))
        return false;
    buffer_printf(&path, "/%s.pb.gz", buffer_text(&name));

    const struct contents *contents = &parcel->contents;
    AUTO(release_memory) char *bytes = malloc(contents->size + 1);
    if (path.failed || name.failed || !bytes)
        return error_no_memory(err);
    return contents->read(contents, 0, bytes, contents->size, err) &&
           file_replace(path.data, bytes, contents->size, 0644, err);
}

static void store(const struct origin *origin, const struct parcel *parcel, struct verdict *verdict) {
    struct error err;
    if (write_profile(origin->config, parcel, &err))
        return;
    verdict->action = ACTION_RETRY;
    problem_set(&verdict->problem, CAUSE_STORAGE,
                "A profile cannot be saved: %s. The folder must be writable, and have room.", err.text);
}

const struct backend_operations files_backend = {.store = store};
