/* The agent's core, as its hooks see it.
 *
 * The agent runs inside other people's programs, on any thread and in signal handlers. So it starts no
 * thread, handles no signal, keeps no descriptor open, never calls malloc, and leaves errno as it was.
 * Once the recorder has stopped or died, every hook only passes its call on. */
#pragma once

#include "diaghost/agent/dh-agent-cpu.h"

#include <stddef.h>

#define DH_EXPORT __attribute__ ((visibility ("default")))
#define DH_LIKELY(condition) __builtin_expect (!!(condition), 1)
#define DH_UNLIKELY(condition) __builtin_expect (!!(condition), 0)
#define DH_SLOW_PATH __attribute__ ((noinline, cold))
#define DH_THREAD_LOCAL __thread __attribute__ ((tls_model ("initial-exec")))
#define DH_PAGE_BYTES 4096

/* Only valid in the exported hook itself, or in code that is always inlined into it. */
#define DH_CALLER dh_registers_of_caller (__builtin_frame_address (0))
#define DH_IN_HOOK static inline __attribute__ ((always_inline))

/* What only means something with the present region. The kernel zeroes it in the child of any kind of fork,
 * which then connects for itself when it first has something to say. */
typedef struct
{
  _Alignas(DH_PAGE_BYTES) DhAgentRegion *region;
  uint32_t serial; /* tells a thread that its own state is from before a fork */
  uint32_t has_connected;
  uint64_t stalled_tail; /* plus one: where the recorder stood when we gave up waiting for it */
  uint64_t n_keys;
  uint64_t known_stacks[1 << 16];
  uint64_t known_files[1 << 16]; /* by descriptor */
  uint64_t known_types[1 << 14];
  uint32_t node_buckets[1 << 18];
} DhAgentProcess;

DH_EXPORT uint64_t diaghost_agent_mark (int kind, const char *name, uint64_t number);

#pragma GCC visibility push(hidden)

extern DhAgentProcess dh_agent_process;

/* The tools that may be on: all until the recorder has said, none once it has gone. */
extern uint32_t dh_agent_tools;

/* The functions that the hooks stand in front of. DH_DECLARE_NEXT (read) makes DH_NEXT (read) callable. */

typedef struct
{
  const char *name;
  const char *version; /* for the few of which glibc has an older one by the same name */
  void **function;
} DhAgentNext;

#define DH_DECLARE_NEXT_VERSION(name, version)                                                               \
  static __typeof__ (name) *next_##name;                                                                     \
  __attribute__ ((used, section ("dh_agent_next"), aligned (8))) static DhAgentNext next_entry_##name = {    \
    #name, version, (void **) &next_##name                                                                   \
  }
#define DH_DECLARE_NEXT(name) DH_DECLARE_NEXT_VERSION (name, NULL)
#define DH_NEXT(name) (DH_LIKELY (next_##name != NULL) ? next_##name : (dh_agent_find_next (), next_##name))

/* Does nothing if this thread is already at it, which happens when the dynamic linker allocates. */
void dh_agent_find_next (void);

DhAgentRegion *dh_agent_connect (void);

/* The region if the tool is part of the recording, though it may be paused. */
static inline DhAgentRegion *
dh_agent_region_for (uint32_t tool)
{
  DhAgentRegion *region = dh_agent_process.region;

  if (!(dh_agent_tools & tool))
    return NULL;
  if (DH_UNLIKELY (region == NULL))
    region = dh_agent_connect ();
  return dh_agent_tools & tool ? region : NULL;
}

/* The region if the tool is recording now. */
static inline DhAgentRegion *
dh_agent_active_region_for (uint32_t tool)
{
  DhAgentRegion *region = dh_agent_region_for (tool);

  return region != NULL && (region->active & tool) ? region : NULL;
}

static inline uint64_t
dh_agent_ticks (const DhAgentRegion *region)
{
  return dh_read_ticks (region->uses_cycle_counter);
}

/* Zeroed private memory that takes room only where it is written; NULL if there is none. */
void *dh_agent_map (size_t size);

/* Introduces the thread to the recorder the first time. */
uint32_t dh_agent_get_tid (DhAgentRegion *region);

/* The ring (dh-agent-ring.c). Reserving gives NULL if the event has to be dropped, and counts that. */

void *dh_agent_reserve (DhAgentRegion *region, size_t size);
void dh_agent_commit (void *event, DhAgentEventKind kind);

/* Reserves an event with room for a text, and copies `fields` to it. Its ticks are now, unless they are set.
 */
DhAgentEvent *dh_agent_begin_event (DhAgentRegion *region, const DhAgentEvent *fields, size_t text_size);

/* These say whether the event was sent. A text is cut at DH_AGENT_MAX_TEXT. */
bool dh_agent_send (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields);
bool dh_agent_send_text (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields,
                         const char *text);

/* Sends an event and waits until the recorder has acted on it. */
bool dh_agent_send_and_wait (DhAgentRegion *region, DhAgentEventKind kind, const DhAgentEvent *fields);

/* If it has stopped or died, this also turns every tool off. */
bool dh_agent_is_recorder_gone (DhAgentRegion *region);

/* Waits until the recorder has seen which files are mapped, which takes far less time than a barrier. */
void dh_agent_show_maps (DhAgentRegion *region);

/* For a longjmp out of a signal handler: gives up the event that the signal interrupted. */
void dh_agent_ring_unwind_to (uint64_t sp);

/* Makes sure that the recorder knows the stack, and returns its key for one event (dh-agent-stack.c). */
uint64_t dh_agent_capture_stack (DhAgentRegion *region, DhAgentRegisters registers);

/* The call tree (dh-agent-calls.c). `sp` is any address that is lower in deeper calls. */

void dh_agent_calls_enter (uint64_t function, uint64_t sp);
void dh_agent_calls_leave (uint64_t function, uint64_t sp);
extern bool dh_agent_calls_were_paused; /* at the last call: only a hint */
DH_KEEPS_REGISTERS bool dh_agent_calls_enter_if_paused (uint64_t function, uint64_t sp);
DH_KEEPS_REGISTERS bool dh_agent_calls_leave_if_paused (uint64_t function, uint64_t sp);
void dh_agent_calls_unwind_to (uint64_t sp);
void dh_agent_calls_end_thread (void);
void dh_agent_calls_end_process (DhAgentRegion *region);

bool dh_agent_io_hook_streams (void);
bool dh_agent_malloc_is_bypassed (void);
void dh_agent_throws_forget_libraries (void);

#pragma GCC visibility pop
