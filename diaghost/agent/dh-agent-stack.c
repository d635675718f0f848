/* Stacks. The agent reads no unwind table. It copies the stack for the recorder to unwind, and the recorder
 * writes the rule of each return address into the region. With those the agent soon walks most stacks
 * itself, at a few nanoseconds a frame, and sends only a key for a stack that it has sent before. */
#include "diaghost/agent/dh-agent.h"

#include <string.h>
#include <unistd.h>

enum
{
  FOREIGN_STACK_BYTES = 64 << 10,
  MAX_PROBE_BYTES = 64 << 20,
  N_CALLER_SLOTS = 128, /* a library that dlopen loads has little room for thread-local data */
};

extern void *__libc_stack_end;

/* This thread's own stack is known to be readable from low to high, and not to reach below floor. */
static DH_THREAD_LOCAL uint64_t stack_low, stack_high, stack_floor;

static DH_THREAD_LOCAL uint16_t caller_slots[N_CALLER_SLOTS];
_Static_assert(DH_AGENT_RULE_BITS <= 16, "a slot must fit caller_slots");

/* The kernel reads the new mask before it rejects the operation, so the error tells, and nothing changes. */
static bool
is_readable (uint64_t address)
{
  return DH_SYSCALL (rt_sigprocmask, ~0, address, 0, 8) != -EFAULT;
}

static uint64_t
page_of (uint64_t address)
{
  return address & ~(uint64_t) (DH_PAGE_BYTES - 1);
}

/* pthread_getattr_np () would lock and allocate, so the stack is found by probing down from its top. */
DH_SLOW_PATH static uint64_t
probe_readable_end (uint64_t sp)
{
  uint64_t end = page_of (sp) + DH_PAGE_BYTES;

  if (stack_high == 0)
    {
      /* glibc keeps a thread's descriptor at the top of its stack, except for the first thread's. */
      uint64_t descriptor = (uint64_t) pthread_self (), first_top = (uint64_t) __libc_stack_end;
      bool is_first = DH_SYSCALL (gettid) == DH_SYSCALL (getpid) &&
                      (sp > descriptor || descriptor - sp > MAX_PROBE_BYTES);
      uint64_t top = is_first ? first_top : descriptor;

      stack_low = page_of (top);
      DH_STORE (stack_high, top);
    }

  while (sp < stack_low && sp >= stack_floor && stack_low - sp <= MAX_PROBE_BYTES)
    if (is_readable (stack_low - DH_PAGE_BYTES))
      stack_low -= DH_PAGE_BYTES;
    else
      stack_floor = stack_low;
  if (sp >= stack_low && sp < stack_high)
    return stack_high;

  /* A coroutine's or a signal handler's stack, whose end we cannot know. */
  while (end - sp < FOREIGN_STACK_BYTES && is_readable (end))
    end += DH_PAGE_BYTES;
  return end;
}

/* Looking a rule up by its address makes each step of a walk wait for the one before. The slot that followed
 * the callee's last time is known at once and mostly right, so the processor runs ahead with it. `slot` is
 * the callee's, and becomes this frame's. */
static inline const DhAgentRule *
find_rule (const DhAgentRegion *region, uint64_t pc, uint32_t *slot)
{
  uint16_t *guess = &caller_slots[*slot % N_CALLER_SLOTS];

  if (DH_LIKELY (DH_LOAD (region->rules[ *slot = *guess].pc) == pc))
    return &region->rules[*slot];

  for (uint32_t probe = 0; probe < DH_AGENT_RULE_PROBES; probe++)
    if (DH_LOAD (region->rules[ *slot = dh_agent_hash (pc, DH_AGENT_RULE_BITS) ^ probe].pc) == pc)
      {
        *guess = (uint16_t) *slot;
        return &region->rules[*slot];
      }
  return NULL;
}

typedef struct
{
  DhAgentRegisters rest;
  uint64_t hash;
  uint32_t n_addresses;
} Walk;

/* Follows rules for as long as there are any, reading nothing outside the stack. */
static inline __attribute__ ((always_inline)) Walk
walk_stack (const DhAgentRegion *region, DhAgentRegisters frame, uint64_t end, uint64_t *addresses,
            uint32_t max_addresses)
{
  uint64_t hash = region->code_epoch, start = frame.sp;
  uint32_t n = 0, slot = (uint32_t) frame.pc;

  while (frame.pc != 0 && n < max_addresses)
    {
      const DhAgentRule *found = find_rule (region, frame.pc, &slot);
      DhAgentRule rule;
      uint64_t cfa, fp_address;

      if (found == NULL)
        break;

      rule = *found;
      cfa = (rule.kind == DH_AGENT_RULE_FROM_FP ? frame.fp : frame.sp) + (uint64_t) rule.cfa_offset;
      fp_address = cfa + (uint64_t) rule.fp_offset;
      if (rule.kind != DH_AGENT_RULE_ROOT &&
          (cfa < frame.sp + 8 || cfa > end || rule.fp_offset > 0 || fp_address < start))
        break;

      if (addresses != NULL)
        addresses[n] = frame.pc;
      n++;
      hash = (hash ^ frame.pc) * UINT64_C (0xd6e8feb86659fd93);
      hash ^= hash >> 32;
      if (rule.kind == DH_AGENT_RULE_ROOT)
        frame.pc = 0;
      else
        frame = (DhAgentRegisters){ .pc = ((const uint64_t *) cfa)[-1],
                                    .sp = cfa,
                                    .fp = rule.fp_offset != 0 ? *(const uint64_t *) fp_address : frame.fp };
    }
  return (Walk){ frame, hash, n };
}

/* Not memcpy (), which a sanitizer in the program would check against the frames' red zones. */
static void
copy_words (volatile uint64_t *to, const uint64_t *from, size_t size)
{
  for (size_t i = 0; i < size / 8; i++)
    to[i] = from[i];
}

/* The second walk saves a buffer for the addresses, which a small stack would have no room for. */
DH_SLOW_PATH static uint64_t
send_stack (DhAgentRegion *region, DhAgentRegisters registers, uint64_t end, const Walk *first, uint64_t key)
{
  uint64_t available = first->rest.pc != 0 && end > first->rest.sp ? end - first->rest.sp : 0;
  size_t copy_size =
      available < DH_AGENT_MAX_STACK_COPY ? available & ~UINT64_C (7) : DH_AGENT_MAX_STACK_COPY;
  DhAgentStackEvent *event = dh_agent_reserve (region, sizeof *event + first->n_addresses * 8 + copy_size);
  Walk second;

  if (event == NULL)
    return 0;

  second = walk_stack (region, registers, end, event->addresses, first->n_addresses);
  event->n_addresses = second.n_addresses;
  event->ticks = dh_agent_ticks (region);
  event->rest = second.rest;
  event->key = key;

  /* The walks differ only if the recorder has just withdrawn its rules, and the key goes with those. */
  if (second.n_addresses == first->n_addresses)
    {
      event->copy_size = (uint32_t) copy_size;
      copy_words (event->addresses + second.n_addresses, (const uint64_t *) second.rest.sp, copy_size);
    }
  dh_agent_commit (event, DH_EVENT_STACK);
  return key;
}

uint64_t
dh_agent_capture_stack (DhAgentRegion *region, DhAgentRegisters registers)
{
  bool is_on_known_stack = registers.sp >= stack_low && registers.sp < stack_high;
  uint64_t end = DH_LIKELY (is_on_known_stack) ? stack_high : probe_readable_end (registers.sp);
  Walk walk = walk_stack (region, registers, end, NULL, DH_AGENT_MAX_FRAMES);
  uint64_t key = (walk.hash | 2) & ~DH_AGENT_STACK_ONCE;
  uint64_t *known = &dh_agent_process.known_stacks[key >> 48];

  if (DH_UNLIKELY (walk.rest.pc != 0))
    return send_stack (region, registers, end, &walk,
                       DH_ADD (dh_agent_process.n_keys, 2) | DH_AGENT_STACK_ONCE);

  if (DH_UNLIKELY (DH_LOAD (*known) != key))
    {
      key = send_stack (region, registers, end, &walk, key);
      DH_STORE (*known, key);
    }
  return key;
}
