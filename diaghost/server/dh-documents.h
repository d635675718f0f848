/* The documents that an editor has open, with their unsaved text. */
#pragma once

#include "diaghost/server/dh-host.h"

/* NULL closes the document. */
void dh_documents_set_text (DhHost *host, const char *path, const char *text);

/* The text as the editor has it, or else as the workspace has it. */
char *dh_documents_dup_text (DhHost *host, const char *path, GError **error);

/* Chooses where documents get their hot lines. `params` has the `filter`, and may be NULL. */
void dh_documents_show (DhHost *host, DhSession *session, GVariant *params);

/* That session, or once it is closed the one opened last; NULL if none is open. */
DhSession *dh_documents_ref_shown (DhHost *host, GVariant **out_params);

/* Which refresh requests the client understands. */
void dh_documents_set_refresh_support (DhHost *host, gboolean inlay_hints, gboolean code_lenses);

/* Has the client ask again for its hints and lenses. */
void dh_documents_refresh (DhHost *host);
