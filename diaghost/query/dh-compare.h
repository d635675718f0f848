/* Two profiles side by side. Functions are matched by name, and by module too where one name is in several.
 */
#pragma once

#include "diaghost/query/dh-call-tree.h"

typedef enum
{
  DH_BASELINE,
  DH_CANDIDATE,
  DH_N_SIDES
} DhSide;

/* What one name weighs on each side. */
typedef struct
{
  gint64 function[DH_N_SIDES]; /* its heaviest function there, or -1 */
  double self[DH_N_SIDES], total[DH_N_SIDES], share[DH_N_SIDES];
  gboolean significant;
} DhChange;

/* Whether its shares say where time went, as those of CPU time, cycles and bare sample counts do. */
gboolean dh_metric_samples_time (const DhTable *metric);

/* How many independent samples the filter's weight is worth. */
gboolean dh_count_observations (DhProfile *profile, const DhFilter *filter, double *out_count,
                                const DhProgress *progress, GError **error);

/* A DhChange for each name with any weight, the largest change of self share first, or of self weight. */
GArray *dh_compare_functions (const DhWeights *weights[DH_N_SIDES], const double n_observations[DH_N_SIDES],
                              gboolean by_weight);

/* For each node of the candidate's tree, the total of the baseline's nodes with the same path of names. */
double *dh_compare_trees (const DhCallTree *baseline, const DhCallTree *candidate);
