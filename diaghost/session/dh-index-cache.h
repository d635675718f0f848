/* Indexes of foreign traces, so that each is read only once. They live in $XDG_CACHE_HOME/diaghost, which is
 * bounded and safe to delete: whatever goes wrong here, the trace is simply read again. */
#pragma once

#include "diaghost/model/dh-builder.h"

/* What changes whenever the file does; NULL for a pipe, which cannot be read twice. */
char *dh_fingerprint_file (const char *path);

/* The trace's contents, if neither it nor anything that its index was made from has changed; else NULL. */
DhBuilder *dh_index_cache_load (const char *path);

/* `fingerprint` is the trace's from before it was read. `builder` is only read. */
void dh_index_cache_save (const char *path, const char *fingerprint, GPtrArray *dependencies,
                          DhBuilder *builder);

/* Smaller things that take long to derive from files are kept here too. The key names a kind of thing and the
 * present state of the NULL-terminated files that it is made from: make it before reading them. */
char *dh_index_cache_make_key (const char *kind, const char *const *paths);
GBytes *dh_index_cache_get (const char *key);
void dh_index_cache_put (const char *key, GBytes *value);
