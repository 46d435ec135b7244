/* call.h: one request on its way from the server, through the access check and a worker, to its reply.
 * At each moment one stage owns the call, and ends it by call_reply or call_fail, even if the client has gone. */
#pragma once

#include "collector/api/scheduler.h"
#include "collector/auth/proxy.h"
#include "collector/auth/reviews.h"
#include "collector/query/query.h"
#include "collector/store/write.h"
#include "collector/symbols/naming.h"
#include "collector/verdicts/assessor.h"
#include "collector/workers.h"

enum { CALL_STATUS_END = 600 };

/* What the calls share. */
struct collector {
    struct http_server *server;
    struct scheduler *scheduler;
    struct reviews *reviews; /* NULL under --auth none */
    struct proxy proxy;
    struct workers *writer, *readers;
    struct store_writer store; /* the writer thread's */
    struct workers *shelver;   /* takes debug files in, so that profiles never wait behind one */
    struct name_sources names;
    struct assessor *assessor;
    bool is_ephemeral;
    size_t upload_bytes; /* of the calls under way */
    uint64_t refusals[CALL_STATUS_END];
    int64_t last_complaint;
};

struct call;
typedef void call_stage(struct call *call);
/* Runs on a worker, and fills `reply` or `err`. */
typedef bool call_work(struct call *call, sqlite3 *db);

struct call {
    struct job job; /* first, so that one pointer names both */
    struct collector *collector;
    struct http_exchange *exchange; /* NULL once the client has gone */
    size_t body_bytes;
    char *project, *name; /* from the path, decoded; NULL where it has none */

    /* The access check. */
    call_stage *granted;
    enum right right;    /* that a user needs */
    char *own_namespace; /* a writer's; NULL if it may write anywhere */
    cJSON *user, *unchecked_namespaces, *readable_namespaces;

    /* The work. */
    struct upload upload;
    struct shelf_piece piece; /* of a debug file; its bytes are the upload's */
    unsigned types;
    struct query query;
    query_function *answer;
    int64_t page_after, page_size;
    call_work *work;
    call_stage *worked;
    bool succeeded;
    struct buffer reply;
    const char *content_type;
    struct error err;

    void **owned;
    size_t owned_count, owned_capacity;
};

/* Defers the exchange. NULL, after replying, if memory runs out. */
struct call *call_new(struct collector *collector, struct http_exchange *exchange);
/* Frees `memory` with the call, and returns it. Takes NULL; that, or a lack of memory, fails the reply. */
void *call_own(struct call *call, void *memory);
/* Goes on with `next` if the work succeeds and the client is still there. Otherwise it ends the call. */
void call_submit(struct call *call, struct workers *workers, call_work *work, call_stage *next);

/* Each of these ends the call. */
void call_reply(struct call *call);
void call_fail(struct call *call);
PRINTF_LIKE(3) void call_refuse(struct call *call, int code, const char *format, ...);
/* For when the exchange has another owner, or the client has gone. */
void call_free(struct call *call);

/* A copy, since a worker may use it after the client has gone. NULL if it is absent. */
const char *call_text_parameter(struct call *call, const char *name);
/* Leaves *out alone if the parameter is absent or empty. Fills the call's error. */
MUST_USE bool call_number_parameter(struct call *call, const char *name, int64_t least, int64_t most, int64_t *out);
/* Google takes a parameter by its protobuf name too. Returns the one of the two to look for. */
const char *call_spelling(struct call *call, const char *name, const char *proto_name);
