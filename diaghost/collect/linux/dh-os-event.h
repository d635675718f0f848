/* What the sampling thread learns about a program, and the queue that takes it to the main thread.
 *
 * Perf events and ptrace report in the same terms, so one consumer serves both. The sampling thread only
 * copies: unwinding, naming and storing may take their time without a sample being lost. */
#pragma once

#include "symbols/dh-cpu.h"

typedef enum
{
  /* These stand for value_ns of a thread's time. */
  DH_OS_EVENT_RUNNING,       /* on a CPU: registers, and the stack as data */
  DH_OS_EVENT_STILL_RUNNING, /* where it last was outside the kernel */
  DH_OS_EVENT_BLOCKED,       /* like RUNNING; the registers are unknown if it cannot be read */
  DH_OS_EVENT_STILL_BLOCKED, /* where it last was */
  DH_OS_EVENT_READY,         /* waiting for a CPU */

  /* value_ns is the CPU time used since the recording began. */
  DH_OS_EVENT_THREAD_CLOCK,
  DH_OS_EVENT_FAMILY_CLOCK, /* of all followed processes, the dead included; never too high */

  DH_OS_EVENT_PROCESS_START, /* parent.pid; 0 for the program */
  DH_OS_EVENT_PROCESS_EXEC,
  DH_OS_EVENT_PROCESS_END,
  DH_OS_EVENT_THREAD_START, /* parent.tid is the thread whose name it inherits, or 0 */
  DH_OS_EVENT_THREAD_NAME,  /* data */
  DH_OS_EVENT_THREAD_END,
  DH_OS_EVENT_MAP,     /* map, and the path as data */
  DH_OS_EVENT_LISTING, /* the text of /proc/PID/maps as data */
  DH_OS_EVENT_LOST,    /* count */
  DH_OS_EVENT_SLOWED,  /* value_ns is the new period */
} DhOsEventKind;

typedef struct
{
  DhOsEventKind kind;
  int pid, tid;
  gint64 time_ns; /* CLOCK_MONOTONIC */
  gint64 value_ns;
  union
  {
    struct
    {
      int pid, tid;
    } parent;
    guint64 count;
    struct
    {
      guint64 start, length, offset, inode;
    } map;
    struct
    {
      DhRegisters registers;
      gboolean in_kernel;
      gboolean copy_is_full; /* more stack may follow the copy */
      guint64 source_id;     /* of the perf event that took it */
    } sample;
  };
  gsize size;
  guint8 data[]; /* followed by a NUL */
} DhOsEvent;

/* Free it with g_free (). data may be NULL, to be filled in later. */
DhOsEvent *dh_os_event_new (DhOsEventKind kind, gint64 time_ns, int pid, int tid, const void *data,
                            gsize size);

DhOsEvent *dh_os_event_new_with_text (DhOsEventKind kind, gint64 time_ns, int pid, int tid, const char *text);

/* Copies up to max_size bytes of a thread's stack, which must not be running. */
DhOsEvent *dh_os_event_new_with_stack (DhOsEventKind kind, int pid, int tid, const DhRegisters *registers,
                                       gsize max_size);

/* Orders a GPtrArray of events by time. Equal times keep their order. */
void dh_os_events_sort (GPtrArray *events);

typedef struct _DhOsQueue DhOsQueue;

DhOsQueue *dh_os_queue_new (void);
void dh_os_queue_free (DhOsQueue *self);

/* For the sampling thread. Events may be added out of order; release lets those up to a time through.
 * When the consumer is too far behind, samples are dropped and reported as lost. */
void dh_os_queue_add (DhOsQueue *self, DhOsEvent *event);
void dh_os_queue_add_value (DhOsQueue *self, DhOsEventKind kind, gint64 time_ns, int pid, int tid,
                            gint64 value_ns);
void dh_os_queue_release (DhOsQueue *self, gint64 until_ns);

/* For the consumer: the oldest released event or NULL, to be given back when it is done with. */
DhOsEvent *dh_os_queue_pop (DhOsQueue *self);
void dh_os_queue_discard (DhOsQueue *self, DhOsEvent *event);
