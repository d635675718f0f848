/* Every value of every series. */
#pragma once

#include "diaghost/export/dh-export-table.h"

/* The table `counterValues`: a row for each value in the filter's range. */
DhTable *dh_counter_values_new (DhProfile *profile, const DhFilter *filter, GError **error);

/* `format` is CSV, for that table, or JSON, for the series one by one with their figures and values. */
gboolean dh_export_counters (DhProfile *profile, const DhFilter *filter, DhTableFormat format,
                             const char *path, const DhProgress *progress, GError **error);

/* Writes counters.json into the folder of a session that has stopped. */
gboolean dh_counters_save (const char *folder, GError **error);
