/* Java, through the JDK's Flight Recorder: by options at launch, and through jcmd when attaching. */

#include <glib/gstdio.h>
#include <signal.h>

#include "diaghost/collect/linux/dh-helper.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/collect/runtimes/dh-driver.h"

#define TOOLS                                                                                                \
  (DH_TOOL_CPU | DH_TOOL_WALL | DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY | DH_TOOL_CONTENTION |                  \
   DH_TOOL_EXCEPTIONS | DH_TOOL_FILE_IO | DH_TOOL_GC)

/* The first version that can start a recording without printing. */
#define QUIET_JAVA 17
#define JCMD_SECONDS 60

typedef struct
{
  DhDriver driver;
  char *home;            /* the JDK's folder */
  gboolean is_recording; /* by jcmd */
  char *first_chunk;     /* of an attached JVM: the file that it began to write for us, or NULL */
} Java;

/* Only what a tool needs is switched on, so the environment and system properties stay out of the file. */
static const struct
{
  DhTools tools;
  const char *events;
  const char *setting, *value; /* a NULL value is the sampling period */
} choices[] = {
  { TOOLS, "ActiveSetting DataLoss" },
  { DH_TOOL_CPU | DH_TOOL_WALL, "ExecutionSample", "period" },
  { DH_TOOL_WALL, "NativeMethodSample", "period", "10 ms" },
  { DH_TOOL_WALL, "ThreadSleep JavaMonitorWait", "threshold", "1 ms" },
  { DH_TOOL_WALL | DH_TOOL_CONTENTION, "JavaMonitorEnter ThreadPark", "threshold", "100 us" },
  { DH_TOOL_ALLOCATIONS, "ObjectAllocationInNewTLAB ObjectAllocationOutsideTLAB" },
  { DH_TOOL_MEMORY, "OldObjectSample", "cutoff", "0 ns" },
  { DH_TOOL_EXCEPTIONS, "JavaExceptionThrow" },
  { DH_TOOL_FILE_IO, "FileRead FileWrite FileForce SocketRead SocketWrite", "threshold", "0 ms" },
  { DH_TOOL_GC, "GarbageCollection GCHeapSummary AllocationRequiringGC SystemGC", "threshold", "0 ms" },
};

static gboolean
recognize (const DhProgram *program)
{
  return dh_program_is_named (program, "java");
}

static gpointer
create (DhRecording *recording, GError **error)
{
  g_autofree Java *self = g_new0 (Java, 1);
  g_autofree char *bin = NULL;

  if (!g_str_equal (dh_recording_get_runtime (recording), "java") ||
      !dh_driver_init (&self->driver, recording, TOOLS))
    return NULL;
  bin = g_path_get_dirname (dh_recording_get_program (recording)->executable);
  self->home = g_path_get_dirname (bin);
  return g_steal_pointer (&self);
}

static gboolean
write_settings (Java *self, GError **error)
{
  g_autoptr (GString) xml =
      g_string_new ("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration version=\"2.0\">\n");
  g_autofree char *period =
      g_strdup_printf ("%u ms", MAX (1000 / dh_recording_get_frequency_hz (self->driver.recording), 1));

  for (guint i = 0; i < G_N_ELEMENTS (choices); i++)
    {
      g_auto (GStrv) events =
          g_strsplit (choices[i].tools & self->driver.tools ? choices[i].events : "", " ", -1);

      for (char **event = events; *event != NULL; event++)
        {
          g_string_append_printf (xml,
                                  "<event name=\"jdk.%s\"><setting name=\"enabled\">true</setting>"
                                  "<setting name=\"stackTrace\">%s</setting>",
                                  *event, i > 0 ? "true" : "false");
          if (choices[i].setting != NULL)
            g_string_append_printf (xml, "<setting name=\"%s\">%s</setting>", choices[i].setting,
                                    choices[i].value ?: period);
          g_string_append (xml, "</event>\n");
        }
    }
  return dh_driver_write_file (&self->driver, "diaghost.jfc",
                               g_string_append (xml, "</configuration>\n")->str, error);
}

/* 0 if unknown. */
static guint64
read_version (const Java *self)
{
  g_autofree char *path = g_build_filename (self->home, "release", NULL), *text = NULL;
  const char *version =
      g_file_get_contents (path, &text, NULL, NULL) ? strstr (text, "JAVA_VERSION=\"") : NULL;

  return version != NULL ? g_ascii_strtoull (strchr (version, '"') + 1, NULL, 10) : 0;
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  Java *self = data;
  const char *scratch = dh_recording_get_scratch_dir (self->driver.recording);
  g_autofree char *start =
      g_strdup_printf ("-XX:StartFlightRecording=settings=%s/diaghost.jfc,filename=%s/trace.jfr,"
                       "dumponexit=true,maxsize=0",
                       scratch, scratch);
  g_autofree char *store =
      g_strdup_printf ("-XX:FlightRecorderOptions=stackdepth=2048,repository=%s/chunks", scratch);
  /* Without DebugNonSafepoints, compiled code has lines only at its safepoints. */
  const char *options[] = { start,
                            store,
                            "-XX:+UnlockDiagnosticVMOptions",
                            "-XX:+DebugNonSafepoints",
                            read_version (self) >= QUIET_JAVA ? "-Xlog:jfr+startup=off" : NULL,
                            NULL };
  g_autofree char *joined = g_strjoinv (" ", (char **) options);

  if (launch != NULL && recognize (dh_recording_get_program (self->driver.recording)))
    dh_launch_insert_arguments (launch, options);
  else if (launch != NULL)
    dh_launch_prepend_variable (launch, "JAVA_TOOL_OPTIONS", joined, " ");
  return write_settings (self, error);
}

/* jcmd exits with 0 even when the JVM refuses, so `success` is what the answer must say. */
static gboolean
run_jcmd (Java *self, const char *command, const char *success, GError **error)
{
  g_autofree char *beside = g_build_filename (self->home, "bin", "jcmd", NULL);
  g_autofree char *jcmd = g_find_program_in_path (beside) ?: g_find_program_in_path ("jcmd");
  g_autofree char *pid = g_strdup_printf ("%d", dh_recording_get_pid (self->driver.recording)),
                  *answer = NULL;
  DhHelper helper = { 0 };

  if (jcmd == NULL)
    return dh_fail (error, DH_ERROR_NOT_FOUND,
                    "Attaching to Java needs jcmd; install a JDK, or launch the program with diaghost.");
  if (!dh_helper_start (&helper, self->driver.recording, (const char *[]){ jcmd, pid, command, NULL }, error))
    return FALSE;
  answer = dh_helper_finish (&helper, JCMD_SECONDS);
  if (strstr (answer, success) != NULL)
    return TRUE;
  return dh_fail (error, DH_ERROR_FAILED,
                  "The JVM refused (%.200s); attach as its own user, or launch it with diaghost.",
                  g_strstrip (g_strdelimit (answer, "\n\t", ' ')));
}

/* jcmd calls a JVM with SIGQUIT, which kills one that has no handler yet, or was started with -Xrs. */
static gboolean
hears_jcmd (gpointer data)
{
  g_autofree char *status = dh_proc_read (dh_recording_get_pid (data), "status");
  const char *caught = status != NULL ? strstr (status, "SigCgt:") : NULL;

  return caught != NULL && (g_ascii_strtoull (caught + strlen ("SigCgt:"), NULL, 16) >> (SIGQUIT - 1) & 1);
}

/* The JVM names a chunk by its time, as 2030_05_17_14_30_00.jfr. */
static char *
find_open_chunk (int pid)
{
  g_autofree char *link = dh_proc_find_open_file (pid, "*/????_??_??_*.jfr");

  return link != NULL ? g_file_read_link (link, NULL) : NULL;
}

static gboolean
start (gpointer data, GError **error)
{
  Java *self = data;
  DhRecording *recording = self->driver.recording;
  const char *scratch = dh_recording_get_scratch_dir (recording);
  g_autofree char *command =
      g_strdup_printf ("JFR.start name=diaghost-%d settings=%s/diaghost.jfc filename=%s/trace.jfr maxsize=1G",
                       getpid (), scratch, scratch);

  if (!dh_recording_is_launch (recording))
    {
      if (!dh_run_until (hears_jcmd, recording, 5))
        return dh_fail (
            error, DH_ERROR_UNSUPPORTED,
            "This JVM does not accept attaching; start it without -Xrs, or launch it with diaghost.");
      if (!run_jcmd (self, command, "Started recording", error))
        return FALSE;
      self->is_recording = TRUE;
      self->first_chunk = find_open_chunk (dh_recording_get_pid (recording));
    }
  return dh_driver_start (self, error);
}

/* A launched JVM writes its recording as it ends. */
static void
stop (gpointer data)
{
  Java *self = data;
  g_autofree char *command = g_strdup_printf ("JFR.stop name=diaghost-%d", getpid ());
  g_autoptr (GError) error = NULL;

  dh_driver_stop (self);
  if (self->is_recording && dh_recording_is_program_alive (self->driver.recording) &&
      !run_jcmd (self, command, "Stopped recording", &error))
    dh_builder_diagnose (dh_recording_get_builder (self->driver.recording), "jfrStillRunning", NULL, "%s",
                         error->message);
  self->is_recording = FALSE;
}

/* NULL if it is unknown. */
static char *
find_repository (Java *self)
{
  g_autofree char *ours = dh_driver_build_path (&self->driver, "chunks");
  g_autoptr (GPtrArray) folders = dh_list_matching_files (ours, "*");

  if (self->first_chunk != NULL)
    return g_path_get_dirname (self->first_chunk);
  return folders->len > 0 ? g_strdup (folders->pdata[0]) : NULL;
}

/* A JVM that is killed leaves the chunks that it has flushed, which make a file when joined. */
static void
join_chunks (Java *self, const char *path)
{
  g_autofree char *repository = find_repository (self);
  g_autoptr (GPtrArray) chunks = repository != NULL ? dh_list_matching_files (repository, "*.jfr") : NULL;
  g_autoptr (GFile) file = g_file_new_for_path (path);

  for (guint i = 0; chunks != NULL && i < chunks->len; i++)
    {
      g_autoptr (GFile) chunk = g_file_new_for_path (chunks->pdata[i]);
      g_autoptr (GFileInputStream) from = g_file_read (chunk, NULL, NULL);
      g_autoptr (GFileOutputStream) to = g_file_append_to (file, G_FILE_CREATE_PRIVATE, NULL, NULL);

      if (from != NULL && to != NULL && g_strcmp0 (chunks->pdata[i], self->first_chunk) >= 0)
        g_output_stream_splice (G_OUTPUT_STREAM (to), G_INPUT_STREAM (from), 0, NULL, NULL);
    }
  dh_builder_diagnose (dh_recording_get_builder (self->driver.recording), "truncated", "jvm",
                       "The JVM ended without writing its recording, so only what it had flushed is shown.");
}

static void
explain_live_objects (DhBuilder *builder)
{
  if (dh_builder_has_metric (builder, "liveObjects"))
    dh_builder_diagnose (
        builder, "sampledLiveObjects", NULL,
        "The JVM follows a sample of at most 256 live objects, and tells their sizes from Java 21 on.");
  else
    dh_builder_diagnose (builder, "noLiveObjects", NULL,
                         "The JVM reported no live objects, and some report none as they exit: attach to it, "
                         "and stop while it runs.");
}

static void
finish (gpointer data)
{
  Java *self = data;
  DhRecording *recording = self->driver.recording;
  g_autofree char *path = dh_driver_build_path (&self->driver, "trace.jfr");
  DhHandover handover = { dh_recording_get_origin_unix_us (recording) * 1000,
                          dh_recording_get_pid (recording), .take = dh_driver_take, .data = self };
  GStatBuf file;

  if (g_stat (path, &file) != 0 || file.st_size == 0)
    join_chunks (self, path);
  if (dh_driver_import (&self->driver, path, "jfr", dh_jfr_load, &handover))
    dh_driver_keep_file (&self->driver, path, "trace.jfr");
  if (self->driver.tools & DH_TOOL_MEMORY)
    explain_live_objects (dh_recording_get_builder (recording));
  dh_driver_finish (&self->driver);
}

static void
java_free (gpointer data)
{
  Java *self = data;

  /* Another instrument failed to start. */
  if (self->is_recording)
    stop (self);
  dh_driver_clear (&self->driver);
  g_free (self->home);
  g_free (self->first_chunk);
  g_free (self);
}

const DhInstrument dh_instrument_java = {
  .name = "java",
  .runtime = "java",
  .recognize = recognize,
  .create = create,
  .prepare = prepare,
  .start = start,
  .stop = stop,
  .finish = finish,
  .free = java_free,
};
