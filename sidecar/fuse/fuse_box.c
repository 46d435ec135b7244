#include "sidecar/fuse/fuse_box.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/log.h"
#include "common/symbols/elf_file.h"
#include "sidecar/fuse/account.h"
#include "sidecar/supervisor/volume.h"

/* Written whole by one system call, into a page that was taken at the start: by now the volume may be full. */
struct fuse_record {
    struct fuse_setting setting;
    struct fuse fuse;
};

struct fuse_box {
    const struct sidecar_config *config;
    struct slot {
        int file;
        struct fuse_record record;
    } slots[];
};

static const char *name_of(const struct fuse_box *box, size_t container) {
    return box->config->containers[container].name;
}

static void save(const struct fuse_box *box, size_t container) {
    const struct slot *slot = &box->slots[container];
    if (slot->file >= 0 && pwrite(slot->file, &slot->record, sizeof slot->record, 0) != sizeof slot->record)
        log_warning("The fuse of container %s will not outlast this worker: %m.", name_of(box, container));
}

/* A pod's image can be changed in place, and another version's record may be laid out differently. */
static void load(struct slot *slot) {
    struct fuse_record *record = &slot->record;
    if (pread(slot->file, record, sizeof *record, 0) != sizeof *record ||
        strncmp(record->setting.version, PODPROF_VERSION, sizeof record->setting.version) != 0)
        *record = (struct fuse_record){.setting.version = PODPROF_VERSION};
}

static void note_setting(struct fuse_box *box, size_t container) {
    struct fuse_setting *setting = &box->slots[container].record.setting;
    struct utsname system = {0};
    uname(&system);
    snprintf(setting->kernel, sizeof setting->kernel, "%s", system.release);
    snprintf(setting->architecture, sizeof setting->architecture, "%s", system.machine);
    struct error err;
    struct elf_file agent;
    int fd = volume_open_agent(box->config, container, &err);
    if (fd < 0 || !elf_file_open(&agent, fd, &err))
        return;
    snprintf(setting->agent_build_id, sizeof setting->agent_build_id, "%.*s", (int)sizeof setting->agent_build_id - 1,
             agent.build_id);
    elf_file_close(&agent);
}

static void announce(const struct fuse_box *box, size_t container) {
    const struct fuse_record *record = &box->slots[container].record;
    bool is_blown = record->fuse.state != FUSE_INTACT;
    AUTO(buffer_release) struct buffer words = {0};
    account_in_words(&record->fuse, &record->setting, &words);
    log_line(is_blown ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING,
             LOG_FIELDS("container", name_of(box, container), "fuse", is_blown ? "blown" : "struck"), "%s",
             buffer_text(&words));
}

static void withdraw_agent(const struct fuse_box *box, size_t container) {
    struct error err;
    if (!volume_withdraw_agent(box->config, container, &err))
        log_error("The agent of container %s could not be withdrawn: %s. Set " DISABLE_VARIABLE "=1 in that container.",
                  name_of(box, container), err.text);
}

static void open_slot(struct fuse_box *box, size_t container) {
    struct slot *slot = &box->slots[container];
    struct error err;
    slot->file = volume_open_fuse_record(box->config, container, &err);
    if (slot->file < 0)
        log_warning("The fuse of container %s will not outlast this worker: %s.", name_of(box, container), err.text);
    load(slot);
    struct fuse *fuse = &slot->record.fuse;
    if (fuse->state == FUSE_INTACT && volume_is_withdrawn(box->config, container))
        *fuse = (struct fuse){.state = FUSE_BLOWN_IN_A_ROW};
    save(box, container);
    if (fuse->state == FUSE_INTACT)
        return;
    withdraw_agent(box, container); /* the worker before may have died halfway */
    announce(box, container);
}

struct fuse_box *fuse_box_open(const struct sidecar_config *config, struct error *err) {
    struct fuse_box *box = calloc(1, sizeof *box + config->container_count * sizeof *box->slots);
    if (!box) {
        error_no_memory(err);
        return NULL;
    }
    box->config = config;
    for (size_t i = 0; i < config->container_count; i++)
        open_slot(box, i);
    return box;
}

void fuse_box_close(struct fuse_box *box) {
    for (size_t i = 0; box && i < box->config->container_count; i++)
        release_fd(&box->slots[i].file);
    free(box);
}

void fuse_box_take(struct fuse_box *box, size_t container, const struct ending *ending) {
    enum fuse_change change = fuse_take(&box->slots[container].record.fuse, ending);
    if (change == FUSE_UNCHANGED)
        return;
    bool is_a_death = change != FUSE_EASED;
    if (is_a_death)
        note_setting(box, container);
    save(box, container);
    if (change == FUSE_BLEW)
        withdraw_agent(box, container);
    if (is_a_death)
        announce(box, container);
}

void fuse_box_describe(const struct fuse_box *box, size_t container, cJSON *status) {
    const struct fuse_record *record = &box->slots[container].record;
    account_in_json(&record->fuse, &record->setting, cJSON_AddObjectToObject(status, "fuse"));
}
