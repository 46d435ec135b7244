/* What one function costs: over time, and by line. */
#include <string.h>
#include <sys/param.h>

#include "collector/query/pick.h"
#include "collector/query/walk.h"
#include "collector/store/load.h"
#include "common/identity/identity.h"

enum { MAX_LINES = 10000 }; /* of one reply; further ones count as the unknown line */

struct cost {
    int64_t self, total;
    uint32_t open_calls; /* while a tree is gone through: how often the current stack has it */
};

/* A function's cost, whole and by line. The table's keys are a line's number and then its file's name. */
struct costs {
    struct cost whole;
    int64_t peak;
    bool has_lines;
    struct table lines;
    struct buffer key;
};

static void release_costs(struct costs *costs) {
    table_release(&costs->lines);
    buffer_release(&costs->key);
}

/* Where the frames of one part have the function: frame F at the lines from lines[starts[F]] up to lines[starts[F +
 * 1]]. */
struct sightings {
    uint32_t *starts, *lines;
    bool *is_innermost;
    size_t capacity;
};

static void release_sightings(struct sightings *sightings) {
    free(sightings->starts);
    free(sightings->lines);
    free(sightings->is_innermost);
}

static uint32_t find_line(struct costs *costs, const char *file, uint32_t number) {
    buffer_clear(&costs->key);
    buffer_append(&costs->key, &number, sizeof number);
    if (!buffer_append_text(&costs->key, file))
        return TABLE_NONE;
    uint32_t known = table_find(&costs->lines, costs->key.data, costs->key.length);
    if (known != TABLE_NONE)
        return known;
    if (costs->lines.count >= MAX_LINES || table_bytes(&costs->lines) >= QUERY_MAX_NAMES_BYTES / 8)
        return table_add(&costs->lines, &(uint32_t){0}, sizeof number, NULL);
    return table_add(&costs->lines, costs->key.data, costs->key.length, NULL);
}

/* A name or a file may be given as a profile has it, or as its identity does, which holds in every build. */
static bool is_asked_for(const struct walk *walk, uint32_t shown, uint32_t identity) {
    const struct pprof *pool = &walk->names.pool;
    const struct pprof_function forms[] = {*pprof_function(pool, shown), *pprof_function(pool, identity)};
    bool has_name = false, has_file = !walk->query->file;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        has_name = has_name || strcmp(pprof_text(pool, forms[i].name), walk->query->function) == 0;
        has_file = has_file || strcmp(pprof_text(pool, forms[i].file), walk->query->file) == 0;
    }
    return has_name && has_file;
}

static bool sight_in_frame(struct walk *walk, uint32_t frame, struct costs *costs, struct sightings *out) {
    const struct pprof *pool = &walk->names.pool;
    uint32_t location = walk->is_labels[frame] ? 0 : walk->meanings[frame], end = out->starts[frame];
    for (uint32_t i = 0; location && i < names_count_lines(&walk->names, location); i++) {
        uint32_t shown = names_show_function(&walk->names, location, i);
        uint32_t identity = shown ? names_identify(&walk->names, shown) : 0;
        if (!identity)
            return false;
        if (!is_asked_for(walk, shown, identity))
            continue;
        const struct pprof_function *function = pprof_function(pool, shown);
        const struct pprof_location *place = pprof_location(pool, location);
        uint32_t number = place->line_count ? place->lines[i].line : 0;
        uint32_t line = costs->has_lines ? find_line(costs, pprof_text(pool, function->file), number) : 0;
        if (line == TABLE_NONE || !array_reserve(&out->lines, &out->capacity, end + 1, sizeof *out->lines))
            return false;
        out->lines[end++] = line;
        out->is_innermost[frame] |= i == 0;
    }
    out->starts[frame + 1] = end;
    return true;
}

static bool sight(struct walk *walk, struct costs *costs, struct sightings *out) {
    out->starts = calloc(walk->stacks.frame_count + 1, sizeof *out->starts);
    out->is_innermost = calloc(walk->stacks.frame_count + 1, sizeof *out->is_innermost);
    bool is_fine = out->starts && out->is_innermost;
    for (uint32_t frame = 0; is_fine && frame < walk->stacks.frame_count; frame++)
        is_fine = sight_in_frame(walk, frame, costs, out);
    return is_fine;
}

/* A stack counts once in a total, however often it has the function or the line. */
static void enter(struct cost *cost, int64_t self, int64_t total) {
    cost->self = pprof_sum(cost->self, self);
    if (!cost->open_calls++)
        cost->total = pprof_sum(cost->total, total);
}

static void enter_node(struct costs *costs, const struct sightings *sightings, const struct calltree *tree,
                       uint32_t node, int64_t total) {
    uint32_t frame = tree->nodes[node].key;
    for (uint32_t first = frame == CALLTREE_FOLDED ? 0 : sightings->starts[frame], i = first;
         frame != CALLTREE_FOLDED && i < sightings->starts[frame + 1]; i++) {
        int64_t self = i == first && sightings->is_innermost[frame] ? calltree_amount(tree, node) : 0;
        enter(&costs->whole, self, total);
        if (costs->has_lines)
            enter(table_value(&costs->lines, sightings->lines[i]), self, total);
        costs->peak = MAX(costs->peak, calltree_peak(tree, node));
    }
}

static void leave_node(struct costs *costs, const struct sightings *sightings, uint32_t frame) {
    if (frame == CALLTREE_FOLDED)
        return;
    for (uint32_t i = sightings->starts[frame]; i < sightings->starts[frame + 1]; i++) {
        costs->whole.open_calls--;
        if (costs->has_lines)
            ((struct cost *)table_value(&costs->lines, sightings->lines[i]))->open_calls--;
    }
}

/* The total may have these stacks already, from a call further up. So it is only raised to the self. */
static void add_folded_self(struct cost *cost, int64_t amount) {
    cost->self = pprof_sum(cost->self, amount);
    cost->total = MAX(cost->total, cost->self);
}

static void add_folded(struct costs *costs, const struct sightings *sightings, const struct stacks *stacks) {
    for (const struct folded_self *one = stacks->folded; one < stacks->folded + stacks->folded_count; one++) {
        if (!sightings->is_innermost[one->frame])
            continue;
        add_folded_self(&costs->whole, one->amount);
        if (costs->has_lines)
            add_folded_self(table_value(&costs->lines, sightings->lines[sightings->starts[one->frame]]), one->amount);
    }
}

/* Adds what the function costs in the current part. False if memory runs out. */
static bool add_costs(struct walk *walk, struct costs *costs) {
    const struct calltree *tree = &walk->stacks.tree;
    AUTO(release_sightings) struct sightings sightings = {0};
    AUTO(release_memory) int64_t *totals = calltree_totals(tree);
    if (!totals || !sight(walk, costs, &sightings))
        return false;
    for (uint32_t node = 1; node <= tree->count; node++) {
        uint32_t parent = node < tree->count ? tree->nodes[node].parent : 0;
        for (uint32_t done = node - 1; done != parent; done = tree->nodes[done].parent)
            leave_node(costs, &sightings, tree->nodes[done].key);
        if (node < tree->count)
            enter_node(costs, &sightings, tree, node, totals[node]);
    }
    add_folded(costs, &sightings, &walk->stacks);
    return true;
}

/* ---- Over time ---- */

static void write_point(struct json_writer *json, const struct walk *walk, const struct costs *costs,
                        const char *version) {
    const struct store_match *part = walk->part;
    const Kept__Header *header = walk->stacks.header;
    json_begin_object(json, NULL);
    json_write_integer(json, "time", part->start / MILLISECOND);
    json_write_integer(json, "last", part->last / MILLISECOND);
    json_write_integer(json, "profiles", part->profiles);
    walk_write_seconds(json, part->duration);
    json_write_integer(json, "self", costs->whole.self);
    json_write_integer(json, "total", costs->whole.total);
    json_write_integer(json, "peak", MAX(costs->peak, costs->whole.total / MAX(part->profiles, 1)));
    json_write_integer(json, "all", calltree_total(&walk->stacks.tree));
    walk_write_unit(json, header->columns[header->n_columns - 1]);
    json_write_text(json, "version", version);
    json_end_object(json);
}

bool query_history(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    const struct walk_manner manner = {.takes_parts_apart = true, .grain = PLAN_FINEST};
    AUTO(walk_release) struct walk walk = walk_begin(db, query, manner, err);
    pick_in_order_of_time(&walk.plan.parts);
    AUTO(buffer_release) struct buffer version = {0};
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "points");
    while (walk_next(&walk)) {
        struct costs costs = {0};
        if (!store_load_version(db, walk.part, &version, err))
            return false;
        if (!add_costs(&walk, &costs))
            return error_no_memory(err);
        write_point(&json, &walk, &costs, buffer_text(&version));
    }
    json_end_array(&json);
    json_write_integer(&json, "matched", walk.plan.matched);
    json_write_integer(&json, "untimed", walk.plan.untimed);
    query_plan_write_sums(&json, &walk.plan);
    walk_write_comments(&json, &walk, true);
    json_end_object(&json);
    return !walk.failed;
}

/* ---- By line ---- */

static void write_lines(struct json_writer *json, const struct table *lines, const char *function) {
    AUTO(function_identity_release) struct function_identity identity = {0};
    json_begin_array(json, "lines");
    for (uint32_t i = 0; i < lines->count; i++) {
        const uint32_t *key = table_key(lines, i, NULL);
        const struct cost *cost = table_value(lines, i);
        json_begin_object(json, NULL);
        const char *file = (const char *)(key + 1);
        json_write_text(json, "file", file);
        json->out->failed |= !function_identity_find(&identity, function, file);
        if (strcmp(buffer_text(&identity.file), file) != 0)
            json_write_text(json, "identityFile", buffer_text(&identity.file));
        json_write_integer(json, "line", *key);
        json_write_integer(json, "self", cost->self);
        json_write_integer(json, "total", cost->total);
        json_end_object(json);
    }
    json_end_array(json);
}

bool query_lines(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(walk_release) struct walk walk = walk_begin(db, query, (struct walk_manner){0}, err);
    AUTO(release_costs) struct costs costs = {.has_lines = true, .lines.value_size = sizeof(struct cost)};
    int64_t all = 0;
    while (walk_next(&walk)) {
        if (!add_costs(&walk, &costs))
            return error_no_memory(err);
        all = pprof_sum(all, calltree_total(&walk.stacks.tree));
    }
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    walk_write_unit(&json, header_unit(&walk.header));
    json_write_integer(&json, "profiles", walk.merged);
    walk_write_seconds(&json, walk.duration);
    json_write_integer(&json, "all", all);
    query_plan_write_sums(&json, &walk.plan);
    write_lines(&json, &costs.lines, query->function);
    json_end_object(&json);
    return !walk.failed;
}
