#include "webhook/decisions/offline/rewrite.h"

enum { JSON_ITEM_INDENT = 4 };

struct rewrite {
    struct manifests *manifests;
    struct manifest_file *file;
    rewrite_sink *sink;
    void *context;
    struct buffer out;    /* what the sink has not had yet */
    bool has_begun;       /* a document, or in JSON an object, has been written */
    const char *examined; /* the text of the document that these two are about */
    bool is_copied, is_in_list;
};

static bool flush(struct rewrite *rewrite, struct error *err) {
    if (rewrite->out.failed)
        return error_no_memory(err);
    rewrite->sink(rewrite->context, buffer_text(&rewrite->out), rewrite->out.length);
    buffer_clear(&rewrite->out);
    return true;
}

static bool inject(void *context, struct manifest *manifest, struct error *err) {
    const struct rewrite *rewrite = context;
    return manifest_inject(manifest, rewrite->manifests->settings, err);
}

static bool visit_files(struct rewrite *rewrite, piece_visitor *visit, struct error *err) {
    for (size_t i = 0; i < rewrite->manifests->file_count; i++) {
        rewrite->file = &rewrite->manifests->files[i];
        if (!pieces_visit(&rewrite->file->stream, visit, rewrite, err))
            return false;
    }
    return true;
}

/* ---- YAML -------------------------------------------------------------------------------------------------------- */

/* Directives, an end marker or a block scalar with no last line break would read differently among other documents. */
static bool can_be_copied(const struct yaml_document *document) {
    const char *text = document->text;
    size_t length = document->length;
    if (document->is_json)
        return false;
    bool has_directive = *text == '%' || memmem(text, length, "\n%", 2);
    bool has_end_marker = memmem(text, length, "\n...", 4);
    bool may_have_block = memchr(text, '|', length) || memchr(text, '>', length);
    return !has_directive && !has_end_marker && (!may_have_block || text[length - 1] == '\n');
}

static void begin_document(struct rewrite *rewrite, bool has_own_marker) {
    if (rewrite->has_begun && !has_own_marker)
        buffer_append_text(&rewrite->out, "---\n");
    rewrite->has_begun = true;
}

static void copy_document(struct rewrite *rewrite, const struct yaml_document *document) {
    begin_document(rewrite, text_starts_with(document->text, "---"));
    buffer_append(&rewrite->out, document->text, document->length);
    if (document->text[document->length - 1] != '\n')
        buffer_append_text(&rewrite->out, "\n");
}

/* Writes a node as the only child of a mapping, if it has a key, or else of a sequence. Such texts can be joined. */
static void append_as_child(struct buffer *out, const cJSON *node) {
    cJSON child = *node;
    child.next = NULL;
    yaml_append(out, &(cJSON){.type = node->string ? cJSON_Object : cJSON_Array, .child = &child});
}

static void append_list_piece(struct rewrite *rewrite, const struct piece *piece) {
    const cJSON *items = json_get(piece->list, "items"); /* NULL in a bare array */
    if (!rewrite->is_in_list) {
        begin_document(rewrite, false);
        for (const cJSON *member = piece->list->child; member != items; member = member->next)
            append_as_child(&rewrite->out, member);
        buffer_append_text(&rewrite->out, items ? "items:\n" : "");
    }
    rewrite->is_in_list = piece->tree;
    if (piece->tree)
        append_as_child(
            &rewrite->out,
            &(cJSON){.type = piece->tree->type, .child = piece->tree->child, .valuestring = piece->tree->valuestring});
    for (const cJSON *member = items && !piece->tree ? items->next : NULL; member; member = member->next)
        append_as_child(&rewrite->out, member);
}

static bool write_yaml_piece(void *context, const struct piece *piece, struct error *err) {
    struct rewrite *rewrite = context;
    bool is_unchanged = !rewrite->file->changes.data[piece->number];
    if (piece->document->text != rewrite->examined) {
        rewrite->examined = piece->document->text;
        rewrite->is_copied = is_unchanged && can_be_copied(piece->document);
        if (rewrite->is_copied)
            copy_document(rewrite, piece->document);
    }
    if (rewrite->is_copied)
        return flush(rewrite, err);
    if (!manifests_visit_piece(rewrite->manifests, rewrite->file, piece, inject, rewrite, err))
        return false;
    if (piece->list && (piece->tree || rewrite->is_in_list)) {
        append_list_piece(rewrite, piece);
    } else {
        begin_document(rewrite, false);
        yaml_append(&rewrite->out, piece->tree ?: piece->list);
    }
    return flush(rewrite, err);
}

/* ---- JSON -------------------------------------------------------------------------------------------------------- */

static bool write_json_object(void *context, struct manifest *manifest, struct error *err) {
    struct rewrite *rewrite = context;
    if (!inject(rewrite, manifest, err))
        return false;
    buffer_printf(&rewrite->out, "%s\n%*s", rewrite->has_begun ? "," : "", JSON_ITEM_INDENT, "");
    rewrite->has_begun = true;
    yaml_append_as_nested_json(&rewrite->out, manifest->object, JSON_ITEM_INDENT);
    return flush(rewrite, err);
}

static bool write_json_piece(void *context, const struct piece *piece, struct error *err) {
    struct rewrite *rewrite = context;
    return manifests_visit_piece(rewrite->manifests, rewrite->file, piece, write_json_object, rewrite, err);
}

/* The objects go between the brackets of an empty List. */
static bool write_json(struct rewrite *rewrite, struct error *err) {
    AUTO(release_json) cJSON *list = cJSON_CreateObject();
    AUTO(buffer_release) struct buffer frame = {0};
    if (!cJSON_AddStringToObject(list, "apiVersion", "v1") || !cJSON_AddStringToObject(list, "kind", "List") ||
        !cJSON_AddArrayToObject(list, "items") || !yaml_append_as_json(&frame, list))
        return error_no_memory(err);
    const char *closing = strchr(frame.data, ']');
    buffer_append(&rewrite->out, frame.data, (size_t)(closing - frame.data));
    if (!visit_files(rewrite, write_json_piece, err))
        return false;
    buffer_printf(&rewrite->out, "%s%s", rewrite->has_begun ? "\n  " : "", closing);
    return flush(rewrite, err);
}

bool manifests_rewrite(struct manifests *manifests, enum rewrite_format format, rewrite_sink *sink, void *context,
                       struct error *err) {
    struct rewrite rewrite = {.manifests = manifests, .sink = sink, .context = context};
    bool is_written = format == REWRITE_JSON ? write_json(&rewrite, err) : visit_files(&rewrite, write_yaml_piece, err);
    buffer_release(&rewrite.out);
    return is_written;
}
