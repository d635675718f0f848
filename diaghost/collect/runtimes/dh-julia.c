/* Julia, through its Profile module and the collector's callback, which diaghost.jl drives. */

#include <signal.h>

#include "diaghost/collect/runtimes/dh-runtime-log.h"
#include "diaghost/model/dh-standard-tables.h"

#define TOOLS (DH_TOOL_CPU | DH_TOOL_WALL | DH_TOOL_ALLOCATIONS | DH_TOOL_GC)
#define DEFAULT_ALLOCATION_RATE 0.01
/* The script compiles, and looks up every address, before it can write. */
#define SAVE_SECONDS 120

typedef struct
{
  DhDriver driver;
  DhRuntimeLog *log;
} Julia;

/* The last three are always unknown: the stock runtime does not count them. */
static const DhColumn gc_counters[] = {
  DH_TEXT_COLUMN ("recollect", "Recollect"),
  DH_NUMBER_COLUMN ("markMs", "Mark", "milliseconds"),
  DH_NUMBER_COLUMN ("sweepMs", "Sweep", "milliseconds"),
  DH_NUMBER_COLUMN ("safepointMs", "To safepoint", "milliseconds"),
  DH_NUMBER_COLUMN ("allocatedBytes", "Allocated since the last", "bytes"),
  DH_NUMBER_COLUMN ("freedObjects", "Objects freed", "count"),
  DH_NUMBER_COLUMN ("liveObjects", "Objects alive", "count"),
  DH_NUMBER_COLUMN ("pagesReset", "Pages reset", "count"),
};

static gboolean
recognize (const DhProgram *program)
{
  return dh_program_is_named (program, "julia");
}

static gpointer
create (DhRecording *recording, GError **error)
{
  Julia *self;

  if (!g_str_equal (dh_recording_get_runtime (recording), "julia") ||
      !(dh_recording_get_tools (recording) & TOOLS))
    return NULL;
  self = g_new0 (Julia, 1);
  dh_driver_init (&self->driver, recording, dh_recording_is_launch (recording) ? TOOLS : 0);
  return self;
}

static void
add_gcs_table (DhBuilder *builder)
{
  DhColumn columns[DH_GC_N_COLUMNS + G_N_ELEMENTS (gc_counters)];
  DhTableSpec spec = dh_gcs_table;

  memcpy (columns, spec.columns, DH_GC_N_COLUMNS * sizeof (DhColumn));
  memcpy (columns + DH_GC_N_COLUMNS, gc_counters, sizeof gc_counters);
  spec.columns = columns;
  spec.n_columns = G_N_ELEMENTS (columns);
  dh_builder_table (builder, &spec);
}

/* Julia has no variable for options, so a script with a "#!" line is given to the julia on PATH. */
static gboolean
run_script_with_julia (DhLaunch *launch, GError **error)
{
  g_autofree char *script = g_steal_pointer (&launch->program);

  dh_launch_insert_arguments (launch, (const char *[]){ script, NULL });
  g_free (launch->argv[0]);
  launch->argv[0] = g_strdup ("julia");
  launch->program = g_find_program_in_path ("julia");
  return launch->program != NULL ||
         dh_fail (error, DH_ERROR_LAUNCH_FAILED, "There is no julia on PATH; record `/path/to/julia %s`.",
                  script);
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  Julia *self = data;
  DhRecording *recording = self->driver.recording;
  gboolean is_exact = dh_recording_get_option_boolean (recording, "exactAllocations", FALSE);
  double rate =
      dh_recording_get_option_number (recording, "allocationRate", is_exact ? 1 : DEFAULT_ALLOCATION_RATE);
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  g_autofree char *script = NULL, *included = NULL, *name = NULL;

  self->log = dh_runtime_log_new (&self->driver);
  if (launch == NULL)
    {
      dh_driver_explain_attach (recording, "Julia");
      return TRUE;
    }
  if (!(rate > 0 && rate <= 1))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "The option allocationRate is a share; give one above 0 and at most 1.");
  name = g_path_get_basename (launch->argv[0]);
  if (!(g_str_has_prefix (name, "julia") && !g_str_has_suffix (name, ".jl")) &&
      !run_script_with_julia (launch, error))
    return FALSE;
  if ((included = dh_driver_install_script (&self->driver, "unwinder.jl", error)) == NULL ||
      (script = dh_driver_install_script (&self->driver, "diaghost.jl", error)) == NULL)
    return FALSE;
  dh_driver_instruct_script (&self->driver, launch);
  dh_launch_set_variable (launch, "DIAGHOST_ALLOCATION_RATE", g_ascii_dtostr (digits, sizeof digits, rate));
  dh_launch_insert_arguments (launch, (const char *[]){ "--load", script, NULL });
  if (self->driver.tools & DH_TOOL_GC)
    add_gcs_table (dh_recording_get_builder (recording));
  return TRUE;
}

static gboolean
exists (gpointer path)
{
  return g_file_test (path, G_FILE_TEST_EXISTS);
}

/* On SIGINT Julia runs its exit handlers, and with them the script's. */
static void
stop (gpointer data)
{
  Julia *self = data;
  g_autofree char *saving = dh_driver_build_path (&self->driver, "saving");

  dh_driver_stop (self);
  if (dh_runtime_log_is_settled (self->log))
    return;
  /* After Ctrl+C it is leaving already, and a second exit would cut the first short. */
  if (!dh_run_until (exists, saving, 1))
    kill (dh_runtime_log_get_first_pid (self->log), SIGINT);
  dh_run_until (dh_runtime_log_is_settled, self->log, SAVE_SECONDS);
}

static void
finish (gpointer data)
{
  Julia *self = data;

  dh_runtime_log_finish (self->log);
  dh_driver_finish (&self->driver);
}

static void
julia_free (gpointer data)
{
  Julia *self = data;

  g_clear_pointer (&self->log, dh_runtime_log_free);
  dh_driver_clear (&self->driver);
  g_free (self);
}

const DhInstrument dh_instrument_julia = {
  .name = "julia",
  .runtime = "julia",
  .recognize = recognize,
  .create = create,
  .prepare = prepare,
  .start = dh_driver_start,
  .stop = stop,
  .finish = finish,
  .free = julia_free,
};
