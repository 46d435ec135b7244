#include "webhook/decisions/offline/foreign_templates.h"

#include "webhook/decisions/text/words.h"

enum { PATH_SIZE = 200 }; /* a longer one is cut short */

struct search {
    foreign_container_visitor *visit;
    void *context;
    char path[PATH_SIZE];
};

/* An operator's defaults may give the image, and Knative needs no name. A schema has neither as text. */
static bool is_container(const cJSON *node) {
    return json_text(node, "image", NULL) || json_text(node, "name", NULL);
}

static void search_in(struct search *search, const cJSON *node) {
    const cJSON *containers = json_get(node, "containers"), *alone = json_get(node, "container"), *child;
    if (json_text(alone, "image", NULL)) /* as in Argo Workflows */
        search->visit(search->context, search->path, alone);
    for (child = cJSON_IsArray(containers) ? containers->child : NULL; child; child = child->next)
        if (is_container(child))
            search->visit(search->context, search->path, child);

    size_t length = strlen(search->path);
    int index = 0;
    for (child = node->child; child; child = child->next, index++) {
        if (!child->child || child == containers)
            continue;
        if (cJSON_IsArray(node))
            snprintf(search->path + length, PATH_SIZE - length, "[%d]", index);
        else
            snprintf(search->path + length, PATH_SIZE - length, ".%s", child->string);
        search_in(search, child);
    }
}

void foreign_templates_visit(const cJSON *object, foreign_container_visitor *visit, void *context) {
    struct search search = {visit, context, "spec"};
    const cJSON *spec = json_get(object, "spec");
    if (spec && !text_is(json_text(object, "kind", NULL), "CustomResourceDefinition"))
        search_in(&search, spec);
}
