/* Opens the input as a trace of any format and, if it opens, exports it and opens the export.
 * `seed-formats.py import FOLDER` writes its seeds. */

#include <sys/mman.h>
#include <unistd.h>

#include "diaghost/export/dh-export-table.h"
#include "diaghost/export/dh-export.h"
#include "diaghost/import/dh-format.h"
#include "diaghost/session/dh-session.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static DhProfile *
open_trace (const char *path, GError **error)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (DhSourceMap) no_sources = dh_source_map_new (NULL, NULL);
  g_autoptr (DhSession) session = NULL;

  if (!dh_import_file (path, builder, NULL, NULL, error))
    return NULL;
  session = dh_session_new_for_builder (path, g_steal_pointer (&builder), no_sources);
  return dh_session_ref_profile (session, error);
}

/* Standard output is the one file that an export writes in place. */
static void
export_and_open (DhProfile *profile, DhTable *metric, guint choice)
{
  static const DhExportFunc formats[] = { dh_export_speedscope, dh_export_chromium, dh_export_pprof,
                                          dh_export_folded };
  DhExportFunc write = formats[choice % G_N_ELEMENTS (formats)];
  DhFilter filter = { .metric = metric, .end_ns = G_MAXINT64, .just_my_code = choice % 3 == 0 };
  g_autoptr (DhOutput) output = dh_output_open ("/dev/stdout", FALSE, NULL, NULL);
  g_autoptr (DhProfile) again = NULL;
  g_autoptr (GError) error = NULL;

  g_assert_no_errno (ftruncate (STDOUT_FILENO, 0));
  if (!write (&(DhExport){ profile, &filter, "fuzz" }, output, NULL) || !dh_output_commit (output, NULL) ||
      lseek (STDOUT_FILENO, 0, SEEK_END) == 0)
    return;
  again = open_trace ("/dev/stdout", &error);
  /* Names alone can make folded stacks look like a log. */
  if (write != dh_export_folded)
    g_assert_no_error (error);
}

static void
export_table (DhProfile *profile, DhTable *table, guint choice)
{
  DhTableQuery query = { .filter = &(DhFilter){ .end_ns = G_MAXINT64 }, .limit = 100 };
  g_autoptr (DhTablePage) page = dh_table_query (profile, table, &query, NULL, NULL);
  g_autoptr (DhOutput) output = dh_output_open ("/dev/null", FALSE, NULL, NULL);

  if (page != NULL)
    dh_export_table (page, choice % (DH_TABLE_TEXT + 1), output);
}

static DhTable *
choose_table (DhProfile *profile, DhRole role, guint choice)
{
  GPtrArray *tables = profile->tables[role];

  return tables->len > 0 ? tables->pdata[choice % tables->len] : NULL;
}

/* An input's size chooses what is exported, since any of its bytes may matter to its format. */
int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  int input = memfd_create ("input", MFD_CLOEXEC), output = memfd_create ("output", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", input);
  g_autoptr (DhProfile) profile = NULL;
  DhTable *table;

  g_assert_no_errno (dup2 (output, STDOUT_FILENO));
  g_assert_cmpint (write (input, data, size), ==, size);
  profile = open_trace (path, NULL);
  if (profile != NULL && (table = choose_table (profile, DH_ROLE_METRIC, size / 4)) != NULL)
    export_and_open (profile, table, size);
  if (profile != NULL && (table = choose_table (profile, DH_ROLE_TABLE, size / 4)) != NULL)
    export_table (profile, table, size);
  close (input);
  close (output);
  return 0;
}
