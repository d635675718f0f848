/* Counts the words of a made-up text, the slow way. Profile it to see which line to fix. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  N_WORDS = 150000,
  N_DISTINCT = 6000,
};

struct entry
{
  char word[16];
  int count;
};

static struct entry entries[N_DISTINCT];
static int n_entries;

static int
same_word (const char *a, const char *b)
{
  while (*a != '\0' && *a == *b)
    a++, b++;
  return *a == *b;
}

static struct entry *
find_entry (const char *word)
{
  for (int i = 0; i < n_entries; i++)
    if (same_word (entries[i].word, word))
      return &entries[i];
  memcpy (entries[n_entries].word, word, sizeof entries->word);
  return &entries[n_entries++];
}

static int
most_frequent_first (const void *a, const void *b)
{
  return ((const struct entry *) b)->count - ((const struct entry *) a)->count;
}

int
main (void)
{
  for (int i = 0; i < N_WORDS; i++)
    {
      char word[sizeof entries->word] = "";

      snprintf (word, sizeof word, "word%d", rand () % N_DISTINCT);
      find_entry (word)->count++;
    }
  qsort (entries, n_entries, sizeof *entries, most_frequent_first);
  printf ("The most frequent of %d words is %s\n", n_entries, entries[0].word);
  return 0;
}
