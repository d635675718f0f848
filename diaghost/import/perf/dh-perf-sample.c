#include "diaghost/import/perf/dh-perf-sample.h"

enum
{
  HAS_IP = 1 << 0,
  HAS_TID = 1 << 1,
  HAS_TIME = 1 << 2,
  HAS_ADDRESS = 1 << 3,
  HAS_COUNTERS = 1 << 4,
  HAS_CALL_CHAIN = 1 << 5,
  HAS_ID = 1 << 6,
  HAS_CPU = 1 << 7,
  HAS_PERIOD = 1 << 8,
  HAS_STREAM_ID = 1 << 9,
  HAS_RAW = 1 << 10,
  HAS_BRANCHES = 1 << 11,
  HAS_REGISTERS = 1 << 12,
  HAS_STACK = 1 << 13,
  HAS_IDENTIFIER = 1 << 16,
};

enum
{
  READ_TIME_ENABLED = 1 << 0,
  READ_TIME_RUNNING = 1 << 1,
  READ_ID = 1 << 2,
  READ_GROUP = 1 << 3,
  READ_LOST = 1 << 4,
};

enum
{
  BRANCHES_ARE_CALL_STACK = 1 << 11,
  BRANCHES_HAVE_INDEX = 1 << 17,
  BRANCHES_HAVE_COUNTERS = 1 << 19,
};

#define REGISTERS_32_BIT 1
#define NANOSECONDS_PER_SECOND 1000000000

/* The size of the words that `fields` stands for, of those that `present` has. */
static inline gsize
size_of (guint64 present, guint64 fields)
{
  gsize size = 0;

  for (present &= fields; present != 0; present &= present - 1)
    size += 8;
  return size;
}

static inline guint64
word_at (DhReader body, guint64 offset)
{
  dh_reader_seek (&body, offset);
  return dh_reader_u64 (&body);
}

static inline DhReader
take_array (DhReader *body, guint64 count, gsize item_size)
{
  return dh_reader_sub (body, dh_reader_has (body, count, item_size) ? count * item_size : 0);
}

/* perf gives all events the same layout up to the id, or else puts the id at a record's very start or end. */
static const DhPerfEvent *
find_event (const DhPerfRecord *record, const DhPerfHeader *header)
{
  const DhPerfEvent *first = header->events->len > 0 ? g_ptr_array_index (header->events, 0) : NULL;
  gboolean is_sample = record->type == DH_PERF_SAMPLE;
  guint64 id = 0;

  if (header->events->len <= 1)
    return first;
  if ((first->sample_type & HAS_IDENTIFIER) != 0)
    id = word_at (record->body, is_sample ? 0 : record->body.len - 8);
  else if (is_sample && (first->sample_type & HAS_ID) != 0)
    id = word_at (record->body, size_of (first->sample_type, HAS_IP | HAS_TID | HAS_TIME | HAS_ADDRESS));
  return id != 0 ? dh_perf_header_find_event (header, id) : first;
}

gint64
dh_perf_record_get_time (const DhPerfRecord *record, const DhPerfHeader *header)
{
  const DhPerfEvent *event = find_event (record, header);
  gint64 time_ns = 0;

  if (event == NULL || (event->sample_type & HAS_TIME) == 0)
    return 0;
  if (record->type == DH_PERF_SAMPLE)
    time_ns = word_at (record->body, size_of (event->sample_type, HAS_IDENTIFIER | HAS_IP | HAS_TID));
  else if (event->has_sample_id_all)
    time_ns = word_at (record->body,
                       record->body.len - size_of (event->sample_type, HAS_TIME | HAS_ID | HAS_STREAM_ID |
                                                                           HAS_CPU | HAS_IDENTIFIER));
  return MAX (time_ns, 0);
}

static void
read_counters (DhPerfSample *self, DhReader *body)
{
  guint64 format = self->event->read_format, count;
  gsize times_size = size_of (format, READ_TIME_ENABLED | READ_TIME_RUNNING);
  gsize item_size = 8 + size_of (format, READ_ID | READ_LOST);

  if ((format & READ_GROUP) == 0)
    {
      dh_reader_skip (body, item_size + times_size);
      return;
    }

  count = dh_reader_u64 (body);
  dh_reader_skip (body, times_size);
  self->counters = take_array (body, count, item_size);
  if ((format & READ_ID) == 0)
    self->counters.len = 0;
}

gboolean
dh_perf_sample_next_counter (DhPerfSample *self, guint64 *out_id, guint64 *out_total)
{
  *out_total = dh_reader_u64 (&self->counters);
  *out_id = dh_reader_u64 (&self->counters);
  dh_reader_skip (&self->counters, size_of (self->event->read_format, READ_LOST));
  return !self->counters.failed;
}

static void
read_branches (DhPerfSample *self, DhReader *body)
{
  guint64 kind = self->event->branch_sample_type, count = dh_reader_u64 (body);
  DhReader branches;

  dh_reader_skip (body, size_of (kind, BRANCHES_HAVE_INDEX));
  branches = take_array (body, count, 24);
  dh_reader_skip (body, size_of (kind, BRANCHES_HAVE_COUNTERS) * count);
  if ((kind & BRANCHES_ARE_CALL_STACK) != 0)
    self->calls = branches;
}

static void
read_user_state (DhPerfSample *self, DhReader *body)
{
  guint64 type = self->event->sample_type, abi = (type & HAS_REGISTERS) != 0 ? dh_reader_u64 (body) : 0, size;

  self->is_32_bit = abi == REGISTERS_32_BIT;
  if (abi != 0)
    self->registers = dh_reader_sub (body, size_of (self->event->user_registers, G_MAXUINT64));

  if ((type & HAS_STACK) != 0 && (size = dh_reader_u64 (body)) > 0)
    {
      self->stack = dh_reader_sub (body, size);
      size = dh_reader_u64 (body); /* how much of it the kernel could fill */
      self->stack.len = MIN (self->stack.len, size);
    }
}

static guint64
default_period (const DhPerfEvent *event)
{
  gboolean is_clock = event->type == 1 && event->config <= 1;

  if (!event->is_frequency)
    return MAX (event->period, 1);
  return is_clock ? NANOSECONDS_PER_SECOND / MAX (event->period, 1) : 1;
}

gboolean
dh_perf_sample_parse (DhPerfSample *self, const DhPerfRecord *record, const DhPerfHeader *header)
{
  DhReader body = record->body;
  guint64 type;

  *self = (DhPerfSample){ .event = find_event (record, header) };
  if (self->event == NULL)
    return FALSE;

  type = self->event->sample_type;
  dh_reader_skip (&body, size_of (type, HAS_IDENTIFIER));
  if ((type & HAS_IP) != 0)
    self->ip = dh_reader_u64 (&body);
  if ((type & HAS_TID) != 0)
    {
      self->pid = dh_reader_u32 (&body);
      self->tid = dh_reader_u32 (&body);
    }
  dh_reader_skip (&body, size_of (type, HAS_TIME | HAS_ADDRESS | HAS_ID | HAS_STREAM_ID | HAS_CPU));
  self->period = (type & HAS_PERIOD) != 0 ? dh_reader_u64 (&body) : default_period (self->event);
  if ((type & HAS_COUNTERS) != 0)
    read_counters (self, &body);
  if ((type & HAS_CALL_CHAIN) != 0)
    self->call_chain = take_array (&body, dh_reader_u64 (&body), 8);
  if ((type & HAS_RAW) != 0)
    dh_reader_skip (&body, dh_reader_u32 (&body));
  if ((type & HAS_BRANCHES) != 0)
    read_branches (self, &body);
  read_user_state (self, &body);
  return !body.failed;
}
