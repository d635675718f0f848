#include "diaghost/query/dh-table-cells.h"

#include <math.h>

#include "diaghost/query/dh-stacks.h"

DhCellReader
dh_cell_reader_new (DhProfile *profile, const DhTable *table)
{
  for (DhColumnType type = DH_COLUMN_SITE_FUNCTION; type <= DH_COLUMN_SITE_LINE; type++)
    if (dh_table_find_type (table, type) >= 0)
      return (DhCellReader){ profile, dh_stack_sites (profile) };
  return (DhCellReader){ profile, NULL };
}

static DhValue
read_site (const DhCellReader *self, DhColumnType type, guint32 stack)
{
  const DhPlace *site = (const DhPlace *) self->profile->parts[DH_PART_PLACES].data + self->sites[stack];

  if (type == DH_COLUMN_SITE_FUNCTION)
    return (DhValue){ site->function != 0 ? dh_profile_function_name (self->profile, site->function) : NULL,
                      NAN };
  if (type == DH_COLUMN_SITE_FILE)
    return (DhValue){ site->file != 0 ? self->profile->locations[site->file].path : NULL, NAN };
  return (DhValue){ NULL, site->line != 0 ? (double) site->line : NAN };
}

DhValue
dh_cell_read (const DhCellReader *self, const DhSegment *segment, guint32 row, guint column, DhIdText *id)
{
  DhColumnType type = segment->types[column];
  DhCell cell = dh_segment_cell (segment, row, column);

  if (type == DH_COLUMN_NUMBER)
    return (DhValue){ NULL, cell.number };
  if (type == DH_COLUMN_TIME)
    return (DhValue){ NULL, (double) cell.time_ns / 1e6 };
  if (type == DH_COLUMN_TEXT)
    return (DhValue){ cell.text, NAN };
  if (cell.id == 0)
    return (DhValue){ NULL, NAN };
  if (type == DH_COLUMN_THREAD)
    return (DhValue){ dh_profile_text (self->profile, dh_profile_thread_name (self->profile, cell.id)->id),
                      NAN };
  if (type == DH_COLUMN_SERIES)
    return (DhValue){ dh_profile_text (self->profile, self->profile->series[cell.id].id), NAN };
  if (type != DH_COLUMN_STACK && dh_column_holds_stack (type))
    return read_site (self, type, cell.id);
  if (id == NULL)
    return (DhValue){ NULL, cell.id };
  g_snprintf (id->text, sizeof id->text, "%c%u", type == DH_COLUMN_FUNCTION ? DH_ID_FUNCTION : DH_ID_STACK,
              cell.id);
  return (DhValue){ id->text, NAN };
}
