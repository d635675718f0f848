#pragma once

#include <glib.h>

/* The path with its links followed, or as it is if it does not exist. */
char *dh_real_path (const char *path);

/* What follows `folder` in `path`, without the slash; NULL if it lies elsewhere. */
const char *dh_path_below (const char *path, const char *folder);
