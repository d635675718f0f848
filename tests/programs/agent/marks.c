/* Uses diaghost.h. It is both C and C++. */
#include <diaghost/diaghost.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DEFINE_WORK(name)                                                                                    \
  __attribute__ ((noinline)) void name (void)                                                                \
  {                                                                                                          \
    void *block = malloc (8000);                                                                             \
                                                                                                             \
    for (clock_t until = clock () + CLOCKS_PER_SEC / 10; clock () < until;)                                  \
      for (int i = 0; i < 100000; i++)                                                                       \
        __asm__ volatile("" : : "r"(block), "r"(#name) : "memory");                                          \
    free (block);                                                                                            \
  }

DEFINE_WORK (parse)
DEFINE_WORK (helper_work)
DEFINE_WORK (outside)
DEFINE_WORK (unwanted)

static void *
help (void *span)
{
  diaghost_span_adopt (*(diaghost_span *) span);
  helper_work ();
  return NULL;
}

int
main (void)
{
  diaghost_span load = diaghost_span_begin ("load"), inner = diaghost_span_begin ("parse \"a\"");
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_t helper;

  parse ();
  diaghost_span_end (inner);
  pthread_create (&helper, NULL, help, &load);
  pthread_join (helper, NULL);
  diaghost_span_end (load);

  for (int i = 1; i <= 3; i++)
    diaghost_counter ("queue", i * 1.5);
  pthread_mutex_lock (&mutex);
  diaghost_pause ();
  pthread_mutex_unlock (&mutex);
  diaghost_span_end (diaghost_span_begin ("in the pause"));
  unwanted ();
  diaghost_resume ();
  outside ();
  diaghost_span_begin ("never ended");
  printf ("{\"recording\": %d}\n", diaghost_is_recording ());
  return 0;
}
