/* Allocations and frees.
 *
 * A thread's small allocations are laid end to end and cut into stretches of sample_bytes, each with one
 * point at random. A block that holds a point stands for a whole stretch. That is unbiased whatever the
 * pattern of sizes, and steadier than points at random distances. Larger blocks are all taken. */
#include "diaghost/agent/dh-agent.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum
{
  ADDRESS_BITS = 47,
  SEGMENT_BITS = 28,
  ALIGNMENT_BITS = 3,
  SEGMENT_MAP_BYTES = 1 << (SEGMENT_BITS - ALIGNMENT_BITS - 3),
};

/* One bit for each address, set while a block that the recorder knows starts there. */
static uint64_t *segment_maps[1 << (ADDRESS_BITS - SEGMENT_BITS)];

static DH_THREAD_LOCAL int64_t bytes_to_point;    /* to the next point; 0 before the first allocation */
static DH_THREAD_LOCAL uint64_t bytes_past_point; /* from that point to the end of its stretch */
static DH_THREAD_LOCAL uint64_t random_state;

/* For what the dynamic linker allocates while we are asking it for the real allocator. */
static _Alignas(16) char early_memory[16384];
static size_t early_used;

DH_DECLARE_NEXT (malloc);
DH_DECLARE_NEXT (calloc);
DH_DECLARE_NEXT (realloc);
DH_DECLARE_NEXT (free);
DH_DECLARE_NEXT (posix_memalign);
DH_DECLARE_NEXT (aligned_alloc);
DH_DECLARE_NEXT (memalign);
DH_DECLARE_NEXT (valloc);
DH_DECLARE_NEXT (pvalloc);

static void *
allocate_early (size_t size)
{
  size_t start = DH_ADD (early_used, (size + 16) & ~(size_t) 15);

  return size < sizeof early_memory && start + size <= sizeof early_memory ? early_memory + start : NULL;
}

static inline bool
is_early (const void *block)
{
  return (uintptr_t) block - (uintptr_t) early_memory < sizeof early_memory;
}

static inline uint64_t **
segment_map_of (const void *block)
{
  return &segment_maps[(uint64_t) block >> SEGMENT_BITS & ((1 << (ADDRESS_BITS - SEGMENT_BITS)) - 1)];
}

static inline uint64_t *
word_of (uint64_t *map, const void *block)
{
  return &map[((uint64_t) block & ((1 << SEGMENT_BITS) - 1)) >> (ALIGNMENT_BITS + 6)];
}

static inline uint64_t
bit_of (const void *block)
{
  return UINT64_C (1) << ((uint64_t) block >> ALIGNMENT_BITS & 63);
}

static bool
watch_block (const void *block)
{
  uint64_t **slot = segment_map_of (block);

  if (DH_UNLIKELY (*slot == NULL))
    {
      uint64_t *map = dh_agent_map (SEGMENT_MAP_BYTES);

      if (map == NULL)
        return false;
      if (!DH_SWAP_IF (*slot, NULL, map))
        DH_SYSCALL (munmap, map, SEGMENT_MAP_BYTES);
    }
  __atomic_fetch_or (word_of (*slot, block), bit_of (block), __ATOMIC_RELAXED);
  return true;
}

static inline bool
is_watched (const void *block)
{
  uint64_t *map = *segment_map_of (block);

  return map != NULL && (DH_LOAD (*word_of (map, block)) & bit_of (block));
}

/* Before the block is given back, so that this is ahead of its next allocation in the ring. */
__attribute__ ((noinline)) static void
send_free (const void *block)
{
  DhAgentRegion *region = dh_agent_region_for (DH_AGENT_ALLOCATIONS);

  __atomic_fetch_and (word_of (*segment_map_of (block), block), ~bit_of (block), __ATOMIC_RELAXED);
  if (region != NULL)
    dh_agent_send (region, DH_EVENT_FREE, &(DhAgentEvent){ .subject = (uint64_t) block });
}

/* Moves on to the point of the next stretch. */
static void
place_point (uint64_t stretch)
{
  uint64_t mixed = random_state += UINT64_C (0x9e3779b97f4a7c15), offset;

  mixed = (mixed ^ mixed >> 32) * UINT64_C (0xd6e8feb86659fd93);
  mixed = (mixed ^ mixed >> 32) * UINT64_C (0xd6e8feb86659fd93);
  offset = 1 + (uint64_t) ((unsigned __int128) mixed * stretch >> 64);
  bytes_to_point += (int64_t) (bytes_past_point + offset);
  bytes_past_point = stretch - offset;
}

__attribute__ ((noinline)) static void
sample_block (DhAgentRegion *region, const void *block, size_t size, DhAgentRegisters caller)
{
  uint64_t n_points = 0;

  if (size < region->sample_bytes)
    {
      if (random_state == 0)
        {
          random_state = dh_agent_ticks (region) ^ (uint64_t) &random_state << 16;
          place_point (region->sample_bytes);
        }
      for (; bytes_to_point <= 0; n_points++)
        place_point (region->sample_bytes);
      if (n_points == 0)
        return;
    }

  if (!watch_block (block))
    DH_ADD (region->dropped_events, 1);
  else
    dh_agent_send (region, DH_EVENT_ALLOCATE,
                   &(DhAgentEvent){ .stack = dh_agent_capture_stack (region, caller),
                                    .subject = (uint64_t) block,
                                    .amount = size,
                                    .detail = n_points });
}

/* An empty block takes one byte of its stretch, so that it can be counted too. */
DH_IN_HOOK void *
note_block (void *block, size_t size)
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_ALLOCATIONS);

  if (region != NULL && block != NULL &&
      (size >= region->sample_bytes || (bytes_to_point -= (int64_t) (size != 0 ? size : 1)) <= 0))
    sample_block (region, block, size, DH_CALLER);
  return block;
}

DH_EXPORT void *
malloc (size_t size)
{
  if (DH_UNLIKELY (DH_NEXT (malloc) == NULL))
    return allocate_early (size);
  return note_block (next_malloc (size), size);
}

DH_EXPORT void *
calloc (size_t nmemb, size_t size)
{
  if (DH_UNLIKELY (DH_NEXT (calloc) == NULL))
    return allocate_early (nmemb * size);
  return note_block (next_calloc (nmemb, size), nmemb * size);
}

DH_EXPORT void
free (void *ptr)
{
  if (DH_UNLIKELY (is_early (ptr) || DH_NEXT (free) == NULL))
    return;
  if (DH_UNLIKELY (is_watched (ptr)))
    send_free (ptr);
  next_free (ptr);
}

DH_SLOW_PATH static void *
move_early_block (char *old, size_t size)
{
  void *block = next_malloc != NULL ? next_malloc (size) : allocate_early (size);
  size_t available = old != NULL ? (size_t) (early_memory + sizeof early_memory - old) : 0;

  if (block != NULL && old != NULL)
    memmove (block, old, size < available ? size : available);
  return block;
}

DH_SLOW_PATH static void
take_back_free (uint64_t address)
{
  DhAgentRegion *region = dh_agent_region_for (DH_AGENT_ALLOCATIONS);

  if (region != NULL && watch_block ((void *) address))
    dh_agent_send (region, DH_EVENT_KEEP, &(DhAgentEvent){ .subject = address });
}

/* Counts as a free and an allocation, whether or not the block moves. */
DH_EXPORT void *
realloc (void *ptr, size_t size)
{
  volatile uint64_t address = (uint64_t) ptr;
  bool was_watched = is_watched (ptr);
  void *block;

  if (DH_UNLIKELY (is_early (ptr) || DH_NEXT (realloc) == NULL))
    return move_early_block (ptr, size);
  if (was_watched)
    send_free (ptr);
  block = next_realloc (ptr, size);
  if (was_watched && block == NULL && size != 0)
    take_back_free (address);
  return note_block (block, size);
}

DH_EXPORT int
posix_memalign (void **memptr, size_t alignment, size_t size)
{
  int error = DH_NEXT (posix_memalign) (memptr, alignment, size);

  if (error == 0)
    note_block (*memptr, size);
  return error;
}

DH_EXPORT void *
aligned_alloc (size_t alignment, size_t size)
{
  return note_block (DH_NEXT (aligned_alloc) (alignment, size), size);
}

DH_EXPORT void *
memalign (size_t alignment, size_t size)
{
  return note_block (DH_NEXT (memalign) (alignment, size), size);
}

DH_EXPORT void *
valloc (size_t size)
{
  return note_block (DH_NEXT (valloc) (size), size);
}

DH_EXPORT void *
pvalloc (size_t size)
{
  return note_block (DH_NEXT (pvalloc) (size), size);
}

/* The base of the file that defines a function; NULL for an executable's stub that only stands for one. */
static void *
find_definer (void *function)
{
  const ElfW (Sym) *symbol = NULL;
  Dl_info info;

  if (function == NULL || dladdr1 (function, &info, (void **) &symbol, RTLD_DL_SYMENT) == 0)
    return NULL;
  return symbol != NULL && symbol->st_shndx != SHN_UNDEF ? info.dli_fbase : NULL;
}

/* By a malloc in the executable, or by the operator new of a library that replaces libc's allocator. Only
 * then is a symbol sought that may be absent, since the failure allocates. */
bool
dh_agent_malloc_is_bypassed (void)
{
  void *first = find_definer (dlsym (RTLD_DEFAULT, "malloc")), *next = find_definer ((void *) next_malloc);
  bool has_own_new;

  if (first != NULL && first != find_definer ((void *) diaghost_agent_mark))
    return true;
  if (next == find_definer ((void *) gnu_get_libc_version))
    return false;

  has_own_new = find_definer (dlsym (RTLD_DEFAULT, "_Znwm")) == next;
  dlerror ();
  return has_own_new;
}
