/* From a slice's folder to rows. */

#include "diaghost/fleet/dh-fleet.h"

#include "base/dh-error.h"
#include "diaghost/fleet/dh-row-binary.h"
#include "diaghost/query/dh-filter.h"
#include "diaghost/query/dh-stacks.h"
#include "diaghost/watch/dh-slices.h"

#define DAY_MS 86400000

typedef struct
{
  guint32 second, stack;
  double weight;
  guint32 count;
} Cell;

typedef struct
{
  JsonObject *manifest;
  DhProfile *profile;
  guint64 id;
  gint64 start_us, end_ms, expires_ms;
  GByteArray *samples, *stacks, *places;

  guint64 *stack_hashes;    /* by the profile's stack; 0 until it is needed */
  GHashTable *place_hashes; /* by the bytes of a DhPlace */
  GArray *cells;
} Slice;

static guint64
hash_bytes (const void *data, gsize size)
{
  g_autoptr (GChecksum) checksum = g_checksum_new (G_CHECKSUM_MD5);
  guint64 digest[2];
  gsize digest_size = sizeof digest;

  g_checksum_update (checksum, data, size);
  g_checksum_get_digest (checksum, (guint8 *) digest, &digest_size);
  return GUINT64_FROM_LE (digest[0]);
}

/* Adds a row to a table of things known by hash, and returns the hash. */
static guint64
add_definition (Slice *self, GByteArray *table, GByteArray *definition)
{
  guint64 hash = hash_bytes (definition->data, definition->len);

  dh_row_put_number (table, self->expires_ms / DAY_MS, 4);
  dh_row_put_number (table, hash, 8);
  g_byte_array_append (table, definition->data, definition->len);
  return hash;
}

static guint64
define_place (Slice *self, const DhPlace *place)
{
  const DhProfile *profile = self->profile;
  const DhFunction *function = &profile->functions[place->function];
  g_autoptr (GByteArray) definition = g_byte_array_new ();

  dh_row_put_text (definition, dh_profile_function_name (profile, place->function));
  dh_row_put_text (definition, dh_profile_text (profile, profile->modules[function->module].path));
  dh_row_put_number (definition, function->kind, 1);
  dh_row_put_text (definition, dh_profile_text (profile, profile->files[function->file].path));
  dh_row_put_number (definition, function->line, 4);
  dh_row_put_number (definition, function->column, 4);
  dh_row_put_text (definition, dh_profile_text (profile, profile->files[place->file].path));
  dh_row_put_number (definition, place->line, 4);
  return add_definition (self, self->places, definition);
}

static guint64
hash_place (Slice *self, const DhPlace *place)
{
  g_autoptr (GBytes) key = g_bytes_new (place, sizeof *place);
  guint64 *hash = g_hash_table_lookup (self->place_hashes, key);

  if (hash == NULL)
    {
      hash = g_new (guint64, 1);
      *hash = define_place (self, place);
      g_hash_table_insert (self->place_hashes, g_bytes_ref (key), hash);
    }
  return *hash;
}

static guint64
hash_stack (Slice *self, guint32 stack)
{
  g_autoptr (GArray) places = NULL;
  g_autoptr (GByteArray) definition = NULL;

  if (self->stack_hashes[stack] != 0)
    return self->stack_hashes[stack];

  places = g_array_new (FALSE, FALSE, sizeof (DhPlace));
  definition = g_byte_array_new ();
  dh_stack_expand (self->profile, stack, FALSE, places);
  dh_row_put_length (definition, places->len);
  for (guint i = 0; i < places->len; i++)
    dh_row_put_number (definition, hash_place (self, &g_array_index (places, DhPlace, i)), 8);
  return self->stack_hashes[stack] = add_definition (self, self->stacks, definition);
}

/* Samples */

static void
add_cell (const DhSample *sample, gpointer user_data)
{
  Slice *self = user_data;
  Cell cell = { (self->start_us + sample->time_ns / 1000) / G_USEC_PER_SEC, sample->stack, sample->weight,
                1 };

  g_array_append_val (self->cells, cell);
}

static int
compare_cells (gconstpointer a, gconstpointer b)
{
  const Cell *left = a, *right = b;

  if (left->stack != right->stack)
    return left->stack < right->stack ? -1 : 1;
  return (left->second > right->second) - (left->second < right->second);
}

/* Sorted by stack, the column of hashes compresses well. */
static void
merge_cells (GArray *cells)
{
  Cell *all = (Cell *) (void *) cells->data;
  guint n = 0;

  g_array_sort (cells, compare_cells);
  for (guint i = 0; i < cells->len; i++)
    if (n > 0 && compare_cells (&all[n - 1], &all[i]) == 0)
      {
        all[n - 1].weight += all[i].weight;
        all[n - 1].count++;
      }
    else
      all[n++] = all[i];
  g_array_set_size (cells, n);
}

static gboolean
add_loss_tag (gpointer key, gpointer unused, gpointer texts)
{
  const DhDiagnostic *diagnostic = key;

  if (diagnostic->count > 0)
    g_ptr_array_add (texts, g_strconcat (DH_FLEET_LOSS_KEY "=", diagnostic->code, NULL));
  return FALSE;
}

static void
put_tags (Slice *self)
{
  JsonObject *tags = dh_slices_get_tags (self->manifest);
  g_autoptr (GList) keys = tags != NULL ? json_object_get_members (tags) : NULL;
  g_autoptr (GPtrArray) texts = g_ptr_array_new_with_free_func (g_free);

  for (GList *key = keys; key != NULL; key = key->next)
    g_ptr_array_add (texts, g_strconcat (key->data, "=", dh_manifest_get_text (tags, key->data, ""), NULL));
  g_tree_foreach (self->profile->overview->diagnostics, add_loss_tag, texts);

  dh_row_put_text (self->samples, tags != NULL ? dh_manifest_get_text (tags, "host", "") : "");
  dh_row_put_length (self->samples, texts->len);
  for (guint i = 0; i < texts->len; i++)
    dh_row_put_text (self->samples, texts->pdata[i]);
}

static void
put_cells (Slice *self)
{
  const Cell *first = (const Cell *) (void *) self->cells->data, *end = first + self->cells->len;

  dh_row_put_length (self->samples, end - first);
  for (const Cell *cell = first; cell < end; cell++)
    dh_row_put_number (self->samples, cell->second, 4);
  dh_row_put_length (self->samples, end - first);
  for (const Cell *cell = first; cell < end; cell++)
    dh_row_put_number (self->samples, hash_stack (self, cell->stack), 8);
  dh_row_put_length (self->samples, end - first);
  for (const Cell *cell = first; cell < end; cell++)
    dh_row_put_double (self->samples, cell->weight);
  dh_row_put_length (self->samples, end - first);
  for (const Cell *cell = first; cell < end; cell++)
    dh_row_put_number (self->samples, cell->count, 4);
}

static gboolean
add_metric (Slice *self, const DhTable *metric, GError **error)
{
  g_auto (DhFilter) filter = { 0 };

  dh_filter_init (&filter, self->profile);
  filter.metric = metric;
  g_array_set_size (self->cells, 0);
  if (!dh_filter_foreach_sample (&filter, self->profile, add_cell, self, NULL, error))
    return FALSE;
  if (self->cells->len == 0)
    return TRUE;

  merge_cells (self->cells);
  dh_row_put_number (self->samples, self->expires_ms / DAY_MS, 4);
  dh_row_put_number (self->samples, self->expires_ms, 8);
  dh_row_put_number (self->samples, self->id, 8);
  dh_row_put_number (self->samples, self->start_us / 1000, 8);
  dh_row_put_number (self->samples, self->end_ms, 8);
  put_tags (self);
  dh_row_put_text (self->samples, metric->spec.name);
  dh_row_put_text (self->samples, dh_metric_unit (metric));
  put_cells (self);
  return TRUE;
}

/* The slice */

static void
slice_clear (Slice *self)
{
  g_clear_pointer (&self->manifest, json_object_unref);
  g_clear_pointer (&self->profile, dh_profile_unref);
  g_byte_array_unref (self->samples);
  g_byte_array_unref (self->stacks);
  g_byte_array_unref (self->places);
  g_free (self->stack_hashes);
  g_hash_table_unref (self->place_hashes);
  g_array_unref (self->cells);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Slice, slice_clear)

static gboolean
read_slice (Slice *self, const char *folder, gint64 max_age_ms, GError **error)
{
  g_autoptr (DhSourceMap) no_sources = dh_source_map_new (NULL, NULL);
  g_autoptr (DhSession) session = dh_session_open (folder, no_sources, NULL, error);
  const char *identity;

  if (session == NULL || (self->manifest = dh_manifest_read (folder, error)) == NULL ||
      (self->profile = dh_session_ref_profile (session, error)) == NULL)
    return FALSE;

  identity = dh_slices_get_id (self->manifest);
  self->id = hash_bytes (identity, strlen (identity));
  self->start_us = dh_slices_get_start_us (self->manifest);
  self->end_ms = (self->start_us + self->profile->overview->duration_ns / 1000) / 1000 + 1;
  self->expires_ms = self->end_ms + max_age_ms;
  self->stack_hashes = g_new0 (guint64, self->profile->n_stacks);

  /* What is alive at a slice's end cannot be summed over time. */
  for (guint i = 0; i < self->profile->tables[DH_ROLE_METRIC]->len; i++)
    {
      const DhTable *metric = self->profile->tables[DH_ROLE_METRIC]->pdata[i];

      if (!dh_metric_is_live (metric) && !add_metric (self, metric, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
store_slice (DhClickHouse *server, gpointer user_data, GError **error)
{
  Slice *self = user_data;
  g_autoptr (GBytes) stored =
      dh_clickhouse_select (server, NULL, error,
                            "SELECT slice FROM %s." DH_FLEET_SAMPLES " WHERE end_ms = %" G_GINT64_FORMAT
                            " AND slice = %" G_GUINT64_FORMAT,
                            dh_clickhouse_get_database (server), self->end_ms, self->id);

  return stored != NULL && (g_bytes_get_size (stored) > 0 ||
                            (dh_clickhouse_insert (server, DH_FLEET_PLACES, self->places, error) &&
                             dh_clickhouse_insert (server, DH_FLEET_STACKS, self->stacks, error) &&
                             dh_clickhouse_insert (server, DH_FLEET_SAMPLES, self->samples, error)));
}

gboolean
dh_fleet_push (DhClickHouse *server, const char *folder, gint64 max_age_ms, GError **error)
{
  g_auto (Slice) slice = {
    .samples = g_byte_array_new (),
    .stacks = g_byte_array_new (),
    .places = g_byte_array_new (),
    .place_hashes =
        g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, g_free),
    .cells = g_array_new (FALSE, FALSE, sizeof (Cell)),
  };
  g_autoptr (GError) damage = NULL;

  if (!read_slice (&slice, folder, max_age_ms, &damage))
    return dh_fail (error, DH_ERROR_BAD_FILE, "%s", damage->message);
  return slice.samples->len == 0 || dh_clickhouse_run (server, FALSE, store_slice, &slice, error);
}
