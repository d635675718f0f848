/* Does one thing many times, for benchmarks: `load calls|allocations|locks|writes|marks COUNT`.
 * All but the calls are made at the ends of many call paths, 4 to 20 frames deep. */
#include <diaghost/diaghost.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__ ((noinline))
#define KEEP(value) ({ __asm__ volatile("" : : "r"(value) : "memory"); })

static long remaining;
static unsigned seed = 1;
static int sink;

FRAME static void
call (int depth)
{
  remaining--;
  for (int i = 0; i < 4 && depth > 0; i++)
    call (depth - 1);
  KEEP (depth);
}

static void
calls (void)
{
  call (4);
}

/* Keeps a few thousand blocks of 16 to 527 bytes alive. */
static void
allocations (void)
{
  static void *blocks[4096];

  seed = seed * 1664525 + 1013904223;
  free (blocks[seed >> 20]);
  blocks[seed >> 20] = malloc (16 + ((seed >> 8) & 511 >> (seed >> 17 & 3)));
  remaining--;
}

static void
locks (void)
{
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

  pthread_mutex_lock (&mutex);
  remaining--;
  pthread_mutex_unlock (&mutex);
}

static void
writes (void)
{
  remaining -= write (sink, "", 1);
}

static void
marks (void)
{
  diaghost_span_end (diaghost_span_begin ("step"));
  remaining--;
}

FRAME static void
descend (unsigned path, void (*action) (void))
{
  if (path < 2)
    for (int i = 0; i < 8; i++)
      action ();
  else if (path & 1)
    descend (path >> 1, action), KEEP (1);
  else
    descend (path >> 1, action), KEEP (2);
}

int
main (int argc, char **argv)
{
  static const char *const names[] = { "allocations", "locks", "writes", "marks" };
  static void (*const actions[]) (void) = { allocations, locks, writes, marks };

  remaining = argc == 3 ? atol (argv[2]) : 0;
  sink = open ("/dev/null", O_WRONLY);
  while (remaining > 0 && strcmp (argv[1], "calls") == 0)
    calls ();
  for (int i = 0; i < 4; i++)
    for (unsigned round = 0; remaining > 0 && strcmp (argv[1], names[i]) == 0; round++)
      descend ((8u << round % 17) + round % 8, actions[i]);
  return remaining > 0;
}
