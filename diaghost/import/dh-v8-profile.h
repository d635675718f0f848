/* A profile of V8's sampler: a call tree, and for each sample its node and the time since the last.
 * It is a whole .cpuprofile file, and arrives in chunks inside a Chromium trace. */
#pragma once

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-walk.h"

typedef struct
{
  guint32 id, parent;
  guint32 name, url; /* texts of the walk */
  guint32 line, column;
  double own_weight;         /* for a profile without a list of samples */
  gsize n_children, n_ticks; /* its share of the profile's lists, which follow the order of the nodes */
} DhV8Node;

/* All zeros is an empty profile. */
typedef struct
{
  double start_us, end_us;
  gboolean is_heap;               /* its nodes weigh live bytes */
  DhArray nodes;                  /* DhV8Node */
  DhArray children;               /* double: node ids */
  DhArray ticks;                  /* double: line, count, line, count... */
  DhArray samples, deltas, lines; /* double */

  /*< private >*/
  struct
  {
    double id, parent, hit_count, line, column, tick_line, tick_count;
    guint32 name, url;
  } node;
  gsize n_owned_children, n_owned_ticks;
} DhV8Profile;

/* The members of a profile or of a chunk, for a DhV8Profile. */
extern const DhJsonRule dh_v8_profile_rules[];

void dh_v8_profile_clear (DhV8Profile *self);

/* Moves the contents of `chunk` to the end of the profile. */
void dh_v8_profile_absorb (DhV8Profile *self, DhV8Profile *chunk);

/* Adds the metrics `samples` and `wall`. The sampler runs on the wall clock, so there is no `cpu`. With a
 * handover there is also `busy`, the part of `wall` in which the thread was not idle. */
void dh_v8_profile_add (const DhV8Profile *self, const DhJsonWalk *walk, DhBuilder *builder, guint32 thread,
                        gint64 origin_ns, const DhHandover *handover);
