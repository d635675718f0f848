/* A .NET assembly on disk: the names behind its tokens, and its portable PDB. */
#pragma once

#include "symbols/dotnet/dh-pe.h"
#include "symbols/dotnet/dh-portable-pdb.h"

typedef struct _DhAssembly DhAssembly;

DhAssembly *dh_assembly_open (const char *path, GError **error);

/* @bytes is a whole file, or only its metadata, as copied out of a process; then it has no PE and no PDB. */
DhAssembly *dh_assembly_new (GBytes *bytes, GError **error);
void dh_assembly_free (DhAssembly *self);

DhPe *dh_assembly_get_pe (DhAssembly *self);
DhMetadata *dh_assembly_get_metadata (DhAssembly *self);

/* Each of these gives NULL, or 0, for a token that the assembly does not have. */

/* "Shop.Cart+Line", for a TypeDef or TypeRef token. */
char *dh_assembly_dup_type_name (DhAssembly *self, guint32 type_token);

/* For a method or field token: its own name as compiled, and the token of its type. */
const char *dh_assembly_get_member_name (DhAssembly *self, guint32 token);
guint32 dh_assembly_get_declaring_type (DhAssembly *self, guint32 token);

/* For any method of a state machine, its MoveNext, which has the source method's code; else @method_token. */
guint32 dh_assembly_get_source_body (DhAssembly *self, guint32 method_token);

/* "Shop.Cart.Pay", as frames are named: see dh-managed-name.h. */
char *dh_assembly_dup_method_name (DhAssembly *self, guint32 method_token);

/* The PDB with the assembly's own id: inside it, beside it, where it was built, or among fetched symbols.
 * NULL if there is none. */
DhPortablePdb *dh_assembly_get_pdb (DhAssembly *self);

/* The same search for a PDB that a trace names, whose assembly may be gone: @assembly_path and @pe may be
 * NULL. */
DhPortablePdb *dh_portable_pdb_find (const char *assembly_path, DhPe *pe, const guint8 *guid,
                                     const char *build_path);

GPtrArray *dh_portable_pdb_list_candidates (const char *assembly_path, const guint8 *guid,
                                            const char *build_path);

/* Names a place by method and IL offset, in an assembly or in a portable PDB. A PDB has no names, so they
 * come from the assembly beside it, if that matches. Free the strings of @out_place with g_free (). */
gboolean dh_managed_lookup (const char *path, guint32 method_token, guint32 il_offset,
                            DhSourcePlace *out_place, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhAssembly, dh_assembly_free)
