/* parameters.h: what the address of a request that reads asks for. */
#pragma once

#include "collector/call.h"

enum { PARAMETERS_MAX_PAGE_SIZE = 1000 };

/* Fills the call's query, before the access check. EINVAL for a bad parameter. */
MUST_USE bool parameters_parse(struct call *call, bool needs_service);
