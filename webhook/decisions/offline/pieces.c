#include "webhook/decisions/offline/pieces.h"

#include <errno.h>

#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/workload/subject.h"

/* The array of a List's items, or of a bare array's; NULL for anything else. */
static cJSON *items_of(cJSON *node) {
    const char *kind = json_text(node, "kind", "");
    bool is_list = strlen(kind) >= strlen("List") && text_is(kind + strlen(kind) - strlen("List"), "List");
    cJSON *items = is_list ? json_get(node, "items") : node;
    return cJSON_IsArray(items) ? items : NULL;
}

struct walk {
    struct piece piece;
    piece_visitor *visit;
    void *context;
};

static bool take_item(void *context, cJSON *item, struct error *err) {
    struct walk *walk = context;
    walk->piece.tree = item;
    return walk->visit(walk->context, &walk->piece, err);
}

/* kubectl writes a List's kind after its items, so a first reading drops them and only finds out what this is. */
static bool visit_document(struct yaml_document *document, struct walk *walk, struct error *err) {
    AUTO(release_json) cJSON *outline = NULL, *again = NULL;
    struct yaml_items dropped = {0};
    if (!yaml_document_read(document, &dropped, &outline, err))
        return false;
    if (!dropped.lists)
        return !outline || take_item(walk, outline, err);
    bool is_plain_list = dropped.lists == 1 && items_of(outline) && !items_of(outline)->child;
    if (!is_plain_list)
        return yaml_document_read(document, NULL, &again, err) && take_item(walk, again, err);
    walk->piece.list = outline;
    return yaml_document_read(document, &(struct yaml_items){.take = take_item, .context = walk}, &again, err) &&
           take_item(walk, NULL, err);
}

bool pieces_visit(const struct yaml_stream *file, piece_visitor *visit, void *context, struct error *err) {
    struct yaml_document document = {0};
    for (size_t number = 0; yaml_stream_next(file, &document); number++)
        if (!visit_document(&document, &(struct walk){{.document = &document, .number = number}, visit, context}, err))
            return false;
    return true;
}

/* The items of a DeploymentList, as the API server sends it, do not name their kind. */
static bool name_item(cJSON *item, const cJSON *list, struct error *err) {
    const char *list_kind = json_text(list, "kind", "List");
    if (!cJSON_IsObject(item) || json_get(item, "kind") || text_is(list_kind, "List"))
        return true;
    AUTO(release_memory) char *kind = strndup(list_kind, strlen(list_kind) - strlen("List"));
    if (!kind || !cJSON_AddStringToObject(item, "kind", kind))
        return error_no_memory(err);
    if (json_get(item, "apiVersion"))
        return true;
    return cJSON_AddStringToObject(item, "apiVersion", json_text(list, "apiVersion", "v1")) || error_no_memory(err);
}

/* With one, a workload would pass as an unknown kind. */
static bool has_odd_byte(const char *kind) {
    while (*kind > ' ' && (unsigned char)*kind < 0x80)
        kind++;
    return *kind;
}

static bool visit_node(cJSON *node, const cJSON *list, object_visitor *visit, void *context, struct error *err) {
    if (list && cJSON_IsNull(node))
        return true;
    if (list && !name_item(node, list, err))
        return false;
    const cJSON *items = items_of(node);
    for (cJSON *item = items ? items->child : NULL; item; item = item->next)
        if (!visit_node(item, node, visit, context, err))
            return false;
    const char *kind = json_text(node, "kind", "");
    bool is_empty_list = text_is(kind, "List") && (!json_get(node, "items") || cJSON_IsNull(json_get(node, "items")));
    if (items || is_empty_list)
        return true;
    if (!cJSON_IsObject(node))
        return error_set(err, EINVAL, "line %d: expected a Kubernetes object, but found plain text", yaml_line(node));
    const struct workload_kind *meant = workload_kind_mistyped(json_text(node, "apiVersion", ""), kind);
    if (meant)
        return error_set(err, EINVAL, "line %d: there is no kind " QUOTED "; did you mean %s?", yaml_line(node), kind,
                         meant->name);
    if (json_get(node, "apiVersion") && has_odd_byte(kind))
        return error_set(err, EINVAL, "line %d: the kind " QUOTED " holds a space or a letter that is not ASCII",
                         yaml_line(json_get(node, "kind")), kind);
    return visit(context, node, err);
}

bool piece_visit_objects(const struct piece *piece, object_visitor *visit, void *context, struct error *err) {
    return !piece->tree || visit_node(piece->tree, piece->list, visit, context, err);
}
