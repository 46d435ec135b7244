/* probe.h: the webhook's side of contract/probe.h. */
#pragma once

#include "common/http/server.h"

/* False, with no reply, if the request is not for a probe's path. */
bool probe_serve(struct http_exchange *exchange);
