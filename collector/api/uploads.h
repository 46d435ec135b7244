/* uploads.h: the three calls that agents make. Each takes a call whose writer has been checked. */
#pragma once

#include "collector/call.h"

void uploads_create(struct call *call);
void uploads_update(struct call *call);
void uploads_create_offline(struct call *call);
