/* A Windows PDB, native, managed or both. A module is read the first time that it is needed.
 * It is for one thread at a time. */
#pragma once

#include "symbols/dh-place.h"
#include "symbols/dotnet/dh-pe.h"

typedef struct _DhWindowsPdb DhWindowsPdb;

DhWindowsPdb *dh_windows_pdb_new (GBytes *bytes, GError **error);
DhWindowsPdb *dh_windows_pdb_open (const char *path, GError **error);
void dh_windows_pdb_free (DhWindowsPdb *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhWindowsPdb, dh_windows_pdb_free)

/* DH_PDB_GUID_SIZE bytes, as a PE file names them. */
const guint8 *dh_windows_pdb_get_guid (DhWindowsPdb *self);

/* Appends the places of a relative virtual address, the innermost first, and returns how many. */
guint dh_windows_pdb_lookup (DhWindowsPdb *self, guint32 rva, GArray *places);

/* The last line at or before `il_offset` that is not hidden, if any. The name lacks its type.
 * FALSE if there is no such method. */
gboolean dh_windows_pdb_lookup_method (DhWindowsPdb *self, guint32 token, guint32 il_offset,
                                       DhSourcePlace *out_place);

/* The same for the method's first line. */
gboolean dh_windows_pdb_find_method_start (DhWindowsPdb *self, guint32 token, DhSourcePlace *out_place);

/* Keys
 *
 * A PDB of either kind is known by its key on a symbol server: its file name, a slash, then its GUID and age
 * in hex, as in "app.pdb/32a799d915bc42bf882777b0484531db1". That is a PE module's build id here. */

/* `path` may be in any OS's spelling. A portable PDB's age is G_MAXUINT32. */
char *dh_pdb_key_new (const char *path, const guint8 *guid, guint32 age);
gboolean dh_pdb_key_has_guid (const char *key, const guint8 *guid);

/* Where the PDB of that key may be. `module_path` is that of the .exe or .dll. */
GPtrArray *dh_pdb_key_list_candidates (const char *key, const char *module_path);

/* NULL unless one of those is the PDB of that very build. */
DhWindowsPdb *dh_windows_pdb_find (const char *key, const char *module_path);
