/* Writes trees as YAML and as JSON. */
#include <string.h>
#include <yaml.h>

#include "common/yaml/scalar.h"
#include "common/yaml/yaml.h"

static int write_to_buffer(void *out, unsigned char *bytes, size_t count) {
    return buffer_append(out, bytes, count);
}

/* Wider than our own reader's rules: other readers also know dates, base 60, infinity and huge numbers. */
static bool needs_quotes(const char *text) {
    const char *unsigned_text = text + (*text == '+' || *text == '-');
    bool is_numeric = *unsigned_text && strchr(".0123456789", *unsigned_text) &&
                      !text[strspn(text, "0123456789abcdefABCDEFoxXtTZ_+-.: ")];
    return is_numeric || strcasecmp(unsigned_text, ".inf") == 0 || strcasecmp(text, ".nan") == 0 ||
           strcmp(text, "<<") == 0 || strcmp(text, "=") == 0 ||
           yaml_scalar_resolve(text, &(double){0}) != SCALAR_STRING;
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style) {
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, true, true, style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit_string(yaml_emitter_t *emitter, const char *text) {
    /* Readers disagree on whether NEL, LS and PS end a line, unless they are escaped. */
    bool has_odd_break = strstr(text, "\xc2\x85") || strstr(text, "\xe2\x80\xa8") || strstr(text, "\xe2\x80\xa9");
    return emit_scalar(emitter, text,
                       has_odd_break || needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                       : strchr(text, '\n')                ? YAML_LITERAL_SCALAR_STYLE
                                                           : YAML_ANY_SCALAR_STYLE);
}

static bool emit_node(yaml_emitter_t *emitter, const cJSON *node) {
    if (cJSON_IsString(node))
        return emit_string(emitter, node->valuestring);
    bool is_mapping = cJSON_IsObject(node);
    if (!is_mapping && !cJSON_IsArray(node)) {
        AUTO(buffer_release) struct buffer text = {0};
        const char *written = yaml_scalar_text(node);
        return (written || json_append(&text, node)) &&
               emit_scalar(emitter, written ?: text.data, YAML_PLAIN_SCALAR_STYLE);
    }
    yaml_event_t event;
    bool fine = is_mapping ? yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_MAPPING_STYLE)
                           : yaml_sequence_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_SEQUENCE_STYLE);
    fine = fine && yaml_emitter_emit(emitter, &event);
    for (const cJSON *child = node->child; fine && child; child = child->next)
        fine = (!is_mapping || emit_string(emitter, child->string)) && emit_node(emitter, child);
    return fine && (is_mapping ? yaml_mapping_end_event_initialize : yaml_sequence_end_event_initialize)(&event) &&
           yaml_emitter_emit(emitter, &event);
}

bool yaml_append(struct buffer *out, const cJSON *root) {
    yaml_emitter_t emitter;
    yaml_event_t event;
    bool fine = yaml_emitter_initialize(&emitter);
    if (fine) {
        yaml_emitter_set_output(&emitter, write_to_buffer, out);
        yaml_emitter_set_unicode(&emitter, true);
        yaml_emitter_set_width(&emitter, -1);
        fine = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) && yaml_emitter_emit(&emitter, &event) &&
               yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true) &&
               yaml_emitter_emit(&emitter, &event) && emit_node(&emitter, root) &&
               yaml_document_end_event_initialize(&event, true) && yaml_emitter_emit(&emitter, &event) &&
               yaml_emitter_flush(&emitter);
        yaml_emitter_delete(&emitter);
    }
    out->failed |= !fine;
    return fine;
}

static bool is_json_number(const char *text) {
    static const char digits[] = "0123456789";
    text += *text == '-';
    size_t count = strspn(text, digits);
    if (count == 0 || (count > 1 && *text == '0'))
        return false;
    text += count;
    if (*text == '.' && (count = strspn(text + 1, digits)))
        text += 1 + count;
    if (*text != 'e' && *text != 'E')
        return !*text;
    text += 1 + (text[1] == '+' || text[1] == '-');
    return *text && !text[strspn(text, digits)];
}

static void append_json_scalar(struct buffer *out, const cJSON *node) {
    const char *text = yaml_scalar_text(node);
    long long integer;
    if (cJSON_IsString(node))
        json_append_string(out, text, strlen(text));
    else if (cJSON_IsNumber(node) && text && is_json_number(text))
        buffer_append_text(out, text);
    else if (cJSON_IsNumber(node) && text && yaml_scalar_integer(text, &integer))
        buffer_printf(out, "%lld", integer);
    else if (cJSON_IsNumber(node))
        buffer_printf(out, "%.17g", node->valuedouble);
    else
        json_append(out, node);
}

static void append_json(struct buffer *out, const cJSON *node, int indent) {
    if (!node->child) {
        append_json_scalar(out, node);
        return;
    }
    bool is_object = cJSON_IsObject(node);
    buffer_append_text(out, is_object ? "{" : "[");
    for (const cJSON *child = node->child; child; child = child->next) {
        buffer_printf(out, "%s\n%*s", child == node->child ? "" : ",", indent + 2, "");
        if (is_object && json_append_string(out, child->string, strlen(child->string)))
            buffer_append_text(out, ": ");
        append_json(out, child, indent + 2);
    }
    buffer_printf(out, "\n%*s%s", indent, "", is_object ? "}" : "]");
}

bool yaml_append_as_json(struct buffer *out, const cJSON *root) {
    append_json(out, root, 0);
    return buffer_append_text(out, "\n");
}

bool yaml_append_as_nested_json(struct buffer *out, const cJSON *root, int indent) {
    append_json(out, root, indent);
    return !out->failed;
}
