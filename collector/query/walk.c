#include "collector/query/walk.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "collector/query/pick.h"
#include "collector/store/load.h"
#include "common/log.h"
#include "common/symbols/collector_terms.h"
#include "contract/sample_labels.h"

enum { MAX_UNIT_BYTES = 64 }; /* as a history repeats it in each point */

struct walk walk_begin(sqlite3 *db, const struct query *query, struct walk_manner manner, struct error *err) {
    struct walk walk = {.db = db,
                        .query = query,
                        .manner = manner,
                        .err = err,
                        .header.comment_room = 2 * (size_t)WALK_MAX_COMMENTS_BYTES,
                        .names = names_new(db, query->editor, err)};
    walk.failed = walk.names.load.failed || !query_plan_make(db, query, manner.grain, &walk.plan, err);
    if (!manner.takes_parts_apart)
        walk.skipped = pick_one_unit(&walk.plan.parts);
    return walk;
}

static void release_part(struct walk *walk) {
    stacks_release(&walk->stacks);
    free(TAKE(walk->meanings));
    free(TAKE(walk->is_labels));
}

void walk_release(struct walk *walk) {
    release_part(walk);
    query_plan_release(&walk->plan);
    names_release(&walk->names);
    header_release(&walk->header);
    table_release(&walk->labels_met);
    calltree_release(&walk->folded_selves);
}

/* ---- Choosing samples ---- */

static const char *label_text(const struct pprof *pool, uint32_t labels, const char *key) {
    size_t count;
    const struct pprof_label *each = pprof_labels(pool, labels, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(pprof_text(pool, each[i].key), key) == 0)
            return pprof_text(pool, each[i].text);
    return "";
}

/* The age is -1 if the samples do not say. */
static bool is_chosen(const struct walk *walk, uint32_t labels, int64_t age) {
    const struct selection *selection = &walk->query->selection;
    const struct pprof_choice *choice = &walk->query->choice;
    const struct pprof *pool = &walk->names.pool;
    return (!selection->by_age || (age >= 0 && age >= selection->min_age && age < selection->max_age)) &&
           (!choice->process || strcmp(label_text(pool, labels, SAMPLE_LABEL_PROCESS), choice->process) == 0) &&
           (!choice->thread || strcmp(label_text(pool, labels, SAMPLE_LABEL_THREAD), choice->thread) == 0);
}

/* A key is stored once but listed with each of its texts, so a small file could make a huge list. */
static void note_labels(struct walk *walk, uint32_t labels) {
    struct pprof *pool = &walk->names.pool;
    size_t count;
    const struct pprof_label *each = pprof_labels(pool, labels, &count);
    for (size_t i = 0; i < count && walk->labels_met.count < WALK_MAX_LABELS_MET; i++) {
        const uint32_t pair[] = {each[i].key, each[i].text};
        if (strlen(pprof_text(pool, pair[0])) <= WALK_MAX_LABEL_MET_BYTES &&
            strlen(pprof_text(pool, pair[1])) <= WALK_MAX_LABEL_MET_BYTES)
            pool->failed |= table_add(&walk->labels_met, pair, sizeof pair, NULL) == TABLE_NONE;
    }
}

static bool choose_samples(struct walk *walk) {
    struct stacks *stacks = &walk->stacks;
    struct calltree *tree = &stacks->tree;
    AUTO(release_memory) bool *is_wanted = malloc(tree->count * sizeof *is_wanted);
    if (!is_wanted)
        return error_no_memory(walk->err);
    bool wants_all = true;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t frame = tree->nodes[node].key, labels = 0;
        int64_t age = -1;
        is_wanted[node] = true;
        if (tree->nodes[node].parent)
            continue;
        if (frame != CALLTREE_FOLDED) {
            if (!names_find_labels(&walk->names, stacks, frame, &labels, walk->err))
                return false;
            note_labels(walk, labels);
            walk->meanings[frame] = labels;
            walk->is_labels[frame] = true;
            age = (int64_t)(stacks->lines[stacks->frame_starts[frame]].number - 1);
        }
        wants_all &= is_wanted[node] = is_chosen(walk, labels, age);
    }
    if (!wants_all)
        calltree_filter(tree, is_wanted);
    if (!wants_all || walk->manner.keeps_columns) /* they have neither labels nor columns */
        stacks->folded_count = 0;
    if (!walk->manner.keeps_columns)
        calltree_keep_amount(tree);
    return !tree->failed || error_no_memory(walk->err);
}

static bool name_frames(struct walk *walk) {
    const struct calltree *tree = &walk->stacks.tree;
    AUTO(release_memory) bool *is_wanted = calloc(walk->stacks.frame_count + 1, sizeof *is_wanted);
    if (!is_wanted)
        return error_no_memory(walk->err);
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t frame = tree->nodes[node].key;
        if (frame != CALLTREE_FOLDED && !walk->is_labels[frame])
            is_wanted[frame] |= !walk->manner.names_leaves_only || calltree_amount(tree, node);
    }
    for (uint32_t i = 0; i < walk->stacks.folded_count; i++)
        is_wanted[walk->stacks.folded[i].frame] |= !walk->is_labels[walk->stacks.folded[i].frame];
    return names_locate(&walk->names, &walk->stacks, is_wanted, walk->meanings, &walk->header.profile, walk->err);
}

/* ---- Walking ---- */

/* EDOM if it has another unit than those before it. */
static bool open_part(struct walk *walk) {
    release_part(walk);
    if (walk->manner.takes_parts_apart && names_are_full(&walk->names))
        names_clear(&walk->names);
    if (!store_load_stacks(walk->db, walk->part, (struct dictionary){0}, &walk->stacks, walk->err))
        return false;
    if (!walk->manner.takes_parts_apart && !header_has_same_unit(&walk->header, walk->stacks.header))
        return error_set(walk->err, EDOM, "it has another unit");
    walk->meanings = calloc(walk->stacks.frame_count + 1, sizeof *walk->meanings);
    walk->is_labels = calloc(walk->stacks.frame_count + 1, sizeof *walk->is_labels);
    return ((walk->meanings && walk->is_labels) || error_no_memory(walk->err)) && choose_samples(walk) &&
           name_frames(walk);
}

static void skip_part(struct walk *walk) {
    bool is_damaged = store_is_damage(walk->err);
    if (is_damaged)
        log_warning("stored %s %" PRId64 " is left out of a query: %s", walk->part->is_sum ? "sum" : "profile",
                    walk->part->id, walk->err->text);
    walk->failed = !is_damaged && walk->err->code != EDOM;
    walk->skipped += walk->part->profiles;
}

bool walk_next(struct walk *walk) {
    while (!walk->failed && walk->next < walk->plan.parts.count) {
        const struct store_match *part = walk->part = &walk->plan.parts.items[walk->next++];
        if (walk->query->is_unwanted) {
            walk->failed = !error_set(walk->err, EAGAIN, "the query was given up");
        } else if (!open_part(walk)) {
            skip_part(walk);
        } else if (walk->query->selection.by_age && !calltree_total(&walk->stacks.tree)) {
            /* The store knows only a profile's youngest and oldest process; the ages asked for may lie between. */
            walk->plan.matched--;
        } else {
            header_add(&walk->header, walk->stacks.header);
            walk->first = walk->merged ? MIN(walk->first, part->start) : part->start;
            walk->last = MAX(walk->last, part->last);
            walk->duration = pprof_sum(walk->duration, part->duration);
            walk->merged += part->profiles;
            walk->failed = walk->header.profile.failed && !error_no_memory(walk->err);
            return !walk->failed;
        }
    }
    return false;
}

/* ---- Adding up ---- */

static void add_part(struct walk *walk, walk_view *view, struct calltree *tree) {
    uint32_t frame_count = walk->stacks.frame_count;
    AUTO(release_memory) uint32_t *starts = calloc(frame_count + 1, sizeof *starts);
    AUTO(release_memory) uint32_t *keys = NULL;
    size_t capacity = 0;
    for (uint32_t frame = 0; frame < frame_count && !tree->failed; frame++) {
        tree->failed = !starts || !array_reserve(&keys, &capacity, starts[frame] + PPROF_MAX_INLINED, sizeof *keys);
        if (tree->failed)
            break;
        uint32_t *own = keys + starts[frame];
        *own = CALLTREE_FOLDED;
        starts[frame + 1] =
            starts[frame] + (walk->is_labels[frame] || walk->meanings[frame] ? view(walk, frame, own) : 1);
    }
    calltree_add(tree, &walk->stacks.tree, (struct calltree_keys){starts, keys});
    for (uint32_t i = 0; i < walk->stacks.folded_count && keys && !tree->failed; i++) {
        struct folded_self self = walk->stacks.folded[i];
        if (!walk->is_labels[self.frame])
            calltree_add_amount(&walk->folded_selves, keys[starts[self.frame + 1] - 1], self.amount);
    }
    tree->failed |= walk->folded_selves.failed;
}

bool walk_into_tree(struct walk *walk, walk_view *view, struct calltree *tree) {
    while (!tree->failed && walk_next(walk)) {
        size_t columns = walk->manner.keeps_columns ? walk->header.profile.column_count : 1;
        if (!tree->columns)
            *tree = calltree_new(columns);
        else if (tree->columns != columns)
            calltree_keep_amount(tree);
        add_part(walk, view, tree);
        if (tree->count > QUERY_MAX_NODES)
            calltree_fold(tree, QUERY_MAX_NODES / 2 - 1, walk->merged, NULL);
    }
    if (!tree->columns && !tree->failed)
        *tree = calltree_new(1);
    return !walk->failed && ((!tree->failed && !walk->names.pool.failed) || error_no_memory(walk->err));
}

uint32_t walk_find_group(struct walk *walk, uint32_t labels) {
    const char *key = walk->query->choice.group_key;
    return pprof_add_group_frame(&walk->names.pool, key, label_text(&walk->names.pool, labels, key));
}

/* ---- Replies ---- */

static void write_comments_of_kind(struct json_writer *json, const struct pprof *profile, bool are_notes) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < profile->comments.count; i++) {
        const char *comment = pprof_comment(profile, i);
        if ((strncmp(comment, SYMBOLS_NOTE, strlen(SYMBOLS_NOTE)) == 0) != are_notes)
            continue;
        bytes += strlen(comment);
        if (bytes <= WALK_MAX_COMMENTS_BYTES)
            json_write_text(json, NULL, comment);
    }
}

/* The notes on names are counted apart, so that a profiler's own comments cannot crowd them out. */
void walk_write_comments(struct json_writer *json, const struct walk *walk, bool only_notes) {
    json_begin_array(json, "comments");
    if (!only_notes)
        write_comments_of_kind(json, &walk->header.profile, false);
    write_comments_of_kind(json, &walk->header.profile, true);
    json_end_array(json);
}

void walk_write_seconds(struct json_writer *json, int64_t nanoseconds) {
    char number[32];
    snprintf(number, sizeof number, "%.9f", (double)nanoseconds / SECOND);
    json_write_json(json, "seconds", number);
}

void walk_write_unit(struct json_writer *json, const char *unit) {
    char cut[MAX_UNIT_BYTES + 1];
    snprintf(cut, sizeof cut, "%s", unit);
    json_write_text(json, "unit", cut);
}
