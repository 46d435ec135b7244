/* pieces.h: goes through a file of manifests with only one piece of it in memory as a tree: a document, or an item of a
 * document that is a list. */
#pragma once

#include "common/yaml/yaml.h"

/* It lasts for one call of a visitor. */
struct piece {
    const struct yaml_document *document;
    size_t number;     /* of the document, in its file */
    const cJSON *list; /* for an item: its document, with the items left out. Else NULL */
    cJSON *tree;       /* NULL after a list's last item */
};

typedef bool piece_visitor(void *context, const struct piece *piece, struct error *err);
typedef bool object_visitor(void *context, cJSON *object, struct error *err);

MUST_USE bool pieces_visit(const struct yaml_stream *file, piece_visitor *visit, void *context, struct error *err);
/* Visits the Kubernetes objects in a piece. None is a List: its items stand in its place. */
MUST_USE bool piece_visit_objects(const struct piece *piece, object_visitor *visit, void *context, struct error *err);
