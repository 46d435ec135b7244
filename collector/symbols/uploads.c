#include "collector/symbols/uploads.h"

#include <errno.h>

#include "common/json_writer.h"
#include "common/symbols/collector_terms.h"

bool symbol_uploads_parse(struct call *call) {
    struct shelf_piece *piece = &call->piece;
    piece->namespace = call_text_parameter(call, "namespace") ?: "";
    piece->upload_id = call_text_parameter(call, "upload") ?: "";
    if (!shelf_is_namespace(piece->namespace))
        return error_set(&call->err, EINVAL, "\"%.100s\" is not the name of a namespace", piece->namespace);
    if (!shelf_is_upload_id(piece->upload_id))
        return error_set(&call->err, EINVAL, "upload must be 1 to %d hex digits, in lower case", SHELF_MAX_UPLOAD_ID);
    if (!call_number_parameter(call, "size", 1, SYMBOLS_MAX_FILE_BYTES, &piece->file_size) ||
        !call_number_parameter(call, "offset", 0, SYMBOLS_MAX_FILE_BYTES, &piece->offset))
        return false;
    return (call->body_bytes && piece->offset + (int64_t)call->body_bytes <= piece->file_size) ||
           error_set(&call->err, EINVAL, "the body must be a piece of the file, within its size");
}

static bool store_piece(struct call *call, UNUSED sqlite3 *db) {
    struct debug_contents contents = {0};
    if (!shelf_add_piece(call->collector->names.shelf, &call->piece, &call->upload.bytes, &contents, &call->err))
        return false;
    struct json_writer json = {.out = &call->reply};
    json_begin_object(&json, NULL);
    if (contents.build_id[0]) {
        json_write_text(&json, "buildId", contents.build_id);
        json_write_flag(&json, "hasLines", contents.has_lines);
    }
    json_end_object(&json);
    return true;
}

void symbol_uploads_take(struct call *call) {
    bool is_copied = buffer_append(&call->upload.bytes, call->exchange->body, call->exchange->body_length);
    http_exchange_drop_body(call->exchange);
    if (is_copied)
        call_submit(call, call->collector->shelver, store_piece, call_reply);
    else
        call_refuse(call, ENOMEM, "out of memory");
}
