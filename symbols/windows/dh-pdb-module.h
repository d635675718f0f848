/* What one object file gave a Windows PDB: procedures, their inline sites, and lines. */
#pragma once

#include "symbols/dh-place.h"
#include "symbols/windows/dh-codeview.h"

typedef struct _DhPdbModule DhPdbModule;

DhPdbModule *dh_pdb_module_new (DhReader symbols, DhReader lines, DhCodeviewNames *names);
void dh_pdb_module_free (DhPdbModule *self);

/* Appends the places of a position in native code, the innermost first. */
void dh_pdb_module_lookup (DhPdbModule *self, guint64 position, GArray *places);

/* Enters `self` under the token of each of its managed methods. */
void dh_pdb_module_list_methods (DhPdbModule *self, GHashTable *modules);

/* FALSE if the managed method is not in this module. With `or_first_line`, an offset that is before every
 * line gives the first. */
gboolean dh_pdb_module_lookup_method (DhPdbModule *self, guint32 token, guint32 il_offset,
                                      gboolean or_first_line, DhSourcePlace *out_place);
