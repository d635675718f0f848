/* The heap's part of `session/compare`. */
#pragma once

#include "diaghost/server/dh-view.h"

/* Writes the result's `heap` member when both sessions have snapshots, and nothing otherwise. */
gboolean dh_heap_write_growth (DhCall *call, DhView *baseline, DhView *candidate, GError **error);
