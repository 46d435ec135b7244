/* uploads.h: the request that brings a piece of a debug file. */
#pragma once

#include "collector/call.h"

/* Fills the call's piece from the URL, before the access check. EINVAL for a bad parameter. */
MUST_USE bool symbol_uploads_parse(struct call *call);
/* Takes a call whose user has been checked. */
void symbol_uploads_take(struct call *call);
