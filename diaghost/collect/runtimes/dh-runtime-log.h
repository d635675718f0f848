/* What the scripts inside Python and Julia programs report. Each process appends to log-<pid> in the scratch
 * folder. A line is fields between tabs, with C's escapes; times are CLOCK_MONOTONIC nanoseconds.
 *
 *   stack   CALLER FUNCTION FILE LINE       the next stack, counting from 1; without a file, a type
 *   thread  TID NAME
 *   own     TID                             the script's own thread
 *   sample  METRIC TIME TID STACK WEIGHT
 *   row     TABLE TIME TID STACK COLUMN VALUE...
 *   note    CODE MESSAGE
 *   begin, end
 */
#pragma once

#include "diaghost/collect/runtimes/dh-driver.h"

typedef struct _DhRuntimeLog DhRuntimeLog;

DhRuntimeLog *dh_runtime_log_new (DhDriver *driver);
void dh_runtime_log_free (DhRuntimeLog *self);

/* Adds whatever is new to the recording. */
void dh_runtime_log_read (DhRuntimeLog *self);

/* The first process that has a log, or 0. */
int dh_runtime_log_get_first_pid (const DhRuntimeLog *self);

gboolean dh_runtime_log_is_own_thread (const DhRuntimeLog *self, guint64 tid);

/* Reads on, and says whether every process has ended its log or is gone. For dh_run_until (). */
gboolean dh_runtime_log_is_settled (gpointer data);

/* Reads the rest, and reports the logs that have no end. */
void dh_runtime_log_finish (DhRuntimeLog *self);
