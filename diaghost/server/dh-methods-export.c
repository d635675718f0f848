/* `session/export` and `table/export`. */

#include <glib/gstdio.h>

#include "diaghost/export/dh-export-table.h"
#include "diaghost/export/dh-export.h"
#include "diaghost/server/dh-html-report.h"
#include "diaghost/server/dh-table-providers.h"
#include "diaghost/session/dh-session-folder.h"

typedef struct
{
  const char *name;
  DhExportFunc write_stacks;
  gboolean (*write_view) (DhCall *call, DhView *view, const char *name, DhOutput *output, GError **error);
  gboolean needs_metric;
  gboolean is_gzipped;
} Format;

/* What a runtime or its profiler wrote into a session folder. */
static const char *const raw_traces[] = { "trace.nettrace", "trace.jfr", "trace.cpuprofile", NULL };

static char *
find_raw_trace (DhSession *session)
{
  const char *folder = dh_session_get_folder (session);

  if (folder == NULL)
    return g_strdup (dh_session_get_path (session));
  for (const char *const *name = raw_traces; *name != NULL; name++)
    {
      g_autofree char *path = g_build_filename (folder, *name, NULL);

      /* In a folder from someone else, a link could lead to any of the user's files. */
      if (g_file_test (path, G_FILE_TEST_IS_REGULAR) && !g_file_test (path, G_FILE_TEST_IS_SYMLINK))
        return g_steal_pointer (&path);
    }
  return NULL;
}

static gboolean
copy_raw_trace (DhCall *call, DhView *view, const char *name, DhOutput *output, GError **error)
{
  g_autofree char *path = find_raw_trace (view->session);
  g_autoptr (GFile) file = path != NULL ? g_file_new_for_path (path) : NULL;
  g_autoptr (GFileInputStream) stream = NULL;
  char block[64 * 1024];
  gssize size = -1;

  if (path == NULL)
    return dh_fail (
        error, DH_ERROR_UNSUPPORTED,
        "This session has no raw trace, since diaghost sampled it itself; save the session instead.");
  if (!dh_session_check_trace (view->session, error))
    return FALSE;
  stream = g_file_read (file, NULL, error);
  while (stream != NULL && (size = g_input_stream_read (G_INPUT_STREAM (stream), block, sizeof block,
                                                        call->progress.cancellable, error)) > 0)
    dh_output_write (output, block, size);
  return size == 0;
}

static const Format formats[] = {
  { "speedscope", dh_export_speedscope, .needs_metric = TRUE },
  { "chromium", dh_export_chromium },
  { "pprof", dh_export_pprof, .needs_metric = TRUE, .is_gzipped = TRUE },
  { "folded", dh_export_folded, .needs_metric = TRUE },
  { "html", .write_view = dh_write_html_report },
  { "raw", .write_view = copy_raw_trace },
};

static gboolean
is_same_file (const char *a, const char *b)
{
  GStatBuf x, y;

  return g_stat (a, &x) == 0 && g_stat (b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static gboolean
is_part_of_session (DhSession *session, const char *path)
{
  g_autofree char *folder = g_path_get_dirname (path), *name = g_path_get_basename (path);

  if (dh_session_get_folder (session) == NULL)
    return is_same_file (path, dh_session_get_path (session));
  return dh_is_session_file (name) && is_same_file (folder, dh_session_get_folder (session));
}

static DhOutput *
open_output (DhCall *call, DhView *view, const char *path, gboolean gzip, GError **error)
{
  if (!is_part_of_session (view->session, path))
    return dh_output_open (path, gzip, call->progress.cancellable, error);
  dh_fail (error, DH_ERROR_EXISTS, "%s is what is being exported; choose another name.", path);
  return NULL;
}

static gboolean
export_session (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path"), *names[G_N_ELEMENTS (formats) + 1] = { NULL };
  g_auto (DhView) view = { 0 };
  g_autoptr (DhOutput) output = NULL;
  g_autofree char *name = NULL;
  const Format *format;
  int choice;

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++)
    names[i] = formats[i].name;
  choice = dh_call_get_choice (call, "format", names, -1);
  if (!dh_view_init (&view, call, error))
    return FALSE;
  format = &formats[choice];
  if (format->needs_metric && view.filter.metric == NULL)
    return dh_fail (error, DH_ERROR_UNKNOWN_METRIC,
                    "This session has no stacks; export one of its tables instead.");

  name = g_filename_display_basename (dh_session_get_path (view.session));
  output = open_output (
      call, &view, path,
      format->is_gzipped || (format->write_stacks != NULL && g_str_has_suffix (path, ".gz")), error);
  if (output == NULL)
    return FALSE;
  if (format->write_stacks != NULL
          ? !format->write_stacks (&(DhExport){ view.profile, &view.filter, name, &call->progress }, output,
                                   error)
          : !format->write_view (call, &view, name, output, error))
    return FALSE;
  dh_json_string (call->result, "path", path);
  return dh_output_commit (output, error);
}

static DhTableFormat
guess_table_format (const char *path)
{
  if (g_str_has_suffix (path, ".json"))
    return DH_TABLE_JSON;
  if (g_str_has_suffix (path, ".xml"))
    return DH_TABLE_XML;
  return g_str_has_suffix (path, ".txt") ? DH_TABLE_TEXT : DH_TABLE_CSV;
}

static gboolean
export_table (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path");
  int format = dh_call_get_choice (call, "format", dh_table_format_names, guess_table_format (path));
  g_auto (DhView) view = { 0 };
  g_autoptr (DhTablePage) page = NULL;
  g_autoptr (DhOutput) output = NULL;

  if (!dh_view_init (&view, call, error) ||
      (page = dh_call_query_table (call, &view, (DhPaging){ 0, G_MAXINT64 }, error)) == NULL ||
      (output = open_output (call, &view, path, FALSE, error)) == NULL)
    return FALSE;
  dh_export_table (page, format, output);
  dh_json_string (call->result, "path", path);
  dh_json_int (call->result, "count", (gint64) dh_table_page_get_n_rows (page));
  return dh_output_commit (output, error);
}

const DhMethod dh_methods_export[] = {
  { "session/export", export_session },
  { "table/export", export_table },
  { NULL },
};
