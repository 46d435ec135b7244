/* Any bytes as the body of each of the three writing calls. What is accepted goes on into a real store, and every reply
 * must be JSON. The first line is the profile's name, and the second its update mask. */
#include <assert.h>
#include <string.h>

#include "collector/api/messages.h"
#include "collector/store/read.h"
#include "collector/store/schema.h"
#include "collector/store/write.h"
#include "common/json.h"

#define NOW (1800000000 * SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_json(const struct buffer *reply) {
    struct error err;
    AUTO(release_json) cJSON *json = json_parse(reply->data, reply->length, &err);
    assert(json);
}

static bool store_and_list(struct upload *upload, bool has_bytes, struct buffer *reply, struct error *err) {
    AUTO(release_store) sqlite3 *db = NULL;
    bool is_open = sqlite3_open(":memory:", &db) == SQLITE_OK && schema_migrate(db, schema_steps, err);
    assert(is_open);
    struct store_writer store = {.db = db, .limits = {.retention = NOW, .max_bytes = 1}};
    if (has_bytes)
        return store_add(&store, upload, "shop", NOW, err) &&
               store_list(db, &(struct selection){.to = INT64_MAX}, 0, 10, reply, err);
    return store_register(&store, &upload->deployment, NOW, err) &&
           store_services(db, &(struct selection){0}, reply, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, data, size);
    char *rest = text.data;
    struct api_request request = {.project = "podprof", .namespace = size % 2 ? "shop" : NULL};
    request.name = strsep(&rest, "\n");
    request.update_mask = strsep(&rest, "\n");
    request.body = rest ?: "";
    request.body_length = rest ? size - (size_t)(rest - text.data) : 0;
    for (int call = 0; call < 3; call++) {
        AUTO(upload_release) struct upload upload = {0};
        AUTO(buffer_release) struct buffer reply = {0};
        struct error err;
        unsigned types;
        bool is_read = call == 0   ? api_read_create(&request, &upload, &types, &err)
                       : call == 1 ? api_read_update(&request, &upload, &err)
                                   : api_read_offline(&request, &upload, &err);
        if (!is_read || !store_and_list(&upload, call > 0, &reply, &err)) {
            int status = api_write_error(&reply, &err);
            assert(status < 500);
        }
        check_json(&reply);
    }
    return 0;
}
