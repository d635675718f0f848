#include "diaghost/model/dh-intern.h"

#include <string.h>

#include "base/dh-memory.h"

/* Open addressing. The hash sits beside the id, so a miss rarely touches the item and growing never does. */
typedef struct _DhSlot
{
  guint32 hash;
  guint32 id_plus_one;
} Slot;

static inline guint64
mix (guint64 hash, guint64 word)
{
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  return hash ^ (hash >> 32);
}

static inline __attribute__ ((always_inline)) guint32
hash_bytes (const guint8 *bytes, gsize len)
{
  guint64 hash = len, word;

  for (; len >= 8; bytes += 8, len -= 8)
    {
      memcpy (&word, bytes, 8);
      hash = mix (hash, word);
    }
  for (word = 0; len > 0; len--)
    word = word << 8 | bytes[len - 1];
  return (guint32) mix (hash, word);
}

static void
index_grow (DhIndex *self)
{
  guint32 mask = self->slots != NULL ? 2 * self->mask + 1 : 63;
  Slot *slots = dh_new0_populated (Slot, (gsize) mask + 1);

  for (gsize i = 0; self->slots != NULL && i <= self->mask; i++)
    {
      guint32 at = self->slots[i].hash & mask;

      if (self->slots[i].id_plus_one == 0)
        continue;
      while (slots[at].id_plus_one != 0)
        at = (at + 1) & mask;
      slots[at] = self->slots[i];
    }
  g_free (self->slots);
  self->slots = slots;
  self->mask = mask;
}

/* The id of the item that equals `key`. If there is none, `new_id` is entered and returned.
 * Inlined, a node's size is a constant, and hashing and comparing it take an instruction each. */
static inline __attribute__ ((always_inline)) guint32
index_enter (DhIndex *self, const DhArray *items, gconstpointer key, gsize size, guint32 new_id)
{
  guint32 hash = hash_bytes (key, size);
  gsize end = items->len * items->item_size;

  if (G_UNLIKELY (self->n_used >= self->mask - self->mask / 4))
    index_grow (self);
  for (guint32 at = hash & self->mask;; at = (at + 1) & self->mask)
    {
      Slot *slot = &self->slots[at];
      gsize offset = (slot->id_plus_one - 1) * items->item_size;

      if (slot->id_plus_one == 0)
        {
          *slot = (Slot){ hash, new_id + 1 };
          self->n_used++;
          return new_id;
        }
      if (slot->hash == hash && size <= end - offset &&
          memcmp ((guint8 *) items->data + offset, key, size) == 0)
        return slot->id_plus_one - 1;
    }
}

void
dh_index_clear (DhIndex *self)
{
  g_free (self->slots);
  *self = (DhIndex){ 0 };
}

void
dh_text_pool_init (DhTextPool *self)
{
  *self = (DhTextPool){ .bytes = DH_ARRAY_OF (char) };
  dh_array_fill_to (&self->bytes, 1);
}

void
dh_text_pool_clear (DhTextPool *self)
{
  dh_array_clear (&self->bytes);
  dh_index_clear (&self->index);
}

guint32
dh_text_pool_intern (DhTextPool *self, const char *text)
{
  gsize size = text != NULL ? strlen (text) + 1 : 1;
  guint32 id;

  if (size == 1 || size >= G_MAXUINT32 - self->bytes.len)
    return 0;
  while (self->index.indexed < self->bytes.len)
    {
      const char *known = (char *) self->bytes.data + self->index.indexed;
      gsize known_size = strlen (known) + 1;

      index_enter (&self->index, &self->bytes, known, known_size, self->index.indexed);
      self->index.indexed += known_size;
    }

  id = index_enter (&self->index, &self->bytes, text, size, self->bytes.len);
  if (id == self->bytes.len)
    {
      memcpy (dh_array_extend (&self->bytes, size), text, size);
      self->index.indexed += size;
    }
  return id;
}

void
dh_records_init (DhRecords *self, gsize record_size)
{
  *self = (DhRecords){ .items.item_size = record_size };
  dh_array_fill_to (&self->items, 1);
}

void
dh_records_clear (DhRecords *self)
{
  dh_array_clear (&self->items);
  dh_index_clear (&self->index);
}

guint32
dh_records_append (DhRecords *self, gconstpointer record)
{
  memcpy (dh_array_extend (&self->items, 1), record, self->items.item_size);
  return self->items.len - 1;
}

guint32
dh_records_intern (DhRecords *self, gconstpointer record)
{
  DhArray *items = &self->items;
  guint32 id;

  for (; self->index.indexed < items->len; self->index.indexed++)
    index_enter (&self->index, items, (guint8 *) items->data + self->index.indexed * items->item_size,
                 items->item_size, self->index.indexed);

  /* Threads and places are looked up for each sample, so their size gets code of its own. */
  id = items->item_size == 12 ? index_enter (&self->index, items, record, 12, items->len)
                              : index_enter (&self->index, items, record, items->item_size, items->len);
  if (id == items->len)
    self->index.indexed = dh_records_append (self, record) + 1;
  return id;
}

void
dh_trie_init (DhTrie *self)
{
  dh_records_init (&self->nodes, sizeof (DhNode));
  self->nodes.index.indexed = 1;
}

void
dh_trie_drop_index (DhTrie *self)
{
  dh_index_clear (&self->nodes.index);
  self->nodes.index.indexed = 1;
}

void
dh_trie_clear (DhTrie *self)
{
  dh_records_clear (&self->nodes);
}

/* A new path is added as a chain, so most nodes directly follow their parent. They are found there, in memory
 * that is at hand, and only the others enter the index. */
guint32
dh_trie_child (DhTrie *self, guint32 parent, guint32 key)
{
  DhArray *items = &self->nodes.items;
  DhIndex *index = &self->nodes.index;
  const DhNode *nodes = items->data;
  DhNode node = { parent, key };
  guint32 id = parent + 1;

  g_assert (parent < items->len);
  if (id < items->len && memcmp (&nodes[id], &node, sizeof node) == 0)
    return id;

  for (; G_UNLIKELY (index->indexed < items->len); index->indexed++)
    if (nodes[index->indexed].parent + 1 != index->indexed)
      index_enter (index, items, &nodes[index->indexed], sizeof node, index->indexed);

  if (id < items->len)
    id = index_enter (index, items, &node, sizeof node, items->len);
  if (id == items->len)
    {
      *(DhNode *) dh_array_extend (items, 1) = node;
      index->indexed++;
    }
  return id;
}
