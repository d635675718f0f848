/* Heckel's method: a line that each text has once is an anchor, and equal neighbours join it. Unlike a
 * longest common subsequence, it follows a function that was moved, and it takes linear time. */
#include "diaghost/query/dh-line-map.h"

#include <string.h>

#include "diaghost/model/dh-intern.h"

/* Each round settles lines whose twins the round before has taken away. */
#define N_ROUNDS 3

typedef struct
{
  GArray *lines;    /* the id of each line's content; a sentinel at each end */
  guint32 *partner; /* one more than the matching line in the other text, or 0 */
} Text;

static Text
split (const char *text, DhRecords *contents, DhTextPool *pool)
{
  g_autoptr (GString) line = g_string_new (NULL);
  Text self = { g_array_set_size (g_array_new (FALSE, TRUE, sizeof (guint32)), 1) };

  for (gsize len; *text != '\0'; text += len + (text[len] == '\n'))
    {
      guint32 id;

      len = strcspn (text, "\n");
      g_string_append_len (g_string_truncate (line, 0), text, len);
      id = dh_text_pool_intern (pool, g_strstrip (line->str));
      id = dh_records_intern (contents, &id);
      g_array_append_val (self.lines, id);
    }
  g_array_set_size (self.lines, self.lines->len + 1);
  self.partner = g_new0 (guint32, self.lines->len);
  return self;
}

static void
pair (Text *before, Text *after, guint32 i, guint32 j)
{
  before->partner[i] = j + 1;
  after->partner[j] = i + 1;
}

static void
pair_unique (Text *before, Text *after, gsize n_contents)
{
  g_autofree guint32 *n_before = g_new0 (guint32, n_contents);
  g_autofree guint32 *n_after = g_new0 (guint32, n_contents);
  g_autofree guint32 *where = g_new0 (guint32, n_contents);
  const guint32 *old_lines = (guint32 *) before->lines->data, *new_lines = (guint32 *) after->lines->data;

  for (guint32 i = 0; i < before->lines->len; i++)
    n_before[old_lines[i]] += before->partner[i] == 0;
  for (guint32 j = 0; j < after->lines->len; j++)
    if (after->partner[j] == 0)
      {
        n_after[new_lines[j]]++;
        where[new_lines[j]] = j;
      }
  for (guint32 i = 0; i < before->lines->len; i++)
    if (before->partner[i] == 0 && n_before[old_lines[i]] == 1 && n_after[old_lines[i]] == 1)
      pair (before, after, i, where[old_lines[i]]);
}

/* `step` is 1 or -1. The sentinels are paired, so a neighbour that is not has a place in both texts. */
static void
pair_neighbours (Text *before, Text *after, int step)
{
  guint32 last = before->lines->len - 1;

  for (guint32 i = step > 0 ? 1 : last - 1; i > 0 && i < last; i += step)
    {
      guint32 j = before->partner[i - step] - 1 + step;

      if (before->partner[i] == 0 && before->partner[i - step] != 0 && after->partner[j] == 0 &&
          g_array_index (before->lines, guint32, i) == g_array_index (after->lines, guint32, j))
        pair (before, after, i, j);
    }
}

GArray *
dh_line_map_new (const char *before_text, const char *after_text)
{
  g_auto (DhTextPool) pool = { 0 };
  g_auto (DhRecords) contents = { 0 };
  GArray *map = g_array_new (FALSE, FALSE, sizeof (guint32));
  Text before, after;

  dh_text_pool_init (&pool);
  dh_records_init (&contents, sizeof (guint32));
  before = split (before_text, &contents, &pool);
  after = split (after_text, &contents, &pool);
  pair (&before, &after, 0, 0);
  pair (&before, &after, before.lines->len - 1, after.lines->len - 1);
  for (guint round = 0; round < N_ROUNDS; round++)
    {
      pair_unique (&before, &after, contents.items.len);
      pair_neighbours (&before, &after, 1);
      pair_neighbours (&before, &after, -1);
    }

  for (guint32 i = 0; i < before.lines->len - 1; i++)
    g_array_append_vals (map, &(guint32){ MAX (before.partner[i], 1) - 1 }, 1);
  g_array_unref (before.lines);
  g_array_unref (after.lines);
  g_free (before.partner);
  g_free (after.partner);
  return map;
}
