#include "diaghost/model/dh-array.h"

#include <string.h>

/* Not a GRcBox, which cannot be resized: realloc () moves large buffers without copying them. */
typedef struct
{
  gatomicrefcount refs;
  _Alignas(16) guint8 items[];
} Buffer;

static Buffer *
buffer_of (const DhArray *self)
{
  return self->data != NULL ? (Buffer *) ((guint8 *) self->data - offsetof (Buffer, items)) : NULL;
}

static gboolean
is_shared (const DhArray *self)
{
  return self->data != NULL && !g_atomic_ref_count_compare (&buffer_of (self)->refs, 1);
}

static void
release (Buffer *buffer)
{
  if (buffer != NULL && g_atomic_ref_count_dec (&buffer->refs))
    g_free (buffer);
}

static void
own_buffer (DhArray *self, gsize capacity)
{
  gsize size = sizeof (Buffer) + capacity * self->item_size;
  Buffer *buffer;

  if (is_shared (self))
    {
      buffer = g_malloc (size);
      memcpy (buffer->items, self->data, self->len * self->item_size);
      release (buffer_of (self));
    }
  else
    buffer = g_realloc (buffer_of (self), size);
  g_atomic_ref_count_init (&buffer->refs);
  self->data = buffer->items;
  self->capacity = capacity;
}

void
dh_array_clear (DhArray *self)
{
  release (buffer_of (self));
  *self = (DhArray){ .item_size = self->item_size };
}

/* 0 if there is room. */
static gsize
get_next_capacity (const DhArray *self, gsize n_more)
{
  return self->data == NULL || n_more > self->capacity - self->len
             ? MAX (self->len + n_more, 2 * self->capacity + 16)
             : 0;
}

void
dh_array_reserve (DhArray *self, gsize n_more)
{
  gsize capacity = get_next_capacity (self, n_more);

  if (capacity > 0)
    own_buffer (self, capacity);
}

gsize
dh_array_measure_growth (const DhArray *self, gsize n_more)
{
  return MAX (get_next_capacity (self, n_more), n_more) * self->item_size;
}

DhArray
dh_array_snapshot (const DhArray *self)
{
  if (self->data != NULL)
    g_atomic_ref_count_inc (&buffer_of (self)->refs);
  return (DhArray){ self->data, self->len, self->len, self->item_size };
}

gpointer
dh_array_edit (DhArray *self, gsize index)
{
  g_assert (index < self->len);
  if (is_shared (self))
    own_buffer (self, self->capacity);
  return (guint8 *) self->data + index * self->item_size;
}

void
dh_array_fill_to (DhArray *self, gsize len)
{
  gsize n_more = len > self->len ? len - self->len : 0;

  memset (dh_array_extend (self, n_more), 0, n_more * self->item_size);
}
