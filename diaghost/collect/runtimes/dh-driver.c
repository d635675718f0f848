#include "diaghost/collect/runtimes/dh-driver.h"

#include <glib/gstdio.h>

#include "diaghost/model/dh-builder-private.h"
#include "diaghost/model/dh-sample-order.h"

/* After a longer gap, a thread has been where its profiler does not look. */
#define MAX_SAMPLE_GAP_NS 250000000
#define NOTABLE_UNSAMPLED_NS 50e6

static const struct
{
  const char *id, *unit;
  DhTools tool;
} metrics[] = {
  { "cpu", "nanoseconds", DH_TOOL_CPU },
  { "wall", "nanoseconds", DH_TOOL_WALL },
  { "allocatedBytes", "bytes", DH_TOOL_ALLOCATIONS },
  { "allocatedObjects", "count", DH_TOOL_ALLOCATIONS },
  { "liveBytes", "bytes", DH_TOOL_MEMORY },
  { "liveObjects", "count", DH_TOOL_MEMORY },
  { "lockWait", "nanoseconds", DH_TOOL_CONTENTION },
  { "contentions", "count", DH_TOOL_CONTENTION },
  { "blockWait", "nanoseconds", DH_TOOL_CONTENTION },
  { "exceptions", "count", DH_TOOL_EXCEPTIONS },
  { "ioWait", "nanoseconds", DH_TOOL_FILE_IO },
  { "readBytes", "bytes", DH_TOOL_FILE_IO },
  { "writtenBytes", "bytes", DH_TOOL_FILE_IO },
};

/* "python3.12" and "python3.13t" are python; "python-config" is not. */
static gboolean
has_name (const char *path, const char *name)
{
  const char *slash = strrchr (path, '/'), *base = slash != NULL ? slash + 1 : path;
  const char *rest = g_str_has_prefix (base, name) ? base + strlen (name) : NULL;

  return rest != NULL && (rest[0] == '\0' || (g_ascii_isdigit (rest[0]) && strchr (rest, '-') == NULL));
}

gboolean
dh_program_is_named (const DhProgram *program, const char *name)
{
  g_auto (GStrv) words = NULL;
  char line[256] = "";
  FILE *file;

  if (has_name (program->executable, name))
    return TRUE;
  if (program->pid != 0)
    return FALSE;
  /* Version managers install one launcher under many names. */
  if (program->argv[0] != NULL && has_name (program->argv[0], name))
    return TRUE;
  if ((file = g_fopen (program->executable, "re")) == NULL)
    return FALSE;
  if (fgets (line, sizeof line, file) != NULL && g_str_has_prefix (line, "#!"))
    words = g_strsplit_set (line + 2, " \t\r\n", -1);
  fclose (file);
  for (guint i = 0; words != NULL && words[i] != NULL; i++)
    if (has_name (words[i], name))
      return TRUE;
  return FALSE;
}

gboolean
dh_driver_init (DhDriver *self, DhRecording *recording, DhTools tools)
{
  *self = (DhDriver){ recording, tools & dh_recording_get_tools (recording), .stop_ns = G_MAXINT64,
                      .cpu_samples = DH_ARRAY_OF (DhSample), .weighed_until = DH_ARRAY_OF (gint64) };
  dh_recording_serve (recording, tools);
  return self->tools != 0;
}

void
dh_driver_clear (DhDriver *self)
{
  g_clear_pointer (&self->clocks, dh_thread_clocks_free);
  dh_array_clear (&self->cpu_samples);
  dh_array_clear (&self->weighed_until);
}

gboolean
dh_driver_start (gpointer data, GError **error)
{
  DhDriver *self = data;
  DhBuilder *builder = dh_recording_get_builder (self->recording);

  if (self->tools & (DH_TOOL_CPU | DH_TOOL_WALL))
    self->clocks = dh_thread_clocks_new (self->recording);
  /* Made now, so that they are in this order and can be asked for before they have samples. */
  for (guint i = 0; i < G_N_ELEMENTS (metrics); i++)
    if ((self->tools & metrics[i].tool) && (i == 0 || metrics[i - 1].tool != metrics[i].tool))
      dh_ensure_metric (builder, metrics[i].id, metrics[i].unit);
  return TRUE;
}

void
dh_driver_stop (gpointer data)
{
  DhDriver *self = data;

  self->stop_ns = dh_recording_get_elapsed_ns (self->recording);
  if (self->clocks != NULL)
    dh_thread_clocks_stop (self->clocks);
}

void
dh_driver_explain_attach (DhRecording *recording, const char *runtime_title)
{
  dh_builder_diagnose (dh_recording_get_builder (recording), "nativeFramesOnly", NULL,
                       "The profiler of %s cannot join a running program, so its own code has no names here; "
                       "launch the program with diaghost instead.",
                       runtime_title);
}

void
dh_driver_add (DhDriver *self, const char *metric, const DhSample *sample)
{
  DhBuilder *builder = dh_recording_get_builder (self->recording);

  for (guint i = 0; i < G_N_ELEMENTS (metrics); i++)
    if ((self->tools & metrics[i].tool) && g_str_equal (metric, metrics[i].id))
      {
        /* What is alive is told as changes, of which none may be missing. */
        if (metrics[i].tool == DH_TOOL_MEMORY ||
            !dh_recording_was_paused_at (self->recording, sample->time_ns))
          dh_builder_add_sample (builder, dh_ensure_metric (builder, metric, metrics[i].unit), sample);
        self->cpu_ns += metrics[i].tool == DH_TOOL_CPU ? sample->weight : 0;
      }
}

void
dh_driver_take (const char *metric, const char *unit, const DhSample *sample, gpointer data)
{
  DhDriver *self = data;
  gboolean is_cpu = g_str_equal (metric, "cpu");

  /* What follows the stop is the profiler writing its file. */
  if ((is_cpu || g_str_equal (metric, "wall")) && sample->time_ns > self->stop_ns)
    return;
  if (!is_cpu)
    dh_driver_add (self, metric, sample);
  else if (self->tools & DH_TOOL_CPU)
    DH_PUSH (self->cpu_samples, DhSample) = *sample;
}

guint64
dh_driver_get_tid (const DhDriver *self, guint32 thread)
{
  const DhArray *threads = dh_builder_get_part (dh_recording_get_builder (self->recording), DH_PART_THREADS);

  return dh_thread_tid (&DH_ITEM (*threads, DhThread, thread));
}

static double
weigh (DhDriver *self, const DhSample *sample)
{
  guint64 tid = dh_driver_get_tid (self, sample->thread);
  gint64 since_ns = sample->time_ns - dh_to_ns (sample->weight), *previous_ns;
  DhClockPoint first, last;

  dh_array_fill_to (&self->weighed_until, sample->thread + 1);
  previous_ns = &DH_ITEM (self->weighed_until, gint64, sample->thread);
  if (*previous_ns != 0)
    since_ns = MAX (*previous_ns, MIN (since_ns, sample->time_ns - MAX_SAMPLE_GAP_NS));
  *previous_ns = MAX (*previous_ns, sample->time_ns);

  if (!dh_thread_clocks_get_life (self->clocks, tid, &first, &last) || sample->time_ns < first.time_ns ||
      sample->time_ns > last.time_ns)
    return sample->weight;
  return (double) (dh_thread_clocks_cpu_at (self->clocks, tid, sample->time_ns) -
                   dh_thread_clocks_cpu_at (self->clocks, tid, since_ns));
}

void
dh_driver_weigh_cpu (DhDriver *self)
{
  DhSample *samples = self->cpu_samples.data;

  if (self->cpu_samples.len == 0 || self->clocks == NULL)
    return;

  dh_thread_clocks_read (self->clocks);
  dh_sort_samples (samples, self->cpu_samples.len);
  for (gsize i = 0; i < self->cpu_samples.len; i++)
    if ((samples[i].weight = weigh (self, &samples[i])) > 0)
      dh_driver_add (self, "cpu", &samples[i]);
  self->cpu_samples.len = 0;
}

void
dh_driver_finish (DhDriver *self)
{
  double unsampled_ns;

  if (!(self->tools & DH_TOOL_CPU) || self->clocks == NULL)
    return;
  dh_driver_weigh_cpu (self);
  unsampled_ns = (double) dh_thread_clocks_get_total (self->clocks) - self->cpu_ns;
  if (unsampled_ns > MAX (NOTABLE_UNSAMPLED_NS, self->cpu_ns / 20))
    dh_builder_count_loss (
        dh_recording_get_builder (self->recording), "unsampledCpu", dh_to_u32 (unsampled_ns / 1e6),
        "ms of CPU time went where the runtime's profiler does not look, such as start-up and "
        "the runtime's own threads; the option runtime=native shows them");
}

gboolean
dh_driver_import (DhDriver *self, const char *path, const char *suffix, DhLoadFunc load,
                  const DhHandover *handover)
{
  DhBuilder *builder = dh_recording_get_builder (self->recording);
  g_autoptr (GError) error = NULL;

  if (dh_hand_over_file (path, load, builder, handover, &error))
    return TRUE;
  if (g_error_matches (error, DH_ERROR, DH_ERROR_TOO_LARGE))
    {
      g_autofree char *name = g_strdup_printf ("trace-%u.%s", ++self->n_unread_files, suffix);

      dh_driver_keep_file (self, path, name);
      dh_builder_diagnose (
          builder, "unreadProfile", name,
          "Samples are missing here, but kept in the session's %s, which opens by itself: %s", name,
          error->message);
    }
  else
    dh_builder_diagnose (builder, "lostProfile", NULL, "What the runtime's profiler wrote cannot be read: %s",
                         error->message);
  return FALSE;
}

void
dh_driver_keep_file (DhDriver *self, const char *path, const char *name)
{
  g_autoptr (GFile) from = g_file_new_for_path (path);
  g_autoptr (GFile) to = g_file_new_build_filename (dh_recording_get_folder (self->recording), name, NULL);
  g_autoptr (GError) error = NULL;

  if (!g_file_move (from, to, G_FILE_COPY_OVERWRITE, NULL, NULL, NULL, &error))
    dh_builder_diagnose (dh_recording_get_builder (self->recording), "lostRawTrace", NULL,
                         "The raw trace was not kept: %s", error->message);
}

char *
dh_driver_build_path (const DhDriver *self, const char *name)
{
  return g_build_filename (dh_recording_get_scratch_dir (self->recording), name, NULL);
}

gboolean
dh_driver_write_file (DhDriver *self, const char *name, const char *text, GError **error)
{
  g_autofree char *path = dh_driver_build_path (self, name);

  return g_file_set_contents_full (path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

void
dh_driver_instruct_script (DhDriver *self, DhLaunch *launch)
{
  g_autofree char *tools = dh_tools_to_string (self->tools);
  g_autofree char *frequency = g_strdup_printf ("%u", dh_recording_get_frequency_hz (self->recording));
  g_autofree char *recorder = g_strdup_printf ("%d", getpid ());

  dh_launch_set_variable (launch, "DIAGHOST_SCRATCH", dh_recording_get_scratch_dir (self->recording));
  dh_launch_set_variable (launch, "DIAGHOST_TOOLS", tools);
  dh_launch_set_variable (launch, "DIAGHOST_FREQUENCY_HZ", frequency);
  dh_launch_set_variable (launch, "DIAGHOST_RECORDER", recorder);
}

char *
dh_driver_install_script (DhDriver *self, const char *name, GError **error)
{
  g_autofree char *resource = g_strconcat (DH_SCRIPT_RESOURCES, name, NULL);
  g_autoptr (GBytes) script = g_resources_lookup_data (resource, 0, NULL);

  return dh_driver_write_file (self, name, g_bytes_get_data (script, NULL), error)
             ? dh_driver_build_path (self, name)
             : NULL;
}

static int
compare_paths (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

GPtrArray *
dh_list_matching_files (const char *folder, const char *pattern)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    if (g_pattern_match_simple (pattern, name))
      g_ptr_array_add (paths, g_build_filename (folder, name, NULL));
  g_ptr_array_sort (paths, compare_paths);
  return paths;
}
