#include "diaghost/model/dh-standard-tables.h"

#include <math.h>

void
dh_row_init (DhCell *row, const DhTableSpec *spec)
{
  for (guint i = 0; i < spec->n_columns; i++)
    row[i] = spec->columns[i].type == DH_COLUMN_NUMBER ? (DhCell){ .number = NAN } : (DhCell){ .time_ns = 0 };
}

void
dh_row_set_stack (DhCell *row, const DhTableSpec *spec, guint32 stack)
{
  for (guint i = 0; i < spec->n_columns; i++)
    if (dh_column_holds_stack (spec->columns[i].type))
      row[i].id = stack;
}

static const DhColumn event_columns[DH_EVENTS_N_COLUMNS] = {
  DH_TIME_COLUMN ("timeMs", "Time"),       DH_THREAD_COLUMN,
  DH_TEXT_COLUMN ("provider", "Provider"), DH_TEXT_COLUMN ("name", "Event"),
  DH_TEXT_COLUMN ("payload", "Payload"),   DH_STACK_COLUMN,
};
const DhTableSpec dh_events_table = DH_TABLE_SPEC ("events", "Events", event_columns, "timeMs", FALSE);

static const DhColumn exception_columns[DH_EXCEPTION_N_COLUMNS] = {
  { "timeMs", "First", "milliseconds", DH_COLUMN_TIME, DH_FOLD_MIN },
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
  DH_TEXT_COLUMN ("type", "Type"),
  { "count", "Count", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "message", "Message", NULL, DH_COLUMN_TEXT, DH_FOLD_FIRST },
  DH_SITE_COLUMNS ("Thrown in"),
  { "caughtIn", "Caught in", NULL, DH_COLUMN_TEXT, DH_FOLD_FIRST },
  { "unwound", "Unwound", NULL, DH_COLUMN_TEXT, DH_FOLD_FIRST, .hidden = TRUE },
  { "stack", "Stack", NULL, DH_COLUMN_STACK, DH_FOLD_FIRST, .hidden = TRUE },
};
const DhTableSpec dh_exceptions_table =
    DH_TABLE_SPEC ("exceptions", "Exceptions", exception_columns, "count", TRUE);

static const DhColumn gc_columns[DH_GC_N_COLUMNS] = {
  DH_TIME_COLUMN ("timeMs", "Time"),
  DH_NUMBER_COLUMN ("gc", "GC", NULL),
  DH_NUMBER_COLUMN ("generation", "Gen", NULL),
  DH_TEXT_COLUMN ("kind", "Kind"),
  DH_TEXT_COLUMN ("reason", "Reason"),
  DH_DURATION_COLUMN,
  DH_NUMBER_COLUMN ("pauseMs", "Pause", "milliseconds"),
  DH_NUMBER_COLUMN ("beforeBytes", "Before", "bytes"),
  DH_NUMBER_COLUMN ("afterBytes", "After", "bytes"),
  DH_NUMBER_COLUMN ("freedBytes", "Freed", "bytes"),
  { "trigger", "Triggered by", NULL, DH_COLUMN_SITE_FUNCTION },
  DH_TEXT_COLUMN ("allocation", "Allocating"),
  { "file", "File", NULL, DH_COLUMN_SITE_FILE, .hidden = TRUE },
  { "line", "Line", NULL, DH_COLUMN_SITE_LINE, .hidden = TRUE },
  DH_TEXT_COLUMN ("details", "Details"),
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, .hidden = TRUE },
  DH_STACK_COLUMN,
};
const DhTableSpec dh_gcs_table = DH_TABLE_SPEC ("gcs", "Collections", gc_columns, "timeMs", FALSE);

static const DhColumn span_columns[DH_SPAN_N_COLUMNS] = {
  DH_TIME_COLUMN ("startMs", "Start"),
  DH_DURATION_COLUMN,
  DH_TEXT_COLUMN ("kind", "Kind"),
  DH_TEXT_COLUMN ("name", "Name"),
  DH_TEXT_COLUMN ("status", "Status"),
  DH_TEXT_COLUMN ("direction", "Direction"),
  { "source", "Source", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "operation", "Operation", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "tags", "Tags", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  DH_TEXT_COLUMN ("id", "Span id"),
  { "parent", "Parent", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "traceId", "Trace id", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "childCount", "Children", "count", DH_COLUMN_NUMBER, .hidden = TRUE },
  DH_SITE_COLUMNS ("Started in"),
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, .hidden = TRUE },
  DH_STACK_COLUMN,
};
const DhTableSpec dh_spans_table = DH_TABLE_SPEC ("spans", "Activities", span_columns, "durationMs", TRUE);

static const DhColumn span_run_columns[DH_SPAN_RUN_N_COLUMNS] = {
  DH_TIME_COLUMN ("startMs", "Start"),
  DH_DURATION_COLUMN,
  DH_THREAD_COLUMN,
  DH_TEXT_COLUMN ("span", "Span id"),
};
const DhTableSpec dh_span_runs_table =
    DH_TABLE_SPEC ("spanRuns", "Work for spans", span_run_columns, "startMs", FALSE);

static const DhColumn lock_wait_columns[DH_LOCK_WAIT_N_COLUMNS] = {
  DH_TIME_COLUMN ("startMs", "Start"),
  DH_DURATION_COLUMN,
  DH_THREAD_COLUMN,
  DH_TEXT_COLUMN ("lock", "Lock"),
  { "owner", "Held by", NULL, DH_COLUMN_THREAD },
  DH_SITE_COLUMNS ("Waited in"),
  DH_STACK_COLUMN,
};
const DhTableSpec dh_lock_waits_table =
    DH_TABLE_SPEC ("lockWaits", "Lock waits", lock_wait_columns, "durationMs", TRUE);

static const DhColumn allocation_columns[DH_ALLOCATION_N_COLUMNS] = {
  { "timeMs", "First", "milliseconds", DH_COLUMN_TIME, DH_FOLD_MIN, .hidden = TRUE },
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
  DH_TEXT_COLUMN ("type", "Type"),
  { "bytes", "Allocated", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "objects", "Objects", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "freedBytes", "Freed", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "freedObjects", "Objects freed", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  DH_TEXT_COLUMN ("accuracy", "Accuracy"),
};
const DhTableSpec dh_allocations_table =
    DH_TABLE_SPEC ("allocations", "Allocations", allocation_columns, "bytes", TRUE);
