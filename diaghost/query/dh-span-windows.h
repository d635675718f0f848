/* When which thread worked for a span, from the two tables that dh-filter.h describes. */
#pragma once

#include "diaghost/model/dh-profile.h"

/* For the span and all below it. DH_ERROR_UNKNOWN_ID if there is no such span. */
GArray *dh_span_windows (DhProfile *profile, const char *span, GError **error);

gboolean dh_span_windows_contain (const GArray *windows, guint32 thread, gint64 time_ns);
