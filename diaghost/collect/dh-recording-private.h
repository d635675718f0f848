#pragma once

#include "diaghost/collect/dh-output-drain.h"
#include "diaghost/collect/dh-peers.h"
#include "diaghost/collect/dh-record-request.h"
#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/dh-sample-sink.h"
#include "diaghost/collect/linux/dh-target.h"
#include "diaghost/import/dh-native-frames.h"
#include "diaghost/session/dh-session-writer.h"

#include <stdatomic.h>

#include "diaghost/collect/dh-scratch.h"

typedef struct
{
  const DhInstrument *instrument;
  gpointer state;
} DhActiveInstrument;

struct _DhRecording
{
  DhRecordRequest *request;
  GHashTable *options; /* those of the request that were asked for, as text */
  GError *bad_option;
  gint64 keep_ns; /* 0 keeps all */
  guint commit_interval_ms;
  DhPeers *peers;

  DhProgram program;
  char *program_name;
  const char *runtime;
  DhTarget *target;
  DhOutputDrain *output;
  atomic_size_t dropped_output_bytes;
  DhPauses *pauses;

  GArray *instruments; /* DhActiveInstrument */
  DhTools served;      /* by them */
  DhTools sampled;     /* by the native sampler */
  DhSamplerKind sampler_kind;
  DhSampler *sampler;
  DhProcesses *processes;
  DhSampleSink *sink;

  DhSessionWriter *writer;
  DhBuilder *builder; /* the writer's */
  const DhTable *default_metric;
  DhNativeFrames *frames;
  DhScratch *scratch; /* made on first use */
  gint64 origin_ns, origin_unix_us;
  gint64 failing_since_ns; /* 0 if the last commit succeeded */

  const char *stop_reason; /* NULL until it is to stop */
  GError *failure;
  gboolean is_running, was_interrupted;
};

/* Takes the request. */
DhRecording *dh_recording_new (DhRecordRequest *request);
void dh_recording_free (DhRecording *self);

/* Lets go of the program, the instruments and the folder, but not of the peers. */
void dh_recording_release (DhRecording *self);

/* Fails if an option that was asked for had a bad value. */
gboolean dh_recording_check_options (DhRecording *self, GError **error);

/* Tells of a bad value found since, and of the options that nothing asked for. */
void dh_recording_diagnose_options (DhRecording *self);

/* The first reason counts, but for a failure, which always does. */
void dh_recording_stop_for (DhRecording *self, const char *reason);

/* From nothing to a program that runs and is sampled. After a failure no folder of ours is left. */
gboolean dh_recording_begin (DhRecording *self, GError **error);

#define DH_FOR_EACH_INSTRUMENT(each, recording)                                                              \
  for (DhActiveInstrument *each = (DhActiveInstrument *) (void *) (recording)->instruments->data;            \
       each->instrument != NULL; each++)
