/* The ring through which the kernel passes the perf records of one CPU. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

typedef struct
{
  int fd, cpu;
  struct perf_event_mmap_page *control;
  gsize size; /* of the data, a power of two */
} DhPerfRing;

typedef void (*DhPerfRecordFunc) (const struct perf_event_header *record, gpointer user_data);

/* The settings that all our events share. */
void dh_perf_attr_init (struct perf_event_attr *attr, guint64 config, gboolean with_kernel);
int dh_perf_event_open (struct perf_event_attr *attr, int tid, int cpu);

/* An array of DhPerfRing, one for each online CPU, as large as the limit on locked memory allows up to
 * wanted_size. Returns NULL with errno set. */
GArray *dh_perf_rings_new (gsize wanted_size);

void dh_perf_ring_drain (DhPerfRing *self, DhPerfRecordFunc func, gpointer user_data);
