#include "diaghost/model/dh-builder-private.h"

#include <math.h>
#include <string.h>

#include "base/dh-memory.h"
#include "base/dh-parallel.h"

/* Frames that are known by their source have no code: this body, and their place as the offset. */
#define SOURCE_BODY G_MAXUINT32

static const gsize record_sizes[DH_N_PARTS] = {
  [DH_PART_MODULES] = sizeof (DhModule),     [DH_PART_FILES] = sizeof (DhFile),
  [DH_PART_FUNCTIONS] = sizeof (DhFunction), [DH_PART_PLACES] = sizeof (DhPlace),
  [DH_PART_FRAMES] = sizeof (DhFrame),       [DH_PART_NAMINGS] = sizeof (DhNaming),
  [DH_PART_THREADS] = sizeof (DhThread),     [DH_PART_THREAD_NAMES] = sizeof (DhThreadName),
  [DH_PART_LABELS] = sizeof (DhLabel),       [DH_PART_SERIES] = sizeof (DhSeries),
};

static const DhColumn value_columns[] = {
  [DH_VALUE_TIME] = { .id = "timeMs", .type = DH_COLUMN_TIME },
  [DH_VALUE_SERIES] = { .id = "series", .type = DH_COLUMN_SERIES },
  [DH_VALUE_NUMBER] = { .id = "value", .type = DH_COLUMN_NUMBER },
};

DhBuilder *
dh_builder_new (void)
{
  DhBuilder *self = g_new0 (DhBuilder, 1);
  DhTableSpec values = { .name = "values",
                         .columns = value_columns,
                         .n_columns = G_N_ELEMENTS (value_columns) };

  dh_text_pool_init (&self->text);
  dh_trie_init (&self->stacks);
  dh_trie_init (&self->label_sets);
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    if (record_sizes[part] != 0)
      dh_records_init (&self->records[part], record_sizes[part]);
  /* Naming 0, which unnamed frames have, is place 0: the unknown function. */
  ((DhNaming *) dh_array_edit (&self->records[DH_PART_NAMINGS].items, 0))->n_places = 1;

  dh_builder_function (self, &(DhFunctionInfo){ .name = "[external code]", .kind = DH_CODE_MARKER });

  self->frame_namings = DH_ARRAY_OF (guint32);
  self->thread_names = DH_ARRAY_OF (DhThreadName);
  self->tids_in_use = g_hash_table_new (NULL, NULL);
  self->overview = dh_overview_new ();
  self->lineage = dh_memo_new ();
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    self->tables[role] = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_table_unref);
  self->values = dh_builder_adopt_table (self, DH_ROLE_VALUES, dh_table_new (&values));
  return self;
}

void
dh_builder_free (DhBuilder *self)
{
  dh_text_pool_clear (&self->text);
  dh_trie_clear (&self->stacks);
  dh_trie_clear (&self->label_sets);
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    dh_records_clear (&self->records[part]);
  dh_array_clear (&self->frame_namings);
  dh_array_clear (&self->thread_names);
  g_hash_table_unref (self->tids_in_use);
  dh_overview_free (self->overview);
  dh_memo_unref (self->lineage);
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    g_ptr_array_unref (self->tables[role]);
  g_free (self);
}

static gboolean
shrink_segment (guint index, gpointer segments, GError **error)
{
  dh_segment_shrink (((GPtrArray *) segments)->pdata[index]);
  return TRUE;
}

void
dh_builder_shrink_samples (DhBuilder *self)
{
  /* The first metric is likely the first to be viewed. */
  for (guint i = 1; i < self->tables[DH_ROLE_METRIC]->len; i++)
    {
      GPtrArray *segments = ((DhTable *) self->tables[DH_ROLE_METRIC]->pdata[i])->segments;

      dh_parallel_for (segments->len, shrink_segment, segments, NULL);
    }
}

void
dh_builder_drop_indexes (DhBuilder *self)
{
  dh_index_clear (&self->text.index);
  dh_trie_drop_index (&self->stacks);
  dh_trie_drop_index (&self->label_sets);
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    dh_index_clear (&self->records[part].index);
  dh_memory_release ();
}

DhArray *
dh_builder_get_part (DhBuilder *self, DhPart part)
{
  if (part == DH_PART_TEXT)
    return &self->text.bytes;
  if (part == DH_PART_STACKS)
    return &self->stacks.nodes.items;
  if (part == DH_PART_LABEL_SETS)
    return &self->label_sets.nodes.items;
  return &self->records[part].items;
}

static guint32
intern_text (DhBuilder *self, const char *text)
{
  return dh_text_pool_intern (&self->text, text);
}

static void
apply_namings (DhBuilder *self)
{
  const DhArray *log = &self->records[DH_PART_NAMINGS].items;

  dh_array_fill_to (&self->frame_namings, self->records[DH_PART_FRAMES].items.len);
  for (gsize i = self->n_namings_applied; i < log->len; i++)
    *(guint32 *) dh_array_edit (&self->frame_namings, ((DhNaming *) log->data)[i].frame) = i;
  self->n_namings_applied = log->len;
}

static void
apply_thread_names (DhBuilder *self)
{
  const DhArray *log = &self->records[DH_PART_THREAD_NAMES].items;

  dh_array_fill_to (&self->thread_names, self->records[DH_PART_THREADS].items.len);
  for (gsize i = self->n_thread_names_applied; i < log->len; i++)
    {
      const DhThreadName *name = (DhThreadName *) log->data + i;

      *(DhThreadName *) dh_array_edit (&self->thread_names, name->thread) = *name;
      g_hash_table_add (self->tids_in_use, GUINT_TO_POINTER (name->id));
    }
  self->n_thread_names_applied = log->len;
}

void
dh_builder_seal (DhBuilder *self)
{
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < self->tables[role]->len; i++)
      {
        DhTable *table = self->tables[role]->pdata[i];

        dh_table_seal (table);
        for (guint s = 0; s < table->segments->len; s++)
          dh_builder_extend_duration (self, ((DhSegment *) table->segments->pdata[s])->max_ns + 1);
      }
}

DhProfile *
dh_builder_snapshot (DhBuilder *self)
{
  dh_builder_seal (self);
  apply_namings (self);
  apply_thread_names (self);
  return dh_profile_new (self);
}

guint32
dh_builder_module (DhBuilder *self, const char *path, const char *build_id)
{
  const char *name = path;
  DhModule module;

  for (const char *c = path; c != NULL && *c != '\0'; c++)
    if ((*c == '/' || *c == '\\') && c[1] != '\0')
      name = c + 1;
  module.name = intern_text (self, name);
  module.path = intern_text (self, path);
  module.build_id = intern_text (self, build_id);
  return dh_records_intern (&self->records[DH_PART_MODULES], &module);
}

guint32
dh_builder_file (DhBuilder *self, const char *path)
{
  return dh_records_intern (&self->records[DH_PART_FILES], &(DhFile){ intern_text (self, path) });
}

guint32
dh_builder_function (DhBuilder *self, const DhFunctionInfo *info)
{
  DhFunction function = {
    intern_text (self, info->name), info->module, info->file, info->line, info->column, info->kind
  };

  return dh_records_intern (&self->records[DH_PART_FUNCTIONS], &function);
}

guint32
dh_builder_frame (DhBuilder *self, guint32 module, guint32 body, guint64 offset, gboolean *out_is_new)
{
  DhRecords *frames = &self->records[DH_PART_FRAMES];
  gsize n_known = frames->items.len;
  guint32 frame = dh_records_intern (frames, &(DhFrame){ module, body, (guint32) offset, offset >> 32 });

  if (out_is_new != NULL)
    *out_is_new = frame == n_known;
  return frame;
}

void
dh_builder_name_frame (DhBuilder *self, guint32 frame, const DhPlace *places, guint n_places,
                       DhNamingKind kind)
{
  DhRecords *all_places = &self->records[DH_PART_PLACES];
  DhNaming naming = { frame, n_places > 0 ? all_places->items.len : 0, MIN (n_places, DH_MAX_PLACES), kind };

  g_assert (frame < self->records[DH_PART_FRAMES].items.len);
  for (guint i = 0; i < naming.n_places; i++)
    dh_records_append (all_places, &places[i]);
  dh_records_append (&self->records[DH_PART_NAMINGS], &naming);
}

guint32
dh_builder_source_frame (DhBuilder *self, guint32 function, guint32 file, guint32 line)
{
  guint32 place = dh_records_intern (&self->records[DH_PART_PLACES], &(DhPlace){ function, file, line });
  gboolean is_new;
  guint32 frame = dh_builder_frame (self, 0, SOURCE_BODY, place, &is_new);

  if (is_new)
    dh_records_append (&self->records[DH_PART_NAMINGS], &(DhNaming){ frame, place, 1, DH_NAMING_PLAIN });
  return frame;
}

guint32
dh_builder_marker_frame (DhBuilder *self, const char *name, DhCodeKind kind)
{
  guint32 function = dh_builder_function (self, &(DhFunctionInfo){ .name = name, .kind = kind });

  return dh_builder_source_frame (self, function, 0, 0);
}

guint32
dh_builder_stack (DhBuilder *self, guint32 caller, guint32 frame)
{
  return dh_trie_child (&self->stacks, caller, frame);
}

DhNode
dh_builder_get_stack (const DhBuilder *self, guint32 stack)
{
  return ((const DhNode *) self->stacks.nodes.items.data)[stack];
}

/* A thread goes by its tid, unless another process had that tid first. */
static void
introduce_thread (DhBuilder *self, guint32 thread, guint32 pid, guint64 tid)
{
  char id[48];
  DhThreadName name = { .thread = thread };

  apply_thread_names (self);
  g_snprintf (id, sizeof id, "%" G_GUINT64_FORMAT, tid);
  name.id = intern_text (self, id);
  if (g_hash_table_contains (self->tids_in_use, GUINT_TO_POINTER (name.id)))
    {
      g_snprintf (id, sizeof id, "%u:%" G_GUINT64_FORMAT, pid, tid);
      name.id = intern_text (self, id);
    }
  dh_records_append (&self->records[DH_PART_THREAD_NAMES], &name);
}

guint32
dh_builder_thread (DhBuilder *self, guint32 pid, guint64 tid)
{
  DhRecords *threads = &self->records[DH_PART_THREADS];
  gsize n_known = threads->items.len;
  guint32 thread = dh_records_intern (threads, &(DhThread){ pid, (guint32) tid, tid >> 32 });

  if (thread == n_known)
    introduce_thread (self, thread, pid, tid);
  return thread;
}

void
dh_builder_name_thread (DhBuilder *self, guint32 thread, const char *name, const char *process_name)
{
  DhThreadName known, renamed;

  apply_thread_names (self);
  g_assert (thread < self->thread_names.len);
  known = renamed = ((DhThreadName *) self->thread_names.data)[thread];
  if (name != NULL)
    renamed.name = intern_text (self, name);
  if (process_name != NULL)
    renamed.process = intern_text (self, process_name);
  if (memcmp (&known, &renamed, sizeof known) != 0)
    dh_records_append (&self->records[DH_PART_THREAD_NAMES], &renamed);
}

guint32
dh_builder_labels (DhBuilder *self, guint32 labels, const char *key, const char *value)
{
  DhLabel label;

  label.key = intern_text (self, key);
  label.value = intern_text (self, value);
  return dh_trie_child (&self->label_sets, labels,
                        dh_records_intern (&self->records[DH_PART_LABELS], &label));
}

DhTable *
dh_builder_adopt_table (DhBuilder *self, DhRole role, DhTable *table)
{
  DhTable *known = dh_tables_find (self->tables[role], table->spec.name);

  if (known != NULL)
    {
      dh_table_unref (table);
      return known;
    }
  g_ptr_array_add (self->tables[role], table);
  return table;
}

static DhTable *
ensure_table (DhBuilder *self, DhRole role, const DhTableSpec *spec)
{
  DhTable *known = dh_tables_find (self->tables[role], spec->name);

  return known != NULL ? known : dh_builder_adopt_table (self, role, dh_table_new (spec));
}

static DhTable *
ensure_metric (DhBuilder *self, const char *id, const char *unit, const char *weight_column)
{
  const DhColumn columns[] = {
    [DH_SAMPLE_TIME] = { .id = "timeMs", .type = DH_COLUMN_TIME },
    [DH_SAMPLE_THREAD] = { .id = "thread", .type = DH_COLUMN_THREAD },
    [DH_SAMPLE_STACK] = { .id = "stack", .type = DH_COLUMN_STACK },
    [DH_SAMPLE_LABELS] = { .id = "labels", .type = DH_COLUMN_LABELS },
    [DH_SAMPLE_WEIGHT] = { .id = weight_column, .unit = unit, .type = DH_COLUMN_NUMBER },
  };

  return ensure_table (self, DH_ROLE_METRIC,
                       &(DhTableSpec){ .name = id, .columns = columns, .n_columns = G_N_ELEMENTS (columns) });
}

DhTable *
dh_builder_metric (DhBuilder *self, const char *id, const char *unit)
{
  return ensure_metric (self, id, unit, "weight");
}

DhTable *
dh_builder_live_metric (DhBuilder *self, const char *id, const char *unit)
{
  return ensure_metric (self, id, unit, "change");
}

gboolean
dh_builder_has_metric (const DhBuilder *self, const char *id)
{
  return dh_tables_find (self->tables[DH_ROLE_METRIC], id) != NULL;
}

void
dh_builder_set_default_metric (DhBuilder *self, const char *id)
{
  g_free (self->overview->default_metric);
  self->overview->default_metric = g_utf8_make_valid (id, -1);
}

guint32
dh_builder_no_stack (DhBuilder *self)
{
  return dh_builder_stack (self, 0, dh_builder_marker_frame (self, "[no stack]", DH_CODE_MARKER));
}

void
dh_builder_add_sample (DhBuilder *self, DhTable *metric, const DhSample *sample)
{
  dh_table_append_sample (metric, sample->time_ns, sample->thread,
                          sample->stack ?: dh_builder_no_stack (self), sample->labels,
                          isfinite (sample->weight) ? sample->weight : 0);
}

guint32
dh_builder_series (DhBuilder *self, const DhSeriesInfo *info)
{
  DhSeries series;

  series.id = intern_text (self, info->id);
  series.name = intern_text (self, info->name != NULL ? info->name : info->id);
  series.unit = intern_text (self, info->unit);
  series.provider = intern_text (self, info->provider);
  series.tags = intern_text (self, info->tags);
  series.kind = intern_text (self, info->kind != NULL ? info->kind : "gauge");
  return dh_records_intern (&self->records[DH_PART_SERIES], &series);
}

void
dh_builder_add_value (DhBuilder *self, guint32 series, gint64 time_ns, double value)
{
  if (isfinite (value))
    dh_table_append (self->values,
                     (DhCell[]){ { .time_ns = time_ns }, { .id = series }, { .number = value } });
}

DhTable *
dh_builder_table (DhBuilder *self, const DhTableSpec *spec)
{
  return ensure_table (self, DH_ROLE_TABLE, spec);
}

void
dh_builder_drop_before (DhBuilder *self, gint64 time_ns)
{
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < self->tables[role]->len; i++)
      {
        DhTable *table = self->tables[role]->pdata[i];

        /* What is alive now was born at any time, and totals without a time have no age. */
        if (!(role == DH_ROLE_METRIC && dh_metric_is_live (table)) &&
            dh_table_find_type (table, DH_COLUMN_TIME) >= 0)
          dh_table_drop_before (table, time_ns);
      }
}

void
dh_builder_set_format (DhBuilder *self, const char *format)
{
  g_free (self->overview->format);
  self->overview->format = g_strdup (format);
}

void
dh_builder_extend_duration (DhBuilder *self, gint64 duration_ns)
{
  self->overview->duration_ns = MAX (self->overview->duration_ns, duration_ns);
}

void
dh_builder_count_samples (DhBuilder *self, guint64 n_samples)
{
  self->overview->sample_count += n_samples;
}

void
dh_builder_count_events (DhBuilder *self, guint64 n_events)
{
  self->overview->event_count += n_events;
}

void
dh_builder_set_info (DhBuilder *self, const char *key, const char *value)
{
  dh_overview_set_info (self->overview, key, value);
}

void
dh_builder_count_loss (DhBuilder *self, const char *code, guint64 count, const char *what)
{
  if (count > 0)
    dh_overview_diagnose (self->overview, code, NULL, what, count);
}

void
dh_builder_diagnose (DhBuilder *self, const char *code, const char *subject, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list args;

  va_start (args, format);
  if (format != NULL)
    text = g_strdup_vprintf (format, args);
  va_end (args);
  dh_overview_diagnose (self->overview, code, subject, text, 0);
}
