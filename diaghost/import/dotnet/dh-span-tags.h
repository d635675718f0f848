/* What a span's tags say about it, by OpenTelemetry's conventions, old and new. */
#pragma once

#include "diaghost/import/dotnet/dh-span-tracker.h"

/* Sets the span's tags, and from them its kind, name and status. `tags` is as the runtime lists them:
 * "[key, value],[key, value]". */
void dh_span_apply_tags (DhSpan *span, const char *tags);
