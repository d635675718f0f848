/* A process's living blocks by address. Every allocation and every free comes here, and a GHashTable with its
 * allocation for each value took half of the recorder's time. */
#pragma once

#include "diaghost/collect/linux/agent/dh-sums.h"

typedef struct
{
  guint64 address;       /* 0 in a free slot */
  DhSumKey key;          /* the subject is its size class */
  double bytes, objects; /* what it stands for */
} DhBlock;

typedef struct
{
  DhBlock *slots;
  gsize n_slots, n_used;
} DhBlocks;

void dh_blocks_init (DhBlocks *self);
void dh_blocks_clear (DhBlocks *self);

/* The block at an address, or else the free slot for it. It is valid until the next change. */
DhBlock *dh_blocks_find (const DhBlocks *self, guint64 address);

/* Each takes what dh_blocks_find () gave. */
void dh_blocks_put (DhBlocks *self, DhBlock *slot, const DhBlock *block);
void dh_blocks_remove (DhBlocks *self, DhBlock *block);
