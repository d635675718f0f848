/* The tables of the Firefox Profiler's two formats. Firefox writes the Gecko format, whose tables are rows
 * with a schema. The profiler and samply write the processed format, whose tables are columns. Its versions
 * move tables from the threads to `shared`, so each table is looked for in both. */
#pragma once

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-walk.h"

/* clang-format off */
#define FOR_EACH_COLUMN(X) \
  X (stack), X (time), X (timeDeltas), X (weight), X (threadCPUDelta), X (prefix), X (prefixOffset), X (frame), \
  X (func), X (line), X (address), X (lib), X (location), X (name), X (fileName), X (source), X (lineNumber), \
  X (columnNumber), X (resource), X (isJS), X (filename), X (startTime), X (endTime)
#define FOR_EACH_TABLE(X) \
  X (samples), X (jsAllocations), X (nativeAllocations), X (markers), X (stackTable), X (frameTable), \
  X (funcTable), X (resourceTable), X (sources)
/* clang-format on */
#define AS_COLUMN(key) COLUMN_##key
#define AS_TABLE(key) TABLE_##key

typedef enum
{
  FOR_EACH_COLUMN (AS_COLUMN),
  N_COLUMNS
} DhFirefoxColumn;

typedef enum
{
  FOR_EACH_TABLE (AS_TABLE),
  N_TABLES
} DhFirefoxTableId;

typedef struct
{
  DhArray columns[N_COLUMNS];
  guint32 schema[N_COLUMNS];  /* a position in a row, as a text, so that 0 is absent */
  gsize positions[N_COLUMNS]; /* the same plus 1, once the file is read */
  DhArray cells, row_ends;
  guint32 weight_type;
} DhFirefoxTable;

/* The tables of a thread, or those that threads share. */
typedef struct
{
  DhFirefoxTable tables[N_TABLES];
  DhArray strings;
} DhFirefoxScope;

typedef struct
{
  DhFirefoxScope scope;
  guint32 name, process_name, pid, tid;
  gsize process; /* Gecko: a position in `processes` */
} DhFirefoxThread;

typedef struct
{
  guint32 path, name, code_id, debug_name, breakpad_id;
  char *build_id;
} DhFirefoxLibrary;

typedef struct
{
  double start_ms, interval_ms;
  guint32 cpu_unit;
} DhFirefoxProcess;

typedef struct
{
  DhJsonWalk walk;
  DhFirefoxScope shared;
  DhArray threads, libraries, processes;

  /*< private >*/
  DhArray enclosing; /* gsize: the processes that are being read */
  DhFirefoxThread thread;
  DhFirefoxLibrary library;
  DhFirefoxProcess meta;
} DhFirefoxFile;

/* After an error it holds what came before. */
DhFirefoxFile *dh_firefox_file_read (DhInput *input, GError **error);
void dh_firefox_file_free (DhFirefoxFile *self);

gsize dh_firefox_count_rows (const DhFirefoxTable *table);

/* NAN if it is absent. */
static inline double
dh_firefox_get_cell (const DhFirefoxTable *table, DhFirefoxColumn column, gsize index)
{
  gsize cell;

  if (index < table->columns[column].len)
    return DH_ITEM (table->columns[column], double, index);
  if (index >= table->row_ends.len || table->positions[column] == 0)
    return NAN;
  cell = (index > 0 ? DH_ITEM (table->row_ends, gsize, index - 1) : 0) + table->positions[column] - 1;
  return cell < DH_ITEM (table->row_ends, gsize, index) ? DH_ITEM (table->cells, double, cell) : NAN;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhFirefoxFile, dh_firefox_file_free)
