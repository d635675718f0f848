/* The records of a perf.data file or pipe, decompressed and in order of time. */
#pragma once

#include "diaghost/import/dh-format.h"
#include "diaghost/import/perf/dh-perf-header.h"

typedef void (*DhPerfRecordFunc) (DhPerfRecord *record, gpointer user_data);

gboolean dh_perf_stream_sniff (const guint8 *head, gsize len);

/* Fills `header` as far as it is known before each call of `func`. A file that is cut short or damaged is
 * read up to there, and `out_bytes_lost` says how much was left. */
gboolean dh_perf_stream_read (DhImport *import, DhPerfHeader *header, DhPerfRecordFunc func,
                              gpointer user_data, guint64 *out_bytes_lost, GError **error);
