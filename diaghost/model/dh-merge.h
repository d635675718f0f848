/* Copying one profile into another, as when slices of a long recording open as one session. */
#pragma once

#include "diaghost/model/dh-builder.h"

/* Adds what `profile` has from start_ns up to end_ns of its own time, with shift_ns added to every time.
 * Functions and threads that both have become one. */
gboolean dh_builder_merge (DhBuilder *self, const DhProfile *profile, gint64 start_ns, gint64 end_ns,
                           gint64 shift_ns, GError **error);
