/* The only writer of a session folder. It holds the folder's lock from open to free. */
#pragma once

#include "diaghost/model/dh-builder.h"
#include "diaghost/session/dh-manifest.h"
#include "diaghost/session/dh-source-map.h"

typedef struct _DhSessionWriter DhSessionWriter;

/* Starts a session in `folder`, which must be new or empty. The text of sampled files that `sources` (may be
 * NULL) finds in the workspace is kept with it. */
DhSessionWriter *dh_session_writer_create (const char *folder, JsonObject *manifest, DhSourceMap *sources,
                                           GError **error);

/* Continues a stopped session, to add names to it. The builder starts with all that it holds. */
DhSessionWriter *dh_session_writer_reopen (const char *folder, GError **error);

DhBuilder *dh_session_writer_get_builder (DhSessionWriter *self);

/* Changes to it are written by dh_session_writer_finish (). */
JsonObject *dh_session_writer_get_manifest (DhSessionWriter *self);

/* Saves what is new in the builder as one revision, and lets the saved rows go, so that memory stays bounded.
 * After a failure, such as a full disk, nothing is lost and the next commit tries again. */
gboolean dh_session_writer_commit (DhSessionWriter *self, GError **error);

/* The last commit. The manifest then says "stopped", and the database is one plain file. */
gboolean dh_session_writer_finish (DhSessionWriter *self, GError **error);

void dh_session_writer_free (DhSessionWriter *self);

/* Says in the summary that the writer ended without finishing. */
void dh_diagnose_interruption (DhBuilder *builder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSessionWriter, dh_session_writer_free)
