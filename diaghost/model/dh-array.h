/* A growing array that can be snapshotted in constant time.
 *
 * A snapshot shares the buffer and keeps its own length. Appending writes beyond every snapshot's length, so
 * readers need no lock; growing or editing a shared buffer copies it first. */
#pragma once

#include <glib.h>

typedef struct
{
  gpointer data;
  gsize len;
  gsize capacity;
  gsize item_size;
} DhArray;

#define DH_ARRAY_OF(Type) ((DhArray){ .item_size = sizeof (Type) })

void dh_array_clear (DhArray *self);
void dh_array_reserve (DhArray *self, gsize n_more);

/* The most memory that more items would take, with the buffer that they may need. */
gsize dh_array_measure_growth (const DhArray *self, gsize n_more);

/* A read-only view of the items so far, to be released with dh_array_clear (). */
DhArray dh_array_snapshot (const DhArray *self);

/* The item at `index`, for writing. */
gpointer dh_array_edit (DhArray *self, gsize index);

/* Adds n_items uninitialised items and returns the first. */
static inline gpointer
dh_array_extend (DhArray *self, gsize n_items)
{
  if (G_UNLIKELY (self->data == NULL || n_items > self->capacity - self->len))
    dh_array_reserve (self, n_items);
  self->len += n_items;
  return (guint8 *) self->data + (self->len - n_items) * self->item_size;
}

/* Adds zeroed items until there are `len`. */
void dh_array_fill_to (DhArray *self, gsize len);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhArray, dh_array_clear)
