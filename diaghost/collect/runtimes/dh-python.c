/* Python. py-spy samples it from outside, and sitecustomize.py reports the rest from inside. */

#include <signal.h>

#include "diaghost/collect/linux/dh-helper.h"
#include "diaghost/collect/runtimes/dh-runtime-log.h"

#define SPY_TOOLS (DH_TOOL_CPU | DH_TOOL_WALL)
#define SCRIPT_TOOLS (DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY | DH_TOOL_CONTENTION | DH_TOOL_EXCEPTIONS)

/* py-spy reads each frame with system calls, and falls behind at higher rates. */
#define MAX_RATE_HZ 500
#define SAVE_SECONDS 30
/* With -I, -E or -S the script is not loaded, and never says that the interpreter is up. */
#define SCRIPT_PATIENCE_NS 1000000000

/* One py-spy sees either the running threads or all of them. */
typedef struct
{
  const char *metric;
  DhTools tool;
  DhHelper helper;
  DhArray samples; /* DhSample */
} Spy;

typedef struct
{
  DhDriver driver;
  char *py_spy, *script;
  DhRuntimeLog *log;
  Spy spies[2];
  guint timer;
  gboolean are_started;
  gint64 sampling_ns; /* since when */
} Python;

static gboolean
recognize (const DhProgram *program)
{
  return dh_program_is_named (program, "python");
}

static char *
find_py_spy (DhRecording *recording)
{
  const DhProgram *program = dh_recording_get_program (recording);
  const char *chosen = dh_recording_get_option (recording, "pySpy");
  /* A virtual environment's interpreter is a link, so its folder is only in the command line. */
  g_autofree char *folder = g_path_get_dirname (
      program->argv[0] != NULL && g_path_is_absolute (program->argv[0]) ? program->argv[0]
                                                                        : program->executable);
  g_autofree char *beside = g_build_filename (folder, "py-spy", NULL);

  if (chosen != NULL)
    return g_find_program_in_path (chosen);
  /* What lies beside a program that someone else started is not ours to run. */
  return g_find_program_in_path ("py-spy")
             ?: dh_recording_is_launch (recording) ? g_find_program_in_path (beside)
                                                   : NULL;
}

static gpointer
create (DhRecording *recording, GError **error)
{
  g_autofree Python *self = g_new0 (Python, 1);
  DhTools from_inside = dh_recording_get_tools (recording) & SCRIPT_TOOLS;

  if (!g_str_equal (dh_recording_get_runtime (recording), "python") ||
      !dh_driver_init (&self->driver, recording, SPY_TOOLS | SCRIPT_TOOLS))
    return NULL;
  if (from_inside != 0 && !dh_recording_is_launch (recording))
    {
      g_autofree char *names = dh_tools_to_string (from_inside);

      dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL,
               "A running Python program cannot be asked for %s; launch it with diaghost.", names);
      return NULL;
    }
  if ((self->driver.tools & SPY_TOOLS) && (self->py_spy = find_py_spy (recording)) == NULL)
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL,
               "The tools cpu and wall need py-spy for Python; install it with `pip install py-spy`, or "
               "sample the "
               "interpreter itself with the option runtime=native.");
      return NULL;
    }
  self->spies[0] = (Spy){ "cpu", DH_TOOL_CPU, .samples = DH_ARRAY_OF (DhSample) };
  self->spies[1] = (Spy){ "wall", DH_TOOL_WALL, .samples = DH_ARRAY_OF (DhSample) };
  return g_steal_pointer (&self);
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  Python *self = data;

  self->log = dh_runtime_log_new (&self->driver);
  if (launch == NULL)
    return TRUE;
  self->script = dh_driver_install_script (&self->driver, "sitecustomize.py", error);
  dh_driver_instruct_script (&self->driver, launch);
  dh_launch_prepend_variable (launch, "PYTHONPATH", dh_recording_get_scratch_dir (self->driver.recording),
                              ":");
  return self->script != NULL;
}

static gboolean
start_spies (Python *self, int pid, GError **error)
{
  g_autofree char *target = g_strdup_printf ("--pid=%d", pid);
  g_autofree char *rate = g_strdup_printf (
      "--rate=%u", MIN (dh_recording_get_frequency_hz (self->driver.recording), MAX_RATE_HZ));

  self->are_started = TRUE;
  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    {
      g_autofree char *path = dh_driver_build_path (&self->driver, spy->metric);
      const char *argv[] = { self->py_spy,
                             "record",
                             target,
                             rate,
                             "--format=speedscope",
                             "--output",
                             path,
                             "--nonblocking",
                             "--subprocesses",
                             "--full-filenames",
                             spy->tool == DH_TOOL_WALL ? "--idle" : NULL,
                             NULL };

      if ((self->driver.tools & spy->tool) &&
          !dh_helper_start (&spy->helper, self->driver.recording, argv, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
are_spies_ready (gpointer data)
{
  Python *self = data;

  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    {
      g_autofree char *output = dh_helper_dup_output (&spy->helper);

      if (!dh_helper_has_ended (&spy->helper) && strstr (output, "Sampling process") == NULL)
        return FALSE;
    }
  self->sampling_ns = dh_recording_get_elapsed_ns (self->driver.recording);
  return TRUE;
}

static gboolean
fail_spy (const char *output, GError **error)
{
  g_autofree char *reason =
      g_strstrip (g_strdelimit (g_utf8_make_valid (output, MIN (strlen (output), 300)), "\n\t", ' '));

  return dh_fail (
      error, DH_ERROR_FAILED,
      "py-spy could not sample the program (%s); it needs the right to trace it, and a Python that it knows.",
      reason);
}

/* The script holds the program until py-spy is sampling. */
static gboolean
on_launch_timer (gpointer data)
{
  Python *self = data;
  DhRecording *recording = self->driver.recording;
  g_autoptr (GError) error = NULL;
  int pid;

  dh_runtime_log_read (self->log);
  pid = dh_runtime_log_get_first_pid (self->log);
  if (pid == 0 && dh_recording_get_elapsed_ns (recording) > SCRIPT_PATIENCE_NS)
    pid = dh_recording_get_pid (recording);
  if (!self->are_started && pid != 0 && !start_spies (self, pid, &error))
    dh_recording_request_stop (recording, error);
  if (!self->are_started || !are_spies_ready (self))
    return G_SOURCE_CONTINUE;
  dh_driver_write_file (&self->driver, "go", "", NULL);
  self->timer = 0;
  return G_SOURCE_REMOVE;
}

static gboolean
start (gpointer data, GError **error)
{
  Python *self = data;
  DhRecording *recording = self->driver.recording;

  dh_driver_start (self, error);
  if (dh_recording_is_launch (recording))
    {
      self->timer = self->py_spy != NULL ? g_timeout_add (10, on_launch_timer, self) : 0;
      return TRUE;
    }
  if (!start_spies (self, dh_recording_get_pid (recording), error))
    return FALSE;
  dh_run_until (are_spies_ready, self, SAVE_SECONDS);
  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    if (spy->helper.process != NULL && dh_helper_has_ended (&spy->helper))
      {
        g_autofree char *output = dh_helper_finish (&spy->helper, 0);

        return fail_spy (output, error);
      }
  return TRUE;
}

static void
tick (gpointer data)
{
  dh_runtime_log_read (((Python *) data)->log);
}

static void
stop (gpointer data)
{
  Python *self = data;

  dh_driver_stop (self);
  g_clear_handle_id (&self->timer, g_source_remove);
  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    if (spy->helper.process != NULL)
      g_subprocess_send_signal (spy->helper.process, SIGINT);
  if (dh_driver_write_file (&self->driver, "stop", "", NULL))
    dh_run_until (dh_runtime_log_is_settled, self->log, SAVE_SECONDS);
}

static void
collect (const char *metric, const char *unit, const DhSample *sample, gpointer data)
{
  DH_PUSH (((Spy *) data)->samples, DhSample) = *sample;
}

/* Whether a stack is the script starting up or ending, rather than one of its hooks that the program called.
 * The script's outermost frame tells. */
static gboolean
is_own_work (const Python *self, const DhProfile *profile, guint32 stack)
{
  const char *outermost = "";

  for (; stack != 0; stack = profile->stacks[stack].parent)
    {
      guint n_places;
      const DhPlace *place = dh_profile_places (profile, profile->stacks[stack].key, &n_places);

      if (n_places > 0 &&
          g_strcmp0 (dh_profile_text (profile, profile->files[place->file].path), self->script) == 0)
        outermost = dh_profile_function_name (profile, place->function);
    }
  return g_str_equal (outermost, "<module>") || g_str_equal (outermost, "end");
}

/* py-spy keeps a thread's samples in order, but not their times. So they share the thread's life evenly, or
 * for `cpu` its CPU time, which also tells when each was taken. */
static void
add_thread (Python *self, const Spy *spy, DhProfile *profile, const DhSample *samples, gsize n_samples)
{
  const DhThreadClocks *clocks = self->driver.clocks;
  guint64 tid = dh_driver_get_tid (&self->driver, samples[0].thread);
  DhClockPoint first, last;
  gboolean is_known = dh_thread_clocks_get_life (clocks, tid, &first, &last) &&
                      last.time_ns > MAX (first.time_ns, self->sampling_ns);
  gint64 from_ns = is_known ? MAX (first.time_ns, self->sampling_ns) : self->sampling_ns;
  gint64 from_cpu_ns = is_known ? dh_thread_clocks_cpu_at (clocks, tid, from_ns) : 0;

  for (gsize i = 0; i < n_samples && !dh_runtime_log_is_own_thread (self->log, tid); i++)
    {
      DhSample sample = samples[i];

      if (!is_known)
        sample.time_ns += from_ns;
      else if (spy->tool == DH_TOOL_WALL)
        {
          sample.weight = (double) (last.time_ns - from_ns) / (double) n_samples;
          sample.time_ns = from_ns + dh_to_ns (sample.weight * (double) i);
        }
      else
        {
          sample.weight = (double) (last.cpu_ns - from_cpu_ns) / (double) n_samples;
          sample.time_ns = dh_thread_clocks_time_at (
              clocks, tid, from_cpu_ns + dh_to_ns (sample.weight * ((double) i + 0.5)));
        }
      if (!is_own_work (self, profile, sample.stack))
        dh_driver_add (&self->driver, spy->metric, &sample);
    }
}

static void
finish_spy (Python *self, Spy *spy)
{
  DhBuilder *builder = dh_recording_get_builder (self->driver.recording);
  g_autofree char *output = dh_helper_finish (&spy->helper, SAVE_SECONDS);
  g_autofree char *path = dh_driver_build_path (&self->driver, spy->metric);
  DhHandover handover = { .pid = dh_recording_get_pid (self->driver.recording),
                          .take = collect,
                          .data = spy };
  const char *errors = g_strrstr (output, "Errors: ");
  g_autoptr (GError) error = NULL;
  g_autoptr (DhProfile) profile = NULL;
  const DhSample *samples;

  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    {
      fail_spy (output, &error);
      dh_builder_diagnose (builder, "lostProfile", "py-spy", "%s", error->message);
      return;
    }
  dh_driver_import (&self->driver, path, "speedscope", dh_speedscope_load, &handover);
  dh_builder_count_loss (builder, "lostSamples",
                         errors != NULL ? g_ascii_strtoull (errors + strlen ("Errors: "), NULL, 10) : 0,
                         "samples were dropped because the stack changed while py-spy read it");
  profile = dh_builder_snapshot (builder);
  samples = spy->samples.data;
  for (gsize first = 0, end = 0; first < spy->samples.len; first = end)
    {
      while (end < spy->samples.len && samples[end].thread == samples[first].thread)
        end++;
      add_thread (self, spy, profile, samples + first, end - first);
    }
}

static void
finish (gpointer data)
{
  Python *self = data;

  dh_runtime_log_finish (self->log);
  if ((self->driver.tools & SCRIPT_TOOLS) && dh_runtime_log_get_first_pid (self->log) == 0)
    dh_builder_diagnose (dh_recording_get_builder (self->driver.recording), "lostProfile", "script",
                         "Python did not load diaghost's hooks; run it without -I, -E and -S.");
  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    if (spy->helper.process != NULL)
      finish_spy (self, spy);
  dh_driver_finish (&self->driver);
}

static void
python_free (gpointer data)
{
  Python *self = data;

  for (Spy *spy = self->spies; spy < self->spies + G_N_ELEMENTS (self->spies); spy++)
    {
      g_free (dh_helper_finish (&spy->helper, 0));
      dh_array_clear (&spy->samples);
    }
  g_clear_handle_id (&self->timer, g_source_remove);
  g_clear_pointer (&self->log, dh_runtime_log_free);
  dh_driver_clear (&self->driver);
  g_free (self->py_spy);
  g_free (self->script);
  g_free (self);
}

const DhInstrument dh_instrument_python = {
  .name = "python",
  .runtime = "python",
  .recognize = recognize,
  .create = create,
  .prepare = prepare,
  .start = start,
  .tick = tick,
  .stop = stop,
  .finish = finish,
  .free = python_free,
};
