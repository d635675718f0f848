#include "diaghost/import/jfr/dh-jfr-collections.h"

#include <math.h>

#include "diaghost/model/dh-standard-tables.h"

struct _DhJfrCollections
{
  GTree *rows;  /* by id */
  GTree *calls; /* DhSample, by time */
  GStringChunk *texts;
};

static int
compare_ids (gconstpointer a, gconstpointer b, gpointer data)
{
  return (GPOINTER_TO_UINT (a) > GPOINTER_TO_UINT (b)) - (GPOINTER_TO_UINT (a) < GPOINTER_TO_UINT (b));
}

static int
compare_latest_first (gconstpointer a, gconstpointer b, gpointer data)
{
  const DhSample *x = a, *y = b;

  return (x->time_ns < y->time_ns) - (x->time_ns > y->time_ns);
}

DhJfrCollections *
dh_jfr_collections_new (void)
{
  DhJfrCollections *self = g_new (DhJfrCollections, 1);

  *self = (DhJfrCollections){ g_tree_new_full (compare_ids, NULL, NULL, g_free),
                              g_tree_new_full (compare_latest_first, NULL, g_free, NULL),
                              g_string_chunk_new (256) };
  return self;
}

DhCell *
dh_jfr_collections_get_row (DhJfrCollections *self, guint id)
{
  DhCell *row = g_tree_lookup (self->rows, GUINT_TO_POINTER (id));

  if (row == NULL)
    {
      row = g_new (DhCell, DH_GC_N_COLUMNS);
      dh_row_init (row, &dh_gcs_table);
      row[DH_GC_NUMBER].number = id;
      g_tree_insert (self->rows, GUINT_TO_POINTER (id), row);
    }
  return row;
}

void
dh_jfr_collection_set_trigger (DhCell *row, const DhSample *trigger)
{
  row[DH_GC_THREAD].id = trigger->thread;
  dh_row_set_stack (row, &dh_gcs_table, trigger->stack);
}

const char *
dh_jfr_collections_keep (DhJfrCollections *self, const char *text)
{
  return g_string_chunk_insert_const (self->texts, text);
}

void
dh_jfr_collections_add_call (DhJfrCollections *self, const DhSample *call)
{
  g_tree_insert (self->calls, g_memdup2 (call, sizeof *call), NULL);
}

static void
complete_row (const DhJfrCollections *self, DhCell *row)
{
  gint64 time_ns = row[DH_GC_TIME].time_ns;
  GTreeNode *latest = g_tree_lower_bound (self->calls, &(DhSample){ .time_ns = time_ns });
  const DhSample *call = latest != NULL ? g_tree_node_key (latest) : NULL;
  double freed = row[DH_GC_BEFORE].number - row[DH_GC_AFTER].number;

  /* The heap can grow across a collection, as when the program allocates during a concurrent one. */
  row[DH_GC_FREED].number = freed >= 0 ? freed : NAN;
  if (call != NULL && g_str_equal (row[DH_GC_REASON].text, "System.gc()") &&
      (double) time_ns <= (double) call->time_ns + call->weight)
    dh_jfr_collection_set_trigger (row, call);
}

void
dh_jfr_collections_finish (DhJfrCollections *self, DhBuilder *builder)
{
  for (GTreeNode *node = g_tree_node_first (self->rows); node != NULL; node = g_tree_node_next (node))
    {
      DhCell *row = g_tree_node_value (node);

      if (row[DH_GC_REASON].text == NULL)
        continue;
      complete_row (self, row);
      dh_table_append (dh_builder_table (builder, &dh_gcs_table), row);
    }
  g_tree_unref (self->rows);
  g_tree_unref (self->calls);
  g_string_chunk_free (self->texts);
  g_free (self);
}
