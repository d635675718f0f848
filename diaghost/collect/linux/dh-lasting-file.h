/* Code that this binary carries, as a file that programs can load. The file outlives the recording, since a
 * program's descendants inherit the variable that names it, and would fail to start without it. */
#pragma once

#include <glib.h>

/* Writes a resource to "<stem>-<digest><extension>", unless it is there already, and returns the path. */
char *dh_lasting_file_install (const char *resource, const char *stem, const char *extension, GError **error);
