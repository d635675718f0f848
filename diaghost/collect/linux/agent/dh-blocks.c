#include "diaghost/collect/linux/agent/dh-blocks.h"

#include "diaghost/agent/dh-agent-region.h"

#define NEIGHBOURHOOD_BYTES 1024
#define SMALL_BLOCK_BYTES 32
#define FIRST_SLOTS 64
#define SPARSE_SLOTS                                                                                         \
  (1 << 15) /* up to here the table stays a quarter full, which saves branches; then half */

void
dh_blocks_init (DhBlocks *self)
{
  *self = (DhBlocks){ g_new0 (DhBlock, FIRST_SLOTS), FIRST_SLOTS };
}

void
dh_blocks_clear (DhBlocks *self)
{
  g_clear_pointer (&self->slots, g_free);
}

/* Blocks that lie close are mostly used close in time, so they get slots on the same cache lines. */
static inline gsize
get_home (const DhBlocks *self, guint64 address)
{
  gsize start = dh_agent_hash (address / NEIGHBOURHOOD_BYTES, __builtin_ctzll (self->n_slots));

  return (start + address % NEIGHBOURHOOD_BYTES / SMALL_BLOCK_BYTES) & (self->n_slots - 1);
}

DhBlock *
dh_blocks_find (const DhBlocks *self, guint64 address)
{
  gsize at = get_home (self, address);

  while (self->slots[at].address != address && self->slots[at].address != 0)
    at = (at + 1) & (self->n_slots - 1);
  return &self->slots[at];
}

static void
grow (DhBlocks *self)
{
  g_autofree DhBlock *old = self->slots;
  gsize n_old = self->n_slots;

  self->n_slots *= 2;
  self->slots = g_new0 (DhBlock, self->n_slots);
  for (gsize i = 0; i < n_old; i++)
    if (old[i].address != 0)
      *dh_blocks_find (self, old[i].address) = old[i];
}

void
dh_blocks_put (DhBlocks *self, DhBlock *slot, const DhBlock *block)
{
  self->n_used += slot->address == 0 && block->address != 0;
  *slot = *block;
  if (self->n_used > self->n_slots / (self->n_slots < SPARSE_SLOTS ? 4 : 2))
    grow (self);
}

/* Moves back each later block that the hole would cut off from its home. */
void
dh_blocks_remove (DhBlocks *self, DhBlock *block)
{
  gsize mask = self->n_slots - 1, hole = block - self->slots;

  for (gsize at = (hole + 1) & mask; self->slots[at].address != 0; at = (at + 1) & mask)
    if (((at - get_home (self, self->slots[at].address)) & mask) >= ((at - hole) & mask))
      {
        self->slots[hole] = self->slots[at];
        hole = at;
      }
  self->slots[hole].address = 0;
  self->n_used--;
}
