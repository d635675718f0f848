/* Tables that mean the same in every runtime and format, so that one view shows them all.
 *
 *   DhCell row[DH_GC_N_COLUMNS];
 *
 *   dh_row_init (row, &dh_gcs_table);
 *   row[DH_GC_TIME].time_ns = ...;
 *   dh_table_append (dh_builder_table (builder, &dh_gcs_table), row);
 */
#pragma once

#include "diaghost/model/dh-table.h"

/* Makes every cell unknown: no number, no text, no id. */
void dh_row_init (DhCell *row, const DhTableSpec *spec);

/* Sets every cell that holds a stack or shows its site. */
void dh_row_set_stack (DhCell *row, const DhTableSpec *spec, guint32 stack);

/* `events`: whatever a trace holds, one row each. */
extern const DhTableSpec dh_events_table;
enum
{
  DH_EVENTS_TIME,
  DH_EVENTS_THREAD,
  DH_EVENTS_PROVIDER,
  DH_EVENTS_NAME,
  DH_EVENTS_PAYLOAD,
  DH_EVENTS_STACK,
  DH_EVENTS_N_COLUMNS
};

/* `exceptions`: a row for each throw, with a count of 1, grouped by type and site. */
extern const DhTableSpec dh_exceptions_table;
enum
{
  DH_EXCEPTION_TIME,
  DH_EXCEPTION_THREAD,
  DH_EXCEPTION_TYPE,
  DH_EXCEPTION_COUNT,
  DH_EXCEPTION_MESSAGE,
  DH_EXCEPTION_FUNCTION,
  DH_EXCEPTION_FILE,
  DH_EXCEPTION_LINE,
  DH_EXCEPTION_CAUGHT_IN,
  DH_EXCEPTION_UNWOUND, /* the functions left on the way to the catch, innermost first, joined by " < " */
  DH_EXCEPTION_STACK,
  DH_EXCEPTION_N_COLUMNS
};

/* `gcs`: a row for each collection. The thread and the stack are those that triggered it. */
extern const DhTableSpec dh_gcs_table;
enum
{
  DH_GC_TIME,
  DH_GC_NUMBER,
  DH_GC_GENERATION,
  DH_GC_KIND,
  DH_GC_REASON,
  DH_GC_DURATION, /* milliseconds, as is the pause */
  DH_GC_PAUSE,
  DH_GC_BEFORE,
  DH_GC_AFTER,
  DH_GC_FREED,
  DH_GC_TRIGGER,
  DH_GC_ALLOCATION, /* the type that was being allocated */
  DH_GC_FILE,
  DH_GC_LINE,
  DH_GC_DETAILS,
  DH_GC_THREAD,
  DH_GC_STACK,
  DH_GC_N_COLUMNS
};

/* `spans`: requests, commands and other named work. The thread and the stack are those that started it. */
extern const DhTableSpec dh_spans_table;
enum
{
  DH_SPAN_START,
  DH_SPAN_DURATION,
  DH_SPAN_KIND, /* "http", "db" or "span" */
  DH_SPAN_NAME, /* a request's method and URL, a command's text */
  DH_SPAN_STATUS,
  DH_SPAN_DIRECTION, /* "in", "out" or "" */
  DH_SPAN_SOURCE,
  DH_SPAN_OPERATION,
  DH_SPAN_TAGS,
  DH_SPAN_ID,
  DH_SPAN_PARENT, /* "" unless the parent is a row too */
  DH_SPAN_TRACE_ID,
  DH_SPAN_CHILD_COUNT,
  DH_SPAN_FUNCTION,
  DH_SPAN_FILE,
  DH_SPAN_LINE,
  DH_SPAN_THREAD,
  DH_SPAN_STACK,
  DH_SPAN_N_COLUMNS
};

/* `spanRuns`: when a thread worked for a span. The span filter reads it. */
extern const DhTableSpec dh_span_runs_table;
enum
{
  DH_SPAN_RUN_START,
  DH_SPAN_RUN_DURATION,
  DH_SPAN_RUN_THREAD,
  DH_SPAN_RUN_SPAN,
  DH_SPAN_RUN_N_COLUMNS
};

/* `lockWaits`: a row for each time that a thread had to wait for a lock. */
extern const DhTableSpec dh_lock_waits_table;
enum
{
  DH_LOCK_WAIT_START,
  DH_LOCK_WAIT_DURATION,
  DH_LOCK_WAIT_THREAD,
  DH_LOCK_WAIT_LOCK,
  DH_LOCK_WAIT_OWNER, /* the thread that held it when the wait began */
  DH_LOCK_WAIT_FUNCTION,
  DH_LOCK_WAIT_FILE,
  DH_LOCK_WAIT_LINE,
  DH_LOCK_WAIT_STACK,
  DH_LOCK_WAIT_N_COLUMNS
};

/* `allocations`: rows for what was allocated and for what was freed, grouped by type. */
extern const DhTableSpec dh_allocations_table;
enum
{
  DH_ALLOCATION_TIME,
  DH_ALLOCATION_THREAD,
  DH_ALLOCATION_TYPE,
  DH_ALLOCATION_BYTES,
  DH_ALLOCATION_OBJECTS,
  DH_ALLOCATION_FREED_BYTES,
  DH_ALLOCATION_FREED_OBJECTS,
  DH_ALLOCATION_ACCURACY, /* "sampled" or "exact" */
  DH_ALLOCATION_N_COLUMNS
};

/* For the columns of a spec. */
#define DH_TIME_COLUMN(id, title)                                                                            \
  {                                                                                                          \
    id, title, "milliseconds", DH_COLUMN_TIME                                                                \
  }
#define DH_TEXT_COLUMN(id, title)                                                                            \
  {                                                                                                          \
    id, title, NULL, DH_COLUMN_TEXT                                                                          \
  }
#define DH_NUMBER_COLUMN(id, title, unit)                                                                    \
  {                                                                                                          \
    id, title, unit, DH_COLUMN_NUMBER                                                                        \
  }
#define DH_DURATION_COLUMN DH_NUMBER_COLUMN ("durationMs", "Duration", "milliseconds")
#define DH_THREAD_COLUMN                                                                                     \
  {                                                                                                          \
    "thread", "Thread", NULL, DH_COLUMN_THREAD                                                               \
  }
#define DH_STACK_COLUMN                                                                                      \
  {                                                                                                          \
    "stack", "Stack", NULL, DH_COLUMN_STACK, .hidden = TRUE                                                  \
  }

/* Three in a row: the function, file and line of a stack's site. */
#define DH_SITE_COLUMNS(function_title)                                                                      \
  { "function", function_title, NULL, DH_COLUMN_SITE_FUNCTION },                                             \
      { "file", "File", NULL, DH_COLUMN_SITE_FILE },                                                         \
  {                                                                                                          \
    "line", "Line", NULL, DH_COLUMN_SITE_LINE                                                                \
  }

#define DH_TABLE_SPEC(name, title, columns, sort_by, descending)                                             \
  {                                                                                                          \
    name, title, columns, G_N_ELEMENTS (columns), sort_by, descending                                        \
  }
