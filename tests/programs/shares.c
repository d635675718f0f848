/* shares MILLISECONDS A B C: three functions share that much CPU time as A : B : C. */
#include <stdlib.h>
#include <time.h>

#define WORKER(name)                                                                                         \
  static __attribute__ ((noipa)) void name (long rounds)                                                     \
  {                                                                                                          \
    for (unsigned long x = 1; rounds > 0; rounds--)                                                          \
      __asm__ volatile("" : "=r"(x) : "0"(x * x + rounds));                                                  \
  }

WORKER (first)
WORKER (second)
WORKER (third)

int
main (int argc, char **argv)
{
  unsigned seed = 1;

  while (argc == 5 && clock () < strtol (argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000))
    {
      /* Rounds vary in length, so that they cannot fall in step with a sampler. */
      long unit = 5000 + rand_r (&seed) % 20000;

      first (unit * strtol (argv[2], NULL, 10));
      second (unit * strtol (argv[3], NULL, 10));
      third (unit * strtol (argv[4], NULL, 10));
    }
  return argc != 5;
}
