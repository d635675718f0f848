/* When a recording was paused. Data arrives late, so each piece is judged by its own time. */
#pragma once

#include <glib.h>

/* The times at which it was paused, resumed, paused... */
typedef GArray DhPauses;

static inline DhPauses *
dh_pauses_new (void)
{
  return g_array_new (FALSE, FALSE, sizeof (gint64));
}

/* Returns whether that is a change. A time before the last change is taken for the time of that. */
gboolean dh_pauses_set (DhPauses *self, gboolean paused, gint64 time_ns);

gboolean dh_pauses_contain (const DhPauses *self, gint64 time_ns);
