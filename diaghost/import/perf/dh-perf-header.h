/* What a perf.data file says about itself: its events, its machine and the build ids of its binaries.
 * A file keeps these in sections, and a pipe sends them as records. */
#pragma once

#include "base/dh-reader.h"

/* The record types that we read. Those from 64 on are perf's own, and carry no time. */
typedef enum
{
  DH_PERF_MMAP = 1,
  DH_PERF_LOST = 2,
  DH_PERF_COMM = 3,
  DH_PERF_THROTTLE = 5,
  DH_PERF_FORK = 7,
  DH_PERF_SAMPLE = 9,
  DH_PERF_MMAP2 = 10,
  DH_PERF_LOST_SAMPLES = 13,
  DH_PERF_ATTR = 64,
  DH_PERF_TRACING_DATA = 66,
  DH_PERF_BUILD_ID = 67,
  DH_PERF_FINISHED_ROUND = 68,
  DH_PERF_AUXTRACE = 71,
  DH_PERF_EVENT_UPDATE = 78,
  DH_PERF_FEATURE = 80,
  DH_PERF_COMPRESSED = 81,
  DH_PERF_COMPRESSED2 = 83,
} DhPerfRecordType;

#define DH_PERF_RECORD_HEADER_SIZE 8

typedef struct
{
  guint32 type;
  guint16 misc;
  gint64 time_ns; /* 0 if it has none */
  DhReader body;
} DhPerfRecord;

/* The parts of a perf_event_attr that say how to read its samples. */
typedef struct
{
  char *name;
  guint index;
  guint32 type;
  guint64 config, period, sample_type, read_format, branch_sample_type, user_registers;
  guint max_stack;
  gboolean is_frequency, has_sample_id_all, has_monotonic_clock;
} DhPerfEvent;

typedef struct
{
  GPtrArray *events;
  GHashTable *events_by_id;
  GHashTable *build_ids; /* by path */
  char *host, *os_release, *architecture, *command_line;
  gboolean is_folder;
} DhPerfHeader;

void dh_perf_header_init (DhPerfHeader *self);
void dh_perf_header_clear (DhPerfHeader *self);

void dh_perf_header_add_event (DhPerfHeader *self, DhReader attr, DhReader ids);
gboolean dh_perf_header_wants_feature (guint feature);
void dh_perf_header_add_feature (DhPerfHeader *self, guint feature, DhReader data);

/* Takes in one of perf's own records, if it is one of those that replace the sections. */
void dh_perf_header_add_record (DhPerfHeader *self, DhPerfRecord *record);

/* NULL if no event has that id. */
DhPerfEvent *dh_perf_header_find_event (const DhPerfHeader *self, guint64 id);

/* Reads a record's header. FALSE, with the reader where it was, unless the whole record is there. */
gboolean dh_perf_record_read (DhReader *reader, DhPerfRecord *out_record);
