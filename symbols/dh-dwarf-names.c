#include "symbols/dh-dwarf-names.h"

#include "symbols/dh-bisect.h"
#include "symbols/dh-demangle.h"

#define MAX_REFERENCES 32
#define MAX_SCOPES 64

/* An entry's offset, with this bit set if it is in the shared file. */
typedef guint64 Reference;
#define IN_SHARED_FILE (G_GUINT64_CONSTANT (1) << 63)

typedef struct
{
  const char *text, *file;
  guint line;
} Name;

struct _DhDwarfNames
{
  DhLibdwarf *library, *shared;
  GHashTable *names;    /* Reference to Name */
  GHashTable *files;    /* a unit's Reference to its DhDwarfFiles */
  GHashTable *children; /* Reference to a sorted GArray of its children's offsets */
  GStringChunk *strings;
};

gboolean
dh_die_get_number (Dwarf_Debug handle, Dwarf_Die die, Dwarf_Half name, guint64 *out_value)
{
  dh_auto_attribute attribute = NULL;
  Dwarf_Unsigned value = 0;
  Dwarf_Half form;
  gboolean ok;

  if (!dh_dwarf_try (handle, dwarf_attr, die, name, &attribute) ||
      dwarf_whatform (attribute, &form, NULL) != DW_DLV_OK)
    return FALSE;

  /* The old libdwarf reads an implicit constant only as a signed one. */
  if (form == DW_FORM_implicit_const)
    ok = dh_dwarf_try (handle, dwarf_formsdata, attribute, (Dwarf_Signed *) &value);
  else if (form == DW_FORM_sec_offset)
    ok = dh_dwarf_try (handle, dwarf_global_formref, attribute, &value);
  else
    ok = dh_dwarf_try (handle, dwarf_formudata, attribute, &value);
  *out_value = value;
  return ok;
}

static const char *
get_string (Dwarf_Debug handle, Dwarf_Die die, Dwarf_Half name)
{
  dh_auto_attribute attribute = NULL;
  char *text;

  return dh_dwarf_try (handle, dwarf_attr, die, name, &attribute) &&
                 dh_dwarf_try (handle, dwarf_formstring, attribute, &text) &&
                 !g_str_has_prefix (text, "<DW_FORM")
             ? text
             : NULL;
}

void
dh_die_advance (Dwarf_Debug handle, Dwarf_Die *die)
{
  dh_auto_die current = *die;
  Dwarf_Off from = 0, to = 0;

  if (!dh_dwarf_try (handle, dwarf_siblingof_b, handle, current, TRUE, die))
    {
      *die = NULL;
      return;
    }

  /* A damaged sibling attribute must not lead round in circles. */
  dwarf_dieoffset (current, &from, NULL);
  dwarf_dieoffset (*die, &to, NULL);
  if (to <= from)
    dh_clear_die (die);
}

DhDwarfNames *
dh_dwarf_names_new (DhLibdwarf *library, DhLibdwarf *shared)
{
  DhDwarfNames *self = g_new0 (DhDwarfNames, 1);

  self->library = library;
  self->shared = shared;
  self->names = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->files =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, (GDestroyNotify) dh_dwarf_files_free);
  self->children =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, (GDestroyNotify) g_array_unref);
  self->strings = g_string_chunk_new (1 << 14);
  return self;
}

void
dh_dwarf_names_free (DhDwarfNames *self)
{
  g_hash_table_unref (self->names);
  g_hash_table_unref (self->files);
  g_hash_table_unref (self->children);
  g_string_chunk_free (self->strings);
  g_free (self);
}

static DhLibdwarf *
library_of (DhDwarfNames *self, Reference reference)
{
  return (reference & IN_SHARED_FILE) != 0 ? self->shared : self->library;
}

static Dwarf_Debug
handle_of (DhDwarfNames *self, Reference reference)
{
  DhLibdwarf *library = library_of (self, reference);

  return library != NULL ? dh_libdwarf_get_handle (library) : NULL;
}

static Reference
unit_of (Dwarf_Die die, Reference reference)
{
  Dwarf_Off unit = 0;

  dwarf_CU_dieoffset_given_die (die, &unit, NULL);
  return unit | (reference & IN_SHARED_FILE);
}

static Dwarf_Die
open_entry (DhDwarfNames *self, Reference reference)
{
  DhLibdwarf *library = library_of (self, reference);

  return library != NULL ? dh_libdwarf_open_entry (library, reference & ~IN_SHARED_FILE) : NULL;
}

/* Where an attribute of the entry at `from` leads, or 0. */
static Reference
follow (Dwarf_Debug handle, Dwarf_Die die, Reference from, Dwarf_Half name)
{
  dh_auto_attribute attribute = NULL;
  Dwarf_Off offset;
  Dwarf_Half form;

  if (!dh_dwarf_try (handle, dwarf_attr, die, name, &attribute) ||
      dwarf_whatform (attribute, &form, NULL) != DW_DLV_OK || form == DW_FORM_ref_sig8 ||
      !dh_dwarf_try (handle, dwarf_global_formref, attribute, &offset))
    return 0;
  if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
    return offset | IN_SHARED_FILE;
  return offset | (from & IN_SHARED_FILE);
}

static GArray *
get_children (DhDwarfNames *self, Reference parent)
{
  GArray *children = g_hash_table_lookup (self->children, &parent);
  dh_auto_die die = NULL;
  Dwarf_Die child = NULL;

  if (children != NULL)
    return children;

  children = g_array_new (FALSE, FALSE, sizeof (Reference));
  g_hash_table_insert (self->children, g_memdup2 (&parent, sizeof parent), children);
  if ((die = open_entry (self, parent)) == NULL ||
      !dh_dwarf_try (handle_of (self, parent), dwarf_child, die, &child))
    return children;

  for (; child != NULL; dh_die_advance (handle_of (self, parent), &child))
    {
      Dwarf_Off offset = 0;

      dwarf_dieoffset (child, &offset, NULL);
      g_array_append_vals (children, &(Reference){ offset | (parent & IN_SHARED_FILE) }, 1);
    }
  return children;
}

static Name get_name (DhDwarfNames *self, Reference reference, gboolean qualify, guint depth);

static void
append_scope (DhDwarfNames *self, Reference scope, GString *name, guint depth)
{
  Dwarf_Debug handle = handle_of (self, scope);
  dh_auto_die die = open_entry (self, scope);
  const char *own_name;
  Dwarf_Half tag = 0;
  guint64 line;

  if (die == NULL || dwarf_tag (die, &tag, NULL) != DW_DLV_OK || tag == DW_TAG_lexical_block)
    return;

  if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
    g_string_assign (name, get_name (self, scope, TRUE, depth + 1).text ?: "");
  else if ((own_name = get_string (handle, die, DW_AT_name)) != NULL)
    g_string_append (name, own_name);
  else if (tag == DW_TAG_namespace)
    g_string_append (name, "(anonymous namespace)");
  else if (dh_die_get_number (handle, die, DW_AT_decl_line, &line))
    g_string_append_printf (name, "{lambda at line %" G_GUINT64_FORMAT "}", line);
  else
    g_string_append (name, "{lambda}");
  g_string_append (name, "::");
}

/* Entries do not know their parents, but each lies between its parent and that one's next sibling. */
static char *
qualify_name (DhDwarfNames *self, Dwarf_Die die, Reference reference, const char *own_name, guint depth)
{
  GString *name = g_string_new (NULL);
  Reference scope = unit_of (die, reference);

  for (guint i = 0; i < MAX_SCOPES; i++)
    {
      const Reference *child = dh_bisect_array (get_children (self, scope), reference);

      if (child == NULL || *child == reference)
        break;
      scope = *child;
      append_scope (self, scope, name, depth);
    }
  return g_string_free (g_string_append (name, own_name), FALSE);
}

static const char *
keep (DhDwarfNames *self, const char *name)
{
  g_autofree char *valid = g_utf8_make_valid (name, -1);

  return g_string_chunk_insert_const (self->strings, valid);
}

DhDwarfFiles *
dh_dwarf_names_get_files (DhDwarfNames *self, guint64 unit_offset)
{
  Dwarf_Debug handle = handle_of (self, unit_offset);
  gpointer files = NULL;
  dh_auto_die die = NULL;
  guint64 lines;

  if (g_hash_table_lookup_extended (self->files, &unit_offset, NULL, &files))
    return files;

  if ((die = open_entry (self, unit_offset)) != NULL &&
      dh_die_get_number (handle, die, DW_AT_stmt_list, &lines))
    files = dh_dwarf_files_new (library_of (self, unit_offset), lines,
                                get_string (handle, die, DW_AT_comp_dir) ?: "", self->strings);
  g_hash_table_insert (self->files, g_memdup2 (&unit_offset, sizeof unit_offset), files);
  return files;
}

static const char *
read_declared_file (DhDwarfNames *self, Dwarf_Die die, Reference reference)
{
  Dwarf_Debug handle = handle_of (self, reference);
  guint64 index;

  if (!dh_die_get_number (handle, die, DW_AT_decl_file, &index))
    return NULL;
  return dh_dwarf_files_get (dh_dwarf_names_get_files (self, unit_of (die, reference)), index);
}

/* What an entry does not say, its origin or its declaration does. So all copies of a function agree. */
static Name
read_name (DhDwarfNames *self, Reference reference, gboolean qualify, guint depth)
{
  Dwarf_Debug handle = handle_of (self, reference);
  dh_auto_die die = open_entry (self, reference);
  g_autofree char *full_name = NULL;
  Name name = { 0 };
  const char *text;
  Reference origin;
  guint64 line;

  if (die == NULL || depth > MAX_REFERENCES)
    return name;

  origin = follow (handle, die, reference, DW_AT_abstract_origin)
               ?: follow (handle, die, reference, DW_AT_specification);
  if (origin != 0)
    name = get_name (self, origin, qualify, depth + 1);
  name.file = read_declared_file (self, die, reference) ?: name.file;
  if (dh_die_get_number (handle, die, DW_AT_decl_line, &line))
    name.line = line;

  /* In C a linker name is only an alias, such as "__GI_read". */
  text = get_string (handle, die, DW_AT_linkage_name) ?: get_string (handle, die, DW_AT_MIPS_linkage_name);
  if (text != NULL && text[0] == '_' && (text[1] == 'Z' || text[1] == 'R' || text[1] == 'D'))
    name.text = keep (self, full_name = dh_demangle (text));
  else if (name.text == NULL && (text = get_string (handle, die, DW_AT_name)) != NULL)
    name.text = keep (self, qualify ? full_name = qualify_name (self, die, reference, text, depth) : text);
  return name;
}

static Name
get_name (DhDwarfNames *self, Reference reference, gboolean qualify, guint depth)
{
  Name *name = g_hash_table_lookup (self->names, &reference);

  if (name == NULL)
    {
      /* Entered first, so that entries which name each other end here. */
      name = g_new0 (Name, 1);
      g_hash_table_insert (self->names, g_memdup2 (&reference, sizeof reference), name);
      *name = read_name (self, reference, qualify, depth);
    }
  return *name;
}

void
dh_dwarf_names_fill (DhDwarfNames *self, Dwarf_Off offset, gboolean qualify, DhSourcePlace *place)
{
  Name name = get_name (self, offset, qualify, 0);

  place->name = name.text;
  place->function_file = name.file;
  place->function_line = name.file != NULL ? name.line : 0;
}
