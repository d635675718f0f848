/* Counting and timing calls. An event per call would cost more than most calls do, so each thread adds to
 * its own call tree in the region, which the recorder reads as it changes. Nothing is ever lost in transit,
 * and the memory is bounded by the number of call paths, not by the number of calls. */
#undef _FORTIFY_SOURCE /* which would rename longjmp */

#include "diaghost/agent/dh-agent.h"

#include <float.h>
#include <sys/mman.h>

enum
{
  FIRST_FRAMES = 1024,
  MAX_FRAMES = 1 << 22,
  MAX_LEAVE_SEARCH = 4096,
};

typedef enum
{
  FRAME_COUNTED,
  FRAME_EXCLUDED, /* its node is its caller's */
  FRAME_UNPLACED, /* entered in a pause or before a fork; it has no node yet */
  FRAME_ADOPTED,  /* was unplaced: it has a node and takes time, but is no call of this recording */
} FrameKind;

typedef struct
{
  uint64_t function;
  uint64_t sp;
  uint64_t start_ticks;
  uint32_t node;
  FrameKind kind;
} Frame;

/* Frame 0 stands for the thread. Unplaced frames are always the topmost. */
typedef struct
{
  Frame *frames;
  uint32_t depth, capacity;
  uint32_t n_unstacked; /* open calls above the last frame that had room */
  uint32_t serial;
  DhAgentThreadSlot *slot;
  uint64_t since_ticks;
  volatile uint64_t busy_sp; /* not 0 while a hook runs, which a signal handler must then leave alone */
} Thread;

static DH_THREAD_LOCAL Thread thread;

bool dh_agent_calls_were_paused;

#define KEEP_ORDER() __atomic_signal_fence (__ATOMIC_SEQ_CST)

static inline uint64_t
read_clock (const DhAgentRegion *region)
{
  uint64_t frozen = DH_LOAD (region->frozen_ticks);

  return frozen != 0 ? frozen : dh_agent_ticks (region) - region->paused_ticks;
}

static inline uint32_t *
bucket_of (uint32_t parent, uint64_t function)
{
  return &dh_agent_process.node_buckets[dh_agent_hash (function + ((uint64_t) parent << 24), 18)];
}

static inline uint32_t
find_node (DhAgentRegion *region, uint32_t parent, uint64_t function)
{
  uint32_t index = DH_LOAD (*bucket_of (parent, function));

  while (index != 0 && (region->nodes[index].function != function || region->nodes[index].parent != parent))
    index = region->nodes[index].next;
  return index;
}

/* Gives 0 if there would be more than `limit` nodes. */
static uint32_t
find_or_add_node (DhAgentRegion *region, uint32_t parent, uint64_t function, uint32_t limit)
{
  uint32_t index = find_node (region, parent, function), *bucket = bucket_of (parent, function);
  DhAgentNode *node;

  if (index != 0)
    return index;

  do
    if ((index = DH_LOAD (region->n_nodes)) >= limit)
      return 0;
  while (!DH_SWAP_IF (region->n_nodes, index, index + 1));

  node = &region->nodes[index];
  node->parent = parent;
  node->min_ticks = FLT_MAX;
  DH_STORE (node->function, function);
  do
    node->next = DH_LOAD (*bucket);
  while (!DH_SWAP_IF (*bucket, node->next, index));
  return index;
}

/* A function's node beneath one of the thread's tagged nodes, whatever its real caller. */
static uint32_t
find_flat_node (DhAgentRegion *region, uint64_t tag, uint64_t function)
{
  uint32_t group = find_or_add_node (region, thread.slot->root, tag, DH_AGENT_MAX_NODES);

  return group != 0 ? find_or_add_node (region, group, function, DH_AGENT_MAX_NODES) : 0;
}

DH_SLOW_PATH static uint32_t
add_callee (DhAgentRegion *region, uint32_t parent, uint64_t function)
{
  uint32_t index = find_or_add_node (region, parent, function, DH_AGENT_MAX_TREE_NODES);

  if (index == 0)
    index = find_flat_node (region, DH_AGENT_TAG_TREE_FULL, function);
  if (index == 0)
    DH_ADD (region->dropped_calls, 1);
  return index;
}

/* Charges the time up to `ticks`, or with 0 up to now, to the current node. The recorder adds the time since
 * the last step itself, but not during one: it would go to the wrong node if the thread is preempted here. */
static inline uint64_t
step_to (DhAgentRegion *region, uint32_t node, uint64_t ticks)
{
  DhAgentThreadSlot *slot = thread.slot;
  uint64_t since = thread.since_ticks, now;

  DH_STORE (slot->since_ticks, 0);
  KEEP_ORDER ();
  now = ticks != 0 ? ticks : read_clock (region);
  thread.since_ticks = now = now > since ? now : since;
  region->nodes[slot->current].self_ticks += now - since;
  slot->current = node;
  DH_STORE (slot->since_ticks, now);
  return now;
}

static inline void
open_frame (DhAgentRegion *region, Frame *frame, FrameKind kind)
{
  uint32_t parent = frame[-1].node, index = find_node (region, parent, frame->function);
  DhAgentNode *node;

  if (DH_UNLIKELY (index == 0))
    index = add_callee (region, parent, frame->function);
  node = &region->nodes[index];
  if (index == 0 || node->excluded)
    {
      frame->node = parent;
      frame->kind = FRAME_EXCLUDED;
      return;
    }

  frame->node = index;
  frame->kind = kind;
  frame->start_ticks = step_to (region, index, frame->start_ticks);
  node->calls += kind == FRAME_COUNTED;
  if (node->active++ == 0)
    node->entered_ticks = frame->start_ticks;

  /* Calls never wait for the recorder, so they would not notice its death otherwise. */
  if (DH_UNLIKELY ((uint16_t) node->calls == UINT16_MAX))
    dh_agent_is_recorder_gone (region);
}

static inline void
close_frame (DhAgentRegion *region, const Frame *frame)
{
  DhAgentNode *node = &region->nodes[frame->node];
  uint64_t ticks;

  if (frame->kind == FRAME_EXCLUDED || frame->kind == FRAME_UNPLACED)
    return;

  if (--node->active == 0)
    node->entered_ticks = 0;
  ticks = step_to (region, frame[-1].node, 0) - frame->start_ticks;
  if (node->active == 0)
    node->total_ticks += ticks;
  if (frame->kind == FRAME_COUNTED && region->frozen_ticks == 0)
    {
      float length = (float) (int64_t) ticks;

      node->min_ticks = length < node->min_ticks ? length : node->min_ticks;
      node->max_ticks = length > node->max_ticks ? length : node->max_ticks;
    }
}

DH_SLOW_PATH static void
place_frames (DhAgentRegion *region)
{
  uint32_t first = thread.depth;

  while (thread.frames[first - 1].kind == FRAME_UNPLACED)
    first--;
  for (uint32_t i = first; i <= thread.depth; i++)
    open_frame (region, &thread.frames[i], FRAME_ADOPTED);
}

static DhAgentThreadSlot *
take_slot_in_state (DhAgentRegion *region, DhAgentThreadState state)
{
  for (uint32_t i = 0; i < DH_AGENT_MAX_THREADS; i++)
    if (region->threads[i].state == state &&
        DH_SWAP_IF (region->threads[i].state, state, DH_AGENT_THREAD_RUNNING))
      {
        uint32_t n_threads;

        while ((n_threads = DH_LOAD (region->n_threads)) <= i)
          DH_SWAP_IF (region->n_threads, n_threads, i + 1);
        return &region->threads[i];
      }
  return NULL;
}

/* A new thread takes over the tree of one that has ended, so threads that come and go use no more memory. */
static DhAgentThreadSlot *
take_slot (DhAgentRegion *region)
{
  DhAgentThreadSlot *slot = take_slot_in_state (region, DH_AGENT_THREAD_FREE);

  if (slot == NULL)
    slot = take_slot_in_state (region, DH_AGENT_THREAD_ENDED);
  if (slot == NULL)
    return NULL;

  slot->tid = dh_agent_get_tid (region);
  slot->root = find_or_add_node (region, 0, DH_AGENT_TAG_THREAD | (uint64_t) (slot - region->threads),
                                 DH_AGENT_MAX_NODES);
  if (slot->root == 0)
    {
      DH_STORE (slot->state, DH_AGENT_THREAD_FREE);
      return NULL;
    }
  slot->since_ticks = thread.since_ticks = read_clock (region);
  DH_STORE (slot->current, slot->root);
  return slot;
}

DH_SLOW_PATH static bool
grow_frames (void)
{
  uint32_t capacity = thread.capacity != 0 ? thread.capacity * 2 : FIRST_FRAMES;
  long address;

  if (capacity > MAX_FRAMES)
    return false;

  address = thread.frames == NULL ? (long) dh_agent_map (capacity * sizeof (Frame))
                                  : DH_SYSCALL (mremap, thread.frames, thread.capacity * sizeof (Frame),
                                                capacity * sizeof (Frame), MREMAP_MAYMOVE);
  if (address <= 0)
    return false;

  thread.frames = (Frame *) address;
  thread.capacity = capacity;
  return true;
}

/* At a thread's first call, and at its first after a fork, when it still has its parent's frames. */
DH_SLOW_PATH static void
start_thread (DhAgentRegion *region)
{
  thread.slot = NULL;
  thread.serial = dh_agent_process.serial;
  if ((thread.frames == NULL && !grow_frames ()) || (thread.slot = take_slot (region)) == NULL)
    return;

  thread.frames[0] = (Frame){ .sp = UINT64_MAX, .node = thread.slot->root, .kind = FRAME_EXCLUDED };
  for (uint32_t i = 1; i <= thread.depth; i++)
    {
      thread.frames[i].kind = FRAME_UNPLACED;
      thread.frames[i].start_ticks = thread.since_ticks;
    }
}

/* Gives NULL if the thread's calls cannot be followed now; else end_hook () must follow. */
static inline DhAgentRegion *
begin_hook (uint64_t sp)
{
  DhAgentRegion *region = dh_agent_region_for (DH_AGENT_CALLS);

  if (region == NULL || thread.busy_sp != 0)
    return NULL;

  thread.busy_sp = sp;
  KEEP_ORDER ();
  if (DH_UNLIKELY (thread.serial != dh_agent_process.serial))
    start_thread (region);
  if (DH_UNLIKELY (thread.slot == NULL))
    {
      thread.busy_sp = 0;
      return NULL;
    }

  if (DH_UNLIKELY (thread.frames[thread.depth].kind == FRAME_UNPLACED) && region->frozen_ticks == 0)
    place_frames (region);
  return region;
}

static inline void
end_hook (void)
{
  KEEP_ORDER ();
  thread.busy_sp = 0;
}

/* Counts a call that can have no frame, and so no time. */
DH_SLOW_PATH static void
count_untimed_call (uint64_t tag, uint64_t function)
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_CALLS);
  bool has_slot = thread.slot != NULL && thread.serial == dh_agent_process.serial;
  uint32_t index = region != NULL && has_slot ? find_flat_node (region, tag, function) : 0;

  if (index != 0)
    DH_ADD (region->nodes[index].calls, 1);
  else if (region != NULL)
    DH_ADD (region->dropped_calls, 1);
}

__attribute__ ((flatten)) void
dh_agent_calls_enter (uint64_t function, uint64_t sp)
{
  DhAgentRegion *region = begin_hook (sp);
  Frame *frame;

  if (DH_UNLIKELY (region == NULL))
    {
      if (dh_agent_tools & DH_AGENT_CALLS)
        count_untimed_call (DH_AGENT_TAG_SIGNAL, function);
      return;
    }

  if (DH_UNLIKELY (thread.depth + 1 == thread.capacity) && (thread.n_unstacked > 0 || !grow_frames ()))
    {
      thread.n_unstacked++;
      count_untimed_call (DH_AGENT_TAG_TREE_FULL, function);
      end_hook ();
      return;
    }

  frame = &thread.frames[thread.depth + 1];
  *frame = (Frame){ function, sp, DH_LOAD (region->frozen_ticks), 0, FRAME_UNPLACED };
  if (DH_UNLIKELY (dh_agent_calls_were_paused != (frame->start_ticks != 0)))
    dh_agent_calls_were_paused = frame->start_ticks != 0;
  if (frame->start_ticks == 0 && frame[-1].kind != FRAME_UNPLACED)
    open_frame (region, frame, FRAME_COUNTED);
  KEEP_ORDER ();
  thread.depth++;
  end_hook ();
}

static inline void
pop_frame (DhAgentRegion *region)
{
  Frame *frame = &thread.frames[thread.depth--];

  KEEP_ORDER ();
  close_frame (region, frame);
}

/* Frames were left in a way that we did not see, as by swapcontext (). */
DH_SLOW_PATH static void
pop_through (DhAgentRegion *region, uint64_t function)
{
  for (uint32_t i = thread.depth; i > 0 && thread.depth - i < MAX_LEAVE_SEARCH; i--)
    if (thread.frames[i].function == function)
      {
        while (thread.depth >= i)
          pop_frame (region);
        return;
      }
}

__attribute__ ((flatten)) void
dh_agent_calls_leave (uint64_t function, uint64_t sp)
{
  DhAgentRegion *region = begin_hook (sp);

  if (DH_UNLIKELY (region == NULL))
    return;

  if (DH_UNLIKELY (thread.n_unstacked > 0))
    thread.n_unstacked--;
  else if (DH_LIKELY (thread.frames[thread.depth].function == function))
    pop_frame (region);
  else
    pop_through (region, function);
  end_hook ();
}

/* In a pause a call is only a frame on our stack, and saving the JIT code's registers would cost more than
 * that. These two do the plainest case, and say whether it was that. */

#define MAY_CUT_SHORT(frozen_ticks)                                                                          \
  ((frozen_ticks) != 0 && thread.busy_sp == 0 && thread.slot != NULL &&                                      \
   thread.serial == dh_agent_process.serial && thread.n_unstacked == 0)

DH_KEEPS_REGISTERS bool
dh_agent_calls_enter_if_paused (uint64_t function, uint64_t sp)
{
  const DhAgentRegion *region = dh_agent_process.region;
  uint64_t frozen_ticks = region != NULL ? DH_LOAD (region->frozen_ticks) : 0;

  if (!MAY_CUT_SHORT (frozen_ticks) || thread.depth + 1 == thread.capacity)
    return false;

  thread.busy_sp = sp;
  KEEP_ORDER ();
  thread.frames[++thread.depth] = (Frame){ function, sp, frozen_ticks, 0, FRAME_UNPLACED };
  KEEP_ORDER ();
  thread.busy_sp = 0;
  return true;
}

DH_KEEPS_REGISTERS bool
dh_agent_calls_leave_if_paused (uint64_t function, uint64_t sp)
{
  const DhAgentRegion *region = dh_agent_process.region;

  if (region == NULL || !MAY_CUT_SHORT (DH_LOAD (region->frozen_ticks)) ||
      thread.frames[thread.depth].kind != FRAME_UNPLACED || thread.frames[thread.depth].function != function)
    return false;

  thread.depth--;
  return true;
}

void
dh_agent_calls_unwind_to (uint64_t sp)
{
  DhAgentRegion *region;

  if (thread.busy_sp < sp)
    thread.busy_sp = 0; /* a signal handler is jumping out of the hook that it interrupted */
  if (thread.depth == 0 || (region = begin_hook (sp)) == NULL)
    return;

  for (; thread.frames[thread.depth].sp < sp; thread.n_unstacked = 0)
    pop_frame (region);
  end_hook ();
}

void
dh_agent_calls_end_thread (void)
{
  Thread ended;

  dh_agent_calls_unwind_to (UINT64_MAX);
  thread.busy_sp = UINT64_MAX;
  KEEP_ORDER ();
  ended = thread;
  thread.slot = NULL;
  KEEP_ORDER ();
  if (ended.slot != NULL && ended.serial == dh_agent_process.serial)
    DH_STORE (ended.slot->state, DH_AGENT_THREAD_ENDED);
  if (ended.frames != NULL)
    DH_SYSCALL (munmap, ended.frames, ended.capacity * sizeof (Frame));
  thread = (Thread){ .busy_sp = UINT64_MAX };
  end_hook ();
}

void
dh_agent_calls_end_process (DhAgentRegion *region)
{
  /* The functions that called exit () end here. */
  dh_agent_calls_unwind_to (UINT64_MAX);
  DH_STORE (region->ended_ticks, read_clock (region));
}

/* What -finstrument-functions calls. */

DH_EXPORT void __cyg_profile_func_enter (void *function, void *call_site);
DH_EXPORT void __cyg_profile_func_exit (void *function, void *call_site);

DH_EXPORT __attribute__ ((flatten)) void
__cyg_profile_func_enter (void *function, void *call_site)
{
  (void) call_site;
  dh_agent_calls_enter ((uint64_t) function, DH_CALLER.sp);
}

DH_EXPORT __attribute__ ((flatten)) void
__cyg_profile_func_exit (void *function, void *call_site)
{
  (void) call_site;
  dh_agent_calls_leave ((uint64_t) function, DH_CALLER.sp);
}

/* The calls that a jump skips end with it. */

__attribute__ ((noreturn)) void __longjmp_chk (jmp_buf target, int value);

#define DEFINE_JUMP_HOOK(name)                                                                               \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT void name (jmp_buf __env, int __val)                                                             \
  {                                                                                                          \
    dh_agent_ring_unwind_to (dh_jump_target_sp (__env));                                                     \
    dh_agent_calls_unwind_to (dh_jump_target_sp (__env));                                                    \
    DH_NEXT (name) (__env, __val);                                                                           \
    __builtin_unreachable ();                                                                                \
  }

DEFINE_JUMP_HOOK (longjmp)
DEFINE_JUMP_HOOK (_longjmp)
DEFINE_JUMP_HOOK (siglongjmp)
DEFINE_JUMP_HOOK (__longjmp_chk)
