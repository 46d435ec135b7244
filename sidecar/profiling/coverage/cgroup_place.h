/* cgroup_place.h: works out, from the texts of /proc, which cgroup is a container's and where the container's own
 * /sys/fs/cgroup shows it.
 *
 * The kernel writes each path as seen from its reader's cgroup namespace. In most pods the sidecar's own cgroup is
 * therefore "/", an app's is "/../APP", and the node's whole tree, which a privileged container mounts, is "/../../..".
 */
#pragma once

#include <stdbool.h>

enum { CGROUP_PATH_BYTES = 512 };
enum cgroup_hierarchy { CGROUP_V1_CPU, CGROUP_V1_MEMORY, CGROUP_V2, CGROUP_HIERARCHY_COUNT };

/* From the text of /proc/PID/cgroup, the path in that hierarchy. */
bool cgroup_path_read(const char *text, enum cgroup_hierarchy hierarchy, char path[CGROUP_PATH_BYTES]);
bool cgroup_path_is_within(const char *path, const char *ancestor);
/* Cuts a process's path to its container's: the largest cgroup around it that does not hold the sidecar. False if there
 * is none, as outside a pod. */
bool cgroup_path_cut_to_container(char *path, const char *sidecar_path);

/* From the mount point, `unknown_levels` folders whose names the kernel does not tell, and then `rest`. */
struct cgroup_route {
    char mount_point[CGROUP_PATH_BYTES], rest[CGROUP_PATH_BYTES];
    unsigned unknown_levels;
};

/* True if this line of /proc/PID/mountinfo, which it overwrites, is of a mount that shows the container's cgroup. */
bool cgroup_route_read(char *line, enum cgroup_hierarchy hierarchy, const char *container_path,
                       struct cgroup_route *route);
