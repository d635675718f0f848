#include "diaghost/collect/linux/dh-perf-decode.h"

#include "base/dh-slice.h"

/* All records but samples end with a pid and a tid, a time, and an id. */
#define TAIL_BYTES 24
#define TAIL_TIME_OFFSET 8

static DhOsEvent *
read_sample (DhReader *body, guint misc)
{
  const DhCpu *cpu = dh_cpu_get_host ();
  guint64 source_id = dh_reader_u64 (body), registers[64];
  int pid = dh_reader_u32 (body), tid = dh_reader_u32 (body);
  gint64 time_ns = dh_reader_u64 (body);
  gboolean has_registers = dh_reader_u64 (body) != PERF_SAMPLE_REGS_ABI_NONE;
  guint64 room, filled;
  const guint8 *stack;
  DhOsEvent *event;

  for (int i = 0; has_registers && i < __builtin_popcountll (cpu->perf_mask); i++)
    registers[i] = dh_reader_u64 (body);
  room = dh_reader_left (body) > 0 ? dh_reader_u64 (body) : 0;
  stack = dh_reader_take (body, room);
  filled = room > 0 ? dh_reader_u64 (body) : 0;
  if (body->failed || filled > room)
    return NULL;

  event = dh_os_event_new (DH_OS_EVENT_RUNNING, time_ns, pid, tid, stack, filled);
  event->sample.source_id = source_id;
  event->sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
  event->sample.copy_is_full = room > 0 && filled == room;
  if (has_registers)
    dh_registers_init_from_perf (&event->sample.registers, cpu, cpu->perf_mask, registers);
  return event;
}

static DhOsEvent *
read_mapping (DhReader *body, gint64 time_ns)
{
  int pid = dh_reader_u32 (body), tid = dh_reader_u32 (body);
  guint64 start = dh_reader_u64 (body), length = dh_reader_u64 (body), offset = dh_reader_u64 (body), inode;
  DhOsEvent *event;

  dh_reader_skip (body, 8); /* the device */
  inode = dh_reader_u64 (body);
  dh_reader_skip (body, 16); /* the inode's generation, the protection and the flags */
  event = dh_os_event_new_with_text (DH_OS_EVENT_MAP, time_ns, pid, tid, dh_reader_string (body));
  event->map.start = start;
  event->map.length = length;
  event->map.offset = offset;
  event->map.inode = inode;
  return event;
}

static DhOsEvent *
read_name (DhReader *body, gint64 time_ns)
{
  int pid = dh_reader_u32 (body), tid = dh_reader_u32 (body);

  return dh_os_event_new_with_text (DH_OS_EVENT_THREAD_NAME, time_ns, pid, tid, dh_reader_string (body));
}

static DhOsEvent *
read_task (DhReader *body, gint64 time_ns, DhOsEventKind kind)
{
  DhOsEvent *event = dh_os_event_new (kind, time_ns, 0, 0, NULL, 0);

  event->pid = dh_reader_u32 (body);
  event->parent.pid = dh_reader_u32 (body);
  event->tid = dh_reader_u32 (body);
  event->parent.tid = dh_reader_u32 (body);
  return event;
}

static DhOsEvent *
read_loss (DhReader *body, gint64 time_ns)
{
  DhOsEvent *event = dh_os_event_new (DH_OS_EVENT_LOST, time_ns, 0, 0, NULL, 0);

  dh_reader_skip (body, 8); /* the id */
  event->count = dh_reader_u64 (body);
  return event;
}

static DhOsEvent *
read_body (DhReader *body, guint type, guint misc)
{
  DhReader tail = dh_reader_slice (body, body->len - TAIL_BYTES + TAIL_TIME_OFFSET, sizeof (guint64));
  gint64 time_ns = dh_reader_u64 (&tail);

  switch (type)
    {
    case PERF_RECORD_SAMPLE:
      return read_sample (body, misc);
    case PERF_RECORD_MMAP2:
      return read_mapping (body, time_ns);
    case PERF_RECORD_COMM:
      return read_name (body, time_ns);
    case PERF_RECORD_FORK:
      return read_task (body, time_ns, DH_OS_EVENT_THREAD_START);
    case PERF_RECORD_EXIT:
      return read_task (body, time_ns, DH_OS_EVENT_THREAD_END);
    case PERF_RECORD_LOST:
      return read_loss (body, time_ns);
    default:
      return NULL;
    }
}

void
dh_perf_decode (const void *record, gsize size, GPtrArray *events)
{
  DhReader reader = dh_reader_new (record, size);
  guint type = dh_reader_u32 (&reader), misc = dh_reader_u16 (&reader);
  g_autofree DhOsEvent *event = NULL;

  dh_reader_skip (&reader, 2); /* the size */
  if ((event = read_body (&reader, type, misc)) == NULL || reader.failed)
    return;

  if (type == PERF_RECORD_COMM && (misc & PERF_RECORD_MISC_COMM_EXEC))
    g_ptr_array_add (
        events, dh_os_event_new (DH_OS_EVENT_PROCESS_EXEC, event->time_ns, event->pid, event->tid, NULL, 0));
  g_ptr_array_add (events, g_steal_pointer (&event));
}
