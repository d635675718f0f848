#include "symbols/dh-symbol-files.h"

#include <libdeflate.h>
#include <string.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define add_path(paths, ...) g_ptr_array_add (paths, g_build_filename (__VA_ARGS__, NULL))

static gboolean
is_plain_name (const char *name)
{
  return name[0] != '\0' && strpbrk (name, "/\\") == NULL && strcmp (name, ".") != 0 &&
         strcmp (name, "..") != 0;
}

char *
dh_symbol_store_get_path (const char *name, const char *id)
{
  g_autofree char *lower_name = g_ascii_strdown (name, -1), *lower_id = g_ascii_strdown (id, -1);

  if (!is_plain_name (name) || !is_plain_name (id))
    return NULL;
  return g_build_filename (g_get_user_cache_dir (), "diaghost", "symbols", lower_name, lower_id, lower_name,
                           NULL);
}

static GStrv
list_user_folders (void)
{
  return g_strsplit (g_getenv ("DIAGHOST_SYMBOL_PATH") ?: "", G_SEARCHPATH_SEPARATOR_S, -1);
}

/* FOLDER/.build-id/ab/cdef, then the suffix. */
static void
add_by_build_id (GPtrArray *paths, const char *root, const char *folder, const char *id, const char *suffix)
{
  if (strlen (id) > 2 && is_plain_name (id))
    g_ptr_array_add (paths, g_strdup_printf ("%s%s/.build-id/%.2s/%s%s", root, folder, id, id + 2, suffix));
}

GPtrArray *
dh_symbol_files_list_candidates (const char *name, const char *id)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);
  char *stored = dh_symbol_store_get_path (name, id);
  g_autofree char *upper_id = g_ascii_strup (id, -1); /* as symstore spells it */
  g_auto (GStrv) folders = list_user_folders ();

  if (stored == NULL)
    return paths;

  g_ptr_array_add (paths, stored);
  for (guint i = 0; folders[i] != NULL; i++)
    {
      add_path (paths, folders[i], name);
      add_path (paths, folders[i], name, upper_id, name);
      add_by_build_id (paths, "", folders[i], id, ".debug");
    }
  return paths;
}

static void
add_caches (GPtrArray *paths, const char *build_id, const char *perf_suffix, const char *debuginfod_name)
{
  add_by_build_id (paths, g_get_home_dir (), "/.debug", build_id, perf_suffix);
  add_path (paths, g_get_user_cache_dir (), "debuginfod_client", build_id, debuginfod_name);
}

static void
add_user_files (GPtrArray *paths, const char *name)
{
  g_auto (GStrv) folders = list_user_folders ();

  for (guint i = 0; folders[i] != NULL; i++)
    add_path (paths, folders[i], name);
}

static gboolean
has_checksum (DhElfFile *file, guint32 wanted)
{
  guint8 buffer[1 << 16];
  guint32 crc = 0;

  for (guint64 at = 0; at < file->size; at += sizeof buffer)
    {
      gsize size = MIN (sizeof buffer, file->size - at);

      if (!dh_elf_file_read (file, at, buffer, size))
        return FALSE;
      crc = libdeflate_crc32 (crc, buffer, size);
    }
  return crc == wanted;
}

/* Of the files of this build, the first that has `section`, or else the first with a symbol table.
 * Without a build id, `checksum` decides, if there is one. */
static DhElfFile *
open_best (GPtrArray *paths, const char *section, const char *build_id, const guint32 *checksum)
{
  g_autoptr (DhElfFile) second_best = NULL;

  for (guint i = 0; i < paths->len; i++)
    {
      g_autoptr (DhElfFile) file = dh_elf_file_open (g_ptr_array_index (paths, i), NULL);

      if (file == NULL || (build_id != NULL ? !dh_build_id_matches (file->build_id, build_id)
                                            : checksum != NULL && !has_checksum (file, *checksum)))
        continue;
      if (dh_elf_file_find_section (file, section) != NULL)
        return g_steal_pointer (&file);
      if (second_best == NULL && dh_elf_file_find_section (file, ".symtab") != NULL)
        second_best = g_steal_pointer (&file);
    }
  return g_steal_pointer (&second_best);
}

GPtrArray *
dh_symbol_files_list_executables (const char *path, const char *build_id)
{
  GPtrArray *paths = dh_symbol_files_list_candidates (DH_STORE_EXECUTABLE, build_id ?: "");
  g_autofree char *name = g_path_get_basename (path);

  if (build_id != NULL)
    add_caches (paths, build_id, path[0] == '[' ? "/vdso" : "/elf", "executable");
  add_user_files (paths, name);
  return paths;
}

DhElfFile *
dh_symbol_files_find_executable (const char *path, const char *build_id)
{
  g_autoptr (GPtrArray) paths = dh_symbol_files_list_executables (path, build_id);

  return open_best (paths, ".text", build_id, NULL);
}

/* .gnu_debuglink holds a file name, padded to four bytes, and that file's CRC-32. */
static guint32
add_debug_link (GPtrArray *paths, const char *root, const char *path, DhElfFile *file)
{
  g_autoptr (GBytes) link = file != NULL ? dh_elf_file_read_named (file, ".gnu_debuglink") : NULL;
  g_autofree char *folder = g_path_get_dirname (path);
  const char *name;
  guint32 checksum;
  gsize size;

  if (link == NULL || (name = g_bytes_get_data (link, &size), size < 8))
    return 0;

  add_path (paths, root, folder, name);
  add_path (paths, root, folder, ".debug", name);
  add_path (paths, root, SYSTEM_DEBUG_DIR, folder, name);
  add_user_files (paths, name);
  memcpy (&checksum, name + size - sizeof checksum, sizeof checksum);
  return file->header.e_ident[EI_DATA] == ELFDATA2MSB ? GUINT32_FROM_BE (checksum)
                                                      : GUINT32_FROM_LE (checksum);
}

static GPtrArray *
list_debug_files (const char *root, const char *build_id)
{
  GPtrArray *paths = dh_symbol_files_list_candidates (DH_STORE_DEBUG_FILE, build_id ?: "");

  if (build_id != NULL)
    {
      add_by_build_id (paths, "", SYSTEM_DEBUG_DIR, build_id, ".debug");
      if (root[0] != '\0')
        add_by_build_id (paths, root, SYSTEM_DEBUG_DIR, build_id, ".debug");
      add_caches (paths, build_id, "/debug", "debuginfo");
    }
  return paths;
}

GPtrArray *
dh_symbol_files_list_debug_files (const char *root, const char *path, const char *build_id, DhElfFile *file,
                                  guint32 *out_checksum)
{
  GPtrArray *paths = list_debug_files (root, build_id);
  guint32 checksum = add_debug_link (paths, root, path, file);

  if (build_id != NULL)
    {
      g_autofree char *name = g_path_get_basename (path), *debug_name = g_strconcat (name, ".debug", NULL);

      g_ptr_array_add (paths, g_strconcat (root, path, ".debug", NULL));
      add_user_files (paths, debug_name);
      add_user_files (paths, name);
    }
  if (out_checksum != NULL)
    *out_checksum = checksum;
  return paths;
}

DhElfFile *
dh_symbol_files_find_debug_file (const char *root, const char *path, const char *build_id, DhElfFile *file)
{
  guint32 checksum;
  g_autoptr (GPtrArray) paths = dh_symbol_files_list_debug_files (root, path, build_id, file, &checksum);

  return open_best (paths, ".debug_info", build_id, &checksum);
}

/* .gnu_debugaltlink holds a path, then that file's build id. */
char *
dh_symbol_files_dup_shared_build_id (DhElfFile *debug_file)
{
  g_autoptr (GBytes) link = dh_elf_file_read_named (debug_file, ".gnu_debugaltlink");
  gsize size = 0;
  const char *path = link != NULL ? g_bytes_get_data (link, &size) : "";
  gsize path_size = strlen (path) + 1;

  return path_size < size ? dh_build_id_to_string ((const guint8 *) path + path_size, size - path_size)
                          : NULL;
}

DhElfFile *
dh_symbol_files_find_shared_debug_file (const char *root, DhElfFile *debug_file)
{
  g_autoptr (GBytes) link = dh_elf_file_read_named (debug_file, ".gnu_debugaltlink");
  g_autofree char *build_id = dh_symbol_files_dup_shared_build_id (debug_file), *folder = NULL,
                  *real_path = NULL;
  g_autoptr (GPtrArray) paths = NULL;
  const char *path;

  if (link == NULL || build_id == NULL)
    return NULL;

  path = g_bytes_get_data (link, NULL);
  paths = list_debug_files (root, build_id);
  real_path = root[0] == '\0' ? realpath (debug_file->path, NULL) : NULL;
  folder = g_path_get_dirname (real_path ?: debug_file->path);
  add_path (paths, g_path_is_absolute (path) ? root : folder, path);
  return open_best (paths, ".debug_str", build_id, NULL);
}
