/* The first step of every stack view: the samples that pass the filter, summed by stack.
 *
 * A client asks several views of one filter, and then opens row after row. So a session keeps the weights of
 * its last filters, and they keep whatever was derived from them. */
#pragma once

#include "base/dh-bits.h"
#include "diaghost/query/dh-filter.h"

typedef struct
{
  DhProfile *profile; /* not owned */
  gboolean just_my_code;
  gboolean has_negative; /* so a total of 0 may hide weights that cancel */
  double *total;         /* by stack: with all that it calls; total[0] is everything */
  DhMemo *memo;          /* for what is derived from them */

  /*< private >*/
  char *key;
  guint64 *leaves; /* the stacks with self weight; most are only passed through */
  guint32 *ranks;
  DhArray self; /* by rank */
} DhWeights;

/* A reference to immutable weights, which are of use only while the profile lives. */
DhWeights *dh_weigh (DhProfile *profile, const DhFilter *filter, const DhProgress *progress, GError **error);
void dh_weights_unref (DhWeights *self);

static inline double
dh_weights_get_self (const DhWeights *self, guint32 stack)
{
  return dh_bits_has (self->leaves, stack)
             ? ((double *) self->self.data)[dh_bits_rank (self->leaves, self->ranks, stack)]
             : 0;
}

/* Turns self weights into totals in one backward sweep, since parents precede their children. */
void dh_roll_up (const DhNode *nodes, guint32 n_nodes, double *weights);

/* A tree's nodes in depth-first order, so that the nodes below one are the run that follows it. */
typedef struct
{
  guint32 node;
  guint32 end; /* the position after its last descendant */
} DhVisit;

DhVisit *dh_preorder (const DhNode *nodes, guint32 n_nodes);
const DhVisit *dh_stack_order (DhProfile *profile);

/* From here on, a second thread pays. */
#define DH_MANY_STACKS 20000

/* A weight for each of some keys, such as functions or lines. */
typedef struct
{
  double self;
  double total;
  guint32 counted_until; /* position in the preorder */
} DhAmount;

/* Adds a node's total, unless an ancestor did: a recursive function counts once in a sample.
 *
 *   main 10 -> f 9 -> g 8 -> f 5    gives f 9, not 14
 */
static inline void
dh_amount_add_once (DhAmount *self, const DhVisit *order, guint32 position, double total)
{
  if (position < self->counted_until)
    return;
  self->total += total;
  self->counted_until = order[position].end;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhWeights, dh_weights_unref)
