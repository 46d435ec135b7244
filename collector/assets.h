/* assets.h: the files of collector/ui/, built into the program. */
#pragma once

#include "common/http/server.h"

/* False, with no reply, if the path is none of them. */
bool assets_serve(struct http_exchange *exchange);
