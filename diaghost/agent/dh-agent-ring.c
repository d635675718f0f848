/* Writing events. A full ring makes the program wait, so that counts stay exact. Events are dropped, and
 * counted, only while the recorder makes no progress at all. */
#include "diaghost/agent/dh-agent.h"

#include <string.h>

enum
{
  WAIT_SLICE_MS = 50,
  STALL_SLICES = 100,
  PREFETCH_BYTES = 1024,
};

/* The outermost event that this thread has reserved and not committed, and the frame that is writing it. */
static DH_THREAD_LOCAL DhAgentEventHeader *volatile open_event;
static DH_THREAD_LOCAL volatile uint64_t open_event_sp;

bool
dh_agent_is_recorder_gone (DhAgentRegion *region)
{
  int owner = DH_LOAD (region->recorder_alive.__data.__lock);

  if (!DH_LOAD (region->stopped) && !(owner & FUTEX_OWNER_DIED))
    return false;

  dh_agent_tools = 0;
  return true;
}

static bool
has_tail_reached (DhAgentRegion *region, uint64_t position)
{
  return (int64_t) (DH_LOAD (region->tail) - position) >= 0;
}

static bool
have_maps_been_read (DhAgentRegion *region, uint64_t request)
{
  return (int32_t) (DH_LOAD (region->maps_read) - (uint32_t) request) >= 0;
}

/* Waits while the recorder lives and moves. Once it has stalled, nobody waits again until it has moved. */
DH_SLOW_PATH static bool
wait_until (DhAgentRegion *region, bool (*is_done) (DhAgentRegion *, uint64_t), uint64_t goal)
{
  uint64_t tail = DH_LOAD (region->tail), slice_start = 0;
  unsigned n_slices = 0;

  while (!dh_agent_is_recorder_gone (region) && dh_agent_process.stalled_tail != tail + 1)
    {
      uint32_t progress = DH_LOAD (region->progress);
      uint64_t now = dh_agent_now_ns ();

      if (is_done (region, goal))
        break;

      /* Count slices, not time: the whole program may have been stopped meanwhile, as by a debugger. */
      if (now - slice_start >= WAIT_SLICE_MS * UINT64_C (1000000))
        {
          slice_start = now;
          if (++n_slices > STALL_SLICES)
            dh_agent_process.stalled_tail = tail + 1;
          dh_futex_bump (&region->doorbell);
        }
      dh_futex_wait (&region->progress, progress, WAIT_SLICE_MS);
      if (tail != DH_LOAD (region->tail))
        n_slices = 0;
      tail = DH_LOAD (region->tail);
    }
  return is_done (region, goal);
}

static DhAgentEventHeader *
reserve_ending_at (DhAgentRegion *region, size_t size, uint64_t *out_end)
{
  uint64_t head, padding, end;
  DhAgentEventHeader *event;

  size = (size + 7) & ~(size_t) 7;
  do
    {
      uint64_t room;

      head = DH_LOAD (region->head);
      room = DH_AGENT_RING_BYTES - head % DH_AGENT_RING_BYTES;
      padding = size > room ? room : 0;
      end = head + padding + size;
      if (DH_UNLIKELY (!has_tail_reached (region, end - DH_AGENT_RING_BYTES)) &&
          !wait_until (region, has_tail_reached, end - DH_AGENT_RING_BYTES))
        {
          DH_ADD (region->dropped_events, 1);
          return NULL;
        }
    }
  while (!DH_SWAP_IF (region->head, head, end));

  /* The recorder had these lines last, and the next reservation would wait for them. */
  dh_prefetch_for_writing (dh_agent_region_event_at (region, end + PREFETCH_BYTES));
  if (DH_UNLIKELY (padding != 0))
    {
      event = dh_agent_region_event_at (region, head);
      event->size = (uint32_t) padding;
      DH_STORE (event->kind, DH_EVENT_PADDING);
    }

  event = dh_agent_region_event_at (region, head + padding);
  event->size = (uint32_t) size;
  if (open_event == NULL)
    {
      open_event_sp = (uint64_t) __builtin_frame_address (0);
      open_event = event;
    }

  /* Calling the recorder at each quarter lets it read while we write. */
  if (DH_UNLIKELY ((head ^ end) >= DH_AGENT_RING_BYTES / 4))
    dh_futex_bump (&region->doorbell);
  *out_end = end;
  return event;
}

void *
dh_agent_reserve (DhAgentRegion *region, size_t size)
{
  uint64_t end;

  return reserve_ending_at (region, size, &end);
}

void
dh_agent_commit (void *event, DhAgentEventKind kind)
{
  DhAgentEventHeader *header = event;

  if (open_event == header)
    open_event = NULL;
  DH_STORE (header->kind, kind);
}

void
dh_agent_ring_unwind_to (uint64_t sp)
{
  if (open_event == NULL || sp <= open_event_sp || dh_agent_process.region == NULL)
    return;

  DH_ADD (dh_agent_process.region->dropped_events, 1);
  dh_agent_commit (open_event, DH_EVENT_PADDING);
}

static DhAgentEvent *
begin_event_ending_at (DhAgentRegion *region, const DhAgentEvent *fields, size_t text_size, uint64_t *out_end)
{
  uint32_t tid = dh_agent_get_tid (region);
  uint64_t ticks = fields->ticks != 0 ? fields->ticks : dh_agent_ticks (region);
  DhAgentEvent *event = (DhAgentEvent *) reserve_ending_at (region, sizeof *event + text_size, out_end);

  if (event == NULL)
    return NULL;

  event->tid = tid;
  event->text_size = (uint32_t) text_size;
  event->ticks = ticks;
  event->stack = fields->stack;
  event->subject = fields->subject;
  event->amount = fields->amount;
  event->detail = fields->detail;
  return event;
}

DhAgentEvent *
dh_agent_begin_event (DhAgentRegion *region, const DhAgentEvent *fields, size_t text_size)
{
  uint64_t end;

  return begin_event_ending_at (region, fields, text_size, &end);
}

__attribute__ ((flatten)) bool
dh_agent_send (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields)
{
  DhAgentEvent *event = dh_agent_begin_event (region, fields, 0);

  if (event != NULL)
    dh_agent_commit (event, kind);
  return event != NULL;
}

bool
dh_agent_send_text (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields,
                    const char *text)
{
  size_t length = strnlen (text, DH_AGENT_MAX_TEXT);
  DhAgentEvent *event = dh_agent_begin_event (region, fields, length + 1);

  if (event == NULL)
    return false;

  memcpy (event->text, text, length); /* the ring is zeroed, so the text is terminated */
  dh_agent_commit (event, kind);
  return true;
}

bool
dh_agent_send_and_wait (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields)
{
  uint64_t end;
  DhAgentEvent *event = begin_event_ending_at (region, fields, 0, &end);

  if (event == NULL)
    return false;

  dh_agent_commit (event, kind);
  return wait_until (region, has_tail_reached, end);
}

void
dh_agent_show_maps (DhAgentRegion *region)
{
  wait_until (region, have_maps_been_read, DH_ADD (region->maps_wanted, 1) + 1);
}
