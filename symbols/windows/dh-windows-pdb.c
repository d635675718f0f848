#include "symbols/windows/dh-windows-pdb.h"

#include "symbols/dh-bisect.h"
#include "symbols/dh-symbol-files.h"
#include "symbols/windows/dh-pdb-module.h"

#define S_PUB32 0x110e
#define PUBLIC_IS_CODE 3
#define CONTRIBUTIONS_V2 0xf13151e4
#define SECTION_HEADER_SIZE 40
#define GUID_DIGITS (DH_PDB_GUID_SIZE * 2)

enum
{
  STREAM_INFO = 1,
  STREAM_DBI = 3,
};

/* Entries of the DBI stream's list of optional streams. */
enum
{
  OPTIONAL_MAP_TO_ORIGINAL = 3,
  OPTIONAL_SECTIONS = 5,
  OPTIONAL_ORIGINAL_SECTIONS = 10,
};

typedef struct
{
  guint16 stream;
  guint32 symbols_size, old_lines_size, lines_size;
  DhPdbModule *contents; /* once read */
} Module;

/* The part of the image that one module gave. */
typedef struct
{
  guint64 start;
  guint32 size, module;
} Contribution;

typedef struct
{
  guint64 start;
  const char *name;
} Public;

/* Tools that rearrange a linked image leave a map from the new addresses to those in the PDB. */
typedef struct
{
  guint64 from;
  guint32 to;
} Move;

struct _DhWindowsPdb
{
  DhMsf *msf;
  DhCodeviewNames *names;
  guint8 guid[DH_PDB_GUID_SIZE];
  DhReader sections;
  guint16 globals_stream;
  GArray *modules, *contributions, *moves;

  /* NULL until needed. */
  GArray *publics;
  GHashTable *modules_by_token;
};

/* The info stream ends with the names of some streams, and a hash table from those to their numbers. */
static guint32
find_named_stream (DhReader *info, const char *wanted)
{
  DhReader names = dh_reader_sub (info, dh_reader_u32 (info));
  guint32 count = dh_reader_u32 (info);

  dh_reader_skip (info, 4);                                  /* its capacity */
  dh_reader_skip (info, (guint64) dh_reader_u32 (info) * 4); /* which slots are in use */
  dh_reader_skip (info, (guint64) dh_reader_u32 (info) * 4); /* and which were deleted */
  for (; count > 0 && !info->failed; count--)
    {
      DhReader name = names;
      guint32 stream;

      dh_reader_seek (&name, dh_reader_u32 (info));
      stream = dh_reader_u32 (info);
      if (strcmp (dh_reader_string (&name), wanted) == 0)
        return stream;
    }
  return G_MAXUINT32;
}

static gboolean
read_info (DhWindowsPdb *self)
{
  DhReader info = dh_msf_read (self->msf, STREAM_INFO);
  const guint8 *guid;

  dh_reader_skip (&info, 12); /* version, signature, age */
  if ((guid = dh_reader_take (&info, DH_PDB_GUID_SIZE)) == NULL)
    return FALSE;
  memcpy (self->guid, guid, DH_PDB_GUID_SIZE);
  self->names =
      dh_codeview_names_new (self->msf, dh_msf_read (self->msf, find_named_stream (&info, "/names")));
  return TRUE;
}

static void
read_modules (DhWindowsPdb *self, DhReader list)
{
  g_autoptr (GHashTable) streams = g_hash_table_new (NULL, NULL);

  for (; dh_reader_left (&list) > 0; dh_reader_align (&list, 4))
    {
      Module module = { 0 };

      dh_reader_skip (&list, 34); /* its first contribution, flags */
      module.stream = dh_reader_u16 (&list);
      module.symbols_size = dh_reader_u32 (&list);
      module.old_lines_size = dh_reader_u32 (&list);
      module.lines_size = dh_reader_u32 (&list);
      dh_reader_skip (&list, 16);
      dh_reader_string (&list); /* the names of the object file and of its library */
      dh_reader_string (&list);
      /* Modules that shared a stream would take many times the file's size to index. */
      if (!g_hash_table_add (streams, GUINT_TO_POINTER (module.stream)))
        module.symbols_size = module.lines_size = 0;
      g_array_append_val (self->modules, module);
    }
}

static void
read_contributions (DhWindowsPdb *self, DhReader list)
{
  gsize entry_size = dh_reader_u32 (&list) == CONTRIBUTIONS_V2 ? 32 : 28;

  while (dh_reader_left (&list) >= entry_size)
    {
      DhReader entry = dh_reader_sub (&list, entry_size);
      guint16 section = dh_reader_u32 (&entry);
      Contribution contribution = { dh_codeview_position (section, dh_reader_u32 (&entry)) };

      contribution.size = dh_reader_u32 (&entry);
      dh_reader_skip (&entry, 4); /* the section's flags */
      contribution.module = dh_reader_u16 (&entry);
      if (contribution.size > 0 && contribution.module < self->modules->len)
        g_array_append_val (self->contributions, contribution);
    }
  g_array_sort (self->contributions, dh_compare_addresses);
}

static DhReader
read_optional (DhWindowsPdb *self, DhReader *list, guint index)
{
  DhReader entry = dh_reader_slice (list, index * 2, 2);

  return dh_msf_read (self->msf, entry.failed ? G_MAXUINT32 : dh_reader_u16 (&entry));
}

static void
read_layout (DhWindowsPdb *self, DhReader list)
{
  DhReader moves = read_optional (self, &list, OPTIONAL_MAP_TO_ORIGINAL);

  self->sections =
      read_optional (self, &list, moves.len > 0 ? OPTIONAL_ORIGINAL_SECTIONS : OPTIONAL_SECTIONS);
  while (dh_reader_left (&moves) > 0)
    {
      Move move = { dh_reader_u32 (&moves) };

      move.to = dh_reader_u32 (&moves);
      g_array_append_val (self->moves, move);
    }
}

static void
read_dbi (DhWindowsPdb *self)
{
  DhReader dbi = dh_msf_read (self->msf, STREAM_DBI), header = dh_reader_sub (&dbi, 64);
  guint32 optional_size;

  dh_reader_seek (&header, 20);
  self->globals_stream = dh_reader_u32 (&header);
  read_modules (self, dh_reader_sub (&dbi, dh_reader_u32 (&header)));
  read_contributions (self, dh_reader_sub (&dbi, dh_reader_u32 (&header)));
  for (guint i = 0; i < 3; i++)
    dh_reader_skip (&dbi, dh_reader_u32 (&header)); /* the section map, source files, type servers */
  dh_reader_skip (&header, 4);
  optional_size = dh_reader_u32 (&header);
  dh_reader_skip (&dbi, dh_reader_u32 (&header)); /* edit and continue */
  read_layout (self, dh_reader_sub (&dbi, optional_size));
}

static void
clear_module (gpointer module)
{
  g_clear_pointer (&((Module *) module)->contents, dh_pdb_module_free);
}

DhWindowsPdb *
dh_windows_pdb_new (GBytes *bytes, GError **error)
{
  g_autoptr (DhWindowsPdb) self = g_new0 (DhWindowsPdb, 1);

  self->modules = g_array_new (FALSE, FALSE, sizeof (Module));
  self->contributions = g_array_new (FALSE, FALSE, sizeof (Contribution));
  self->moves = g_array_new (FALSE, FALSE, sizeof (Move));
  g_array_set_clear_func (self->modules, clear_module);
  if ((self->msf = dh_msf_new (bytes, error)) == NULL)
    return NULL;
  if (!read_info (self))
    {
      dh_fail (error, DH_ERROR_BAD_FILE, "This Windows PDB does not say which build it is for; rebuild it");
      return NULL;
    }

  read_dbi (self);
  return g_steal_pointer (&self);
}

DhWindowsPdb *
dh_windows_pdb_open (const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = dh_map_regular_file (path, error);

  return bytes != NULL ? dh_windows_pdb_new (bytes, error) : NULL;
}

void
dh_windows_pdb_free (DhWindowsPdb *self)
{
  g_array_unref (self->modules);
  g_array_unref (self->contributions);
  g_array_unref (self->moves);
  g_clear_pointer (&self->publics, g_array_unref);
  g_clear_pointer (&self->modules_by_token, g_hash_table_unref);
  g_clear_pointer (&self->names, dh_codeview_names_free);
  g_clear_pointer (&self->msf, dh_msf_free);
  g_free (self);
}

const guint8 *
dh_windows_pdb_get_guid (DhWindowsPdb *self)
{
  return self->guid;
}

/* Looking up */

static DhPdbModule *
get_module (DhWindowsPdb *self, guint index)
{
  Module *module = &g_array_index (self->modules, Module, index);

  if (module->contents == NULL)
    {
      DhReader stream = dh_msf_read (self->msf, module->stream);
      DhReader symbols = dh_reader_sub (&stream, module->symbols_size);

      dh_reader_skip (&stream, module->old_lines_size);
      module->contents =
          dh_pdb_module_new (symbols, dh_reader_sub (&stream, module->lines_size), self->names);
    }
  return module->contents;
}

/* Returns 0 for an address that is in no section. */
static guint64
find_position (DhWindowsPdb *self, guint32 rva)
{
  const Move *move = dh_bisect_array (self->moves, rva);
  DhReader sections = self->sections;

  if (move != NULL)
    rva = move->to != 0 ? move->to + (rva - move->from) : 0;

  for (guint16 number = 1; dh_reader_left (&sections) >= SECTION_HEADER_SIZE; number++)
    {
      DhReader header = dh_reader_sub (&sections, SECTION_HEADER_SIZE);
      guint32 size, start;

      dh_reader_skip (&header, 8); /* its name */
      size = dh_reader_u32 (&header);
      start = dh_reader_u32 (&header);
      if (rva - start < size)
        return dh_codeview_position (number, rva - start);
    }
  return 0;
}

/* All that the PDBs on public symbol servers have. */
static const Public *
find_public (DhWindowsPdb *self, guint64 position)
{
  if (self->publics == NULL)
    {
      DhReader records = dh_msf_read (self->msf, self->globals_stream), body;

      self->publics = g_array_new (FALSE, FALSE, sizeof (Public));
      for (guint16 kind; (kind = dh_codeview_next (&records, &body)) != 0;)
        if (kind == S_PUB32 && (dh_reader_u32 (&body) & PUBLIC_IS_CODE) != 0)
          {
            Public symbol = { dh_codeview_read_position (&body) };

            symbol.name = dh_reader_string (&body);
            g_array_append_val (self->publics, symbol);
          }
      g_array_sort (self->publics, dh_compare_addresses);
    }
  return dh_bisect_array (self->publics, position);
}

guint
dh_windows_pdb_lookup (DhWindowsPdb *self, guint32 rva, GArray *places)
{
  guint64 position = find_position (self, rva);
  const Contribution *part = dh_bisect_array (self->contributions, position);
  guint first = places->len;
  const Public *symbol;

  if (position == 0 || (part != NULL && position - part->start >= part->size))
    return 0;
  if (part != NULL)
    dh_pdb_module_lookup (get_module (self, part->module), position, places);

  /* A public symbol has no size, but it cannot reach beyond what its module gave. */
  if (places->len == first && (symbol = find_public (self, position)) != NULL &&
      symbol->start >= (part != NULL ? part->start : position >> 32 << 32))
    g_array_append_vals (places, &(DhSourcePlace){ dh_codeview_names_undecorate (self->names, symbol->name) },
                         1);
  return places->len - first;
}

static gboolean
lookup_method (DhWindowsPdb *self, guint32 token, guint32 il_offset, gboolean or_first_line,
               DhSourcePlace *out_place)
{
  DhPdbModule *module;

  if (self->modules_by_token == NULL)
    {
      self->modules_by_token = g_hash_table_new (NULL, NULL);
      for (guint i = self->modules->len; i > 0; i--)
        dh_pdb_module_list_methods (get_module (self, i - 1), self->modules_by_token);
    }
  module = g_hash_table_lookup (self->modules_by_token, GUINT_TO_POINTER (token));
  return module != NULL && dh_pdb_module_lookup_method (module, token, il_offset, or_first_line, out_place);
}

gboolean
dh_windows_pdb_lookup_method (DhWindowsPdb *self, guint32 token, guint32 il_offset, DhSourcePlace *out_place)
{
  return lookup_method (self, token, il_offset, FALSE, out_place);
}

gboolean
dh_windows_pdb_find_method_start (DhWindowsPdb *self, guint32 token, DhSourcePlace *out_place)
{
  return lookup_method (self, token, 0, TRUE, out_place);
}

/* Keys */

char *
dh_pdb_key_new (const char *path, const guint8 *guid, guint32 age)
{
  static const guint8 text_order[DH_PDB_GUID_SIZE] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
  const char *name = path + strlen (path);
  GString *key;

  while (name > path && strchr ("/\\", name[-1]) == NULL)
    name--;

  key = g_string_append_c (g_string_new (name), '/');
  for (guint i = 0; i < DH_PDB_GUID_SIZE; i++)
    g_string_append_printf (key, "%02x", guid[text_order[i]]);
  g_string_append_printf (key, "%x", age);
  return g_string_free (key, FALSE);
}

/* The age is not compared: tools that only add to a PDB raise it. */
gboolean
dh_pdb_key_has_guid (const char *key, const guint8 *guid)
{
  g_autofree char *nameless = dh_pdb_key_new ("", guid, 0);

  return g_ascii_strncasecmp (strchr (key, '/') ?: "", nameless, 1 + GUID_DIGITS) == 0;
}

GPtrArray *
dh_pdb_key_list_candidates (const char *key, const char *module_path)
{
  g_autofree char *name = g_strndup (key, strcspn (key, "/")), *folder = g_path_get_dirname (module_path);
  GPtrArray *paths =
      dh_symbol_files_list_candidates (name, key + strlen (name) + (key[strlen (name)] != '\0'));

  if (g_path_is_absolute (module_path))
    g_ptr_array_insert (paths, 0, g_build_filename (folder, name, NULL));
  return paths;
}

DhWindowsPdb *
dh_windows_pdb_find (const char *key, const char *module_path)
{
  g_autoptr (GPtrArray) paths = dh_pdb_key_list_candidates (key, module_path);

  for (guint i = 0; i < paths->len; i++)
    {
      g_autoptr (DhWindowsPdb) pdb = dh_windows_pdb_open (g_ptr_array_index (paths, i), NULL);

      if (pdb != NULL && dh_pdb_key_has_guid (key, pdb->guid))
        return g_steal_pointer (&pdb);
    }
  return NULL;
}
