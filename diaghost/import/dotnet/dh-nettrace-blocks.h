/* What is inside the blocks of an EventPipe stream. dh-nettrace-reader.c finds where they start and end. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

/* As version 6 numbers them. */
typedef enum
{
  DH_BLOCK_END,
  DH_BLOCK_TRACE,
  DH_BLOCK_EVENTS,
  DH_BLOCK_METADATA,
  DH_BLOCK_SEQUENCE_POINT,
  DH_BLOCK_STACKS,
  DH_BLOCK_THREADS,
  DH_BLOCK_REMOVED_THREADS,
  DH_BLOCK_LABELS,
  DH_BLOCK_UNKNOWN,
} DhBlockKind;

typedef struct _DhNettraceBlocks DhNettraceBlocks;

/* It fills info, which must outlive it. */
DhNettraceBlocks *dh_nettrace_blocks_new (DhNettraceInfo *info, DhNettraceEventFunc on_event,
                                          gpointer user_data);
void dh_nettrace_blocks_free (DhNettraceBlocks *self);

void dh_nettrace_blocks_skim (DhNettraceBlocks *self, DhNettraceTypeFunc is_wanted);

/* Reads one block of a stream in format `version`. When it is cut or damaged the result is FALSE, and
 * out_n_used says how many of its bytes held whole events, which are kept. */
gboolean dh_nettrace_blocks_read (DhNettraceBlocks *self, guint version, DhBlockKind kind, const guint8 *data,
                                  gsize len, gsize *out_n_used);

void dh_nettrace_blocks_drain (DhNettraceBlocks *self);
