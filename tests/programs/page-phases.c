/* Spends FIRST milliseconds of CPU time in first_phase, and then SECOND in second_phase. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Reading the clock is a system call, which must take little of the time even on a fast processor. */
#define ROUNDS 4000000

static volatile unsigned long sink;

static long
cpu_ms (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* clang-format off */
static __attribute__ ((noinline)) void
first_phase (long until_ms)
{
  while (cpu_ms () < until_ms)
    for (int i = 0; i < ROUNDS; i++) sink += 3; /* HOT first */
}

static __attribute__ ((noinline)) void
second_phase (long until_ms)
{
  while (cpu_ms () < until_ms)
    for (int i = 0; i < ROUNDS; i++) sink ^= 5; /* HOT second */
}
/* clang-format on */

int
main (int argc, char **argv)
{
  if (argc != 3)
    return 2;

  puts ("<b>started</b>");
  fflush (stdout);
  first_phase (cpu_ms () + strtol (argv[1], NULL, 10));
  second_phase (cpu_ms () + strtol (argv[2], NULL, 10));
  puts ("finished");
  return 0;
}
