#include "common/yaml/tree.h"

#include <errno.h>
#include <string.h>
#include <yaml.h>

#include "common/yaml/scalar.h"

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    struct yaml_reading *reading;
    struct table anchors; /* name -> cJSON * */
    cJSON *discarded;     /* nodes that left the tree, which an anchor may still name */
    size_t anchors_set;   /* so far, counting a name again each time that it is reused */
    bool is_at_items;     /* the next node is the root, or the root's `items` */
    struct error *err;
};

static int current_line(const struct builder *builder) {
    return builder->reading->line + (int)builder->event.start_mark.line;
}

static cJSON *refuse(struct builder *builder, const char *reason) {
    error_set(builder->err, EINVAL, "line %d: %s", current_line(builder), reason);
    return NULL;
}

/* libyaml's own words do not name the usual slips of copying and pasting. */
static const char *hint_for(const char *text, size_t length, size_t line) {
    const char *at = text, *end = text + length;
    for (const char *newline; line && (newline = memchr(at, '\n', (size_t)(end - at))); line--)
        at = newline + 1;
    while (at < end && *at == ' ')
        at++;
    if (at < end && *at == '\t')
        return "; indent with spaces, not tabs";
    if (at < end && *at == '`')
        return "; remove the Markdown fence";
    return memmem(text, length, "\xc2\xa0", 2) ? "; the document holds a no-break space, which YAML takes for a letter"
                                               : "";
}

static bool advance(struct builder *builder) {
    yaml_event_delete(&builder->event);
    const yaml_parser_t *parser = &builder->parser;
    if (yaml_parser_parse(&builder->parser, &builder->event))
        return true;
    const char *text = (const char *)parser->input.string.start;
    size_t line = parser->problem_mark.line, length = (size_t)(parser->input.string.end - parser->input.string.start);
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += text[i] == '\n';
    return error_set(builder->err, EINVAL, "line %zu: invalid YAML: %s%s%s%s", (size_t)builder->reading->line + line,
                     parser->problem ?: "out of memory", parser->context ? " " : "", parser->context ?: "",
                     hint_for(text, length, line));
}

/* Charges the alias budget for a copy of `node` that will stand at `depth`. */
static bool charge(struct builder *builder, const cJSON *node, int depth) {
    builder->reading->alias_bytes += sizeof *node + strlen(node->string ?: "") + strlen(node->valuestring ?: "");
    if (builder->reading->alias_bytes > YAML_MAX_ALIAS_BYTES)
        return error_set(builder->err, E2BIG, "line %d: aliases expand to more than the limit of %d MiB",
                         current_line(builder), YAML_MAX_ALIAS_BYTES >> 20);
    if (depth > YAML_MAX_DEPTH)
        return error_set(builder->err, E2BIG, "line %d: nested deeper than the limit of %d levels",
                         current_line(builder), YAML_MAX_DEPTH);
    for (const cJSON *child = node->child; child; child = child->next)
        if (!charge(builder, child, depth + 1))
            return false;
    return true;
}

static cJSON *copy_node(struct builder *builder, const cJSON *node, int depth) {
    if (!charge(builder, node, depth))
        return NULL;
    return cJSON_Duplicate(node, true) ?: refuse(builder, "out of memory");
}

static cJSON *build_scalar(struct builder *builder) {
    const char *text = (const char *)builder->event.data.scalar.value;
    const char *tag = (const char *)builder->event.data.scalar.tag;
    if (strlen(text) != builder->event.data.scalar.length)
        return refuse(builder, "a string holds a NUL character");
    bool is_typed = tag ? strcmp(tag, YAML_INT_TAG) == 0 || strcmp(tag, YAML_FLOAT_TAG) == 0 ||
                              strcmp(tag, YAML_BOOL_TAG) == 0 || strcmp(tag, YAML_NULL_TAG) == 0
                        : builder->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    static const int types[] = {[SCALAR_STRING] = cJSON_String,
                                [SCALAR_NULL] = cJSON_NULL,
                                [SCALAR_TRUE] = cJSON_True,
                                [SCALAR_FALSE] = cJSON_False,
                                [SCALAR_NUMBER] = cJSON_Number};
    cJSON *node = cJSON_CreateString(text);
    if (node && is_typed)
        node->type = types[yaml_scalar_resolve(text, &node->valuedouble)];
    return node ?: refuse(builder, "out of memory");
}

bool yaml_settle_repeats(cJSON *mapping, const struct yaml_reading *reading, struct table *members, cJSON *discarded,
                         struct error *err) {
    for (cJSON *member = mapping->child; member; member = member->next) {
        uint32_t id = table_add(members, member->string, strlen(member->string), NULL);
        if (id == TABLE_NONE)
            return error_no_memory(err);
        cJSON **earlier = table_value(members, id);
        if (*earlier && reading->refuses_repeated_keys)
            return error_set(err, EINVAL, "line %d: \"%s\" is already set on line %d", yaml_line(member),
                             member->string, yaml_line(*earlier));
        if (*earlier)
            cJSON_AddItemToArray(discarded, cJSON_DetachItemViaPointer(mapping, *earlier));
        *earlier = member;
    }
    return true;
}

static bool merge(struct builder *builder, cJSON *mapping, struct table *members, const cJSON *source, int depth) {
    if (!cJSON_IsObject(source))
        return error_set(builder->err, EINVAL, "line %d: << takes a mapping or a list of mappings", yaml_line(source));
    for (const cJSON *member = source->child; member; member = member->next) {
        bool added;
        if (table_add(members, member->string, strlen(member->string), &added) == TABLE_NONE)
            return error_no_memory(builder->err);
        if (added && !cJSON_AddItemToArray(mapping, copy_node(builder, member, depth + 1))) /* the copy has its key */
            return false;
    }
    return true;
}

static cJSON *build_node(struct builder *builder, int depth);

/* Frees a node that is not in the tree, unless an anchor that was set since `anchors_before` may name a part of it. */
static void discard(struct builder *builder, cJSON *node, size_t anchors_before) {
    if (builder->anchors_set == anchors_before)
        cJSON_Delete(node);
    else
        cJSON_AddItemToArray(builder->discarded, node);
}

static bool build_value(struct builder *builder, cJSON *mapping, const cJSON *key, cJSON *merges, int depth) {
    bool is_plain = builder->event.type == YAML_SCALAR_EVENT && builder->event.data.scalar.plain_implicit;
    int line = builder->event.type == YAML_ALIAS_EVENT ? current_line(builder) : yaml_line(key);
    if (!key->valuestring)
        return error_set(builder->err, EINVAL, "line %d: a key must be text; is this a template that was not rendered?",
                         line);
    builder->is_at_items = depth == 0 && strcmp(key->valuestring, "items") == 0;
    cJSON *value = advance(builder) ? build_node(builder, depth + 1) : NULL;
    if (!value)
        return false;
    value->valueint = line;
    if (is_plain && strcmp(key->valuestring, "<<") == 0)
        return cJSON_AddItemToArray(merges, value);
    return cJSON_AddItemToObject(mapping, key->valuestring, value) || error_no_memory(builder->err);
}

static bool build_members(struct builder *builder, cJSON *mapping, cJSON *merges, int depth) {
    while (advance(builder)) {
        if (builder->event.type == YAML_MAPPING_END_EVENT)
            return true;
        size_t anchors_before = builder->anchors_set;
        cJSON *key = build_node(builder, depth + 1);
        AUTO(release_json) cJSON *own_key = builder->anchors_set == anchors_before ? key : NULL;
        if (!own_key)
            cJSON_AddItemToArray(builder->discarded, key);
        if (!key || !build_value(builder, mapping, key, merges, depth))
            break;
    }
    return false;
}

static bool merge_all(struct builder *builder, cJSON *mapping, const cJSON *merges, int depth) {
    AUTO(table_release) struct table members = {.value_size = sizeof(void *)};
    if (!yaml_settle_repeats(mapping, builder->reading, &members, builder->discarded, builder->err))
        return false;
    for (const cJSON *entry = merges->child; entry; entry = entry->next) {
        bool is_list = cJSON_IsArray(entry);
        for (const cJSON *source = is_list ? entry->child : entry; source; source = is_list ? source->next : NULL)
            if (!merge(builder, mapping, &members, source, depth))
                return false;
    }
    return true;
}

static bool build_mapping(struct builder *builder, cJSON *mapping, int depth) {
    size_t anchors_before = builder->anchors_set;
    cJSON *merges = cJSON_CreateArray();
    if (!merges)
        return error_no_memory(builder->err);
    bool is_built = build_members(builder, mapping, merges, depth) && merge_all(builder, mapping, merges, depth);
    discard(builder, merges, merges->child ? anchors_before : builder->anchors_set);
    return is_built;
}

static bool build_sequence(struct builder *builder, cJSON *sequence, int depth) {
    while (advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!cJSON_AddItemToArray(sequence, build_node(builder, depth + 1)))
            break;
    }
    return false;
}

/* The taker may change an item, so it gets a copy of one that a later alias may name. */
static bool hand_over(struct builder *builder, cJSON *item, bool is_anchored) {
    const struct yaml_items *items = builder->reading->items;
    if (!items->take)
        return true;
    AUTO(release_json) cJSON *copy = is_anchored ? cJSON_Duplicate(item, true) : NULL;
    if (is_anchored && !copy)
        return error_no_memory(builder->err);
    return items->take(items->context, copy ?: item, builder->err);
}

static bool hand_over_items(struct builder *builder, UNUSED cJSON *sequence, int depth) {
    builder->reading->items->lists++;
    while (advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        size_t anchors_before = builder->anchors_set;
        cJSON *item = build_node(builder, depth + 1);
        bool is_taken = item && hand_over(builder, item, builder->anchors_set != anchors_before);
        discard(builder, item, anchors_before);
        if (!is_taken)
            break;
    }
    return false;
}

static cJSON *build_alias(struct builder *builder, int depth) {
    const char *name = (const char *)builder->event.data.alias.anchor;
    uint32_t id = table_find(&builder->anchors, name, strlen(name));
    if (id != TABLE_NONE)
        return copy_node(builder, *(cJSON **)table_value(&builder->anchors, id), depth);
    error_set(builder->err, EINVAL, "line %d: *%s names no anchor that is complete before it", current_line(builder),
              name);
    return NULL;
}

/* Builds the node that begins at the current event, and stops at its last event. */
static cJSON *build_node(struct builder *builder, int depth) {
    yaml_event_t *event = &builder->event;
    int line = current_line(builder);
    bool is_items = builder->is_at_items && builder->reading->items;
    builder->is_at_items = false;
    if (depth > YAML_MAX_DEPTH) {
        error_set(builder->err, E2BIG, "line %d: nested deeper than the limit of %d levels", line, YAML_MAX_DEPTH);
        return NULL;
    }
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(builder, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT, is_mapping = event->type == YAML_MAPPING_START_EVENT;
    AUTO(release_memory)
    yaml_char_t *anchor = is_scalar    ? TAKE(event->data.scalar.anchor)
                          : is_mapping ? TAKE(event->data.mapping_start.anchor)
                                       : TAKE(event->data.sequence_start.anchor);
    AUTO(release_json)
    cJSON *node = is_scalar
                      ? build_scalar(builder)
                      : ((is_mapping ? cJSON_CreateObject() : cJSON_CreateArray()) ?: refuse(builder, "out of memory"));
    bool (*fill)(struct builder *, cJSON *, int) = is_mapping            ? build_mapping
                                                   : is_items && !anchor ? hand_over_items
                                                                         : build_sequence;
    if (!node || (!is_scalar && !fill(builder, node, depth)))
        return NULL;
    node->valueint = line;
    if (anchor) {
        uint32_t id = table_add(&builder->anchors, anchor, strlen((const char *)anchor), NULL);
        if (id == TABLE_NONE)
            return refuse(builder, "out of memory");
        *(cJSON **)table_value(&builder->anchors, id) = node;
        builder->anchors_set++;
    }
    return TAKE(node);
}

static bool build_document(struct builder *builder, cJSON **root) {
    while (advance(builder)) {
        yaml_event_type_t type = builder->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (*root)
            return refuse(builder, "documents must be parted by a line of --- with ordinary line ends");
        builder->is_at_items = true;
        if (!advance(builder) || !(*root = build_node(builder, 0)))
            break;
    }
    return false;
}

bool yaml_tree_from_yaml(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                         struct error *err) {
    AUTO(release_json) cJSON *discarded = cJSON_CreateArray(), *tree = NULL;
    struct builder builder = {
        .reading = reading, .anchors.value_size = sizeof(void *), .discarded = discarded, .err = err};
    if (!discarded || !yaml_parser_initialize(&builder.parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)text, length);
    bool built = build_document(&builder, &tree);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    table_release(&builder.anchors);
    *root = built && !cJSON_IsNull(tree) ? TAKE(tree) : NULL;
    return built;
}
