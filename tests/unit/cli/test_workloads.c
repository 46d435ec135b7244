#include <string.h>

#include "cli/workloads.h"
#include "tests/unit/check.h"

#define OBJECT(kind, name, uid, owner, more)                                                                           \
    "{\"kind\": \"" kind "\", \"metadata\": {\"name\": \"" name "\", \"uid\": \"" uid                                  \
    "\", \"ownerReferences\": [{\"controller\": true, \"uid\": \"" owner "\"}]}" more "}"

/* clang-format off */
static const char listing[] = "["
    OBJECT("Deployment", "shop", "d", "", "") ","
    OBJECT("ReplicaSet", "shop-1", "r", "d", "") ","
    OBJECT("Pod", "shop-1-a", "p1", "r", "") ","
    OBJECT("Pod", "shop-1-b", "p2", "r", ", \"status\": {\"phase\": \"Failed\"}") ","
    OBJECT("CronJob", "shop", "c", "", "") ","
    OBJECT("Job", "shop-2", "j", "c", "") ","
    OBJECT("Pod", "shop-2-a", "p3", "j", "") ","
    OBJECT("Pod", "own-owner", "p4", "p4", "") "]";
/* clang-format on */

TEST(a_name_finds_its_live_pods_or_a_clear_error) {
    static const struct {
        const char *wanted, *outcome;
    } cases[] = {
        {"deploy/shop", "shop-1-a "},
        {"Deployments.apps/shop", "shop-1-a "},
        {"cj/shop", "shop-2-a "},
        {"shop-2", "shop-2-a "},
        {"pod/own-owner", "own-owner "},
        {"shop", "say which you mean: Deployment/shop or CronJob/shop"},
        {"sts/shop", "there is no workload \"sts/shop\""},
        {"dep/shop", "\"dep\" is not a kind of workload"},
        {"/shop", "\"\" is not a kind of workload"},
    };
    struct workloads workloads = {0};
    struct error err;
    assert_true(workloads_index(json_parse(listing, strlen(listing), &err), &workloads, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer pods = {0};
        const cJSON *workload = workloads_find(&workloads, cases[i].wanted, &err);
        for (const cJSON *item = workloads.items->child; workload && item; item = item->next)
            if (workloads_is_live_pod_of(&workloads, item, workload))
                buffer_printf(&pods, "%s ", kube_name(item));
        assert_string_equal(workload ? buffer_text(&pods) : err.text, cases[i].outcome);
        buffer_release(&pods);
    }
    workloads_release(&workloads);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_name_finds_its_live_pods_or_a_clear_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
