/* An open session: a folder, live or saved, or a foreign trace. It hands out snapshots, to any thread. */
#pragma once

#include "base/dh-progress.h"
#include "diaghost/model/dh-builder.h"
#include "diaghost/session/dh-manifest.h"
#include "diaghost/session/dh-source-map.h"

typedef struct _DhSession DhSession;

/* `path` is a session folder, a file in one, or any trace file. */
DhSession *dh_session_open (const char *path, DhSourceMap *sources, const DhProgress *progress,
                            GError **error);

/* A session made in memory, as from merged slices. Takes the builder. `path` is only what the summary shows.
 */
DhSession *dh_session_new_for_builder (const char *path, DhBuilder *builder, DhSourceMap *sources);

DhSession *dh_session_ref (DhSession *self);
void dh_session_unref (DhSession *self);

/* Its handle in the protocol. */
const char *dh_session_get_id (DhSession *self);

/* Absolute: the folder, or the trace file. */
const char *dh_session_get_path (DhSession *self);

/* NULL unless it is a session folder. */
const char *dh_session_get_folder (DhSession *self);

/* Before a trace file is read again. Fails if it has changed since it was opened; a folder always passes. */
gboolean dh_session_check_trace (DhSession *self, GError **error);

/* For what others derive from the session's files, such as heap graphs. */
DhMemo *dh_session_get_memo (DhSession *self);

/* The newest snapshot. While the session is recorded, this first reads what was committed since the last. */
DhProfile *dh_session_ref_profile (DhSession *self, GError **error);

/* One of the last snapshots handed out; DH_ERROR_STALE_REVISION once it is gone. */
DhProfile *dh_session_ref_revision (DhSession *self, guint64 revision, GError **error);

/* Keeps a revision that a client has seen, however fast the session grows, until it has seen several others.
 */
void dh_session_keep_revision (DhSession *self, DhProfile *profile);

/* Reads the folder again at the next request, after a writer has added to a stopped session. */
void dh_session_invalidate (DhSession *self);

/* A source file's text when it was recorded; if that was not kept, as the workspace has it; else NULL. It is
 * lost when the session kept only a hash, which the workspace's file no longer has. */
char *dh_session_dup_original_text (DhSession *self, const DhProfile *profile, guint32 file,
                                    gboolean *out_is_lost);

typedef enum
{
  DH_SAVE_SOURCES = 1 << 0,
  DH_SAVE_DUMP = 1 << 1,
} DhSaveFlags;

/* Writes a session folder that opens on any machine. It appears whole or not at all. */
gboolean dh_session_save (DhSession *self, const char *folder, DhSaveFlags flags, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSession, dh_session_unref)
