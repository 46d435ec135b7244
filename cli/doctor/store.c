/* Whether the bundled collector's profiles outlive its pod. */
#include "cli/doctor/doctor.h"
#include "webhook/decisions/text/words.h"

static bool keeps_data_in_pod(const cJSON *deployment) {
    const cJSON *volume;
    cJSON_ArrayForEach (volume, json_at(deployment, "spec", "template", "spec", "volumes")) {
        if (text_is(json_text(volume, "name", ""), "data"))
            return json_get(volume, "emptyDir");
    }
    return false;
}

/* Silent with another back end, and for a user who may not read podprof's namespace and so could not act on it. */
void doctor_check_store(const struct doctor *doctor) {
    if (!doctor->home)
        return;
    struct error err;
    AUTO(release_json)
    cJSON *collector =
        kubectl_json(&doctor->kubectl,
                     KUBECTL_ARGS("get", "deployment/podprof-collector", "-n", doctor->home, "-o", "json"), NULL, &err);
    if (keeps_data_in_pod(collector))
        doctor_warn("store", "Profiles are not on a volume, so an upgrade, a drain or an eviction erases them. "
                             "See \"Keeping profiles on a volume\" in docs/install.md.");
}
