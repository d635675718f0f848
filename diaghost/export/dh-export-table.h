/* A table's rows as a file. */
#pragma once

#include "diaghost/export/dh-output.h"
#include "diaghost/query/dh-table-query.h"

typedef enum
{
  DH_TABLE_CSV,
  DH_TABLE_JSON,
  DH_TABLE_XML,
  DH_TABLE_TEXT,
} DhTableFormat;

/* By DhTableFormat, ending with NULL. */
extern const char *const dh_table_format_names[];

void dh_export_table (DhTablePage *page, DhTableFormat format, DhOutput *output);

/* Writes a row as members of the open object. */
void dh_export_cells (DhTablePage *page, gsize row, DhJson *json);
