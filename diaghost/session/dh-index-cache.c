#include "diaghost/session/dh-index-cache.h"

#include <glib/gstdio.h>
#include <stdint.h>
#include <unistd.h>
#include <utime.h>

#include "diaghost/store/dh-store.h"

#define MAX_CACHE_SIZE ((gint64) 2 << 30)
#define MAX_CACHE_ENTRIES 256

/* Another build may read a trace differently. */
#define OWN_PROGRAM "/proc/self/exe"

typedef struct
{
  char *path;
  gint64 size;
  gint64 used_at;
} Entry;

char *
dh_fingerprint_file (const char *path)
{
  GStatBuf status;

  if (g_stat (path, &status) != 0)
    return g_strdup ("absent");
  if (S_ISFIFO (status.st_mode))
    return NULL;
  return g_strdup_printf ("%ju %jd %jd.%ld", (uintmax_t) status.st_ino, (intmax_t) status.st_size,
                          (intmax_t) status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static char *
index_path (const char *trace_path)
{
  g_autofree char *hash = g_compute_checksum_for_string (G_CHECKSUM_SHA256, trace_path, -1);

  return g_strdup_printf ("%s/diaghost/%.32s.index", g_get_user_cache_dir (), hash);
}

/* One line for each of the NULL-terminated paths. */
static char *
fingerprint_all (char **paths)
{
  GString *lines = g_string_new (NULL);

  for (; *paths != NULL; paths++)
    {
      g_autofree char *fingerprint = dh_fingerprint_file (*paths);

      g_string_append_printf (lines, "%s\n", fingerprint != NULL ? fingerprint : "pipe");
    }
  return g_string_free (lines, FALSE);
}

DhBuilder *
dh_index_cache_load (const char *path)
{
  g_autofree char *index = index_path (path);
  g_autofree char *inputs = dh_store_dup_attached (index, DH_ATTACHED_ORIGIN, "inputs");
  g_autofree char *then =
      inputs != NULL ? dh_store_dup_attached (index, DH_ATTACHED_ORIGIN, "fingerprints") : NULL;
  g_auto (GStrv) paths = then != NULL ? g_strsplit (inputs, "\n", -1) : NULL;
  g_autofree char *now = paths != NULL ? fingerprint_all (paths) : NULL;
  g_autoptr (DhBuilder) builder = NULL;
  g_autoptr (DhStoreReader) reader = NULL;
  gboolean changed;

  if (now == NULL || !g_str_equal (now, then))
    return NULL;
  builder = dh_builder_new ();
  reader = dh_store_reader_new (index, builder);
  if (!dh_store_reader_catch_up (reader, &changed, NULL))
    return NULL;
  g_utime (index, NULL);
  return g_steal_pointer (&builder);
}

static void
entry_clear (gpointer entry)
{
  g_free (((Entry *) entry)->path);
}

static int
last_used_first (gconstpointer a, gconstpointer b)
{
  gint64 left = ((const Entry *) a)->used_at, right = ((const Entry *) b)->used_at;

  return (left < right) - (left > right);
}

static void
evict (const char *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  const char *name;
  gint64 size = 0;

  g_array_set_clear_func (entries, entry_clear);
  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      GStatBuf status;

      if (strstr (name, ".index") != NULL && g_lstat (path, &status) == 0)
        g_array_append_vals (entries, &(Entry){ g_steal_pointer (&path), status.st_size, status.st_mtime },
                             1);
    }
  g_array_sort (entries, last_used_first);
  for (guint i = 0; i < entries->len; i++)
    {
      size += g_array_index (entries, Entry, i).size;
      if (size > MAX_CACHE_SIZE || i >= MAX_CACHE_ENTRIES)
        g_unlink (g_array_index (entries, Entry, i).path);
    }
}

static gboolean
write_index (const char *index, char **inputs, const char *fingerprints, DhBuilder *builder)
{
  g_autoptr (DhStoreWriter) store = dh_store_writer_new (index, DH_STORE_ONE_OFF, builder, NULL);
  g_autofree char *lines = g_strjoinv ("\n", inputs);

  return store != NULL && dh_store_writer_commit (store, NULL) &&
         dh_store_writer_attach (store, DH_ATTACHED_ORIGIN, "inputs", lines, NULL) &&
         dh_store_writer_attach (store, DH_ATTACHED_ORIGIN, "fingerprints", fingerprints, NULL);
}

void
dh_index_cache_save (const char *path, const char *fingerprint, GPtrArray *dependencies, DhBuilder *builder)
{
  g_autofree char *index = index_path (path);
  g_autofree char *folder = g_path_get_dirname (index);
  g_autofree char *temporary = g_strconcat (index, "-XXXXXX", NULL);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new ();
  g_autofree char *fingerprints = NULL;
  int fd;

  g_ptr_array_add (inputs, (gpointer) path);
  g_ptr_array_add (inputs, OWN_PROGRAM);
  g_ptr_array_extend (inputs, dependencies, NULL, NULL);
  g_ptr_array_add (inputs, NULL);
  fingerprints = fingerprint_all ((char **) inputs->pdata);
  if (!g_str_has_prefix (fingerprints, fingerprint) || g_mkdir_with_parents (folder, 0700) != 0 ||
      (fd = g_mkstemp (temporary)) < 0)
    return;
  close (fd);
  if (!write_index (temporary, (char **) inputs->pdata, fingerprints, builder) ||
      g_rename (temporary, index) != 0)
    g_unlink (temporary);
  evict (folder);
}

char *
dh_index_cache_make_key (const char *kind, const char *const *paths)
{
  g_autofree char *names = g_strjoinv ("\n", (char **) paths);
  g_autofree char *fingerprints = fingerprint_all ((char **) paths);
  g_autofree char *program = dh_fingerprint_file (OWN_PROGRAM);

  return g_strjoin ("\n", kind, names, fingerprints, program, NULL);
}

GBytes *
dh_index_cache_get (const char *key)
{
  g_autofree char *path = index_path (key);
  char *contents;
  gsize len;

  if (!g_file_get_contents (path, &contents, &len, NULL))
    return NULL;
  g_utime (path, NULL);
  return g_bytes_new_take (contents, len);
}

void
dh_index_cache_put (const char *key, GBytes *value)
{
  g_autofree char *path = index_path (key);
  g_autofree char *folder = g_path_get_dirname (path);

  if (g_mkdir_with_parents (folder, 0700) == 0 &&
      g_file_set_contents_full (path, g_bytes_get_data (value, NULL), g_bytes_get_size (value),
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600,
                                NULL))
    evict (folder);
}
