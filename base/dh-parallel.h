#pragma once

#include <glib.h>

typedef gboolean (*DhJobFunc) (guint index, gpointer data, GError **error);

/* Runs `job` for each index below n_jobs, on every core. The first failure ends it. */
gboolean dh_parallel_for (guint n_jobs, DhJobFunc job, gpointer data, GError **error);

/* The most that run jobs at once. */
guint dh_parallel_count_threads (void);
