/* yaml.h: reads YAML or JSON into cJSON trees, giving plain scalars the types that kubectl gives them, and writes such
 * trees back. Numbers and booleans keep the text that they were written in, and every node its line. */
#pragma once

#include "common/yaml/items.h"
#include "common/yaml/node.h"

/* A file's text, from which documents are read one at a time, and as often as needed. Start from {0}. */
struct yaml_stream {
    struct buffer text;
    bool is_json;
};

/* A part of a stream. Start from {0}. */
struct yaml_document {
    const char *text; /* as written, with its `---` line if it has one */
    size_t length;
    bool is_json;
    int line, line_count;
    size_t alias_bytes_before, alias_bytes; /* the file's aliases share one budget */
};

/* Takes UTF-8 or UTF-16, with or without a BOM. */
MUST_USE bool yaml_stream_open(const char *text, size_t length, struct yaml_stream *out, struct error *err);
/* Moves on to the next document. False at the end. */
bool yaml_stream_next(const struct yaml_stream *stream, struct yaml_document *document);
void yaml_stream_release(struct yaml_stream *stream);

/* *root is NULL if there are only comments. Of a repeated key the last wins, as in kubectl. Errors name the line.
 * Unless `items` is NULL, it is given the items of the root, or of the root's `items`, and that list is left empty. */
MUST_USE bool yaml_document_read(struct yaml_document *document, struct yaml_items *items, cJSON **root,
                                 struct error *err);

/* For a configuration file: one document, in which a repeated key is an error. An empty file gives {}. */
MUST_USE cJSON *yaml_parse(const char *text, size_t length, struct error *err);

/* Appends one document, with no `---`. A string that any YAML reader might take for something else is quoted. */
bool yaml_append(struct buffer *out, const cJSON *root);
/* Appends indented JSON in which no number has lost a digit. */
bool yaml_append_as_json(struct buffer *out, const cJSON *root);
/* The same as a part of other JSON: later lines begin with `indent` spaces, and the last has no end. */
bool yaml_append_as_nested_json(struct buffer *out, const cJSON *root, int indent);
