/* The tables of traced calls, for a part of the run. What is recorded is their totals for the whole of it, so
 * a part's are worked out from the exact call tree, the metrics callCount and callTime. */
#pragma once

#include "diaghost/query/dh-filter.h"

/* A reference to the rows of `whole` (calls, callTypes or callModules) for the filter. In a part of the run,
 * the columns that the call tree cannot give are unknown. */
DhTable *dh_call_table_for_filter (DhProfile *profile, DhTable *whole, const DhFilter *filter,
                                   const DhProgress *progress, GError **error);
