#include "diaghost/heap/dh-heap-names.h"

#include "symbols/dotnet/dh-assembly.h"

#define TYPES "types"
#define STATICS "statics"
#define MAX_ARRAY_NESTING 16
#define FIELD_IS_STATIC 0x10
#define FIELD_IS_CONSTANT 0x40

typedef struct
{
  const DhHeapStaticEvent *event;
  guint n_events;
  guint n_fields;
  char *owner;
} Candidate;

static void
set_name (GKeyFile *names, const char *group, guint64 id, const char *name)
{
  g_autofree char *key = g_strdup_printf ("%" G_GINT64_MODIFIER "x", id);

  g_key_file_set_string (names, group, key, name);
}

static char *
dup_name (GKeyFile *names, const char *group, guint64 id)
{
  g_autofree char *key = g_strdup_printf ("%" G_GINT64_MODIFIER "x", id);

  return names != NULL ? g_key_file_get_string (names, group, key, NULL) : NULL;
}

char *
dh_heap_names_dup_type (GKeyFile *names, const DhHeapTypeEvent *type)
{
  return dup_name (names, TYPES, type->id);
}

char *
dh_heap_names_dup_owner (GKeyFile *names, const DhHeapStaticEvent *field)
{
  return dup_name (names, STATICS, field->slot);
}

char *
dh_heap_names_path (const char *snapshot_path)
{
  const char *extension = g_str_has_suffix (snapshot_path, ".nettrace") ? strrchr (snapshot_path, '.') : "";

  return g_strdup_printf ("%.*s.names", (int) (strlen (snapshot_path) - strlen (extension)), snapshot_path);
}

static GHashTable *
open_assemblies (GHashTable *module_paths, const char *file_system_root)
{
  GHashTable *assemblies =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, (GDestroyNotify) dh_assembly_free);
  GHashTableIter iter;
  gpointer id, path;

  for (g_hash_table_iter_init (&iter, module_paths); g_hash_table_iter_next (&iter, &id, &path);)
    {
      g_autofree char *local_path = g_build_filename (file_system_root, path, NULL);
      DhAssembly *assembly =
          g_file_test (local_path, G_FILE_TEST_IS_REGULAR) ? dh_assembly_open (local_path, NULL) : NULL;

      if (assembly != NULL)
        g_hash_table_insert (assemblies, id, assembly);
    }
  return assemblies;
}

/* Puts the outer types before the event's name, which has the type arguments and array brackets already. */
static void
find_type_name (GKeyFile *names, GHashTable *types, GHashTable *assemblies, const DhHeapTypeEvent *type)
{
  const DhHeapTypeEvent *element = type;
  g_autofree char *defined = NULL;
  g_autofree char *name = NULL;
  DhAssembly *assembly;
  char *inner;

  for (guint i = 0; i < MAX_ARRAY_NESTING && element != NULL && element->element != 0; i++)
    element = g_hash_table_lookup (types, &element->element);
  if (element == NULL || (assembly = g_hash_table_lookup (assemblies, &element->module)) == NULL ||
      (defined = dh_assembly_dup_type_name (assembly, element->token)) == NULL ||
      (inner = strrchr (defined, '+')) == NULL || !g_str_has_prefix (type->name, inner + 1))
    return;

  inner[1] = '\0';
  name = g_strconcat (defined, type->name, NULL);
  set_name (names, TYPES, type->id, name);
}

static void
match_fields (DhAssembly *assembly, GHashTable *candidates)
{
  DhMetadata *metadata = dh_assembly_get_metadata (assembly);

  for (guint32 row = 1; row <= dh_metadata_get_n_rows (metadata, DH_METADATA_FIELD); row++)
    {
      guint32 flags = dh_metadata_get_cell (metadata, DH_METADATA_FIELD, row, 0);
      guint32 token = DH_TOKEN (DH_METADATA_FIELD, row);
      Candidate *candidate;

      if ((flags & (FIELD_IS_STATIC | FIELD_IS_CONSTANT)) == FIELD_IS_STATIC &&
          (candidate = g_hash_table_lookup (candidates, dh_assembly_get_member_name (assembly, token))) !=
              NULL &&
          candidate->n_fields++ == 0)
        candidate->owner =
            dh_assembly_dup_type_name (assembly, dh_assembly_get_declaring_type (assembly, token));
    }
}

/* A static's class is certain only when no other static in the process has its name. */
static void
find_owners (GKeyFile *names, GArray *statics, GHashTable *assemblies)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree Candidate *candidates = g_new0 (Candidate, statics->len);
  g_autoptr (GList) list = g_hash_table_get_values (assemblies);

  for (guint i = 0; i < statics->len; i++)
    {
      candidates[i].event = &g_array_index (statics, DhHeapStaticEvent, i);
      if (!g_hash_table_contains (by_name, candidates[i].event->field))
        g_hash_table_insert (by_name, candidates[i].event->field, &candidates[i]);
      ((Candidate *) g_hash_table_lookup (by_name, candidates[i].event->field))->n_events++;
    }
  for (GList *item = list; item != NULL; item = item->next)
    match_fields (item->data, by_name);

  for (guint i = 0; i < statics->len; i++)
    {
      g_autofree char *owner = candidates[i].owner;

      if (candidates[i].n_events == 1 && candidates[i].n_fields == 1 && owner != NULL)
        set_name (names, STATICS, candidates[i].event->slot, owner);
    }
}

GKeyFile *
dh_heap_names_find (GHashTable *types, GArray *statics, GHashTable *module_paths,
                    const char *file_system_root)
{
  g_autoptr (GHashTable) assemblies = open_assemblies (module_paths, file_system_root);
  g_autoptr (GList) list = g_hash_table_get_values (types);
  GKeyFile *names = g_key_file_new ();

  for (GList *item = list; item != NULL; item = item->next)
    find_type_name (names, types, assemblies, item->data);
  find_owners (names, statics, assemblies);
  return names;
}
