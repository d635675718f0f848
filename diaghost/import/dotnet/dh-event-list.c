#include "diaghost/import/dotnet/dh-event-list.h"

#include "diaghost/import/dotnet/dh-event-values.h"
#include "diaghost/model/dh-standard-tables.h"

#define MAX_BATCH_BYTES (2 << 20)
#define MAX_THREADS 6
#define N_REMEMBERED_TYPES 64

/* A larger payload is mostly an array, of which few elements are shown. It is not worth copying. */
#define MAX_COPIED_PAYLOAD 4096

typedef struct
{
  const DhNettraceType *type;
  gint64 time_ns;
  guint32 thread;
  guint32 stack;
  guint32 size; /* of its part of the batch's bytes */
  guint8 pointer_size;
  guint8 is_text; /* else those bytes are the payload */
} Row;

typedef struct
{
  DhArray rows;
  DhArray bytes;
  GThread *thread; /* returns a DhTable */
} Batch;

typedef struct
{
  DhEventValues *values;
  GString *text;
} Formatter;

/* The text cells of the last row of a type. Many events repeat even its payload. */
typedef struct
{
  const Row *row;
  const guint8 *bytes;
  guint n_segments; /* the ids hold within one */
  guint32 provider, name, payload;
} Texts;

struct _DhEventList
{
  DhBuilder *builder;
  DhTable *table;
  Formatter formatter;
  Batch *open;
  GQueue busy; /* Batch, the oldest first */
};

static Formatter
formatter_new (void)
{
  return (Formatter){ dh_event_values_new (), g_string_new (NULL) };
}

static void
formatter_clear (Formatter *self)
{
  dh_event_values_free (self->values);
  g_string_free (self->text, TRUE);
}

static const GString *
format (Formatter *self, const DhNettraceEvent *event)
{
  dh_event_values_decode (self->values, event);
  dh_event_values_format (self->values, g_string_truncate (self->text, 0));
  return self->text;
}

static void
intern_texts (Texts *texts, DhTable *table, Formatter *formatter, const Row *row, const guint8 *bytes)
{
  const Row *last = texts->row;
  gboolean is_known = last != NULL && last->type == row->type && texts->n_segments == table->segments->len;
  DhNettraceEvent event = {
    .type = row->type, .pointer_size = row->pointer_size, .payload = bytes, .payload_len = row->size
  };

  if (!is_known)
    {
      texts->n_segments = table->segments->len;
      texts->provider = dh_table_intern_text (table, row->type->provider_name);
      texts->name = dh_table_intern_text (table, row->type->name);
    }
  if (!is_known || last->size != row->size || last->is_text != row->is_text ||
      memcmp (texts->bytes, bytes, row->size) != 0)
    texts->payload =
        dh_table_intern_text (table, row->is_text ? (const char *) bytes : format (formatter, &event)->str);
  texts->row = row;
  texts->bytes = bytes;
}

static void
write_rows (const Batch *batch, DhTable *table, Formatter *formatter)
{
  Texts by_type[N_REMEMBERED_TYPES] = { 0 };
  const guint8 *bytes = batch->bytes.data;

  for (gsize i = 0; i < batch->rows.len; i++)
    {
      const Row *row = (const Row *) batch->rows.data + i;
      Texts *texts = &by_type[row->type->index % N_REMEMBERED_TYPES];

      intern_texts (texts, table, formatter, row, bytes);
      dh_table_append_interned (table, (DhCell[DH_EVENTS_N_COLUMNS]){
                                           [DH_EVENTS_TIME].time_ns = row->time_ns,
                                           [DH_EVENTS_THREAD].id = row->thread,
                                           [DH_EVENTS_PROVIDER].id = texts->provider,
                                           [DH_EVENTS_NAME].id = texts->name,
                                           [DH_EVENTS_PAYLOAD].id = texts->payload,
                                           [DH_EVENTS_STACK].id = row->stack,
                                       });
      bytes += row->size;
    }
}

static gpointer
make_table (gpointer batch)
{
  DhTable *table = dh_table_new (&dh_events_table);
  Formatter formatter = formatter_new ();

  write_rows (batch, table, &formatter);
  dh_table_close_segment (table);
  formatter_clear (&formatter);
  return table;
}

static Batch *
batch_new (void)
{
  Batch *self = g_new (Batch, 1);

  *self = (Batch){ DH_ARRAY_OF (Row), DH_ARRAY_OF (guint8) };
  return self;
}

static void
batch_free (Batch *self)
{
  if (self->thread != NULL)
    dh_table_unref (g_thread_join (self->thread));
  dh_array_clear (&self->rows);
  dh_array_clear (&self->bytes);
  g_free (self);
}

DhEventList *
dh_event_list_new (DhBuilder *builder)
{
  DhEventList *self = g_new0 (DhEventList, 1);

  self->builder = builder;
  self->table = dh_builder_table (builder, &dh_events_table);
  self->formatter = formatter_new ();
  self->open = batch_new ();
  return self;
}

void
dh_event_list_free (DhEventList *self)
{
  g_queue_clear_full (&self->busy, (GDestroyNotify) batch_free);
  batch_free (self->open);
  formatter_clear (&self->formatter);
  g_free (self);
}

static Batch *
count_and_empty (DhEventList *self, Batch *batch)
{
  dh_builder_count_events (self->builder, batch->rows.len);
  batch->rows.len = batch->bytes.len = 0;
  return batch;
}

/* Returns the batch, for use again. */
static Batch *
take_oldest (DhEventList *self)
{
  Batch *batch = g_queue_pop_head (&self->busy);
  g_autoptr (DhTable) rows = g_thread_join (g_steal_pointer (&batch->thread));

  dh_table_take_rows (self->table, rows);
  return count_and_empty (self, batch);
}

static void
send_off (DhEventList *self)
{
  Batch *full = self->open;

  self->open =
      self->busy.length < MIN (g_get_num_processors (), MAX_THREADS) ? batch_new () : take_oldest (self);
  full->thread = g_thread_new ("event-list", make_table, full);
  g_queue_push_tail (&self->busy, full);
}

void
dh_event_list_add (DhEventList *self, const DhNettraceEvent *event, gint64 time_ns, guint32 thread,
                   guint32 stack)
{
  const GString *text = event->payload_len > MAX_COPIED_PAYLOAD ? format (&self->formatter, event) : NULL;
  gsize size = text != NULL ? text->len + 1 : event->payload_len;
  Batch *batch = self->open;

  *(Row *) dh_array_extend (&batch->rows, 1) =
      (Row){ event->type, time_ns, thread, stack, size, event->pointer_size, text != NULL };
  memcpy (dh_array_extend (&batch->bytes, size), text != NULL ? (guint8 *) text->str : event->payload, size);
  if (batch->rows.len == DH_SEGMENT_MAX_ROWS || batch->bytes.len > MAX_BATCH_BYTES)
    send_off (self);
}

void
dh_event_list_flush (DhEventList *self)
{
  while (self->busy.length > 0)
    batch_free (take_oldest (self));
  write_rows (self->open, self->table, &self->formatter);
  count_and_empty (self, self->open);
}
