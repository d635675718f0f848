/* The memory that one process shares with the recorder. Both sides include this file, and are always of
 * one build, since the recorder carries the agent inside itself.
 *
 * It has four parts: a ring of events; the unwind rules that the recorder has looked up, which let the agent
 * walk a stack instead of copying it; and the threads and nodes of the call tree, which the agent updates in
 * place. The program can overwrite any of it, so the recorder checks all that it reads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The name of the recorder's abstract socket, which answers a connection with a region's descriptor. */
#define DH_AGENT_SOCKET_VARIABLE "DIAGHOST_AGENT_SOCKET"

enum
{
  DH_AGENT_ALLOCATIONS = 1 << 0,
  DH_AGENT_LOCKS = 1 << 1,
  DH_AGENT_THROWS = 1 << 2,
  DH_AGENT_IO = 1 << 3,
  DH_AGENT_CALLS = 1 << 4,
  DH_AGENT_OBJECTS = 1 << 5, /* every managed allocation */
  DH_AGENT_MARKS = 1 << 6,   /* include/diaghost/diaghost.h */
};

enum
{
  DH_AGENT_RING_BYTES = 4 << 20,
  DH_AGENT_MAX_FRAMES = 1 << 16,
  DH_AGENT_MAX_STACK_COPY = 256 << 10,
  DH_AGENT_MAX_TEXT = 4096,
  DH_AGENT_RULE_BITS = 16,
  DH_AGENT_RULE_PROBES = 8,
  DH_AGENT_MAX_THREADS = 8192,
  DH_AGENT_MAX_NODES = 1 << 20,
  DH_AGENT_MAX_TREE_NODES = 3 << 18, /* the rest are kept for counting calls without their callers */
};

/* Events. All times are in ticks. */

typedef enum
{
  DH_EVENT_UNCOMMITTED,
  DH_EVENT_PADDING,
  DH_EVENT_THREAD,      /* text: its name */
  DH_EVENT_STACK,       /* a DhAgentStackEvent */
  DH_EVENT_ALLOCATE,    /* subject: address; amount: size; detail: sample points in it, 0 if taken for sure */
  DH_EVENT_FREE,        /* subject: address */
  DH_EVENT_KEEP,        /* subject: address; takes back the thread's last free, as realloc has failed */
  DH_EVENT_ACQUIRE,     /* subject: lock; amount: ticks waited, 0 if it was free */
  DH_EVENT_WAIT_FAILED, /* the same, for a wait that timed out */
  DH_EVENT_RELEASE,     /* subject: lock */
  DH_EVENT_THROW,       /* text: the mangled type, then the message */
  DH_EVENT_FILE,        /* subject: descriptor; detail: a DhAgentFileKind; text: the path, or two addresses */
  DH_EVENT_READ,        /* subject: descriptor; amount: bytes; detail: ticks taken */
  DH_EVENT_WRITE,       /* the same */
  DH_EVENT_FLUSH,       /* the same, without bytes */
  DH_EVENT_BARRIER,     /* the thread waits until all before it is read and named */
  DH_EVENT_UNLOADED,    /* a barrier after dlclose */
  DH_EVENT_SPAN_BEGIN,  /* subject: span; text: its name */
  DH_EVENT_SPAN_END,    /* subject: span */
  DH_EVENT_SPAN_ADOPT,  /* subject: the span that the thread now works for, or 0 */
  DH_EVENT_COUNTER,     /* subject: the bits of a double; text: its name */
  DH_EVENT_PAUSE,       /* a barrier; subject: 1 to pause, 0 to resume */
  DH_EVENT_MODULE,      /* subject: the number of a .NET module; text: its path in UTF-16 */
  DH_EVENT_METHOD_QUERY, /* a barrier; subject: a managed function; the answer is a DhAgentVerdict */
  DH_EVENT_TYPE,   /* subject: a .NET type; amount: module number << 32 | token; detail: an array's rank;
   text: the types of its element or its arguments */
  DH_EVENT_OBJECT, /* subject: address; amount: size; detail: type */
  DH_N_AGENT_EVENTS,
} DhAgentEventKind;

typedef enum
{
  DH_AGENT_FILE_REGULAR,
  DH_AGENT_FILE_SOCKET, /* the text is a DhAgentSocket */
  DH_AGENT_FILE_PIPE,
  DH_AGENT_FILE_DEVICE,
  DH_AGENT_FILE_OTHER,
  DH_N_AGENT_FILE_KINDS,
} DhAgentFileKind;

typedef struct
{
  int32_t type;
  uint32_t local_size, peer_size;
  uint32_t unused;
  uint64_t inode;
  uint64_t local[16], peer[16]; /* struct sockaddr_storage */
} DhAgentSocket;

typedef enum
{
  DH_VERDICT_SKIP_MODULE,
  DH_VERDICT_SKIP,
  DH_VERDICT_TRACE,
  DH_VERDICT_TRACE_MODULE,
} DhAgentVerdict;

/* A writer reserves an event by moving the head, fills it, and sets its kind last. The recorder reads up to
 * the first event without a kind, and zeroes what it has read. One ring for all threads puts a free after
 * its allocation, and lets a signal handler write while its thread is in the middle of another event. */
typedef struct
{
  uint32_t size; /* with what follows; a multiple of 8 */
  uint32_t kind;
} DhAgentEventHeader;

typedef struct
{
  DhAgentEventHeader header;
  uint32_t tid;
  uint32_t text_size;
  uint64_t ticks;
  uint64_t stack; /* the key of an earlier DhAgentStackEvent, or 0 */
  uint64_t subject, amount, detail;
  char text[];
} DhAgentEvent;

/* A key with this bit is used by one event only, so the recorder can forget it. */
#define DH_AGENT_STACK_ONCE UINT64_C (1)

typedef struct
{
  uint64_t pc, sp, fp;
} DhAgentRegisters;

/* The return addresses that the agent could find, the innermost first. If it met one without a rule, the
 * registers of that frame and a copy of the memory from its stack pointer up follow. */
typedef struct
{
  DhAgentEventHeader header;
  uint32_t n_addresses;
  uint32_t copy_size;
  uint64_t ticks;
  uint64_t key;
  DhAgentRegisters rest; /* pc is 0 if the walk reached the root */
  uint64_t addresses[];
} DhAgentStackEvent;

/* Unwind rules, by return address. */

typedef enum
{
  DH_AGENT_RULE_FROM_SP,
  DH_AGENT_RULE_FROM_FP,
  DH_AGENT_RULE_ROOT,
} DhAgentRuleKind;

typedef struct
{
  uint64_t pc;        /* set last; 0 in a free slot */
  int32_t cfa_offset; /* the caller's stack pointer, from sp or fp */
  int16_t fp_offset;  /* where the caller's fp is saved, from that; 0 if it is unchanged */
  uint16_t kind;
} DhAgentRule;

static inline uint32_t
dh_agent_hash (uint64_t value, unsigned bits)
{
  return (uint32_t) ((value * UINT64_C (0x9e3779b97f4a7c15)) >> (64 - bits));
}

/* The call tree. Each thread has a root, so only one thread ever writes to a node. */

/* A node's function is a native address, or has one of these tags. */
#define DH_AGENT_TAG_MASK (UINT64_C (0xff) << 56)
#define DH_AGENT_TAG_METHOD (UINT64_C (1) << 56)    /* module number << 32 | metadata token */
#define DH_AGENT_TAG_THREAD (UINT64_C (2) << 56)    /* the index of a thread slot */
#define DH_AGENT_TAG_TREE_FULL (UINT64_C (3) << 56) /* parent of calls that found no room */
#define DH_AGENT_TAG_SIGNAL (UINT64_C (4) << 56)    /* parent of calls that interrupted the agent */
#define DH_AGENT_TAG_UNLOADED (UINT64_C (5) << 56)  /* set by the recorder, so that no call finds the node */

typedef struct
{
  uint64_t function; /* set last */
  uint32_t parent;   /* a smaller index; 0 for a root, since node 0 is not used */
  uint32_t next;     /* in the agent's hash chain */
  uint64_t calls;
  uint64_t self_ticks;
  uint64_t total_ticks;   /* of the calls that have returned */
  uint64_t entered_ticks; /* of the outermost open call, or 0 */
  float min_ticks, max_ticks;
  uint32_t active;
  uint32_t excluded; /* set by the recorder: later calls count as part of their caller */
} DhAgentNode;

typedef enum
{
  DH_AGENT_THREAD_FREE,
  DH_AGENT_THREAD_RUNNING,
  DH_AGENT_THREAD_ENDED, /* the recorder frees the slot, tree and all, once it has read the last counts */
} DhAgentThreadState;

typedef struct
{
  _Alignas(64) uint32_t state;
  uint32_t tid;
  uint32_t root;
  uint32_t current;     /* the node that the thread is in */
  uint64_t since_ticks; /* when it came there; 0 while it moves on */
} DhAgentThreadSlot;

typedef struct
{
  /* Written by the recorder. */
  _Alignas(64) uint32_t tools;
  uint32_t active; /* the tools that are not paused; 0 for good once stopped */
  uint32_t stopped;
  uint32_t uses_cycle_counter; /* else a tick is a nanosecond of CLOCK_MONOTONIC */
  uint64_t sample_bytes;       /* 0 takes every allocation */
  uint64_t code_epoch;         /* changes when an address may have come to mean something else */

  /* The call tree's clock stands still in a pause: it reads frozen_ticks, or if that is 0, ticks minus
   * paused_ticks. */
  uint64_t frozen_ticks;
  uint64_t paused_ticks;

  _Alignas(64) uint64_t tail;
  uint32_t progress; /* a futex that the recorder bumps after moving the tail or reading the maps */
  uint32_t answer;
  uint32_t maps_read;
  pthread_mutex_t recorder_alive; /* robust, so the kernel marks it when the recorder dies */

  /* Written by the agent. */
  _Alignas(64) uint64_t head;
  _Alignas(64) uint32_t doorbell; /* a futex */
  uint32_t maps_wanted;
  uint32_t misses_streams;   /* this libc keeps the I/O of FILE streams from us */
  uint32_t misses_allocator; /* the program has an allocator that does not pass our hooks */
  uint32_t n_threads, n_nodes;
  uint64_t dropped_events, dropped_calls;
  uint64_t ended_ticks; /* on the call tree's clock, once the program has run its exit handlers */

  _Alignas(4096) DhAgentRule rules[1 << DH_AGENT_RULE_BITS];
  DhAgentThreadSlot threads[DH_AGENT_MAX_THREADS];
  DhAgentNode nodes[DH_AGENT_MAX_NODES];
  uint64_t ring[DH_AGENT_RING_BYTES / 8];
} DhAgentRegion;

static inline DhAgentEventHeader *
dh_agent_region_event_at (DhAgentRegion *self, uint64_t position)
{
  return (DhAgentEventHeader *) &self->ring[position % DH_AGENT_RING_BYTES / 8];
}

/* Shared words are plain fields, so that the recorder can copy structures; these say how they are ordered. */
#define DH_LOAD(field) __atomic_load_n (&(field), __ATOMIC_ACQUIRE)
#define DH_STORE(field, value) __atomic_store_n (&(field), value, __ATOMIC_RELEASE)
#define DH_ADD(field, value) __atomic_fetch_add (&(field), value, __ATOMIC_SEQ_CST)
#define DH_SWAP_IF(field, expected, value) __sync_bool_compare_and_swap (&(field), expected, value)
