/* The kernel's perf records, in the one layout that the sampler asks for, as DhOsEvents. */
#pragma once

#include "diaghost/collect/linux/dh-os-event.h"

#include <linux/perf_event.h>

/* With sample_id_all, the host's registers, and optionally PERF_SAMPLE_STACK_USER. */
#define DH_PERF_RECORD_FIELDS                                                                                \
  (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER)

/* Adds the events that the record, header included, stands for. There may be none. */
void dh_perf_decode (const void *record, gsize size, GPtrArray *events);
