/* Node, through V8's profiler. diaghost.cjs runs it in every thread of every Node process that the program
 * starts. */

#include <glib/gstdio.h>

#include "diaghost/collect/linux/dh-lasting-file.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/collect/runtimes/dh-driver.h"

#define SAVE_SECONDS 20

static gboolean
recognize (const DhProgram *program)
{
  return dh_program_is_named (program, "node") || dh_program_is_named (program, "nodejs");
}

static gpointer
create (DhRecording *recording, GError **error)
{
  DhDriver *self;

  if (!g_str_equal (dh_recording_get_runtime (recording), "node") ||
      !(dh_recording_get_tools (recording) & (DH_TOOL_CPU | DH_TOOL_WALL)))
    return NULL;
  self = g_new (DhDriver, 1);
  dh_driver_init (self, recording, dh_recording_is_launch (recording) ? DH_TOOL_CPU | DH_TOOL_WALL : 0);
  return self;
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  DhDriver *self = data;
  g_autofree char *script = NULL, *option = NULL;

  if (launch == NULL)
    {
      dh_driver_explain_attach (self->recording, "Node");
      return TRUE;
    }
  if ((script = dh_lasting_file_install (DH_SCRIPT_RESOURCES "diaghost.cjs", "diaghost", ".cjs", error)) ==
      NULL)
    return FALSE;
  dh_driver_instruct_script (self, launch);
  option = g_strdup_printf ("--require \"%s\"", script);
  dh_launch_prepend_variable (launch, "NODE_OPTIONS", option, " ");
  return TRUE;
}

/* A thread has "<pid>-<tid>.running" until it has saved its last "<pid>-<tid>-<number>.slice". The program's
 * main thread also leaves its whole profile, as "<pid>-<tid>.cpuprofile". */
static GPtrArray *
list_files (const DhDriver *self, const char *pattern)
{
  return dh_list_matching_files (dh_recording_get_scratch_dir (self->recording), pattern);
}

static DhHandover
read_ids (const char *path)
{
  DhHandover handover = { 0 };
  char *dash;

  handover.pid = g_ascii_strtoull (strrchr (path, '/') + 1, &dash, 10);
  handover.tid = *dash == '-' ? g_ascii_strtoull (dash + 1, NULL, 10) : 0;
  return handover;
}

static gboolean
has_saved (gpointer data)
{
  g_autoptr (GPtrArray) running = list_files (data, "*.running");

  for (guint i = 0; i < running->len; i++)
    if (dh_proc_is_running ((int) read_ids (running->pdata[i]).tid))
      return FALSE;
  return TRUE;
}

static void
stop (gpointer self)
{
  dh_driver_stop (self);
  if (dh_driver_write_file (self, "stop", "", NULL))
    dh_run_until (has_saved, self, SAVE_SECONDS);
}

static void
take (const char *metric, const char *unit, const DhSample *sample, gpointer self)
{
  dh_driver_take (g_str_equal (metric, "busy") ? "cpu" : metric, unit, sample, self);
}

static void
tick (gpointer data)
{
  DhDriver *self = data;
  DhBuilder *builder = dh_recording_get_builder (self->recording);
  g_autoptr (GPtrArray) slices = list_files (self, "*.slice");

  for (guint i = 0; i < slices->len; i++)
    {
      DhHandover handover = read_ids (slices->pdata[i]);

      handover.origin_ns = dh_recording_get_origin_ns (self->recording);
      handover.take = take;
      handover.data = self;
      dh_builder_name_thread (builder, dh_builder_thread (builder, handover.pid, handover.tid),
                              handover.tid == handover.pid ? "main" : "worker", "node");
      dh_driver_import (self, slices->pdata[i], "cpuprofile", dh_cpuprofile_load, &handover);
      g_unlink (slices->pdata[i]);
    }
  dh_driver_weigh_cpu (self);
}

static void
finish (gpointer data)
{
  DhDriver *self = data;
  g_autoptr (GPtrArray) whole = list_files (self, "*.cpuprofile"),
                        unfinished = list_files (self, "*.running");

  tick (self);
  if (whole->len > 0)
    dh_driver_keep_file (self, whole->pdata[0], "trace.cpuprofile");
  dh_builder_count_loss (dh_recording_get_builder (self->recording), "lostProfile", unfinished->len,
                         "threads were killed or stayed blocked, so the end of their profile is missing");
  dh_driver_finish (self);
}

static void
node_free (gpointer self)
{
  dh_driver_clear (self);
  g_free (self);
}

const DhInstrument dh_instrument_node = {
  .name = "node",
  .runtime = "node",
  .recognize = recognize,
  .create = create,
  .prepare = prepare,
  .start = dh_driver_start,
  .tick = tick,
  .stop = stop,
  .finish = finish,
  .free = node_free,
};
