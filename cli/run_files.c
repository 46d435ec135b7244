#include "cli/run_files.h"

#include <errno.h>

#include "common/file.h"
#include "common/pprof/origin.h"
#include "contract/profile_types.h"

enum { MAX_DECODED_BYTES = 512 * 1024 * 1024 };

typedef bool file_action(const char *path, struct error *err);

static bool for_each_file(const char *folder, unsigned types, file_action *act, struct error *err) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (!(types & PROFILE_BIT(type)))
            continue;
        AUTO(buffer_release) struct buffer path = {0};
        if (!buffer_printf(&path, "%s/%s.pb.gz", folder, profile_type_name(type)))
            return error_no_memory(err);
        if (!act(path.data, err) && err->code != ENOENT)
            return false;
    }
    return true;
}

static bool remove_file(const char *path, struct error *err) {
    return unlink(path) == 0 || error_errno(err, "replace %s", path);
}

static bool mark_file(const char *path, struct error *err) {
    AUTO(buffer_release) struct buffer file = {0};
    AUTO(pprof_release) struct pprof profile = {0};
    if (!file_read(path, PPROF_MAX_BYTES, &file, err) ||
        !pprof_merge(&profile, file.data, file.length, &(struct pprof_merging){.max_decoded_bytes = MAX_DECODED_BYTES},
                     err))
        return error_wrap(err, "podprof diff will need --scale none for %s", path);
    pprof_add_comment(&profile, PPROF_WHOLE_JOB);
    buffer_clear(&file);
    return pprof_write(&profile, &file, err) && file_replace(path, file.data, file.length, 0644, err);
}

bool run_files_remove_old(const char *folder, unsigned types, struct error *err) {
    return for_each_file(folder, types, remove_file, err);
}

bool run_files_mark_whole_job(const char *folder, unsigned types, struct error *err) {
    return for_each_file(folder, types & ~(PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_THREADS)), mark_file, err);
}
