/* yaml.h: reads YAML or JSON into cJSON trees, giving plain scalars the types that kubectl gives them, and writes such
 * trees back. Numbers and booleans keep the text that they were written in, and every node its line. */
#pragma once

#include "common/yaml/node.h"

struct yaml_document {
    cJSON *root;      /* NULL if there are only comments */
    const char *text; /* as written, with its `---` line if it has one; NULL for JSON */
    size_t length;
};

/* Start from {0}. */
struct yaml_stream {
    struct yaml_document *documents;
    size_t count, capacity;
    struct buffer text;
};

/* Takes UTF-8 or UTF-16, with or without a BOM. Of a repeated key the last wins, as in kubectl. Errors name the line.
 */
MUST_USE bool yaml_stream_parse(const char *text, size_t length, struct yaml_stream *out, struct error *err);
void yaml_stream_release(struct yaml_stream *stream);

/* For a configuration file: one document, in which a repeated key is an error. An empty file gives {}. */
MUST_USE cJSON *yaml_parse(const char *text, size_t length, struct error *err);

/* Appends one document, with no `---`. A string that any YAML reader might take for something else is quoted. */
bool yaml_append(struct buffer *out, const cJSON *root);
/* Appends indented JSON in which no number has lost a digit. */
bool yaml_append_as_json(struct buffer *out, const cJSON *root);
