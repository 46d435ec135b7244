/* The functions that cost the fleet the most. A function's cost in a service is its own share of that service's
 * profiles, times what all of the service's replicas use. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "collector/query/fleet.h"
#include "collector/query/pick.h"
#include "collector/query/walk.h"
#include "collector/store/read.h"
#include "collector/symbols/rename.h"

enum {
    MOST_FUNCTIONS = 50,
    MOST_SERVICES = 5, /* listed with one function */
    /* How many profiles and sums are read, in all and at least for each service. */
    MOST_PARTS = 600,
    LEAST_PARTS = 4,
};
#define LEAST_SHARE 0.0002 /* of a service; a smaller function is left out there */

struct user {
    uint32_t service;
    double amount;
};
struct function_cost {
    double amount;
    struct user users[MOST_SERVICES]; /* the largest first */
    uint32_t shown_plus_one;
};

/* The keys of the tables are two texts, with a NUL between. */
struct ranking {
    struct table functions; /* an identity's name and file */
    struct table shown;     /* a name and a file */
    struct table services;  /* a namespace and a service */
    struct buffer key;
    double all;
    size_t most_parts; /* of one service */
    bool is_sampled, failed;
};

static void release_ranking(struct ranking *ranking) {
    table_release(&ranking->functions);
    table_release(&ranking->shown);
    table_release(&ranking->services);
    buffer_release(&ranking->key);
}

static const char *second_text(const char *pair) {
    return pair + strlen(pair) + 1;
}

/* TABLE_NONE if there is no room. */
static uint32_t add_pair(struct ranking *ranking, struct table *table, const char *first, const char *second) {
    struct buffer *key = &ranking->key;
    buffer_clear(key);
    buffer_append(key, first, strlen(first) + 1);
    if ((ranking->failed |= !buffer_append_text(key, second)))
        return TABLE_NONE;
    if (table_bytes(table) >= QUERY_MAX_MERGED_BYTES)
        return table_find(table, key->data, key->length);
    uint32_t id = table_add(table, key->data, key->length, NULL);
    ranking->failed |= id == TABLE_NONE;
    return id;
}

static void add_cost(struct function_cost *cost, struct user user) {
    cost->amount += user.amount;
    for (struct user *place = cost->users; place < cost->users + MOST_SERVICES; place++) {
        if (user.amount > place->amount) {
            struct user smaller = *place;
            *place = user;
            user = smaller;
        }
    }
}

/* By the id of the function. */
struct self {
    double amount;     /* of an identity: that of all its functions */
    uint32_t identity; /* of a function that has an amount */
};
struct selves {
    struct self *items;
    double all;
    size_t capacity;
};

static void release_selves(struct selves *selves) {
    free(selves->items);
}

static bool add_self(struct walk *walk, struct selves *selves, uint32_t frame, int64_t amount) {
    if (amount == 0 || frame == CALLTREE_FOLDED || walk->is_labels[frame] || !walk->meanings[frame])
        return true;
    uint32_t function = names_show_function(&walk->names, walk->meanings[frame], 0);
    uint32_t identity = function ? names_identify(&walk->names, function) : 0;
    if (!identity ||
        !array_reserve(&selves->items, &selves->capacity, MAX(function, identity) + 1, sizeof *selves->items))
        return false;
    selves->items[function].identity = identity;
    selves->items[identity].amount += (double)amount;
    return true;
}

static bool add_selves(struct walk *walk, struct selves *selves) {
    const struct stacks *stacks = &walk->stacks;
    bool is_fine = true;
    for (uint32_t node = 1; is_fine && node < stacks->tree.count; node++) {
        selves->all += (double)calltree_amount(&stacks->tree, node);
        is_fine = add_self(walk, selves, stacks->tree.nodes[node].key, calltree_amount(&stacks->tree, node));
    }
    for (uint32_t i = 0; is_fine && i < stacks->folded_count; i++)
        is_fine = add_self(walk, selves, stacks->folded[i].frame, stacks->folded[i].amount);
    return is_fine;
}

static uint32_t add_function(struct ranking *ranking, const struct pprof *pool, uint32_t id) {
    const struct pprof_function *function = pprof_function(pool, id);
    return add_pair(ranking, &ranking->functions, pprof_text(pool, function->name), pprof_text(pool, function->file));
}

/* A function shows the name and the file that its profiles have. Where they disagree, it shows its identity's. */
static void show_as(struct ranking *ranking, uint32_t entry, const char *name, const char *file) {
    struct function_cost *cost = table_value(&ranking->functions, entry);
    if (cost->shown_plus_one) {
        const char *shown = table_key(&ranking->shown, cost->shown_plus_one - 1, NULL);
        const char *stable = table_key(&ranking->functions, entry, NULL);
        name = strcmp(name, shown) == 0 ? name : stable;
        file = strcmp(file, second_text(shown)) == 0 ? file : second_text(stable);
    }
    uint32_t id = add_pair(ranking, &ranking->shown, name, file);
    cost->shown_plus_one = id == TABLE_NONE ? 0 : id + 1;
}

static void rank_selves(struct ranking *ranking, const struct pprof *pool, const struct selves *selves,
                        struct user service) {
    for (uint32_t id = 1; id < selves->capacity; id++) {
        double share = selves->items[id].amount / selves->all;
        uint32_t entry = share < LEAST_SHARE ? TABLE_NONE : add_function(ranking, pool, id);
        if (entry != TABLE_NONE)
            add_cost(table_value(&ranking->functions, entry), (struct user){service.service, share * service.amount});
        uint32_t identity = selves->items[id].identity;
        if (!identity || selves->items[identity].amount / selves->all < LEAST_SHARE)
            continue;
        const struct pprof_function *function = pprof_function(pool, id);
        if ((entry = add_function(ranking, pool, identity)) != TABLE_NONE)
            show_as(ranking, entry, pprof_text(pool, function->name), pprof_text(pool, function->file));
    }
}

/* Names that a debug file has yet to give are not waited for, as each service could take its seconds. */
static bool add_service(struct ranking *ranking, sqlite3 *db, const struct query *fleet,
                        const struct selection *selection, double amount, struct error *err) {
    AUTO(naming_end) struct naming naming = naming_begin(fleet->names, selection->namespace);
    const struct query query = {.selection = *selection, .heaviest = 100, .editor = {rename_frames, &naming}};
    AUTO(walk_release) struct walk walk = walk_begin(db, &query, (struct walk_manner){.names_leaves_only = true}, err);
    ranking->is_sampled |= walk.plan.parts.count > ranking->most_parts;
    pick_fullest(&walk.plan.parts, ranking->most_parts);
    AUTO(release_selves) struct selves selves = {0};
    while (!ranking->failed && walk_next(&walk))
        ranking->failed = !add_selves(&walk, &selves);

    uint32_t service = add_pair(ranking, &ranking->services, selection->namespace, selection->service);
    if (selves.all > 0 && service != TABLE_NONE)
        rank_selves(ranking, &walk.names.pool, &selves, (struct user){service, amount});
    ranking->all += amount;
    return !walk.failed && (!ranking->failed || error_no_memory(err));
}

static void write_pair(struct json_writer *json, const struct table *table, uint32_t id, const char *first_key,
                       const char *second_key) {
    const char *texts = table_key(table, id, NULL);
    json_write_text(json, first_key, texts);
    json_write_text(json, second_key, second_text(texts));
}

static void write_function(struct json_writer *json, const struct ranking *ranking, uint32_t id) {
    const struct function_cost *cost = table_value(&ranking->functions, id);
    json_begin_object(json, NULL);
    if (cost->shown_plus_one)
        write_pair(json, &ranking->shown, cost->shown_plus_one - 1, "name", "file");
    else
        write_pair(json, &ranking->functions, id, "name", "file");
    write_pair(json, &ranking->functions, id, "identityName", "identityFile");
    json_write_integer(json, "amount", usage_round(cost->amount));
    json_begin_array(json, "services");
    for (const struct user *user = cost->users; user < cost->users + MOST_SERVICES && user->amount > 0; user++) {
        json_begin_object(json, NULL);
        write_pair(json, &ranking->services, user->service, "namespace", "service");
        json_write_integer(json, "amount", usage_round(user->amount));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static int by_cost(const void *left, const void *right, void *functions) {
    const struct function_cost *first = table_value(functions, *(const uint32_t *)left);
    const struct function_cost *second = table_value(functions, *(const uint32_t *)right);
    return (first->amount < second->amount) - (first->amount > second->amount);
}

static void write_ranking(struct ranking *ranking, struct buffer *out) {
    uint32_t count = ranking->functions.count;
    AUTO(release_memory) uint32_t *order = calloc(count + 1, sizeof *order);
    if ((out->failed |= !order))
        return;
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof *order, by_cost, &ranking->functions);
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "all", usage_round(ranking->all));
    json_write_flag(&json, "isSampled", ranking->is_sampled);
    json_begin_array(&json, "functions");
    for (uint32_t i = 0; i < MIN(count, MOST_FUNCTIONS); i++)
        write_function(&json, ranking, order[i]);
    json_end_array(&json);
    json_end_object(&json);
}

bool query_fleet_functions(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    struct fleet_range range = fleet_range_of(query);
    AUTO(release_memory) struct service_usage *usage = malloc(sizeof *usage);
    if (!usage)
        return error_no_memory(err);
    AUTO(sql_release) struct sql services = store_select_services(db, &query->selection, err);
    size_t service_count = 0;
    while (sql_step(&services))
        service_count++;
    sql_reset(&services);
    AUTO(release_ranking)
    struct ranking ranking = {.functions.value_size = sizeof(struct function_cost),
                              .most_parts = MAX(MOST_PARTS / MAX(service_count, 1), LEAST_PARTS)};
    while (sql_step(&services)) {
        if (query->is_unwanted)
            return error_set(err, EAGAIN, "the query was given up");
        const struct selection selection = fleet_select(query, range, &services, query->selection.type);
        if (!fleet_measure(db, &selection, usage, err))
            return false;
        double amount = usage_mean(usage, range.from, range.to).level;
        if (amount > 0 && !add_service(&ranking, db, query, &selection, amount, err))
            return false;
    }
    write_ranking(&ranking, out);
    return !services.failed;
}
