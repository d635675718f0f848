#include "diaghost/import/dotnet/dh-code-private.h"

static const guint8 no_guid[DH_PDB_GUID_SIZE];

static char *
dup_root (DhCodeMap *map, guint32 pid)
{
  return map->live.dup_root != NULL ? map->live.dup_root (map->live.user_data, pid) : NULL;
}

DhCodeAssembly *
dh_code_assembly_get (DhCodeMap *map, guint32 pid, const char *path, const guint8 *guid, const char *pdb_path)
{
  /* Events and mappings may spell one file's path in two ways, so a build goes by its id if it has one. */
  gboolean has_id = guid != NULL && memcmp (guid, no_guid, sizeof no_guid) != 0;
  g_autofree char *id = dh_pdb_key_new ("", has_id ? guid : no_guid, 0);
  g_autofree char *key =
      g_strconcat (id, has_id && strchr (path, '/') != NULL ? strrchr (path, '/') : path, NULL);
  DhCodeAssembly *self = g_hash_table_lookup (map->assemblies, key);

  if (self == NULL)
    {
      self = g_new0 (DhCodeAssembly, 1);
      self->path = g_strdup (path);
      self->pdb_path = g_strdup (pdb_path);
      self->root = dup_root (map, pid);
      memcpy (self->guid, has_id ? guid : no_guid, DH_PDB_GUID_SIZE);
      g_hash_table_insert (map->assemblies, g_steal_pointer (&key), self);
    }

  return self;
}

/* The process may be in a container, whose files can be reached only while it lives. */
static char *
find_file (const char *root, const char *path)
{
  g_autofree char *rooted = root != NULL ? g_strconcat (root, path, NULL) : NULL;

  if (!g_path_is_absolute (path))
    return NULL;

  return rooted != NULL && g_file_test (rooted, G_FILE_TEST_EXISTS) ? g_steal_pointer (&rooted)
                                                                    : g_strdup (path);
}

static DhAssembly *
open_file (const char *root, const char *path, DhPdbReference *out_reference)
{
  g_autofree char *found = find_file (root, path);
  g_autoptr (DhAssembly) file = found != NULL ? dh_assembly_open (found, NULL) : NULL;

  if (file == NULL || dh_assembly_get_pe (file) == NULL)
    return NULL;

  if (!dh_pe_get_pdb_reference (dh_assembly_get_pe (file), out_reference))
    *out_reference = (DhPdbReference){ .path = "" };
  return g_steal_pointer (&file);
}

static void
set_file (DhCodeAssembly *self, DhAssembly *file)
{
  self->file = file;
  self->is_other_build = FALSE;
  self->precompiled = dh_ready_to_run_new (dh_assembly_get_pe (file));
}

DhCodeAssembly *
dh_code_assembly_get_mapped (DhCodeMap *map, guint32 pid, const char *path)
{
  g_autofree char *root = dup_root (map, pid);
  DhPdbReference reference;
  g_autoptr (DhAssembly) file = open_file (root, path, &reference);
  DhCodeAssembly *self =
      file != NULL ? dh_code_assembly_get (map, pid, path, reference.guid, reference.path) : NULL;

  if (self != NULL && self->file == NULL)
    set_file (self, g_steal_pointer (&file));
  return self;
}

static DhPe *
get_pe (DhCodeAssembly *self)
{
  if (self->file == NULL && !self->file_sought)
    {
      DhPdbReference reference;
      g_autoptr (DhAssembly) file = open_file (self->root, self->path, &reference);

      self->file_sought = TRUE;
      self->is_other_build = file != NULL && memcmp (reference.guid, self->guid, DH_PDB_GUID_SIZE) != 0;
      if (file != NULL && !self->is_other_build)
        set_file (self, g_steal_pointer (&file));
    }

  /* A build may write over the file, which shows in its mapping. */
  self->is_other_build |= self->file != NULL && dh_pe_has_changed (dh_assembly_get_pe (self->file));
  return self->file != NULL && !self->is_other_build ? dh_assembly_get_pe (self->file) : NULL;
}

DhReadyToRun *
dh_code_assembly_get_precompiled (DhCodeAssembly *self)
{
  return get_pe (self) != NULL ? self->precompiled : NULL;
}

/* NULL for an assembly that was built without a PDB. */
static char *
dup_pdb_key (DhCodeAssembly *self)
{
  return memcmp (self->guid, no_guid, sizeof no_guid) != 0
             ? dh_pdb_key_new (self->pdb_path, self->guid, DH_PORTABLE_PDB_AGE)
             : NULL;
}

guint32
dh_code_assembly_get_module (DhCodeMap *map, DhCodeAssembly *self)
{
  g_autofree char *key = self->module == 0 ? dup_pdb_key (self) : NULL;

  if (self->module == 0)
    self->module = dh_builder_module (map->builder, self->path, key);
  return self->module;
}

static void
seek_pdb (DhCodeMap *map, DhCodeAssembly *self)
{
  g_autofree char *key = dup_pdb_key (self);
  g_autofree char *found = find_file (self->root, self->path);

  self->pdb_sought = TRUE;
  if (key == NULL)
    return;

  self->pdb = dh_portable_pdb_find (found, get_pe (self), self->guid, self->pdb_path);
  if (self->pdb == NULL)
    self->windows_pdb = dh_windows_pdb_find (key, found != NULL ? found : self->path);
  if (self->pdb == NULL && self->windows_pdb == NULL && self->is_other_build)
    dh_builder_diagnose (map->builder, "otherBuild", self->path,
                         "%s has been rebuilt since it ran, so its methods have no lines; record it again.",
                         self->path);
}

gboolean
dh_code_assembly_has_lines (DhCodeMap *map, DhCodeAssembly *self)
{
  if (!self->pdb_sought)
    seek_pdb (map, self);
  return self->pdb != NULL || self->windows_pdb != NULL;
}

void
dh_code_assembly_find_line (DhCodeMap *map, DhCodeAssembly *self, guint32 token, const guint32 *il_offset,
                            DhPlace *place)
{
  DhSourcePlace source = { 0 };

  if (!dh_code_assembly_has_lines (map, self))
    return;

  if (il_offset == NULL && get_pe (self) != NULL)
    token = dh_assembly_get_source_body (self->file, token);

  if (self->pdb != NULL && il_offset != NULL)
    dh_portable_pdb_lookup (self->pdb, token, *il_offset, &source);
  else if (self->pdb != NULL)
    dh_portable_pdb_find_start (self->pdb, token, &source);
  else if (il_offset != NULL)
    dh_windows_pdb_lookup_method (self->windows_pdb, token, *il_offset, &source);
  else
    dh_windows_pdb_find_method_start (self->windows_pdb, token, &source);

  place->file = source.line != 0 ? dh_builder_file (map->builder, source.file) : 0;
  place->line = source.line;
}

void
dh_code_map_list_files (DhCodeMap *self, GPtrArray *paths)
{
  GHashTableIter iter;
  DhCodeAssembly *assembly;

  g_hash_table_iter_init (&iter, self->assemblies);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &assembly))
    if (assembly->pdb_sought)
      {
        g_ptr_array_add (paths, g_strdup (assembly->path));
        g_ptr_array_extend_and_steal (
            paths, dh_portable_pdb_list_candidates (assembly->path, assembly->guid, assembly->pdb_path));
      }
}

void
dh_code_assembly_free (DhCodeAssembly *self)
{
  g_clear_pointer (&self->pdb, dh_portable_pdb_free);
  g_clear_pointer (&self->windows_pdb, dh_windows_pdb_free);
  g_clear_pointer (&self->precompiled, dh_ready_to_run_free);
  g_clear_pointer (&self->file, dh_assembly_free);
  g_free (self->path);
  g_free (self->root);
  g_free (self->pdb_path);
  g_free (self);
}
