/* What the instruments that drive another runtime's own profiler share. A DhDriver is the first member of
 * each one's state, so the hooks below can stand in its DhInstrument. */
#pragma once

#include "diaghost/collect/linux/dh-thread-clocks.h"
#include "diaghost/import/dh-importing.h"

typedef struct
{
  DhRecording *recording;
  DhTools tools; /* those that it serves */
  DhThreadClocks *clocks;
  gint64 stop_ns;        /* G_MAXINT64 until the recording is stopped */
  DhArray cpu_samples;   /* DhSample, not yet weighed */
  DhArray weighed_until; /* gint64 by the builder's thread: the time of its last weighed sample */
  double cpu_ns;         /* the weight of all that are */
  guint n_unread_files;
} DhDriver;

/* Whether the program, or the interpreter that its "#!" line names, is called `name`, perhaps with a version.
 */
gboolean dh_program_is_named (const DhProgram *program, const char *name);

/* Serves those of `tools` that were asked for, and returns whether there are any. */
gboolean dh_driver_init (DhDriver *self, DhRecording *recording, DhTools tools);
void dh_driver_clear (DhDriver *self);

gboolean dh_driver_start (gpointer data, GError **error);
void dh_driver_stop (gpointer data);

/* For a runtime whose profiler cannot join a running program: the native sampler serves, and this says why.
 */
void dh_driver_explain_attach (DhRecording *recording, const char *runtime_title);

/* The `take` of a DhHandover whose data is a driver. It keeps the metrics of the tools that it serves.
 * Samples of `cpu` wait for dh_driver_weigh_cpu (), which gives each the CPU time that its thread used since
 * the one before. */
void dh_driver_take (const char *metric, const char *unit, const DhSample *sample, gpointer data);
void dh_driver_weigh_cpu (DhDriver *self);

/* Weighs the rest, and tells of the CPU time that no sample stands for. */
void dh_driver_finish (DhDriver *self);

/* Adds a sample that has its true weight. */
void dh_driver_add (DhDriver *self, const char *metric, const DhSample *sample);

/* The kernel's id for one of the builder's threads. */
guint64 dh_driver_get_tid (const DhDriver *self, guint32 thread);

/* Hands a file over, and turns a failure into a diagnostic. One that is too large for this process is kept in
 * the session, under a name with that suffix. */
gboolean dh_driver_import (DhDriver *self, const char *path, const char *suffix, DhLoadFunc load,
                           const DhHandover *handover);

/* Moves a file into the session folder, for `session/export` to copy. */
void dh_driver_keep_file (DhDriver *self, const char *path, const char *name);

char *dh_driver_build_path (const DhDriver *self, const char *name); /* in the scratch folder */
gboolean dh_driver_write_file (DhDriver *self, const char *name, const char *text, GError **error);

#define DH_SCRIPT_RESOURCES "/diaghost/runtimes/"

/* Copies one of the scripts in this folder to the scratch folder, and returns its path. */
char *dh_driver_install_script (DhDriver *self, const char *name, GError **error);

/* Tells a script through DIAGHOST_* variables what to do. */
void dh_driver_instruct_script (DhDriver *self, DhLaunch *launch);

/* The paths of the files in a folder whose names match a pattern, in order. */
GPtrArray *dh_list_matching_files (const char *folder, const char *pattern);
