#include "diaghost/import/dotnet/dh-nettrace-scope.h"

#include "diaghost/import/dotnet/dh-event-fields.h"

#define LAST_LABEL_OF_LIST 0x80

enum
{
  LABEL_ACTIVITY = 1,
  LABEL_RELATED_ACTIVITY,
  LABEL_TRACE_ID,
  LABEL_SPAN_ID,
  LABEL_KEY_AND_STRING,
  LABEL_KEY_AND_NUMBER,
  LABEL_OPCODE,
  LABEL_KEYWORDS,
  LABEL_LEVEL,
  LABEL_VERSION,
  N_LABEL_KINDS
};

void
dh_nettrace_scope_init (DhNettraceScope *self)
{
  *self = (DhNettraceScope){ dh_id_map_new (), dh_id_map_new (), g_ptr_array_new_with_free_func (g_free) };
}

void
dh_nettrace_scope_clear (DhNettraceScope *self)
{
  dh_id_map_clear (&self->stacks);
  dh_id_map_clear (&self->labels);
  g_ptr_array_unref (self->allocations);
}

void
dh_nettrace_scope_reset (DhNettraceScope *self)
{
  dh_id_map_remove_all (&self->stacks);
  dh_id_map_remove_all (&self->labels);
  g_ptr_array_set_size (self->allocations, 0);
}

static gpointer
allocate (DhNettraceScope *self, gsize size)
{
  gpointer memory = g_malloc (size);

  g_ptr_array_add (self->allocations, memory);
  return memory;
}

/* Enough for n_stacks that fill the rest of the reader. */
static guint8 *
allocate_stacks (DhNettraceScope *self, const DhReader *reader, gsize n_stacks, guint pointer_size)
{
  return allocate (self, n_stacks * sizeof (DhNettraceStack) +
                             dh_reader_left (reader) / pointer_size * sizeof (guint64));
}

/* Puts the stack at *room, and moves that past it. */
static DhNettraceStack *
read_stack (DhReader *reader, guint pointer_size, guint8 **room)
{
  DhReader bytes = dh_reader_sub (reader, dh_reader_u32 (reader));
  guint32 n_frames = pointer_size == 8 ? bytes.len / 8 : bytes.len / 4;
  DhNettraceStack *stack = (DhNettraceStack *) *room;

  if (n_frames == 0)
    return NULL;

  *stack = (DhNettraceStack){ .n_frames = n_frames };
  if (pointer_size == 8 && G_BYTE_ORDER == G_LITTLE_ENDIAN)
    memcpy (stack->frames, bytes.data, n_frames * sizeof (guint64));
  else
    for (guint32 i = 0; i < n_frames; i++)
      stack->frames[i] = dh_reader_word (&bytes, pointer_size);
  *room = (guint8 *) (stack->frames + n_frames);
  return stack;
}

DhNettraceStack *
dh_nettrace_scope_read_stack (DhNettraceScope *self, DhReader *reader, guint pointer_size)
{
  guint8 *room = allocate_stacks (self, reader, 1, pointer_size);

  return read_stack (reader, pointer_size, &room);
}

gboolean
dh_nettrace_scope_read_stacks (DhNettraceScope *self, DhReader *block, guint pointer_size)
{
  guint32 id = dh_reader_u32 (block);
  guint32 n_stacks = dh_reader_u32 (block);
  guint8 *room;

  if (!dh_reader_has (block, n_stacks, sizeof (guint32)))
    return FALSE;

  room = allocate_stacks (self, block, n_stacks, pointer_size);
  for (guint32 i = 0; i < n_stacks; i++)
    dh_id_map_set (&self->stacks, id + i, read_stack (block, pointer_size, &room));
  return !block->failed;
}

static void
read_label (DhReader *reader, guint kind, DhNettraceLabels *labels)
{
  static const guint8 fixed_sizes[N_LABEL_KINDS] = {
    [LABEL_ACTIVITY] = DH_GUID_SIZE,
    [LABEL_RELATED_ACTIVITY] = DH_GUID_SIZE,
    [LABEL_TRACE_ID] = 16,
    [LABEL_SPAN_ID] = 8,
    [LABEL_OPCODE] = 1,
    [LABEL_KEYWORDS] = 8,
    [LABEL_LEVEL] = 1,
    [LABEL_VERSION] = 1,
  };
  const guint8 *bytes;

  if (kind == 0 || kind >= N_LABEL_KINDS)
    dh_reader_fail (reader);
  else if (kind == LABEL_KEY_AND_STRING)
    dh_nettrace_skip_strings (reader, 2);
  else if (kind == LABEL_KEY_AND_NUMBER)
    {
      dh_nettrace_skip_strings (reader, 1);
      dh_reader_varint (reader);
    }
  else if ((bytes = dh_reader_take (reader, fixed_sizes[kind])) != NULL && kind <= LABEL_RELATED_ACTIVITY)
    memcpy (kind == LABEL_ACTIVITY ? labels->activity : labels->related_activity, bytes, DH_GUID_SIZE);
}

gboolean
dh_nettrace_scope_read_labels (DhNettraceScope *self, DhReader *block)
{
  guint32 id = dh_reader_u32 (block);
  guint32 n_lists = dh_reader_u32 (block);
  DhNettraceLabels *lists;

  if (!dh_reader_has (block, n_lists, 2))
    return FALSE;

  lists = allocate (self, n_lists * sizeof *lists);
  for (guint32 i = 0; i < n_lists && !block->failed; i++)
    {
      guint kind;

      lists[i] = (DhNettraceLabels){ 0 };
      dh_id_map_set (&self->labels, id + i, &lists[i]);
      do
        {
          kind = dh_reader_u8 (block);
          read_label (block, kind & ~LAST_LABEL_OF_LIST, &lists[i]);
        }
      while (!(kind & LAST_LABEL_OF_LIST) && !block->failed);
    }
  return !block->failed;
}
