/* The call tree of the page. Its keys are functions, with a name and a file alone. */
#include <string.h>

#include "collector/query/walk.h"
#include "common/identity/identity.h"
#include "contract/sample_labels.h"

static uint32_t view_functions(struct walk *walk, uint32_t frame, uint32_t keys[PPROF_MAX_INLINED]) {
    uint32_t location = walk->meanings[frame];
    if (walk->is_labels[frame])
        location = walk->query->choice.group_key ? walk_find_group(walk, walk->meanings[frame]) : 0;
    uint32_t count = location ? names_count_lines(&walk->names, location) : 0;
    for (uint32_t i = 0; i < count; i++)
        keys[i] = names_show_function(&walk->names, location, count - 1 - i);
    return count;
}

static void write_pair(struct json_writer *json, const char *first, const char *second) {
    json_begin_array(json, NULL);
    json_write_text(json, NULL, first);
    json_write_text(json, NULL, second);
    json_end_array(json);
}

static void write_labels(struct json_writer *json, const struct walk *walk) {
    json_begin_array(json, "labels");
    for (uint32_t i = 0; i < walk->labels_met.count; i++) {
        const uint32_t *pair = table_key(&walk->labels_met, i, NULL);
        write_pair(json, pprof_text(&walk->names.pool, pair[0]), pprof_text(&walk->names.pool, pair[1]));
    }
    json_end_array(json);
}

/* By function id, with 0 for the folded stacks. */
static uint32_t slot_of(const struct calltree *tree, uint32_t node) {
    return tree->nodes[node].key == CALLTREE_FOLDED ? 0 : tree->nodes[node].key;
}

/* The reply's list of functions. `places` has each one's place in it, plus one, by slot. */
struct listing {
    const struct pprof *pool;
    uint32_t *places, count;
    size_t end; /* that the reply may reach */
};

/* Adds those of a tree. False if they take too much. */
static bool list_functions(struct json_writer *json, struct listing *listing, const struct calltree *tree) {
    const struct pprof *pool = listing->pool;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t id = slot_of(tree, node);
        if (listing->places[id])
            continue;
        listing->places[id] = ++listing->count;
        if (id)
            write_pair(json, pprof_text(pool, pprof_function(pool, id)->name),
                       pprof_text(pool, pprof_function(pool, id)->file));
        else
            write_pair(json, FRAME_FOLDED, "");
        if (json->out->length > listing->end)
            return false;
    }
    return true;
}

/* Of the listed functions whose identity is not simply their name and file. False if they take too much. */
static bool list_identities(struct json_writer *json, const struct listing *listing) {
    const struct pprof *pool = listing->pool;
    AUTO(function_identity_release) struct function_identity identity = {0};
    json_begin_array(json, "identities");
    for (uint32_t id = 1; id <= pool->functions.count && json->out->length <= listing->end; id++) {
        if (!listing->places[id])
            continue;
        const char *name = pprof_text(pool, pprof_function(pool, id)->name);
        const char *file = pprof_text(pool, pprof_function(pool, id)->file);
        if ((json->out->failed |= !function_identity_find(&identity, name, file)))
            break;
        if (strcmp(identity.name.data, name) == 0 && strcmp(identity.file.data, file) == 0)
            continue;
        json_begin_array(json, NULL);
        json_write_integer(json, NULL, (int64_t)listing->places[id] - 1);
        json_write_text(json, NULL, identity.name.data);
        json_write_text(json, NULL, identity.file.data);
        json_end_array(json);
    }
    json_end_array(json);
    return json->out->length <= listing->end;
}

static void write_folded_selves(struct json_writer *json, const struct calltree *selves, const uint32_t *places) {
    json_begin_array(json, "foldedSelves");
    for (uint32_t node = 1; node < selves->count; node++) {
        if (selves->nodes[node].key == CALLTREE_FOLDED)
            continue;
        json_write_integer(json, NULL, (int64_t)places[selves->nodes[node].key] - 1);
        json_write_integer(json, NULL, calltree_amount(selves, node));
    }
    json_end_array(json);
}

static void write_nodes(struct json_writer *json, const struct calltree *tree, const uint32_t *places) {
    int64_t folded = 0;
    json_begin_array(json, "nodes");
    for (uint32_t node = 0; node < tree->count; node++) {
        json_write_integer(json, NULL, node ? (int64_t)tree->nodes[node].parent : -1);
        json_write_integer(json, NULL, node ? (int64_t)places[slot_of(tree, node)] - 1 : -1);
        json_write_integer(json, NULL, calltree_amount(tree, node));
        if (tree->nodes[node].key == CALLTREE_FOLDED)
            folded = pprof_sum(folded, calltree_amount(tree, node));
    }
    json_end_array(json);
    json_write_integer(json, "folded", folded);
}

/* False if the functions' names take too much. */
static bool write_tree(const struct walk *walk, const struct calltree *tree, struct buffer *out) {
    AUTO(release_memory) uint32_t *places = calloc(walk->names.pool.functions.count + 1, sizeof *places);
    if ((out->failed |= !places || tree->failed || walk->folded_selves.failed))
        return true;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "matched", walk->plan.matched);
    json_write_integer(&json, "profiles", walk->merged);
    json_write_integer(&json, "skipped", walk->skipped);
    walk_write_seconds(&json, walk->duration);
    json_write_integer(&json, "first", walk->first / MILLISECOND);
    json_write_integer(&json, "last", walk->last / MILLISECOND);
    json_write_integer(&json, "untimed", walk->plan.untimed);
    query_plan_write_sums(&json, &walk->plan);
    walk_write_unit(&json, header_unit(&walk->header));
    walk_write_comments(&json, walk, false);
    write_labels(&json, walk);
    struct listing listing = {&walk->names.pool, places, .end = out->length + QUERY_MAX_NAMES_BYTES};
    json_begin_array(&json, "functions");
    if (!list_functions(&json, &listing, tree) || !list_functions(&json, &listing, &walk->folded_selves))
        return false;
    json_end_array(&json);
    if (!list_identities(&json, &listing))
        return false;
    write_nodes(&json, tree, places);
    write_folded_selves(&json, &walk->folded_selves, places);
    json_end_object(&json);
    return true;
}

bool query_tree(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(walk_release) struct walk walk = walk_begin(db, query, (struct walk_manner){0}, err);
    AUTO(calltree_release) struct calltree tree = {0};
    if (!walk_into_tree(&walk, view_functions, &tree))
        return false;
    while (!write_tree(&walk, &tree, out)) {
        buffer_clear(out);
        calltree_fold(&tree, calltree_count_unfolded(&tree) / 2, walk.merged, NULL);
        calltree_fold(&walk.folded_selves, calltree_count_unfolded(&walk.folded_selves) / 2, walk.merged, NULL);
    }
    return true;
}
