/* routes.h: sends each request to what serves it. */
#pragma once

#include "common/http/server.h"

/* Of uploads that have arrived and are not yet stored. Beyond it: 503. */
enum { ROUTES_MAX_UPLOAD_BACKLOG_BYTES = 32 * 1024 * 1024 };

/* An http_handler; `context` is the struct collector. */
void routes_handle(struct http_exchange *exchange, void *context);
