#include "diaghost/import/dh-importing.h"

extern const DhFormat dh_format_nettrace;
extern const DhFormat dh_format_netperf;
extern const DhFormat dh_format_gcdump;
extern const DhFormat dh_format_dump;
extern const DhFormat dh_format_perf_data;
extern const DhFormat dh_format_jfr;
extern const DhFormat dh_format_speedscope;
extern const DhFormat dh_format_firefox;
extern const DhFormat dh_format_cpuprofile;
extern const DhFormat dh_format_chromium;
extern const DhFormat dh_format_pprof;
extern const DhFormat dh_format_perf_script;
extern const DhFormat dh_format_folded;

/* Formats with a signature come first, and the loosest last. */
static const DhFormat *const formats[] = {
  &dh_format_nettrace,   &dh_format_netperf,  &dh_format_gcdump,     &dh_format_dump,
  &dh_format_perf_data,  &dh_format_jfr,      &dh_format_speedscope, &dh_format_firefox,
  &dh_format_cpuprofile, &dh_format_chromium, &dh_format_pprof,      &dh_format_perf_script,
  &dh_format_folded,
};

static const DhFormat *
recognise (DhInput *input, const char *path, GError **error)
{
  g_autoptr (GString) titles = g_string_new ("a diaghost session folder");
  DhReader head;

  if (!dh_input_read (input, MIN (dh_input_get_size (input), DH_SNIFF_SIZE), &head, error))
    return NULL;
  dh_input_seek (input, 0);
  for (gsize i = 0; i < G_N_ELEMENTS (formats); i++)
    {
      if (head.len > 0 && formats[i]->sniff (head.data, head.len))
        return formats[i];
      g_string_append_printf (titles, ", %s", formats[i]->title);
    }
  dh_fail (error, DH_ERROR_BAD_FILE, "%s is %s; diaghost opens %s", path,
           head.len > 0 ? "in no known format" : "empty", titles->str);
  return NULL;
}

static DhInput *
open_input (const char *path, const DhProgress *progress, GError **error)
{
  dh_wait_until_freed ();
  return dh_input_open (path, progress, error);
}

gboolean
dh_import_file (const char *path, DhBuilder *builder, GPtrArray *dependencies, const DhProgress *progress,
                GError **error)
{
  g_autoptr (GPtrArray) unused = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (DhInput) input = open_input (path, progress, error);
  const DhFormat *format = input != NULL ? recognise (input, path, error) : NULL;
  DhImport import = { path, input, builder, progress, dependencies != NULL ? dependencies : unused };
  g_autoptr (GError) failure = NULL;
  gboolean ok;

  if (format == NULL)
    return FALSE;
  dh_builder_set_format (builder, format->name);
  if (dh_input_was_cut (input))
    dh_builder_diagnose (builder, "truncated", "compression",
                         "The compressed file breaks off: its end is lost");
  ok = format->load (&import, &failure);
  /* Such a change is also the cause of any damage that was found. */
  if (dh_input_check_unchanged (input, error))
    {
      if (ok)
        return TRUE;
      g_propagate_error (error, g_steal_pointer (&failure));
    }
  g_prefix_error (error, "Cannot open %s as %s: ", path, format->title);
  return FALSE;
}
