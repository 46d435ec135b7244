#include <stdio.h>
#include <string.h>

#include "sidecar/profiling/coverage/cgroup_place.h"
#include "tests/unit/check.h"

TEST(the_path_is_that_of_the_hierarchy_that_counts_cpu_time) {
    static const struct {
        const char *text;
        enum cgroup_hierarchy hierarchy;
        const char *path;
    } cases[] = {
        {"3:cpuset:/a\n2:cpu,cpuacct:/b:c\n0::/d\n", CGROUP_V1_CPU, "/b:c"},
        {"3:cpuset:/a\n2:cpu,cpuacct:/b\n0::/d\n", CGROUP_V2, "/d"},
        {"2:cpu:/x,cpuacct\n1:cpuacct,cpu:/y\n", CGROUP_V1_CPU, "/y"},
        {"1:name=cpuacct:/x\n0::/\n", CGROUP_V1_CPU, NULL},
        {"0::/cut-sho", CGROUP_V2, NULL},
        {"0::\n", CGROUP_V2, NULL},
        {"4:memory:/m\n2:cpu,cpuacct:/b\n", CGROUP_V1_MEMORY, "/m"},
        {"junk\n", CGROUP_V2, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char path[CGROUP_PATH_BYTES] = "";
        bool is_read = cgroup_path_read(cases[i].text, cases[i].hierarchy, path);
        if (is_read != (cases[i].path != NULL) || (is_read && strcmp(path, cases[i].path) != 0))
            fail_msg("%s: got %s", cases[i].text, path);
    }
}

TEST(a_container_is_the_largest_cgroup_without_the_sidecar) {
    static const struct {
        const char *name, *process, *sidecar, *container;
    } cases[] = {
        {"namespaces", "/../app", "/", "/../app"},
        {"systemd inside", "/../app/init.scope", "/", "/../app"},
        {"crun", "/../../crio-app.scope/container", "/", "/../../crio-app.scope"},
        {"no namespaces", "/kubepods/pod/app/sub", "/kubepods/pod/side", "/kubepods/pod/app"},
        {"a name that begins alike", "/pod/app", "/pod/app2", "/pod/app"},
        {"the sidecar's own", "/user.slice/session", "/user.slice/session", NULL},
        {"the root", "/", "/", NULL},
        {"above the sidecar", "/../..", "/", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char path[CGROUP_PATH_BYTES];
        snprintf(path, sizeof path, "%s", cases[i].process);
        bool is_cut = cgroup_path_cut_to_container(path, cases[i].sidecar);
        if (is_cut != (cases[i].container != NULL) || (is_cut && strcmp(path, cases[i].container) != 0))
            fail_msg("%s: got %s", cases[i].name, path);
    }
}

#define V1_MOUNT(root, options) "9 8 0:1 " root " /sys/fs/cgroup/cpu ro master:1 - cgroup cgroup rw," options "\n"
#define V2_MOUNT(root, point) "9 8 0:1 " root " " point " ro - cgroup2 cgroup rw,nsdelegate\n"

TEST(a_mount_leads_to_the_containers_cgroup_or_is_passed_over) {
    static const struct {
        const char *name, *line;
        const char *container, *rest;
        enum cgroup_hierarchy hierarchy;
        unsigned unknown_levels;
    } cases[] = {
        {"usual", V2_MOUNT("/../app", "/sys/fs/cgroup"), "/../app", "", CGROUP_V2, 0},
        {"privileged", V2_MOUNT("/../../../..", "/sys/fs/cgroup"), "/../app", "/app", CGROUP_V2, 3},
        {"all privileged", V2_MOUNT("/", "/sys/fs/cgroup"), "/pod/app", "/pod/app", CGROUP_V2, 0},
        {"crun", V2_MOUNT("/../../app/container", "/sys/fs/cgroup"), "/../../app", "", CGROUP_V2, 0},
        {"escaped", V1_MOUNT("/pod/a\\134x2db", "cpu,cpuacct"), "/pod/a\\x2db", "", CGROUP_V1_CPU, 0},
        {"another controller", V1_MOUNT("/pod/app", "cpuset"), "/pod/app", NULL, CGROUP_V1_CPU, 0},
        {"the other version", V2_MOUNT("/../app", "/sys/fs/cgroup"), "/../app", NULL, CGROUP_V1_CPU, 0},
        {"a neighbour's", V2_MOUNT("/../app2", "/sys/fs/cgroup"), "/../app", NULL, CGROUP_V2, 0},
        {"another branch", V2_MOUNT("/../../other", "/sys/fs/cgroup"), "/../app", NULL, CGROUP_V2, 0},
        {"a host path", V2_MOUNT("/../..", "/host/cgroup"), "/../app", NULL, CGROUP_V2, 0},
        {"cut short", "9 - cgroup2 a", "/../app", NULL, CGROUP_V2, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char line[256];
        struct cgroup_route route = {0};
        snprintf(line, sizeof line, "%s", cases[i].line);
        bool leads = cgroup_route_read(line, cases[i].hierarchy, cases[i].container, &route);
        if (leads != (cases[i].rest != NULL) ||
            (leads && (strcmp(route.rest, cases[i].rest) != 0 || route.unknown_levels != cases[i].unknown_levels)))
            fail_msg("%s: got %u levels and \"%s\"", cases[i].name, route.unknown_levels, route.rest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_path_is_that_of_the_hierarchy_that_counts_cpu_time),
        cmocka_unit_test(a_container_is_the_largest_cgroup_without_the_sidecar),
        cmocka_unit_test(a_mount_leads_to_the_containers_cgroup_or_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
