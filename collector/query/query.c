#include "collector/query/query.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "collector/query/pick.h"
#include "common/json_writer.h"
#include "common/log.h"
#include "common/pprof/origin.h"
#include "common/symbols/collector_terms.h"

enum {
    MAX_COMMENTS_BYTES = 256 << 10, /* of one reply's notes on names, and as many of its other comments */
    MAX_UNIT_BYTES = 64,            /* as a history repeats it in each point */
};

/* Goes through the profiles that a query picks. */
struct walk {
    sqlite3 *db;
    const struct query *query;
    struct pprof_merging how;
    struct store_matches picks;
    size_t found, matched, next, merged, skipped, unlike, untimed;
    int64_t duration, first, last;
    const struct store_match *current;
    struct buffer bytes, version; /* of `current` */
    struct error *err;
    bool failed;
};

static void walk_release(struct walk *walk) {
    free(walk->picks.items);
    buffer_release(&walk->bytes);
    buffer_release(&walk->version);
}

static struct walk walk_begin(sqlite3 *db, const struct query *query, struct pprof_merging how, struct error *err) {
    const struct selection *selection = &query->selection;
    struct walk walk = {.db = db, .query = query, .how = how, .err = err};
    walk.how.editor = query->editor;
    walk.how.choice = query->choice;
    walk.how.by_age = selection->by_age;
    walk.how.min_age = selection->min_age;
    walk.how.max_age = selection->max_age;
    walk.failed = !store_match(db, selection, &walk.picks, err);
    bool are_snapshots = api_type_is_snapshot(selection->type);
    walk.untimed = are_snapshots ? 0 : pick_timed(&walk.picks);
    pick_heaviest(&walk.picks, query->heaviest, are_snapshots);
    walk.matched = walk.found = walk.picks.count;
    pick_evenly(&walk.picks, (size_t)query->limit);
    return walk;
}

static void walk_rewind(struct walk *walk) {
    walk->matched = walk->found;
    walk->next = walk->merged = walk->skipped = walk->unlike = 0;
    walk->duration = walk->last = 0;
}

/* False if the current profile adds nothing to the picture. */
static bool merge_current(struct walk *walk, struct pprof *into) {
    if (!store_load(walk->db, walk->current->id, &walk->bytes, &walk->version, walk->err)) {
        walk->failed = walk->err->code != ENOENT;
        walk->matched--;
        return false;
    }
    int64_t before = walk->how.by_age ? pprof_total(into) : 0;
    if (!pprof_merge(into, walk->bytes.data, walk->bytes.length, &walk->how, walk->err)) {
        walk->failed = walk->err->code == ENOMEM;
        walk->unlike += walk->err->code == EDOM;
        walk->skipped++;
        if (walk->err->code != EDOM)
            log_warning("stored profile %" PRId64 " is left out of a query: %s", walk->current->id, walk->err->text);
        return false;
    }
    /* The store knows only a profile's youngest and oldest process; the ages asked for may lie between them. */
    bool has_no_such_age = walk->how.by_age && pprof_total(into) == before;
    walk->matched -= has_no_such_age;
    return !has_no_such_age;
}

/* Merges one more profile. False at the end. */
static bool walk_next(struct walk *walk, struct pprof *into) {
    while (!walk->failed && walk->next < walk->picks.count && pprof_bytes(into) < QUERY_MAX_MERGED_BYTES) {
        if (walk->query->is_unwanted) {
            walk->failed = !error_set(walk->err, EAGAIN, "the query was given up");
            break;
        }
        const struct store_match *match = walk->current = &walk->picks.items[walk->next++];
        if (!merge_current(walk, into))
            continue;
        walk->duration = pprof_sum(walk->duration, match->duration);
        walk->first = walk->merged++ && walk->first < match->start ? walk->first : match->start;
        walk->last = walk->last > match->start ? walk->last : match->start;
        return true;
    }
    return false;
}

static bool walk_all(struct walk *walk, struct pprof *into) {
    while (walk_next(walk, into))
        continue;
    return !walk->failed;
}

static void write_seconds(struct json_writer *json, const char *key, int64_t nanoseconds) {
    char number[32];
    snprintf(number, sizeof number, "%.9f", (double)nanoseconds / SECOND);
    json_write_json(json, key, number);
}

static void write_unit(struct json_writer *json, const struct pprof *profile) {
    char unit[MAX_UNIT_BYTES + 1];
    snprintf(unit, sizeof unit, "%s", pprof_text(profile, profile->columns[0].unit));
    json_write_text(json, "unit", unit);
}

static bool is_note_on_names(const char *comment) {
    return strncmp(comment, SYMBOLS_NOTE, strlen(SYMBOLS_NOTE)) == 0;
}

/* The notes on names are counted apart, so that a profiler's own comments cannot crowd them out. */
static void write_comments(struct json_writer *json, const struct pprof *profile) {
    size_t note_bytes = 0, other_bytes = 0;
    json_begin_array(json, "comments");
    for (uint32_t i = 0; i < profile->comments.count; i++) {
        const char *comment = pprof_comment(profile, i);
        size_t *bytes = is_note_on_names(comment) ? &note_bytes : &other_bytes;
        *bytes += strlen(comment);
        if (*bytes <= MAX_COMMENTS_BYTES)
            json_write_text(json, NULL, comment);
    }
    json_end_array(json);
}

/* Under names_only, a location is one function. */
static const struct pprof_function *function_at(const struct pprof *profile, uint32_t location) {
    return pprof_function(profile, pprof_location(profile, location)->lines[0].function);
}

struct node_key {
    uint32_t parent, location;
};

/* Node 0 is the root, and the table's entry N is node N + 1. Each value is the node's own amount. */
static bool build_tree(const struct pprof *profile, struct table *nodes, int64_t *rootless, struct error *err) {
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct pprof_sample sample = pprof_sample(profile, i);
        uint32_t node = 0;
        for (size_t depth = sample.depth; depth-- > 0;) {
            node = table_add(nodes, &(struct node_key){node, sample.locations[depth]}, sizeof(struct node_key), NULL);
            if (node++ == TABLE_NONE)
                return error_no_memory(err);
        }
        if (nodes->count > QUERY_MAX_NODES)
            return error_set(err, EFBIG, "the call tree has more than the limit of %d nodes", QUERY_MAX_NODES);
        *(node ? (int64_t *)table_value(nodes, node - 1) : rootless) = sample.values[0];
    }
    return true;
}

static bool write_functions(struct json_writer *json, const struct pprof *profile, struct error *err) {
    size_t start = json->out->length;
    json_begin_array(json, "functions");
    for (uint32_t id = 1; id <= profile->locations.count; id++) {
        json_begin_array(json, NULL);
        json_write_text(json, NULL, pprof_text(profile, function_at(profile, id)->name));
        json_write_text(json, NULL, pprof_text(profile, function_at(profile, id)->file));
        json_end_array(json);
        if (json->out->length - start > QUERY_MAX_NAMES_BYTES)
            return error_set(err, EFBIG, "the functions' names take more than the limit of %d bytes",
                             QUERY_MAX_NAMES_BYTES);
    }
    json_end_array(json);
    return true;
}

static void write_labels(struct json_writer *json, const struct pprof *profile) {
    json_begin_array(json, "labels");
    for (uint32_t i = 0; i < profile->labels_met.count; i++) {
        struct pprof_label label = pprof_label_met(profile, i);
        json_begin_array(json, NULL);
        json_write_text(json, NULL, pprof_text(profile, label.key));
        json_write_text(json, NULL, pprof_text(profile, label.text));
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_node(struct json_writer *json, int64_t parent, int64_t function, int64_t self) {
    json_write_integer(json, NULL, parent);
    json_write_integer(json, NULL, function);
    json_write_integer(json, NULL, self);
}

static bool write_tree(const struct walk *walk, const struct pprof *profile, struct buffer *out, struct error *err) {
    AUTO(table_release) struct table nodes = {.value_size = sizeof(int64_t)};
    int64_t rootless = 0;
    if (!build_tree(profile, &nodes, &rootless, err))
        return false;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "matched", walk->matched);
    json_write_integer(&json, "profiles", walk->merged);
    json_write_integer(&json, "skipped", walk->skipped);
    write_seconds(&json, "seconds", walk->duration);
    json_write_integer(&json, "first", walk->first / MILLISECOND);
    json_write_integer(&json, "last", walk->last / MILLISECOND);
    json_write_integer(&json, "untimed", walk->untimed);
    write_unit(&json, profile);
    write_comments(&json, profile);
    write_labels(&json, profile);
    if (!write_functions(&json, profile, err))
        return false;
    json_begin_array(&json, "nodes");
    write_node(&json, -1, -1, rootless);
    for (uint32_t i = 0; i < nodes.count; i++) {
        const struct node_key *key = table_key(&nodes, i, NULL);
        write_node(&json, key->parent, key->location - 1, *(int64_t *)table_value(&nodes, i));
    }
    json_end_array(&json);
    json_end_object(&json);
    return true;
}

bool query_tree(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(walk_release)
    struct walk walk = walk_begin(db, query, (struct pprof_merging){.amount_only = true, .names_only = true}, err);
    for (;;) {
        AUTO(pprof_release) struct pprof profile = {0};
        if (!walk_all(&walk, &profile))
            return false;
        if (write_tree(&walk, &profile, out, err))
            return true;
        if (err->code != EFBIG || walk.merged < 2)
            return false;
        /* Too many different stacks: half as many profiles still give a true picture. */
        buffer_clear(out);
        walk.picks.count = walk.next / 2;
        walk_rewind(&walk);
    }
}

bool query_profile(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(walk_release) struct walk walk = walk_begin(db, query, (struct pprof_merging){0}, err);
    AUTO(pprof_release) struct pprof profile = {0};
    if (walk_all(&walk, &profile) && walk.unlike) { /* from different agents, which share only the amount */
        pprof_release(&profile);
        walk.how.amount_only = true;
        walk_rewind(&walk);
    }
    if (!walk_all(&walk, &profile))
        return false;
    if (walk.merged == 0)
        return error_set(err, ENOENT, "no profile matches");
    const struct pprof_origin origin = {
        .merged = walk.merged, .matched = walk.matched, .untimed = walk.untimed, .unusable = walk.skipped};
    pprof_origin_write(&profile, &origin);
    profile.duration_nanos = walk.duration;
    return pprof_write(&profile, out, err);
}

static void write_point(struct json_writer *json, const struct walk *walk, const struct pprof *profile) {
    const char *function = walk->query->function;
    uint32_t name = table_find(&profile->strings, function, strlen(function)) + 1;
    int64_t self = 0, total = 0;
    for (uint32_t i = 0; name && i < profile->samples.count; i++) {
        struct pprof_sample sample = pprof_sample(profile, i);
        size_t depth = 0;
        while (depth < sample.depth && function_at(profile, sample.locations[depth])->name != name)
            depth++;
        if (depth < sample.depth) {
            total = pprof_sum(total, sample.values[0]);
            self = pprof_sum(self, depth ? 0 : sample.values[0]);
        }
    }
    json_begin_object(json, NULL);
    json_write_integer(json, "time", walk->current->start / MILLISECOND);
    write_seconds(json, "seconds", walk->current->duration);
    json_write_integer(json, "self", self);
    json_write_integer(json, "total", total);
    json_write_integer(json, "all", pprof_total(profile));
    write_unit(json, profile);
    json_write_text(json, "version", buffer_text(&walk->version));
    json_end_object(json);
}

static void keep_notes_on_names(struct pprof *notes, const struct pprof *profile) {
    for (uint32_t i = 0; i < profile->comments.count && pprof_bytes(notes) < MAX_COMMENTS_BYTES; i++)
        if (is_note_on_names(pprof_comment(profile, i)))
            pprof_add_comment(notes, pprof_comment(profile, i));
}

bool query_history(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(walk_release)
    struct walk walk = walk_begin(db, query, (struct pprof_merging){.amount_only = true, .names_only = true}, err);
    AUTO(pprof_release) struct pprof profile = {0};
    AUTO(pprof_release) struct pprof notes = {0}; /* has only comments */
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "points");
    while (walk_next(&walk, &profile)) {
        write_point(&json, &walk, &profile);
        keep_notes_on_names(&notes, &profile);
        pprof_release(&profile);
    }
    json_end_array(&json);
    json_write_integer(&json, "matched", walk.matched);
    json_write_integer(&json, "untimed", walk.untimed);
    write_comments(&json, &notes);
    json_end_object(&json);
    return !walk.failed && (!notes.failed || error_no_memory(err));
}
