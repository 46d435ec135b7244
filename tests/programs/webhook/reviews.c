/* The webhook's decisions, with images' facts from a test in place of a registry. Each line of input is
 * {"path", "review", "images": {REFERENCE: null | {"missing"} | {"platforms": [...]}}}, and each line of output is
 * {"reply" (null while it waits), "asked", "versions"}. */
#include <stdio.h>

#include "webhook/decisions/admission/review.h"

enum { MAX_ASKED = 128 };

struct shelf {
    const cJSON *images;
    cJSON *asked;
    struct image_facts facts[MAX_ASKED];
};

static const struct image_facts *find(void *context, UNUSED const char *namespace, UNUSED const cJSON *spec,
                                      const cJSON *container) {
    struct shelf *shelf = context;
    const char *image = json_text(container, "image", "");
    struct image_facts *facts = &shelf->facts[cJSON_GetArraySize(shelf->asked) % MAX_ASKED];
    cJSON_AddItemToArray(shelf->asked, cJSON_CreateString(image));
    const cJSON *entry = json_get(shelf->images, image), *platform;
    *facts =
        (struct image_facts){.missing = entry ? json_text(entry, "missing", NULL) : "the registry has no such image"};
    cJSON_ArrayForEach (platform, json_get(entry, "platforms"))
        facts->platforms[facts->platform_count++] =
            (struct image_platform){json_text(platform, "architecture", ""), json_get(platform, "entrypoint"),
                                    json_get(platform, "cmd"), json_text(platform, "preload", NULL)};
    return cJSON_IsNull(entry) ? NULL : facts;
}

static bool answer(struct reviewer reviewer, const cJSON *question, struct error *err) {
    AUTO(release_json) cJSON *output = cJSON_CreateObject();
    AUTO(ledger_release) struct ledger ledger = {0};
    AUTO(review_result_release) struct review_result result = {0};
    struct shelf shelf = {.images = json_get(question, "images"), .asked = cJSON_AddArrayToObject(output, "asked")};
    const char *body = json_text(question, "review", "");
    reviewer.images = &(struct image_source){find, &shelf};
    reviewer.ledger = &ledger;
    enum review_phase phase =
        text_starts_with(json_text(question, "path", ""), "/mutate") ? REVIEW_MUTATE : REVIEW_VALIDATE;
    if (!review_answer(&reviewer, phase, false, body, strlen(body), &result, err))
        return false;
    cJSON_AddItemToObject(output, "reply",
                          result.is_waiting ? cJSON_CreateNull() : cJSON_CreateString(result.reply.data));
    cJSON_AddNumberToObject(output, "versions", ledger.versions.count);
    AUTO(release_memory) char *text = cJSON_PrintUnformatted(output);
    return puts(text) >= 0 && fflush(stdout) == 0;
}

int main(UNUSED int argc, char **argv) {
    struct error err = {0};
    const struct reviewer reviewer = {.policy = policy_parse("{}", 2, &err),
                                      .settings = settings_parse("{}", 2, argv[1], &err)};
    AUTO(release_memory) char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        AUTO(release_json) cJSON *question = json_parse(line, strlen(line), &err);
        if (!question || !answer(reviewer, question, &err)) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
    }
    return 0;
}
