/* Resolves one place in a file of any kind that has symbols: ELF, PE, or a PDB of either sort. */
#pragma once

#include "symbols/dh-place.h"

typedef struct
{
  GArray *places; /* DhSourcePlace, the innermost first; there may be none */
  char *reason;   /* why names or lines are missing, or NULL */

  /*< private >*/
  GStringChunk *strings;
} DhLookup;

/* `address` is an ELF virtual address, or a PE file's relative one. */
DhLookup *dh_lookup_address (const char *path, guint64 address, GError **error);
DhLookup *dh_lookup_method (const char *path, guint32 token, guint32 il_offset, GError **error);

void dh_lookup_free (DhLookup *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhLookup, dh_lookup_free)
