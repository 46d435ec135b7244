#include "sidecar/source_maps/namesakes.h"

#include <errno.h>
#include <string.h>

enum { MAX_NESTED_CLASSES = 16, MAX_HEAD_UNITS = 256 /* from a method's name to where V8 says that it starts */ };
#define NO_CLASS UINT32_MAX

struct class {
    uint32_t offset, name; /* of its name: in the script, and in class_names. NO_CLASS if it has none */
};

/* While the script is read, there is one for each method and each declared function. */
struct namesake {
    uint32_t hash, offset; /* of its name */
    struct class owner;
    uint32_t neighbours[2];
};

struct reader {
    struct namesakes *found;
    size_t capacity;
    struct token recent[4]; /* a ring */
    unsigned newest;
    int depth; /* in brackets of any kind */
    struct {
        struct class class;
        int depth; /* around its body */
        bool is_in_body;
    } open[MAX_NESTED_CLASSES];
    size_t open_count;
};

static uint32_t hash_of(const char *word) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; word[i] && i < TOKEN_MAX_WORD_BYTES; i++)
        hash = (hash ^ (unsigned char)word[i]) * 16777619U;
    return hash;
}

/* ---- Reading ---- */

static const struct token *back(const struct reader *reader, unsigned steps) {
    return &reader->recent[(reader->newest - steps) % COUNT_OF(reader->recent)];
}

static bool is_keyword(const struct token *token, const char *word) {
    return token->word[0] == word[0] && strcmp(token->word, word) == 0;
}

/* The newest token follows `class`. A bundler writes `var Cart = class _Cart`, so the variable's name comes first. */
static void begin_class(struct reader *reader) {
    const struct token *name = back(reader, 2)->kind == '=' ? back(reader, 3) : back(reader, 0);
    if (is_keyword(name, "exports") || name->kind != TOKEN_WORD)
        name = back(reader, 0);
    struct class class = {name->offset, NO_CLASS};
    if (name->kind == TOKEN_WORD && !is_keyword(name, "extends")) {
        class.name = (uint32_t)reader->found->class_names.length;
        buffer_append(&reader->found->class_names, name->word, strlen(name->word) + 1);
    }
    if (reader->open_count < MAX_NESTED_CLASSES) {
        reader->open[reader->open_count].class = class;
        reader->open[reader->open_count].depth = reader->depth;
        reader->open[reader->open_count++].is_in_body = false;
    }
}

static bool add(struct reader *reader, const struct token *name, struct class owner, struct error *err) {
    struct namesakes *found = reader->found;
    if (!array_reserve(&found->methods, &reader->capacity, found->count + 1, sizeof *found->methods))
        return error_no_memory(err);
    found->methods[found->count++] =
        (struct namesake){hash_of(name->word), name->offset, owner, {NO_NAMESAKE, NO_NAMESAKE}};
    return true;
}

/* Whether a word after this token is a member's name, and no part of a field's value. */
static bool may_precede_member(const struct token *token) {
    if (token->kind == TOKEN_WORD)
        return !is_keyword(token, "new") && !is_keyword(token, "function");
    return token->kind == TOKEN_LITERAL || strchr("{};*)]", token->kind);
}

static bool note_function(struct reader *reader, struct error *err) {
    const struct token *name = back(reader, 1), *before = back(reader, 2);
    bool is_called = back(reader, 0)->kind == '(';
    if (is_called && is_keyword(before, "function"))
        return add(reader, name, (struct class){name->offset, NO_CLASS}, err);
    size_t last = reader->open_count - 1;
    bool is_in_class =
        reader->open_count && reader->open[last].is_in_body && reader->open[last].depth + 1 == reader->depth;
    if (!is_in_class || !may_precede_member(before) || is_keyword(name, "constructor")) /* V8 gives that its class's */
        return true;
    return add(reader, name, reader->open[last].class, err);
}

static void note_bracket(struct reader *reader, int kind) {
    size_t last = reader->open_count - 1;
    if (kind == '{' && reader->open_count && reader->open[last].depth == reader->depth)
        reader->open[last].is_in_body = true;
    reader->depth += (kind == '{' || kind == '(' || kind == '[') - (kind == '}' || kind == ')' || kind == ']');
    if (reader->open_count && reader->depth < reader->open[last].depth + reader->open[last].is_in_body)
        reader->open_count--;
}

static bool read_functions(struct namesakes *found, struct extent script, struct effort *effort, struct error *err) {
    struct reader reader = {.found = found};
    struct tokens tokens;
    tokens_open(&tokens, script, effort);
    for (size_t classes = 0;;) {
        struct token *token = &reader.recent[++reader.newest % COUNT_OF(reader.recent)];
        tokens_next(&tokens, token);
        if (token->kind == TOKEN_END || reader.depth < 0)
            break;
        bool may_be_class = (token->kind == TOKEN_WORD || token->kind == '{') && back(&reader, 2)->kind != '.';
        if (may_be_class && is_keyword(back(&reader, 1), "class")) {
            begin_class(&reader);
            classes++;
        }
        bool may_be_function = (token->kind == '(' || token->kind == '=') && back(&reader, 1)->kind == TOKEN_WORD;
        if (may_be_function && !note_function(&reader, err))
            return false;
        if (found->count + classes > NAMESAKES_MAX_FUNCTIONS)
            return error_set(err, E2BIG, "it has over %d functions and classes", NAMESAKES_MAX_FUNCTIONS);
        note_bracket(&reader, token->kind);
    }
    found->script_length = tokens.offset;
    if (found->class_names.failed)
        return error_no_memory(err);
    return (!reader.depth && !tokens.is_astray) || error_set(err, EBADMSG, "its brackets do not pair");
}

/* ---- Keeping those that need it ---- */

static int by_offset(const void *left, const void *right) {
    const struct namesake *one = left, *other = right;
    return (one->offset > other->offset) - (one->offset < other->offset);
}

static int by_name(const void *left, const void *right) {
    const struct namesake *one = left, *other = right;
    return ((one->hash > other->hash) - (one->hash < other->hash)) ?: by_offset(left, right);
}

/* A getter and its setter are of one class, and have the same neighbours. */
static void pass_on(const struct namesake *from, struct namesake *to, size_t side) {
    if (from->hash == to->hash)
        to->neighbours[side] = from->owner.offset == to->owner.offset ? from->neighbours[side] : from->offset;
}

static void keep_shared_names(struct namesakes *found) {
    struct namesake *all = found->methods;
    size_t count = found->count;
    qsort(all, count, sizeof *all, by_name);
    for (size_t i = 1; i < count; i++) {
        pass_on(&all[i - 1], &all[i], 0);
        pass_on(&all[count - i], &all[count - i - 1], 1);
    }
    found->count = 0;
    for (size_t i = 0; i < count; i++)
        if (all[i].neighbours[0] != NO_NAMESAKE || all[i].neighbours[1] != NO_NAMESAKE)
            all[found->count++] = all[i];
    qsort(all, found->count, sizeof *all, by_offset);
    found->methods = realloc(all, (found->count + 1) * sizeof *all) ?: all;
}

bool namesakes_read(struct namesakes *namesakes, struct extent script, struct effort *effort, struct error *err) {
    bool is_read = read_functions(namesakes, script, effort, err);
    if (is_read && namesakes->count)
        keep_shared_names(namesakes);
    if (!is_read || !namesakes->count)
        namesakes_release(namesakes);
    return is_read;
}

bool namesakes_find(const struct namesakes *namesakes, const char *name, uint32_t start, struct method_owner *out) {
    *out = (struct method_owner){0};
    size_t low = 0, high = namesakes->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (namesakes->methods[middle].offset <= start)
            low = middle + 1;
        else
            high = middle;
    }
    const struct namesake *method = low ? &namesakes->methods[low - 1] : NULL;
    const char *space = strchr(name, ' '); /* "get total" */
    if (!method || method->owner.name == NO_CLASS || method->hash != hash_of(space ? space + 1 : name) ||
        start - method->offset > MAX_HEAD_UNITS)
        return false;
    *out = (struct method_owner){method->owner.offset, {method->neighbours[0], method->neighbours[1]}, ""};
    snprintf(out->name, sizeof out->name, "%s", namesakes->class_names.data + method->owner.name);
    return true;
}

size_t namesakes_bytes(const struct namesakes *namesakes) {
    return namesakes->count * sizeof *namesakes->methods + namesakes->class_names.capacity;
}

void namesakes_release(struct namesakes *namesakes) {
    free(namesakes->methods);
    buffer_release(&namesakes->class_names);
    *namesakes = (struct namesakes){0};
}
