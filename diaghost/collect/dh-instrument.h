/* An instrument is one source of data for a recording: a runtime's event stream, the in-process agent,
 * another profiler that we drive. The recording process (dh-recording.h) calls each through this table.
 *
 *   create            every instrument, in the registry's order; no folder or builder exists yet
 *   prepare           the folder and the builder exist; a launch can still be changed
 *   start             the program exists; a launched one is held before its first instruction
 *   process_started, process_exited, pause, tick, commands ...
 *   stop              the program still lives (unless it ended by itself) and has not been signalled
 *   finish            a launched program is gone, all samples are in; the last commit follows
 *   free              always, also after a failure at any step
 *
 * Every call is made on the recorder's main thread, which runs the global default GMainContext, so an
 * instrument adds its own sources in the usual way. Only that thread may touch the builder. The samplers
 * queue their data on a thread of their own, so a hook may block for a moment without losing samples.
 * Every member but name and create may be NULL.
 */
#pragma once

#include "diaghost/collect/dh-launch.h"

typedef struct _DhRecording DhRecording;

/* A program whose runtime is to be told. */
typedef struct
{
  int pid;                 /* 0 if it is yet to be launched */
  const char *executable;  /* absolute, links resolved, as the program sees it; "" if unknown */
  const char *const *argv; /* may be empty, never NULL */
} DhProgram;

/* A request that reaches the running recorder through dh_control_call (). params is an a{sv}. The result is
 * an a{sv}, floating or owned; NULL sets error. A command may iterate the main context while it waits:
 * commits go on meanwhile, and the recording does not begin to stop until the command has returned. */
typedef struct
{
  const char *name;
  GVariant *(*run) (gpointer self, GVariant *params, GError **error);
} DhInstrumentCommand;

typedef struct
{
  const char *name;

  /* For an instrument that stands for a runtime: the name that the process list shows, and whether a
   * program runs on it. The test is called in hosts too, for every process, so it must be quick. */
  const char *runtime;
  gboolean (*recognize) (const DhProgram *program);

  /* Looks at the target and the tools, and calls dh_recording_serve () for the tools that it provides.
   * Returns its state, the self of the other hooks. NULL without an error means that it takes no part in
   * this recording; NULL with an error refuses the recording. */
  gpointer (*create) (DhRecording *recording, GError **error);

  /* launch is NULL when attaching. A descriptor without FD_CLOEXEC is inherited by the program. */
  gboolean (*prepare) (gpointer self, DhLaunch *launch, GError **error);

  /* A launched program is released when every start has returned, so do not wait for it here. */
  gboolean (*start) (gpointer self, GError **error);

  /* A descendant of the program appeared, or a followed process called exec (then parent_pid == pid).
   * These are heard after the fact, and a process that lived only a moment may be gone or missed. */
  void (*process_started) (gpointer self, int pid, int parent_pid);
  void (*process_exited) (gpointer self, int pid);

  /* The recording was paused or resumed, at a time of the builder's that may lie a little in the past. */
  void (*pause) (gpointer self, gboolean paused, gint64 time_ns);

  /* Just before each commit, a few times a second. */
  void (*tick) (gpointer self);

  /* The CLOCK_MONOTONIC time up to which this instrument has heard of all generated code. Later samples
   * wait for it, for at most two seconds and not beyond stop. G_MAXINT64 holds nothing back. */
  gint64 (*get_settled_ns) (gpointer self);

  /* What to show for a stack that was sampled at a time of the builder's. */
  guint32 (*restack) (gpointer self, int pid, int tid, gint64 time_ns, guint32 stack);

  /* Both may block, or iterate the main context, for a bounded time. */
  void (*stop) (gpointer self);
  void (*finish) (gpointer self);

  void (*free) (gpointer self);

  const DhInstrumentCommand *commands; /* ends with a NULL name */
} DhInstrument;

/* The registry, ending with NULL. */
const DhInstrument *const *dh_instruments (void);

/* The runtime of the first instrument that recognizes program, else "native". */
const char *dh_instruments_find_runtime (const DhProgram *program);

extern const DhInstrument dh_instrument_dotnet;
extern const DhInstrument dh_instrument_dotnet_live;
extern const DhInstrument dh_instrument_heap;
extern const DhInstrument dh_instrument_benchmark;
extern const DhInstrument dh_instrument_java;
extern const DhInstrument dh_instrument_node;
extern const DhInstrument dh_instrument_python;
extern const DhInstrument dh_instrument_go;
extern const DhInstrument dh_instrument_julia;
extern const DhInstrument dh_instrument_agent;
extern const DhInstrument dh_instrument_os;
