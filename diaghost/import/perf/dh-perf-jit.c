#include "diaghost/import/perf/dh-perf-jit.h"

#include "diaghost/import/dh-frame-namer.h"
#include "symbols/dh-jit-map.h"

#define FIRST_BODY (1u << 31) /* clear of those that DhNativeFrames numbers by process */

struct _DhPerfJit
{
  DhImport *import;
  GHashTable *maps_by_path; /* to DhJitMap, or to NULL */
  GHashTable *maps_by_pid;
  GHashTable *bodies; /* DhJitCode to its number */
  guint32 module;
  gboolean has_times;
};

static guint32
find_frame (gpointer user_data, guint32 pid, guint64 address, gint64 time_ns, const DhMapping *mapping)
{
  DhPerfJit *self = user_data;
  DhJitMap *map = g_hash_table_lookup (self->maps_by_pid, GUINT_TO_POINTER (pid));
  const DhJitCode *code =
      map != NULL ? dh_jit_map_find (map, address, self->has_times ? time_ns : G_MAXINT64) : NULL;
  guint32 body, frame;
  gboolean is_new;

  if (code == NULL)
    return 0;

  body = GPOINTER_TO_UINT (g_hash_table_lookup (self->bodies, code));
  if (body == 0)
    {
      body = FIRST_BODY + g_hash_table_size (self->bodies);
      g_hash_table_insert (self->bodies, (gpointer) code, GUINT_TO_POINTER (body));
    }

  frame = dh_builder_frame (self->import->builder, self->module, body, address, &is_new);
  if (is_new)
    dh_name_generated_frame (self->import->builder, frame, dh_jit_code_get_place (code, address));
  return frame;
}

static void
free_map (gpointer map)
{
  if (map != NULL)
    dh_jit_map_free (map);
}

DhPerfJit *
dh_perf_jit_new (DhImport *import, DhNativeFrames *frames)
{
  DhPerfJit *self = g_new0 (DhPerfJit, 1);

  self->import = import;
  self->maps_by_path = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_map);
  self->maps_by_pid = g_hash_table_new (NULL, NULL);
  self->bodies = g_hash_table_new (NULL, NULL);
  dh_native_frames_set_jit (frames, &(DhJitResolver){ .frame = find_frame, .user_data = self });
  return self;
}

void
dh_perf_jit_free (DhPerfJit *self)
{
  g_hash_table_unref (self->maps_by_path);
  g_hash_table_unref (self->maps_by_pid);
  g_hash_table_unref (self->bodies);
  g_free (self);
}

static DhJitMap *
open_dump (DhPerfJit *self, const char *path, const char *name)
{
  g_autofree char *folder = g_path_get_dirname (self->import->path);
  char *beside = g_build_filename (folder, name, NULL);
  DhJitMap *map = dh_jit_map_open (beside) ?: dh_jit_map_open (path);

  g_ptr_array_add (self->import->dependencies, beside);
  g_ptr_array_add (self->import->dependencies, g_strdup (path));
  if (map == NULL)
    dh_builder_diagnose (
        self->import->builder, "missingBinary", path,
        "%s cannot be read, so the code that it lists has no names: put it beside the trace.", path);
  return map;
}

gboolean
dh_perf_jit_add_mapping (DhPerfJit *self, guint32 pid, const char *path, gboolean has_times)
{
  const char *name = strrchr (path, '/');

  if (name == NULL || !g_str_has_prefix (++name, "jit-") || !g_str_has_suffix (name, ".dump"))
    return FALSE;

  if (!g_hash_table_contains (self->maps_by_path, path))
    g_hash_table_insert (self->maps_by_path, g_strdup (path), open_dump (self, path, name));
  g_hash_table_insert (self->maps_by_pid, GUINT_TO_POINTER (pid),
                       g_hash_table_lookup (self->maps_by_path, path));
  self->module = dh_builder_module (self->import->builder, DH_GENERATED_MODULE, NULL);
  self->has_times = has_times;
  return TRUE;
}
