/* Downloads symbol files into the store, from debuginfod servers and from symbol servers.
 * Only the build's id and the file's name are sent, and a file of another build is thrown away. */
#pragma once

#include "base/dh-error.h"
#include "base/dh-progress.h"

typedef struct _DhSymbolClient DhSymbolClient;

/* `servers` are http or https URLs. Each is asked in both protocols. */
DhSymbolClient *dh_symbol_client_new (const char *const *servers, const DhProgress *progress, GError **error);
void dh_symbol_client_free (DhSymbolClient *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSymbolClient, dh_symbol_client_free)

/* These fail with DH_ERROR_NOT_FOUND if every server answered that it has no such file. */
gboolean dh_symbol_client_fetch_debug_file (DhSymbolClient *self, const char *build_id, GError **error);
gboolean dh_symbol_client_fetch_executable (DhSymbolClient *self, const char *path, const char *build_id,
                                            GError **error);
gboolean dh_symbol_client_fetch_pdb (DhSymbolClient *self, const char *key, GError **error);
