#include "symbols/dotnet/dh-assembly.h"

#include <string.h>

#include "base/dh-error.h"
#include "symbols/dotnet/dh-managed-name.h"
#include "symbols/windows/dh-windows-pdb.h"

#define COLUMN_TYPE_SCOPE 0 /* of a TypeRef; the next two are those of a TypeDef too */
#define COLUMN_TYPE_NAME 1
#define COLUMN_TYPE_NAMESPACE 2
#define COLUMN_TYPE_FIELDS 4
#define COLUMN_TYPE_METHODS 5
#define COLUMN_FIELD_NAME 1
#define COLUMN_METHOD_NAME 3
#define COLUMN_NESTED_INNER 0
#define COLUMN_NESTED_OUTER 1

#define CLI_HEADER_METADATA 8
#define SCOPE_IS_TYPE_REF 3
#define MAX_NESTING 64

struct _DhAssembly
{
  char *path;
  GBytes *bytes;
  DhPe *pe;
  DhMetadata *metadata;
  DhPortablePdb *pdb;
  gboolean pdb_sought;
};

static gboolean
is_bare_metadata (GBytes *bytes)
{
  return g_bytes_get_size (bytes) >= strlen (DH_METADATA_MAGIC) &&
         memcmp (g_bytes_get_data (bytes, NULL), DH_METADATA_MAGIC, strlen (DH_METADATA_MAGIC)) == 0;
}

DhAssembly *
dh_assembly_new (GBytes *bytes, GError **error)
{
  g_autoptr (DhAssembly) self = g_new0 (DhAssembly, 1);
  DhReader root = dh_reader_for_bytes (bytes);

  self->bytes = g_bytes_ref (bytes);
  if (!is_bare_metadata (bytes))
    {
      DhReader header;

      self->pe = dh_pe_new (bytes, error);
      if (self->pe == NULL)
        return NULL;

      header = dh_pe_get_directory (self->pe, DH_PE_DIRECTORY_CLI);
      dh_reader_skip (&header, CLI_HEADER_METADATA);
      root = dh_pe_read_range (self->pe, &header);
    }

  self->metadata = dh_metadata_new (root, error);
  return self->metadata != NULL ? g_steal_pointer (&self) : NULL;
}

DhAssembly *
dh_assembly_open (const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = dh_map_regular_file (path, error);
  DhAssembly *self = bytes != NULL ? dh_assembly_new (bytes, error) : NULL;

  if (self != NULL)
    self->path = g_strdup (path);
  return self;
}

void
dh_assembly_free (DhAssembly *self)
{
  g_clear_pointer (&self->pdb, dh_portable_pdb_free);
  g_clear_pointer (&self->metadata, dh_metadata_free);
  g_clear_pointer (&self->pe, dh_pe_free);
  g_bytes_unref (self->bytes);
  g_free (self->path);
  g_free (self);
}

DhPe *
dh_assembly_get_pe (DhAssembly *self)
{
  return self->pe;
}

DhMetadata *
dh_assembly_get_metadata (DhAssembly *self)
{
  return self->metadata;
}

static gboolean
has_row (DhAssembly *self, guint32 token, DhMetadataTable table)
{
  return DH_TOKEN_TABLE (token) == table && DH_TOKEN_ROW (token) != 0 &&
         DH_TOKEN_ROW (token) <= dh_metadata_get_n_rows (self->metadata, table);
}

static guint32
get_cell (DhAssembly *self, guint32 token, guint column)
{
  return dh_metadata_get_cell (self->metadata, DH_TOKEN_TABLE (token), DH_TOKEN_ROW (token), column);
}

static const char *
get_text (DhAssembly *self, guint32 token, guint column)
{
  return dh_metadata_get_string (self->metadata, get_cell (self, token, column));
}

static gboolean
is_type (DhAssembly *self, guint32 token)
{
  return has_row (self, token, DH_METADATA_TYPE_DEF) || has_row (self, token, DH_METADATA_TYPE_REF);
}

static guint32
get_enclosing_type (DhAssembly *self, guint32 token)
{
  guint32 nesting;

  if (DH_TOKEN_TABLE (token) == DH_METADATA_TYPE_REF)
    {
      guint32 scope = get_cell (self, token, COLUMN_TYPE_SCOPE);

      return (scope & 3) == SCOPE_IS_TYPE_REF ? DH_TOKEN (DH_METADATA_TYPE_REF, scope >> 2) : 0;
    }

  nesting =
      DH_TOKEN (DH_METADATA_NESTED_CLASS, dh_metadata_bisect (self->metadata, DH_METADATA_NESTED_CLASS,
                                                              COLUMN_NESTED_INNER, DH_TOKEN_ROW (token)));
  return get_cell (self, nesting, COLUMN_NESTED_INNER) == DH_TOKEN_ROW (token)
             ? DH_TOKEN (DH_METADATA_TYPE_DEF, get_cell (self, nesting, COLUMN_NESTED_OUTER))
             : 0;
}

char *
dh_assembly_dup_type_name (DhAssembly *self, guint32 type_token)
{
  GString *name;

  if (!is_type (self, type_token))
    return NULL;

  name = g_string_new (NULL);
  for (guint depth = 0; depth < MAX_NESTING && is_type (self, type_token); depth++)
    {
      const char *space = get_text (self, type_token, COLUMN_TYPE_NAMESPACE);

      g_string_prepend (name, depth > 0 ? "+" : "");
      g_string_prepend (name, get_text (self, type_token, COLUMN_TYPE_NAME));
      if (*space != '\0')
        g_string_prepend (g_string_prepend_c (name, '.'), space);
      type_token = get_enclosing_type (self, type_token);
    }

  return g_string_free (name, FALSE);
}

const char *
dh_assembly_get_member_name (DhAssembly *self, guint32 token)
{
  if (has_row (self, token, DH_METADATA_METHOD_DEF))
    return get_text (self, token, COLUMN_METHOD_NAME);

  return has_row (self, token, DH_METADATA_FIELD) ? get_text (self, token, COLUMN_FIELD_NAME) : NULL;
}

guint32
dh_assembly_get_declaring_type (DhAssembly *self, guint32 token)
{
  gboolean is_method = has_row (self, token, DH_METADATA_METHOD_DEF);
  guint32 row;

  if (!is_method && !has_row (self, token, DH_METADATA_FIELD))
    return 0;

  /* A type names its first member, and owns all up to the next type's first. */
  row = dh_metadata_bisect (self->metadata, DH_METADATA_TYPE_DEF,
                            is_method ? COLUMN_TYPE_METHODS : COLUMN_TYPE_FIELDS, DH_TOKEN_ROW (token));
  return row != 0 ? DH_TOKEN (DH_METADATA_TYPE_DEF, row) : 0;
}

guint32
dh_assembly_get_source_body (DhAssembly *self, guint32 method_token)
{
  guint32 type = dh_assembly_get_declaring_type (self, method_token);

  if (type == 0 || !dh_managed_name_is_state_machine (get_text (self, type, COLUMN_TYPE_NAME)))
    return method_token;

  for (guint32 token = DH_TOKEN (DH_METADATA_METHOD_DEF, get_cell (self, type, COLUMN_TYPE_METHODS));
       dh_assembly_get_declaring_type (self, token) == type; token++)
    if (g_str_equal (dh_assembly_get_member_name (self, token), "MoveNext"))
      return token;

  return method_token;
}

char *
dh_assembly_dup_method_name (DhAssembly *self, guint32 method_token)
{
  g_autofree char *type =
      dh_assembly_dup_type_name (self, dh_assembly_get_declaring_type (self, method_token));

  if (type == NULL || !has_row (self, method_token, DH_METADATA_METHOD_DEF))
    return NULL;

  return dh_managed_name_for_method (type, dh_assembly_get_member_name (self, method_token));
}

static char *
replace_extension (const char *path, const char *extension)
{
  const char *dot = strrchr (path, '.');

  return g_strdup_printf ("%.*s%s", (int) (dot != NULL ? dot - path : (gssize) strlen (path)), path,
                          extension);
}

static DhPortablePdb *
keep_if_matching (DhPortablePdb *pdb, const guint8 *guid)
{
  if (pdb != NULL && memcmp (dh_portable_pdb_get_id (pdb), guid, DH_PDB_GUID_SIZE) != 0)
    g_clear_pointer (&pdb, dh_portable_pdb_free);
  return pdb;
}

GPtrArray *
dh_portable_pdb_list_candidates (const char *assembly_path, const guint8 *guid, const char *build_path)
{
  g_autofree char *key = dh_pdb_key_new (build_path, guid, DH_PORTABLE_PDB_AGE);
  GPtrArray *paths = dh_pdb_key_list_candidates (key, assembly_path != NULL ? assembly_path : "");

  if (assembly_path != NULL)
    g_ptr_array_add (paths, replace_extension (assembly_path, ".pdb"));
  if (g_path_is_absolute (build_path))
    g_ptr_array_add (paths, g_strdup (build_path));
  return paths;
}

DhPortablePdb *
dh_portable_pdb_find (const char *assembly_path, DhPe *pe, const guint8 *guid, const char *build_path)
{
  g_autoptr (GBytes) embedded = pe != NULL ? dh_pe_get_embedded_pdb (pe) : NULL;
  g_autoptr (GPtrArray) paths = dh_portable_pdb_list_candidates (assembly_path, guid, build_path);
  DhPortablePdb *pdb =
      embedded != NULL ? keep_if_matching (dh_portable_pdb_new (embedded, NULL), guid) : NULL;

  for (guint i = 0; pdb == NULL && i < paths->len; i++)
    pdb = keep_if_matching (dh_portable_pdb_open (paths->pdata[i], NULL), guid);
  return pdb;
}

DhPortablePdb *
dh_assembly_get_pdb (DhAssembly *self)
{
  DhPdbReference reference;

  if (!self->pdb_sought && self->pe != NULL && dh_pe_get_pdb_reference (self->pe, &reference))
    self->pdb = dh_portable_pdb_find (self->path, self->pe, reference.guid, reference.path);

  self->pdb_sought = TRUE;
  return self->pdb;
}

static DhAssembly *
open_assembly_of_pdb (const char *pdb_path, DhPortablePdb *pdb)
{
  static const char *const extensions[] = { ".dll", ".exe" };

  for (guint i = 0; i < G_N_ELEMENTS (extensions); i++)
    {
      g_autofree char *path = replace_extension (pdb_path, extensions[i]);
      g_autoptr (DhAssembly) assembly = dh_assembly_open (path, NULL);
      DhPdbReference reference;

      if (assembly != NULL && assembly->pe != NULL && dh_pe_get_pdb_reference (assembly->pe, &reference) &&
          memcmp (reference.guid, dh_portable_pdb_get_id (pdb), DH_PDB_GUID_SIZE) == 0)
        return g_steal_pointer (&assembly);
    }

  return NULL;
}

gboolean
dh_managed_lookup (const char *path, guint32 method_token, guint32 il_offset, DhSourcePlace *out_place,
                   GError **error)
{
  g_autoptr (DhPortablePdb) given_pdb = dh_portable_pdb_open (path, NULL);
  g_autoptr (DhAssembly) assembly =
      given_pdb != NULL ? open_assembly_of_pdb (path, given_pdb) : dh_assembly_open (path, error);
  DhPortablePdb *pdb = given_pdb;

  if (given_pdb == NULL && assembly == NULL)
    return FALSE;

  *out_place = (DhSourcePlace){ 0 };
  if (pdb == NULL)
    pdb = dh_assembly_get_pdb (assembly);
  if (pdb != NULL)
    dh_portable_pdb_lookup (pdb, method_token, il_offset, out_place);

  out_place->file = g_strdup (out_place->file);
  out_place->name = assembly != NULL ? dh_assembly_dup_method_name (assembly, method_token) : NULL;
  return TRUE;
}
