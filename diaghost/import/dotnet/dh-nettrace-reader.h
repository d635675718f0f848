/* The EventPipe stream formats: .netperf (version 3) and .nettrace (versions 4 to 6).
 *
 * Bytes are pushed in, cut anywhere, and events come out through a callback in time order. The same
 * reader serves a file and a live socket. It knows nothing of what the events mean. */
#pragma once

#include <glib.h>

#define DH_PROVIDER_RUNTIME "Microsoft-Windows-DotNETRuntime"
#define DH_PROVIDER_RUNDOWN "Microsoft-Windows-DotNETRuntimeRundown"
#define DH_PROVIDER_RUNTIME_PRIVATE "Microsoft-Windows-DotNETRuntimePrivate"
#define DH_PROVIDER_SAMPLER "Microsoft-DotNETCore-SampleProfiler"
#define DH_PROVIDER_SYSTEM "Universal.System"

#define DH_GUID_SIZE 16

/* The runtime keeps this many frames of a stack and drops the outermost. */
#define DH_NETTRACE_MAX_FRAMES 100

/* The providers that most events come from, so that a consumer need not compare names. */
typedef enum
{
  DH_NETTRACE_OTHER,
  DH_NETTRACE_RUNTIME,
  DH_NETTRACE_RUNDOWN,
  DH_NETTRACE_RUNTIME_PRIVATE,
  DH_NETTRACE_SAMPLER,
  DH_NETTRACE_SYSTEM,
} DhNettraceProvider;

typedef struct _DhEventFields DhEventFields; /* dh-event-fields.h */

/* One kind of event. It lives as long as the reader. */
typedef struct
{
  guint index; /* counts from 0 in order of appearance, for a consumer's own table */
  DhNettraceProvider provider;
  char *provider_name;
  char *name; /* never empty: the runtime's events, which the stream leaves nameless, are named for it */
  guint32 id;
  guint32 version;
  DhEventFields *fields; /* the payload's layout; empty when it is unknown */

  /*< private >*/
  gboolean has_events, is_wanted;
} DhNettraceType;

/* Return addresses, the innermost first. Events that share a stack share this object. */
typedef struct
{
  /* Both start as 0. The consumer may keep here what it made of the stack, and under which conditions. */
  guint64 made_for;
  guint32 made;

  guint32 n_frames;
  guint64 frames[];
} DhNettraceStack;

/* Valid during the callback only. */
typedef struct
{
  const DhNettraceType *type;
  gint64 time_ns; /* on the trace's clock, which on Linux is CLOCK_MONOTONIC */
  guint64 thread_id;
  guint32 pid;
  guint32 pointer_size;
  const char *thread_name;           /* version 6 only, else NULL */
  const guint8 *activity_id;         /* a GUID, or NULL */
  const guint8 *related_activity_id; /* a GUID, or NULL */
  DhNettraceStack *stack;            /* NULL when it has none */
  const guint8 *payload;
  gsize payload_len;
} DhNettraceEvent;

typedef struct
{
  /* From the stream's header; version is 0 until that has been read. */
  guint version;
  guint32 pid;
  guint32 pointer_size;
  guint32 n_processors;
  guint64 ticks_per_second; /* of the trace's clock, for times inside payloads */
  gint64 sample_period_ns;  /* of the runtime's sampler; 0 when not stated */
  gint64 start_ns;          /* the session's start on the trace's clock */
  gint64 start_unix_ns;     /* the same moment in UTC */

  guint64 n_lost_events;   /* dropped by the runtime: gaps in sequence numbers */
  guint64 n_orphan_events; /* skipped, because their type was never described */
  guint64 n_unread_bytes;  /* after the last whole event of a stream that was cut or damaged */
  guint64 n_whole_bytes;   /* up to the end of the last whole block */
  gboolean ended;          /* the end marker was seen */
} DhNettraceInfo;

typedef struct _DhNettraceReader DhNettraceReader;

typedef void (*DhNettraceEventFunc) (const DhNettraceEvent *event, gpointer user_data);
typedef gboolean (*DhNettraceTypeFunc) (const DhNettraceType *type, gpointer user_data);

/* The format version that a stream starting with these bytes claims, at least 4 for any .nettrace and 3
 * for a .netperf; 0 when it is neither. It needs 128 bytes. */
guint dh_nettrace_sniff (const guint8 *data, gsize len);

DhNettraceReader *dh_nettrace_reader_new (DhNettraceEventFunc on_event, gpointer user_data);
void dh_nettrace_reader_free (DhNettraceReader *self);

/* Reads much faster, for a consumer that needs few types and no stacks. `is_wanted` is asked once for each
 * type, as its first event is read. */
void dh_nettrace_reader_skim (DhNettraceReader *self, DhNettraceTypeFunc is_wanted);

/* Reads the next bytes of the stream. It fails on damage, after which further bytes are only counted as
 * unread; the events before the damage are still delivered by dh_nettrace_reader_finish (). */
gboolean dh_nettrace_reader_feed (DhNettraceReader *self, const guint8 *data, gsize len, GError **error);

/* Events are held back until the stream proves that no earlier one can follow. A live stream that has
 * gone quiet gives no such proof, so call this then to deliver them. */
void dh_nettrace_reader_drain (DhNettraceReader *self);

/* The stream has no more bytes: delivers the rest, with the whole events of a block that was cut. It
 * fails only when not even the header was read. A cut stream shows as !info->ended. */
gboolean dh_nettrace_reader_finish (DhNettraceReader *self, GError **error);

const DhNettraceInfo *dh_nettrace_reader_get_info (DhNettraceReader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhNettraceReader, dh_nettrace_reader_free)
