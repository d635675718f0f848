/* The recording, as its instruments see it. It lives in a process of its own (`diaghost recorder`), is the
 * only writer of its session folder, and takes commands on a private socket. Use it on the main thread only.
 */
#pragma once

#include "diaghost/collect/dh-instrument.h"
#include "diaghost/model/dh-tools.h"

typedef struct _DhBuilder DhBuilder;
typedef struct _DhNativeFrames DhNativeFrames;

typedef enum
{
  DH_SAMPLER_NONE, /* the system allows neither, or no tool needs one */
  DH_SAMPLER_PERF,
  DH_SAMPLER_PTRACE,
} DhSamplerKind;

/* What was asked for. Valid from create on. */

DhTools dh_recording_get_tools (DhRecording *self);
guint dh_recording_get_frequency_hz (DhRecording *self);
gboolean dh_recording_is_launch (DhRecording *self);
const DhProgram *dh_recording_get_program (DhRecording *self); /* as asked for, before any prepare */
const char *dh_recording_get_runtime (DhRecording *self);      /* "native", "dotnet", "java", ... */
const char *dh_recording_get_workspace (DhRecording *self);    /* may be NULL */

/* The free-form `options` of session/start, and `--option NAME=VALUE` of `record`. Each getter converts,
 * since the command line has only text: a list is an array of strings, or one string cut at commas.
 * A value that does not convert refuses the recording, if it is asked for before the program runs. */
const char *dh_recording_get_option (DhRecording *self, const char *name); /* NULL if absent */
double dh_recording_get_option_number (DhRecording *self, const char *name, double fallback);
gboolean dh_recording_get_option_boolean (DhRecording *self, const char *name, gboolean fallback);
GStrv dh_recording_dup_option_list (DhRecording *self, const char *name); /* NULL if absent */

/* Who serves which tool. Call these in create. A tool that nobody serves refuses the recording by name.
 * Several instruments may serve one tool. The native sampler serves cpu and wall if no instrument does. */

void dh_recording_serve (DhRecording *self, DhTools tools); /* tools not asked for are ignored */
DhTools dh_recording_get_served (DhRecording *self);        /* by the instruments created so far */

/* In create: the native sampler that the system allows for this target. From prepare on: the one in use. */
DhSamplerKind dh_recording_get_sampler (DhRecording *self);

/* Where the data goes. Valid from prepare on. */

DhBuilder *dh_recording_get_builder (DhRecording *self);
const char *dh_recording_get_folder (DhRecording *self);

/* A private, short path for sockets and scratch files, removed when the recording ends. */
const char *dh_recording_get_scratch_dir (DhRecording *self);

/* The builder's time 0, in CLOCK_MONOTONIC nanoseconds and in microseconds since 1970. */
gint64 dh_recording_get_origin_ns (DhRecording *self);
gint64 dh_recording_get_origin_unix_us (DhRecording *self);

/* The builder's time now. */
gint64 dh_recording_get_elapsed_ns (DhRecording *self);

/* The address spaces of the followed processes, which turn registers and addresses into the builder's
 * stacks. The samplers use the same one, so generated code that is announced to it names their frames.
 * Its times are the builder's. */
DhNativeFrames *dh_recording_get_frames (DhRecording *self);

/* The program. Valid from start on. */

int dh_recording_get_pid (DhRecording *self);
gboolean dh_recording_is_program_alive (DhRecording *self);

/* The ids of the followed processes that are alive, as ints, the program's among them. */
GArray *dh_recording_dup_pids (DhRecording *self);

/* Control. */

/* Leaves out what happens from monotonic_ns on, or keeps it again. The time may lie a little in the past. */
void dh_recording_set_paused (DhRecording *self, gboolean paused, gint64 monotonic_ns);
gboolean dh_recording_was_paused_at (DhRecording *self, gint64 time_ns); /* a time of the builder's */

/* Ends the recording soon, from the main loop: as requested if error is NULL, else as failed. */
void dh_recording_request_stop (DhRecording *self, const GError *error);

/* Runs the main context, so that commits go on, until `is_done` or the time is up. Returns `is_done`. */
gboolean dh_run_until (gboolean (*is_done) (gpointer data), gpointer data, guint seconds);
