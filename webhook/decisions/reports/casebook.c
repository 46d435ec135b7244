#include "webhook/decisions/reports/casebook.h"

/* Of the first case whose key is not below `key`. */
static size_t position_of(const struct casebook *book, const char *key) {
    size_t low = 0, high = book->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(book->cases[middle]->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct open_case *casebook_find(const struct casebook *book, const char *key) {
    size_t at = position_of(book, key);
    return at < book->count && text_is(book->cases[at]->key, key) ? book->cases[at] : NULL;
}

struct case_range casebook_namespace(const struct casebook *book, const char *namespace) {
    char first[CASE_KEY_MAX_BYTES], beyond[CASE_KEY_MAX_BYTES];
    snprintf(first, sizeof first, "%s ", namespace);
    snprintf(beyond, sizeof beyond, "%s%c", namespace, ' ' + 1);
    return (struct case_range){position_of(book, first), position_of(book, beyond)};
}

struct case_namespace open_case_namespace(const struct open_case *open) {
    struct case_namespace namespace;
    snprintf(namespace.name, sizeof namespace.name, "%.*s", (int)strcspn(open->key, " "), open->key);
    return namespace;
}

static void free_case(struct casebook *book, struct open_case *open) {
    book->bytes -= open->bytes;
    book->changes += open->count > 0;
    free(open);
}

static void remove_case(struct casebook *book, const char *key) {
    size_t at = position_of(book, key);
    free_case(book, book->cases[at]);
    memmove(book->cases + at, book->cases + at + 1, (--book->count - at) * sizeof(void *));
}

static struct open_case *new_case(const struct workload_kind *kind, const struct case_draft *draft) {
    size_t bytes = sizeof(struct open_case) + strlen(draft->key) + 1 + strlen(draft->parent_key) + 1 +
                   draft->about.length + 1 + draft->results.length + 1;
    struct open_case *open = calloc(1, bytes);
    if (!open)
        return NULL;
    *open = (struct open_case){.kind = kind, .bytes = bytes, .count = draft->count, .is_confirmed = true};
    const char **members[] = {&open->key, &open->parent_key, &open->about, &open->results};
    const char *texts[] = {draft->key, draft->parent_key, buffer_text(&draft->about), buffer_text(&draft->results)};
    char *next = open->texts;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        *members[i] = next;
        next = stpcpy(next, texts[i]) + 1;
    }
    return open;
}

static bool has_room(const struct casebook *book, const struct open_case *open) {
    struct case_range range = casebook_namespace(book, open_case_namespace(open).name);
    size_t bytes = open->bytes;
    for (size_t i = range.first; i < range.end; i++)
        bytes += book->cases[i]->bytes;
    return bytes <= CASEBOOK_MAX_NAMESPACE_BYTES && book->bytes + open->bytes <= CASEBOOK_MAX_BYTES;
}

static bool says_the_same(const struct open_case *open, const char *about, const char *results) {
    return text_is(open->about, about) && text_is(open->results, results);
}

bool casebook_note(struct casebook *book, const struct workload_kind *kind, const struct case_draft *draft) {
    struct open_case *old = casebook_find(book, draft->key);
    if (old && draft->is_worth_keeping &&
        says_the_same(old, buffer_text(&draft->about), buffer_text(&draft->results))) {
        old->is_confirmed = true;
        return true;
    }
    if (old)
        remove_case(book, draft->key);
    if (!draft->is_worth_keeping)
        return true;
    AUTO(release_memory) struct open_case *open = new_case(kind, draft);
    if (!open || !has_room(book, open) ||
        !array_reserve(&book->cases, &book->capacity, book->count + 1, sizeof(void *)))
        return false;
    size_t at = position_of(book, open->key);
    memmove(book->cases + at + 1, book->cases + at, (book->count++ - at) * sizeof(void *));
    book->bytes += open->bytes;
    book->changes += open->count > 0;
    book->cases[at] = TAKE(open);
    return true;
}

void casebook_doubt(struct casebook *book, const struct workload_kind *kind) {
    for (size_t i = 0; i < book->count; i++)
        if (book->cases[i]->kind == kind)
            book->cases[i]->is_confirmed = false;
}

void casebook_drop_doubted(struct casebook *book, const struct workload_kind *kind) {
    size_t kept = 0;
    for (size_t i = 0; i < book->count; i++) {
        if (book->cases[i]->kind == kind && !book->cases[i]->is_confirmed)
            free_case(book, book->cases[i]);
        else
            book->cases[kept++] = book->cases[i];
    }
    book->count = kept;
}

void casebook_release(struct casebook *book) {
    for (size_t i = 0; i < book->count; i++)
        free(book->cases[i]);
    free(book->cases);
    *book = (struct casebook){0};
}

const char *casebook_about(const struct casebook *book, const struct open_case *open) {
    const struct open_case *parent = *open->parent_key ? casebook_find(book, open->parent_key) : NULL;
    return parent ? parent->about : open->about;
}

bool casebook_is_silent(const struct casebook *book, size_t index) {
    const struct open_case *open = book->cases[index];
    return !open->count || (index && says_the_same(book->cases[index - 1], open->about, open->results));
}
