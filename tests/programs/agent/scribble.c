/* A program with a wild pointer: `scribble SEED` fills the memory that it shares with the recorder with
 * things that look almost right, and ends before the agent can trip over them. */
#define _GNU_SOURCE
#include "../../../diaghost/agent/dh-agent-region.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static DhAgentRegion *
find_region (void)
{
  FILE *maps = fopen ("/proc/self/maps", "r");
  char line[4096];

  while (fgets (line, sizeof line, maps) != NULL)
    if (strstr (line, "memfd:diaghost-agent") != NULL)
      return (DhAgentRegion *) strtoul (line, NULL, 16);
  abort ();
}

static uint64_t
any_word (void)
{
  uint64_t large = (uint64_t) random () << 33 ^ (uint64_t) random ();
  uint64_t words[] = {
    0, 1, large % 64, large % 5000, large, UINT64_MAX, (uint64_t) any_word, large % 7 << 56
  };

  return words[random () % 8];
}

static void
fill (void *memory, size_t size)
{
  for (size_t i = 0; i < size / 8; i++)
    ((uint64_t *) memory)[i] = any_word ();
}

int
main (int argc, char **argv)
{
  void *volatile block = malloc (100000);
  DhAgentRegion *region = find_region ();
  uint64_t head = region->head;

  srandom (argc > 1 && block != NULL ? atoi (argv[1]) : 0);
  for (int i = 0; i < 5000; i++)
    {
      DhAgentEvent *event = (DhAgentEvent *) dh_agent_region_event_at (region, head);
      uint32_t size = 8 + random () % 50 * 8;

      fill (event, size);
      event->header = (DhAgentEventHeader){ size, 1 + random () % DH_N_AGENT_EVENTS };
      if (i % 4 != 0 && size >= sizeof *event)
        event->text_size = size - sizeof *event;
      head += size;
    }
  fill (dh_agent_region_event_at (region, head), 4096);

  fill (region->nodes, 2000 * sizeof (DhAgentNode));
  for (uint32_t i = 1; i < 2000; i++)
    region->nodes[i].parent = random () % (i + 2);
  fill (region->threads, 50 * sizeof (DhAgentThreadSlot));
  fill (region->rules, 1000 * sizeof (DhAgentRule));
  region->n_threads = any_word () | 50;
  region->n_nodes = 2000;
  region->ended_ticks = any_word ();
  DH_STORE (region->head, head + 4096);

  usleep (300000);
  syscall (SYS_exit_group, 0);
}
