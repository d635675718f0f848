/* pprof. Its one message can be of any size, so its fields are read one at a time: first the tables, which
 * usually come last, and then the samples. */

#include "dh-pprof.pb-c.h"
#include "diaghost/import/dh-address-names.h"
#include "diaghost/import/dh-importing.h"
#include "symbols/dh-demangle.h"

enum
{
  FIELD_SAMPLE_TYPE = 1,
  FIELD_SAMPLE = 2,
  FIELD_STRING = 6,
  FIELD_LAST_KNOWN = 16,
  WIRE_VARINT = 0,
  WIRE_BYTES = 2,
  MAX_FIELD_HEADER = 20,
  MAX_SAMPLE_TYPES = 256,
  ARENA_BLOCK = 256 * 1024,

  /* A byte of a sample names a location, which may stand for any number of inlined calls. */
  MAX_FRAMES_PER_BYTE = 32,
  FREE_FRAMES = 1 << 20,
};

/* Ids are nearly always the position plus 1. */
typedef struct
{
  gpointer *items;
  gsize n_items, id_offset;
  GHashTable *moved; /* id to position plus 1, for the others */
} IdIndex;

typedef struct
{
  guint32 first_frame, n_frames; /* the outermost first */
  gboolean is_known;
  gboolean is_dropped; /* its frames end where the profile's drop_frames begins */
} Location;

typedef struct
{
  DhImport *import;
  DhBuilder *builder;
  GByteArray *table_bytes;
  Dh__Pprof__Profile *tables;
  GPtrArray *strings;
  IdIndex location_ids, function_ids, mapping_ids;
  Location *locations;
  DhArray frames;
  DhAddressNames *names;
  GRegex *drop, *keep;
  DhArray sinks, factors;
  guint64 n_samples, n_bad;
  gint64 frames_left;

  ProtobufCAllocator arena;
  GPtrArray *blocks;
  gsize block_used;
} Pprof;

/* Messages are freed all at once, by dropping the blocks. */
static void *
arena_alloc (void *data, size_t size)
{
  Pprof *self = data;

  size = (size + 7) & ~(gsize) 7;
  if (self->blocks->len == 0 || self->block_used + size > ARENA_BLOCK)
    {
      g_ptr_array_add (self->blocks, g_malloc (MAX (size, ARENA_BLOCK)));
      self->block_used = 0;
    }
  self->block_used += size;
  return (guint8 *) self->blocks->pdata[self->blocks->len - 1] + self->block_used - size;
}

static void
arena_free (void *data, void *pointer)
{
}

/* Reads a field up to its bytes, whose number it returns in out_size. Returns 0 for what is no pprof field.
 */
static guint
read_field_header (DhReader *reader, guint64 *out_size)
{
  guint64 tag = dh_reader_varint (reader), value = dh_reader_varint (reader);
  guint64 field = tag >> 3, wire = tag & 7;

  *out_size = wire == WIRE_BYTES ? value : 0;
  if (field > 64 || !(wire == WIRE_BYTES || (wire == WIRE_VARINT && field > FIELD_STRING)))
    return 0;
  return field;
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  DhReader reader = dh_reader_new (head, len);
  guint n_messages = 0;

  while (dh_reader_left (&reader) > 0)
    {
      guint64 size;
      guint field = read_field_header (&reader, &size);
      DhReader body = dh_reader_sub (&reader, size);

      if (reader.failed)
        break;
      /* Every message here begins with one of its first few fields. */
      if (field == 0 || field > FIELD_LAST_KNOWN || (field < FIELD_STRING && size > 0 && body.data[0] > 0x50))
        return FALSE;
      n_messages += field <= FIELD_STRING && size > 0;
    }
  return n_messages >= 2;
}

/* `bytes` is the whole field, at the start of its value. */
typedef gboolean (*FieldFunc) (Pprof *self, guint field, DhReader bytes, GError **error);

static gboolean
walk_fields (Pprof *self, FieldFunc visit, GError **error)
{
  DhInput *input = self->import->input;
  guint64 total = dh_input_get_size (input), offset = 0, size;
  DhReader reader;

  dh_input_seek (input, 0);
  while (offset < total)
    {
      guint field;
      gsize header_size;

      if (!dh_input_read (input, MIN (MAX_FIELD_HEADER, total - offset), &reader, error))
        return FALSE;
      field = read_field_header (&reader, &size);
      header_size = reader.pos;
      if (reader.failed || size > total - offset - header_size)
        return dh_fail (error, DH_ERROR_TRUNCATED, "The pprof file is cut short; save or copy it again.");
      if (field == 0)
        return dh_fail (error, DH_ERROR_BAD_FILE,
                        "The pprof file is damaged at byte %" G_GUINT64_FORMAT "; save or copy it again.",
                        offset);
      dh_input_seek (input, offset);
      if (!dh_input_read (input, header_size + size, &reader, error))
        return FALSE;
      dh_reader_skip (&reader, header_size);
      if (!visit (self, field, reader, error))
        return FALSE;
      offset += reader.len;
    }
  return TRUE;
}

static gboolean
keep_table_field (Pprof *self, guint field, DhReader bytes, GError **error)
{
  if (field == FIELD_STRING)
    g_ptr_array_add (self->strings,
                     g_strndup ((const char *) bytes.data + bytes.pos, dh_reader_left (&bytes)));
  if (field == FIELD_STRING || field == FIELD_SAMPLE)
    return TRUE;
  if (self->table_bytes->len + bytes.len > DH_INPUT_MAX_READ)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "Its locations and functions are over the limit of 1 GiB; merge fewer profiles.");
  g_byte_array_append (self->table_bytes, bytes.data, bytes.len);
  return TRUE;
}

static const char *
find_string (const Pprof *self, guint64 index)
{
  return index < self->strings->len ? self->strings->pdata[index] : "";
}

static IdIndex
index_ids (gpointer items, gsize n_items, gsize id_offset)
{
  IdIndex index = { items, n_items, id_offset, g_hash_table_new (g_int64_hash, g_int64_equal) };

  for (gsize i = 0; i < n_items; i++)
    if (G_STRUCT_MEMBER (guint64, index.items[i], id_offset) != i + 1)
      g_hash_table_insert (index.moved, G_STRUCT_MEMBER_P (index.items[i], id_offset),
                           GSIZE_TO_POINTER (i + 1));
  return index;
}

/* The position plus 1, or 0. */
static gsize
find_id (const IdIndex *index, guint64 id)
{
  if (id - 1 < index->n_items && G_STRUCT_MEMBER (guint64, index->items[id - 1], index->id_offset) == id)
    return id;
  return GPOINTER_TO_SIZE (g_hash_table_lookup (index->moved, &id));
}

static gconstpointer
find_item (const IdIndex *index, guint64 id)
{
  gsize position = find_id (index, id);

  return position != 0 ? index->items[position - 1] : NULL;
}

static GRegex *
compile_whole (const char *pattern)
{
  g_autofree char *whole = g_strdup_printf ("(*LIMIT_MATCH=10000)^(?:%s)$", pattern);

  return pattern[0] != '\0' ? g_regex_new (whole, G_REGEX_RAW, 0, NULL) : NULL;
}

static gboolean
is_dropped (const Pprof *self, const char *name)
{
  return self->drop != NULL && g_regex_match (self->drop, name, 0, NULL) &&
         !(self->keep != NULL && g_regex_match (self->keep, name, 0, NULL));
}

static void
add_lines (Pprof *self, const Dh__Pprof__Location *source, guint32 module, Location *location)
{
  for (gsize i = source->n_lines; i-- > 0;)
    {
      const Dh__Pprof__Function *function = find_item (&self->function_ids, source->lines[i]->function_id);
      g_autofree char *name = NULL;
      DhFunctionInfo info = { .module = module };

      if (function == NULL)
        continue;
      info.name = name = dh_demangle (find_string (self, function->name ?: function->system_name));
      info.file = dh_file_for_url (self->builder, find_string (self, function->file));
      info.line = dh_to_u32 (function->start_line);
      location->is_dropped = is_dropped (self, name);
      if (location->is_dropped)
        return;
      if (name[0] != '\0')
        DH_PUSH (self->frames, guint32) =
            dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &info), info.file,
                                     dh_to_u32 (source->lines[i]->line));
    }
}

static const Location *
resolve_location (Pprof *self, gsize position)
{
  static const Dh__Pprof__Mapping no_mapping = { 0 };
  const Dh__Pprof__Location *source = self->tables->locations[position - 1];
  Location *location = &self->locations[position];
  const Dh__Pprof__Mapping *mapping;
  const char *path, *build_id;

  if (location->is_known)
    return location;
  mapping = find_item (&self->mapping_ids, source->mapping_id) ?: &no_mapping;
  path = find_string (self, mapping->path);
  build_id = find_string (self, mapping->build_id);
  *location = (Location){ .first_frame = self->frames.len, .is_known = TRUE };
  add_lines (self, source, dh_builder_module (self->builder, path, build_id), location);
  if (self->frames.len == location->first_frame && !location->is_dropped)
    DH_PUSH (self->frames, guint32) = dh_address_names_frame (
        self->names, dh_address_names_get_module (self->names, path, build_id), DH_ADDRESS_FILE_OFFSET,
        source->address - mapping->start + mapping->file_offset);
  location->n_frames = self->frames.len - location->first_frame;
  return location;
}

static guint32
build_stack (Pprof *self, const Dh__Pprof__Sample *sample)
{
  guint32 stack = 0;

  for (gsize i = sample->n_location_ids; i-- > 0;)
    {
      gsize position = find_id (&self->location_ids, sample->location_ids[i]);
      const Location *location = position != 0 ? resolve_location (self, position) : NULL;

      if (location == NULL)
        {
          self->n_bad++;
          continue;
        }
      self->frames_left -= location->n_frames;
      for (guint32 f = 0; f < location->n_frames && self->frames_left >= 0; f++)
        stack = dh_builder_stack (self->builder, stack,
                                  DH_ITEM (self->frames, guint32, location->first_frame + f));
      if (location->is_dropped && stack != 0)
        break;
    }
  return stack;
}

static guint32
build_labels (Pprof *self, const Dh__Pprof__Sample *sample)
{
  guint32 labels = 0;

  for (gsize i = 0; i < sample->n_labels; i++)
    {
      const Dh__Pprof__Label *label = sample->labels[i];
      char number[24];

      if (label->text == 0)
        g_snprintf (number, sizeof number, "%" G_GINT64_FORMAT, (gint64) label->number);
      labels = dh_builder_labels (self->builder, labels, find_string (self, label->key),
                                  label->text != 0 ? find_string (self, label->text) : number);
    }
  return labels;
}

static gboolean
add_sample (Pprof *self, guint field, DhReader bytes, GError **error)
{
  guint n_blocks = self->blocks->len;
  gsize block_used = self->block_used;
  Dh__Pprof__Sample *source;
  DhSample sample = { 0 };

  if (field != FIELD_SAMPLE)
    return TRUE;
  source = dh__pprof__sample__unpack (&self->arena, dh_reader_left (&bytes), bytes.data + bytes.pos);
  if (source != NULL && source->n_values == self->sinks.len)
    {
      sample.stack = build_stack (self, source);
      sample.labels = build_labels (self, source);
      for (gsize i = 0; i < source->n_values; i++)
        {
          sample.weight = (double) source->values[i] * DH_ITEM (self->factors, double, i);
          if (sample.weight != 0)
            dh_metric_sink_add (&DH_ITEM (self->sinks, DhMetricSink, i), &sample);
        }
      self->n_samples++;
    }
  else
    self->n_bad++;
  g_ptr_array_set_size (self->blocks, n_blocks);
  self->block_used = block_used;
  return self->frames_left >= 0 ||
         dh_fail (error, DH_ERROR_TOO_LARGE,
                  "Its stacks have more than the limit of %d frames for each of its bytes; "
                  "leave inlined calls out with `pprof -noinlines -proto`.",
                  MAX_FRAMES_PER_BYTE);
}

static const char *
choose_metric_id (const char *type, const char *unit)
{
  static const char *const known[][3] = {
    { "alloc_space", "bytes", "allocatedBytes" }, { "alloc_objects", "count", "allocatedObjects" },
    { "inuse_space", "bytes", "liveBytes" },      { "inuse_objects", "count", "liveObjects" },
    { "delay", "nanoseconds", "lockWait" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (known); i++)
    if (g_str_equal (type, known[i][0]) && g_str_equal (unit, known[i][1]))
      return known[i][2];
  return type[0] != '\0' ? type : "samples";
}

static void
add_metrics (Pprof *self, const DhHandover *handover)
{
  const char *wanted = find_string (self, self->tables->default_sample_type), *default_id = NULL;
  gboolean has_default = FALSE;

  for (gsize i = 0; i < self->tables->n_sample_types; i++)
    {
      const char *type = find_string (self, self->tables->sample_types[i]->type);
      const char *unit = dh_convert_unit (find_string (self, self->tables->sample_types[i]->unit),
                                          &DH_PUSH (self->factors, double));
      DhMetricSink sink = { self->builder, choose_metric_id (type, unit), unit, handover };

      /* Two types of one name must not add up. */
      for (gsize other = 0; other < i; other++)
        if (g_str_equal (sink.id, DH_ITEM (self->sinks, DhMetricSink, other).id))
          {
            sink.id = g_strdup_printf ("%s%zu", type, i + 1);
            g_ptr_array_add (self->strings, (char *) sink.id);
          }
      if (handover == NULL)
        sink.table = dh_ensure_metric (self->builder, sink.id, unit);
      DH_PUSH (self->sinks, DhMetricSink) = sink;
      if (!has_default)
        default_id = sink.id;
      has_default |= wanted[0] != '\0' && g_str_equal (type, wanted);
    }
  if (handover == NULL)
    {
      dh_builder_set_default_metric (self->builder, default_id);
      dh_builder_extend_duration (self->builder, dh_to_ns ((double) self->tables->duration_ns));
    }
}

static gboolean
read_tables (Pprof *self, GError **error)
{
  Dh__Pprof__Profile *tables;

  if (!walk_fields (self, keep_table_field, error))
    return FALSE;
  tables = self->tables =
      dh__pprof__profile__unpack (&self->arena, self->table_bytes->len, self->table_bytes->data);
  if (tables == NULL || tables->n_sample_types == 0 || tables->n_sample_types > MAX_SAMPLE_TYPES ||
      self->strings->len == 0)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "The pprof file's tables are damaged or missing; save or copy it again.");
  self->location_ids = index_ids (tables->locations, tables->n_locations, offsetof (Dh__Pprof__Location, id));
  self->function_ids = index_ids (tables->functions, tables->n_functions, offsetof (Dh__Pprof__Function, id));
  self->mapping_ids = index_ids (tables->mappings, tables->n_mappings, offsetof (Dh__Pprof__Mapping, id));
  self->locations = g_new0 (Location, tables->n_locations + 1);
  self->drop = compile_whole (find_string (self, tables->drop_frames));
  self->keep = compile_whole (find_string (self, tables->keep_frames));
  /* Samples get a block of their own, which each uses again. */
  self->block_used = ARENA_BLOCK;
  arena_alloc (self, 1);
  return TRUE;
}

static void
pprof_clear (Pprof *self)
{
  g_clear_pointer (&self->location_ids.moved, g_hash_table_unref);
  g_clear_pointer (&self->function_ids.moved, g_hash_table_unref);
  g_clear_pointer (&self->mapping_ids.moved, g_hash_table_unref);
  g_clear_pointer (&self->drop, g_regex_unref);
  g_clear_pointer (&self->keep, g_regex_unref);
  g_byte_array_unref (self->table_bytes);
  g_ptr_array_unref (self->strings);
  g_ptr_array_unref (self->blocks);
  g_free (self->locations);
  dh_array_clear (&self->frames);
  dh_array_clear (&self->sinks);
  dh_array_clear (&self->factors);
  dh_address_names_finish (self->names);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Pprof, pprof_clear)

gboolean
dh_pprof_load (DhImport *import, const DhHandover *handover, GError **error)
{
  g_auto (Pprof) self = {
    .import = import,
    .builder = import->builder,
    .table_bytes = g_byte_array_new (),
    .strings = g_ptr_array_new_with_free_func (g_free),
    .frames = DH_ARRAY_OF (guint32),
    .names = dh_address_names_new (import),
    .sinks = DH_ARRAY_OF (DhMetricSink),
    .factors = DH_ARRAY_OF (double),
    .frames_left = FREE_FRAMES + MAX_FRAMES_PER_BYTE * dh_input_get_size (import->input),
    .arena = { arena_alloc, arena_free, &self },
    .blocks = g_ptr_array_new_with_free_func (g_free),
  };

  if (!read_tables (&self, error))
    return FALSE;
  add_metrics (&self, handover);
  if (!walk_fields (&self, add_sample, error))
    return FALSE;
  if (handover == NULL)
    dh_builder_count_samples (self.builder, self.n_samples);
  dh_builder_count_loss (self.builder, "badRecords", self.n_bad,
                         "samples or frames are damaged and were left out");
  return TRUE;
}

static gboolean
load (DhImport *import, GError **error)
{
  return dh_pprof_load (import, NULL, error);
}

const DhFormat dh_format_pprof = { .name = "pprof", .title = "pprof", .sniff = sniff, .load = load };
