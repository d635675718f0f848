#include "diaghost/model/dh-merge.h"

#include <string.h>

#include "base/dh-error.h"
#include "diaghost/model/dh-builder-private.h"

/* Frames of different runs may share an address, so they are matched by what they stand for: under this body,
 * a frame's offset is a hash of its places. */
#define MERGED_BODY (G_MAXUINT32 - 1)

typedef struct
{
  DhBuilder *builder;
  const DhProfile *profile;
  guint32 *modules, *files;
  guint32 *ids[DH_N_COLUMN_TYPES]; /* the builder's id for each of the profile's */
} Merge;

static void
merge_code (Merge *self)
{
  const DhProfile *p = self->profile;

  for (guint32 i = 1; i < p->n_modules; i++)
    self->modules[i] = dh_builder_module (self->builder, dh_profile_text (p, p->modules[i].path),
                                          dh_profile_text (p, p->modules[i].build_id));
  for (guint32 i = 1; i < p->n_files; i++)
    self->files[i] = dh_builder_file (self->builder, dh_profile_text (p, p->files[i].path));
  for (guint32 i = 1; i < p->n_functions; i++)
    {
      const DhFunction *f = &p->functions[i];
      DhFunctionInfo info = { dh_profile_text (p, f->name),
                              self->modules[f->module],
                              self->files[f->file],
                              f->line,
                              f->column,
                              f->kind };

      self->ids[DH_COLUMN_FUNCTION][i] = dh_builder_function (self->builder, &info);
    }
}

static guint32
merge_frame (Merge *self, guint32 frame)
{
  DhNamingKind kind = dh_profile_naming (self->profile, frame)->kind;
  DhPlace places[DH_MAX_PLACES];
  guint n_places;
  const DhPlace *known = dh_profile_places (self->profile, frame, &n_places);
  guint64 hash = kind;
  gboolean is_new;

  for (guint i = 0; i < n_places; i++)
    {
      places[i] = (DhPlace){ self->ids[DH_COLUMN_FUNCTION][known[i].function], self->files[known[i].file],
                             known[i].line };
      hash = hash * 0x9e3779b97f4a7c15u +
             dh_builder_source_frame (self->builder, places[i].function, places[i].file, places[i].line);
      hash ^= hash >> 32;
    }
  frame = dh_builder_frame (self->builder, 0, MERGED_BODY, hash, &is_new);
  if (is_new)
    dh_builder_name_frame (self->builder, frame, places, n_places, kind);
  return frame;
}

static void
merge_stacks (Merge *self)
{
  const DhProfile *p = self->profile;
  g_autofree guint32 *frames = g_new (guint32, p->n_frames);
  guint32 *stacks = self->ids[DH_COLUMN_STACK];

  for (guint32 i = 0; i < p->n_frames; i++)
    frames[i] = merge_frame (self, i);
  for (guint32 i = 1; i < p->n_stacks; i++)
    stacks[i] = dh_builder_stack (self->builder, stacks[p->stacks[i].parent], frames[p->stacks[i].key]);
}

static void
merge_context (Merge *self)
{
  const DhProfile *p = self->profile;
  guint32 *labels = self->ids[DH_COLUMN_LABELS];

  for (guint32 i = 1; i < p->n_threads; i++)
    {
      const DhThreadName *name = dh_profile_thread_name (p, i);
      guint32 thread = dh_builder_thread (self->builder, p->threads[i].pid, dh_thread_tid (&p->threads[i]));

      dh_builder_name_thread (self->builder, thread, name->name != 0 ? dh_profile_text (p, name->name) : NULL,
                              name->process != 0 ? dh_profile_text (p, name->process) : NULL);
      self->ids[DH_COLUMN_THREAD][i] = thread;
    }
  for (guint32 i = 1; i < p->n_label_sets; i++)
    {
      const DhLabel *label = &p->labels[p->label_sets[i].key];

      labels[i] = dh_builder_labels (self->builder, labels[p->label_sets[i].parent],
                                     dh_profile_text (p, label->key), dh_profile_text (p, label->value));
    }
  for (guint32 i = 1; i < p->n_series; i++)
    {
      const DhSeries *s = &p->series[i];
      DhSeriesInfo info = { dh_profile_text (p, s->id),   dh_profile_text (p, s->name),
                            dh_profile_text (p, s->unit), dh_profile_text (p, s->provider),
                            dh_profile_text (p, s->tags), dh_profile_text (p, s->kind) };

      self->ids[DH_COLUMN_SERIES][i] = dh_builder_series (self->builder, &info);
    }
}

static DhCell
translate_cell (Merge *self, const DhSegment *segment, guint32 row, guint column, gint64 shift_ns)
{
  DhColumnType type = segment->types[column];
  DhCell cell = dh_segment_cell (segment, row, column);

  if (type == DH_COLUMN_TIME)
    cell.time_ns += shift_ns;
  else if (type > DH_COLUMN_TEXT)
    cell.id = self->ids[dh_column_holds_stack (type) ? DH_COLUMN_STACK : type][cell.id];
  return cell;
}

static gboolean
have_same_columns (const DhTableSpec *a, const DhTableSpec *b)
{
  for (guint c = 0; c < a->n_columns; c++)
    if (a->n_columns != b->n_columns || a->columns[c].type != b->columns[c].type)
      return FALSE;
  return TRUE;
}

/* Returns how many rows it added, or -1. */
static gint64
merge_table (Merge *self, DhRole role, const DhTable *from, gint64 start_ns, gint64 end_ns, gint64 shift_ns,
             GError **error)
{
  DhTable *into = dh_builder_adopt_table (self->builder, role, dh_table_new (&from->spec));
  int time_column = dh_table_find_type (from, DH_COLUMN_TIME);
  DhCell cells[DH_MAX_COLUMNS];
  gint64 n_added = 0;

  if (!have_same_columns (&from->spec, &into->spec))
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED, "The sessions cannot be merged, because their '%s' tables differ",
               from->spec.name);
      return -1;
    }
  for (guint s = 0; s < from->segments->len; s++)
    {
      DhSegment *segment = from->segments->pdata[s];

      if (!dh_segment_unpack (segment, error))
        return -1;
      for (guint32 row = 0; row < segment->n_rows; row++)
        {
          gint64 time_ns = time_column >= 0 ? dh_segment_cell (segment, row, time_column).time_ns : start_ns;

          if (time_ns < start_ns || time_ns >= end_ns)
            continue;
          for (guint c = 0; c < from->spec.n_columns; c++)
            cells[c] = translate_cell (self, segment, row, c, shift_ns);
          dh_table_append (into, cells);
          n_added++;
        }
    }
  return n_added;
}

static void
merge_overview (DhBuilder *builder, const DhOverview *from, double share_kept)
{
  dh_builder_count_samples (builder, (guint64) ((double) from->sample_count * share_kept));
  dh_builder_count_events (builder, (guint64) ((double) from->event_count * share_kept));
  if (*from->default_metric != '\0')
    dh_builder_set_default_metric (builder, from->default_metric);
  for (GTreeNode *node = g_tree_node_first (from->info); node != NULL; node = g_tree_node_next (node))
    dh_builder_set_info (builder, g_tree_node_key (node), g_tree_node_value (node));
  for (GTreeNode *node = g_tree_node_first (from->diagnostics); node != NULL; node = g_tree_node_next (node))
    {
      const DhDiagnostic *item = g_tree_node_key (node);

      dh_overview_diagnose (builder->overview, item->code, item->subject, item->text, item->count);
    }
}

gboolean
dh_builder_merge (DhBuilder *self, const DhProfile *profile, gint64 start_ns, gint64 end_ns, gint64 shift_ns,
                  GError **error)
{
  g_autofree guint32 *modules = g_new0 (guint32, profile->n_modules);
  g_autofree guint32 *files = g_new0 (guint32, profile->n_files);
  g_autofree guint32 *functions = g_new0 (guint32, profile->n_functions);
  g_autofree guint32 *stacks = g_new0 (guint32, profile->n_stacks);
  g_autofree guint32 *threads = g_new0 (guint32, profile->n_threads);
  g_autofree guint32 *labels = g_new0 (guint32, profile->n_label_sets);
  g_autofree guint32 *series = g_new0 (guint32, profile->n_series);
  Merge merge = { self,
                  profile,
                  modules,
                  files,
                  { [DH_COLUMN_THREAD] = threads,
                    [DH_COLUMN_LABELS] = labels,
                    [DH_COLUMN_SERIES] = series,
                    [DH_COLUMN_STACK] = stacks,
                    [DH_COLUMN_FUNCTION] = functions } };
  double n_rows = 0, n_kept = 0;

  merge_code (&merge);
  merge_stacks (&merge);
  merge_context (&merge);
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < profile->tables[role]->len; i++)
      {
        const DhTable *table = profile->tables[role]->pdata[i];
        gboolean is_live = role == DH_ROLE_METRIC && dh_metric_is_live (table);
        gint64 n_added = merge_table (&merge, role, table, is_live ? 0 : start_ns, end_ns, shift_ns, error);

        if (n_added < 0)
          return FALSE;
        n_kept += role != DH_ROLE_VALUES ? n_added : 0;
        n_rows += role != DH_ROLE_VALUES ? dh_table_count (table) : 0;
      }
  merge_overview (self, profile->overview, n_rows > 0 ? n_kept / n_rows : 1);
  dh_builder_extend_duration (self, MIN (end_ns, profile->overview->duration_ns) + shift_ns);
  return TRUE;
}
