/* containers.h: finds the parts of a pod's containers, and writes new ones. Each `index` may be NULL. */
#pragma once

#include "common/json_writer.h"

/* Linux's limit for one variable, less its name. */
enum { VARIABLE_MAX_BYTES = 128 * 1024 - 64 };

/* podprof's own, judged by the spec; it may have lost its restartPolicy to an older webhook. */
cJSON *find_sidecar(const cJSON *spec, int *index);
/* A sidecar's settings, which the caller deletes; NULL unless they stand in its spec. */
cJSON *read_sidecar_config(const cJSON *sidecar);
/* Whether it has the two volumes that come with the sidecar. */
bool has_our_volumes(const cJSON *spec);
/* The last entry of that name, which is the one that counts. */
cJSON *find_variable(const cJSON *container, const char *name, int *index);
cJSON *find_mount(const cJSON *container, const char *mount_path, int *index);
/* Whether what is mounted there is one of podprof's volumes. */
bool has_our_mount(const cJSON *container, const char *mount_path);
bool declares_port(const cJSON *container, unsigned number);
/* Whether an init container runs for the pod's life. */
bool is_native_sidecar(const cJSON *container);
/* Whether an entry of `env` takes its value from elsewhere. */
bool has_value_from(const cJSON *variable);

struct mount {
    const char *volume, *path;
    const char *sub_path; /* NULL for the whole volume */
    bool is_read_only;
};

/* Each writes one item of a container's list. */
void write_mount(struct json_writer *json, const struct mount *mount);
void write_variable(struct json_writer *json, const char *name, const char *value);
void write_field_variable(struct json_writer *json, const char *name, const char *field_path);

/* Writes the member that names a field of the pod, such as "metadata.name". */
void write_field_reference(struct json_writer *json, const char *field_path);

/* Ways in which a securityContext differs from just what Pod Security's level `restricted` asks for. */
struct restrictions {
    bool has_read_only_root, may_be_root, omits_seccomp;
};

/* Writes the members of a securityContext. */
void write_restrictions(struct json_writer *json, struct restrictions restrictions);
