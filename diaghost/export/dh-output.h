/* A file that appears whole or not at all. A failed write is remembered and told by dh_output_commit (), so
 * writers check nothing. */
#pragma once

#include <gio/gio.h>

#include "protocol/dh-json.h"

typedef struct _DhOutput DhOutput;

/* `cancellable` may be NULL. */
DhOutput *dh_output_open (const char *path, gboolean gzip, GCancellable *cancellable, GError **error);

/* Without a commit, this leaves whatever was at the path as it was. */
void dh_output_free (DhOutput *self);

void dh_output_write (DhOutput *self, gconstpointer data, gsize len);
void dh_output_puts (DhOutput *self, const char *text);

/* Moves what `json` holds so far to the file. */
void dh_output_drain (DhOutput *self, DhJson *json);

/* Whether it is still worth writing. */
gboolean dh_output_is_ok (const DhOutput *self);

gboolean dh_output_commit (DhOutput *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhOutput, dh_output_free)
