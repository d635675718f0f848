/* Calls malloc through a pointer; with -DOWN, one of its own. */
#include <stdlib.h>
#include <unistd.h>

#ifdef OWN
void *
malloc (size_t size)
{
  return sbrk ((intptr_t) (size + 15) & ~15);
}

void
free (void *block)
{
}
#endif

int
main (void)
{
  void *(*volatile allocate) (size_t) = malloc;

  return allocate (100000) == NULL;
}
