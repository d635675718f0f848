/* Where the lines of a recorded text stand in the text as it is now. */
#pragma once

#include <glib.h>

/* For each line of `before`, counted from 1, its line in `after` as a guint32; 0 if it was changed or
 * removed. A line may move anywhere, and its indentation and line ending do not matter. */
GArray *dh_line_map_new (const char *before, const char *after);
