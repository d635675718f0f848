/* Self and total weight by function, module, file or line: one algorithm, and a key for each. Self weight
 * goes to the innermost place shown, and total weight once to every key that a sample's stack has. */
#pragma once

#include "diaghost/query/dh-weights.h"

typedef enum
{
  DH_BY_FUNCTION,
  DH_BY_MODULE,
  DH_BY_FILE,
  DH_BY_LINE,
  DH_BY_PLACE, /* a line within one function */
} DhTallyKind;

typedef struct
{
  guint32 n_keys;
  DhAmount *amounts;
  const DhPlace *places; /* what each key stands for, if by line or place; else a key is the id itself */
} DhTally;

/* It lives as long as the weights. */
const DhTally *dh_tally (const DhWeights *weights, DhTallyKind kind);

/* The keys that have any weight, the most self weight first, as guint32. */
GArray *dh_tally_rank (const DhTally *self);

/* For each function its hottest place, or else where it is declared. It lives as long as the weights. */
const DhPlace *dh_hottest_places (const DhWeights *weights);
