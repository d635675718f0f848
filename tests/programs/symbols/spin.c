/* Spends its time in one inlined loop, below a callback from libc. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__ ((always_inline)) void
inner_loop (void)
{
  /* clang-format off */
  for (unsigned i = 0; i < 1000000; i++) sink += i; /* HOT */
  /* clang-format on */
}

static int
compare (const void *a, const void *b)
{
  inner_loop ();
  return *(const int *) a - *(const int *) b;
}

static __attribute__ ((noinline)) void
sort_for (double seconds)
{
  int numbers[] = { 3, 1, 2 };

  while (clock () < seconds * CLOCKS_PER_SEC)
    qsort (numbers, 3, sizeof *numbers, compare);
}

int
main (int argc, char **argv)
{
  sort_for (argc > 1 ? atof (argv[1]) : 0.3);
  return sink == 1;
}
