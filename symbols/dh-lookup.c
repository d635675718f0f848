#include "symbols/dh-lookup.h"

#include "symbols/dh-image.h"
#include "symbols/dotnet/dh-assembly.h"
#include "symbols/windows/dh-msf.h"
#include "symbols/windows/dh-windows-pdb.h"

static DhLookup *
lookup_new (void)
{
  DhLookup *self = g_new0 (DhLookup, 1);

  self->places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  self->strings = g_string_chunk_new (256);
  return self;
}

void
dh_lookup_free (DhLookup *self)
{
  g_array_unref (self->places);
  g_string_chunk_free (self->strings);
  g_free (self->reason);
  g_free (self);
}

/* So that the places outlive their reader. */
static void
copy_strings (DhLookup *self)
{
  for (guint i = 0; i < self->places->len; i++)
    {
      DhSourcePlace *place = &g_array_index (self->places, DhSourcePlace, i);

      *place =
          (DhSourcePlace){ place->name != NULL ? g_string_chunk_insert (self->strings, place->name) : NULL,
                           place->file != NULL ? g_string_chunk_insert (self->strings, place->file) : NULL,
                           place->line };
    }
}

static void
add_place (DhLookup *self, DhSourcePlace place)
{
  if (place.name != NULL || place.file != NULL)
    g_array_append_val (self->places, place);
  copy_strings (self);
}

static gboolean
starts_with (GBytes *bytes, const char *magic)
{
  return g_bytes_get_size (bytes) >= strlen (magic) &&
         memcmp (g_bytes_get_data (bytes, NULL), magic, strlen (magic)) == 0;
}

static gboolean
look_in_elf (DhLookup *self, const char *path, guint64 address, GError **error)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  DhImage *image = dh_image_set_open (images, path, error);

  if (image == NULL)
    return FALSE;
  dh_image_lookup (image, address, self->places);
  copy_strings (self);
  self->reason = dh_image_explain (image);
  return TRUE;
}

/* The file itself, or the one that a PE file names. */
static DhWindowsPdb *
open_windows_pdb (const char *path, GBytes *bytes, GError **error)
{
  g_autoptr (DhPe) pe = NULL;
  g_autofree char *key = NULL;
  DhWindowsPdb *pdb = NULL;
  DhPdbReference reference;

  if (dh_msf_sniff (bytes))
    return dh_windows_pdb_new (bytes, error);
  if ((pe = dh_pe_new (bytes, error)) == NULL)
    return NULL;

  if (!dh_pe_get_pdb_reference (pe, &reference))
    dh_fail (error, DH_ERROR_NOT_FOUND, "%s was linked without a PDB; link it with /DEBUG", path);
  else if (reference.is_portable)
    dh_fail (error, DH_ERROR_INVALID_PARAMS, "%s is managed code; give token and ilOffset, not address",
             path);
  else if ((pdb = dh_windows_pdb_find (key = dh_pdb_key_new (reference.path, reference.guid, reference.age),
                                       path)) == NULL)
    dh_fail (error, DH_ERROR_NOT_FOUND,
             "The PDB of this build of %s, %s, was not found; put it beside that file", path, key);
  return pdb;
}

static gboolean
look_in_windows_pdb (DhLookup *self, const char *path, GBytes *bytes, guint64 address, GError **error)
{
  g_autoptr (DhWindowsPdb) pdb = open_windows_pdb (path, bytes, error);

  if (pdb != NULL && address <= G_MAXUINT32)
    dh_windows_pdb_lookup (pdb, address, self->places);
  copy_strings (self);
  return pdb != NULL;
}

DhLookup *
dh_lookup_address (const char *path, guint64 address, GError **error)
{
  g_autoptr (GBytes) bytes = dh_map_regular_file (path, error);
  g_autoptr (DhLookup) self = lookup_new ();
  gboolean ok;

  if (bytes == NULL)
    return NULL;

  if (starts_with (bytes, "\177ELF"))
    ok = look_in_elf (self, path, address, error);
  else if (starts_with (bytes, "MZ") || dh_msf_sniff (bytes))
    ok = look_in_windows_pdb (self, path, bytes, address, error);
  else if (starts_with (bytes, "BSJB"))
    ok = dh_fail (error, DH_ERROR_INVALID_PARAMS,
                  "%s is a portable PDB; give token and ilOffset, not address", path);
  else
    ok = dh_fail (error, DH_ERROR_BAD_FILE, "%s has no symbols; give an ELF, PE or PDB file", path);
  return ok ? g_steal_pointer (&self) : NULL;
}

static gboolean
look_in_managed_pdb (DhLookup *self, GBytes *bytes, guint32 token, guint32 il_offset, GError **error)
{
  g_autoptr (DhWindowsPdb) pdb = dh_windows_pdb_new (bytes, error);
  DhSourcePlace place = { 0 };

  if (pdb != NULL && dh_windows_pdb_lookup_method (pdb, token, il_offset, &place))
    add_place (self, place);
  return pdb != NULL;
}

/* Without a portable PDB, an assembly's lines may be in a Windows one. */
static gboolean
look_in_assembly (DhLookup *self, const char *path, GBytes *bytes, guint32 token, guint32 il_offset,
                  GError **error)
{
  g_autofree char *name = NULL, *file = NULL;
  g_autoptr (DhWindowsPdb) pdb = NULL;
  DhSourcePlace place = { 0 };

  if (!dh_managed_lookup (path, token, il_offset, &place, error))
    return FALSE;
  name = (char *) place.name;
  file = (char *) place.file;
  if (file == NULL && (pdb = open_windows_pdb (path, bytes, NULL)) != NULL)
    dh_windows_pdb_lookup_method (pdb, token, il_offset, &place);
  place.name = name ?: place.name;
  add_place (self, place);
  return TRUE;
}

DhLookup *
dh_lookup_method (const char *path, guint32 token, guint32 il_offset, GError **error)
{
  g_autoptr (GBytes) bytes = dh_map_regular_file (path, error);
  g_autoptr (DhLookup) self = lookup_new ();

  if (bytes == NULL ||
      !(dh_msf_sniff (bytes) ? look_in_managed_pdb (self, bytes, token, il_offset, error)
                             : look_in_assembly (self, path, bytes, token, il_offset, error)))
    return NULL;
  return g_steal_pointer (&self);
}
