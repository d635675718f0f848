#include "diaghost/heap/dump/dh-dump.h"

#include "base/dh-error.h"
#include "base/dh-memory.h"
#include "diaghost/heap/dh-heap-builder.h"
#include "diaghost/heap/dh-heap-root-names.h"

#define OBJECTS_PER_STEP 4096

/* The members of DH_DUMP_LAYOUT. */
enum
{
  TYPES,
  STATICS,
  RANGES,
  ROOTS,
  DEPENDENTS,
  FREE_METHOD_TABLE,
  NOTES,
};

static GVariantIter *
iterate (const DhDump *self, guint member)
{
  g_autoptr (GVariant) array = g_variant_get_child_value (self->layout, member);

  return g_variant_iter_new (array);
}

static void
free_type (gpointer data)
{
  g_array_unref (((DhDumpType *) data)->fields);
  g_free (data);
}

/* The words before a method table say where its objects have references. Going down, they are a count and
 * that many runs {offset, length less the object's size}. For an array of structs the count is negative, and
 * one offset is followed by a pattern {32 bits: references, 32 bits: bytes to skip} that repeats. */
static DhReader
find_map (const DhCore *core, const DhDumpType *type)
{
  guint64 size = type->n_runs >= 0 ? 16 * (guint64) type->n_runs : 8 * (1 - (guint64) type->n_runs);
  const guint8 *data = dh_core_peek (core, type->method_table - 8 - size, size);

  return dh_reader_new (data, data != NULL ? size : 0);
}

static void
read_types (DhDump *self)
{
  g_autoptr (GVariantIter) types = iterate (self, TYPES);
  GVariantIter *fields;
  DhDumpField field;
  DhDumpType type;
  gboolean has_references;

  while (g_variant_iter_loop (types, "(t&s&stuubytuta" DH_DUMP_FIELD ")", &type.method_table, &type.name,
                              &type.module, &type.parent, &type.base_size, &type.component_size,
                              &has_references, &type.element_kind, &type.element_type, &type.rank,
                              &type.loader, &fields))
    {
      type.component_size &= G_MAXUINT16;
      type.n_runs = has_references ? (gint64) dh_core_get_number (self->core, type.method_table - 8, 8) : 0;
      type.map = find_map (self->core, &type);
      type.fields = g_array_new (FALSE, FALSE, sizeof (DhDumpField));
      while (g_variant_iter_next (fields, "(&sytu)", &field.name, &field.kind, &field.type, &field.offset))
        g_array_append_val (type.fields, field);
      g_hash_table_add (self->types, g_memdup2 (&type, sizeof type));
    }
}

static void
read_statics (DhDump *self)
{
  g_autoptr (GVariantIter) statics = iterate (self, STATICS);
  DhDumpStatic item = { 0 };

  while (g_variant_iter_next (statics, "(t&syttu)", &item.owner, &item.field.name, &item.field.kind,
                              &item.field.type, &item.address, &item.thread_id))
    if (dh_dump_find_type (self, item.owner) != NULL)
      g_array_append_val (self->statics, item);
}

DhDump *
dh_dump_new (DhCore *core, GBytes *layout)
{
  DhDump *self = g_new0 (DhDump, 1);

  self->core = core;
  self->layout =
      g_variant_ref_sink (g_variant_new_from_bytes (G_VARIANT_TYPE (DH_DUMP_LAYOUT), layout, FALSE));
  self->types = g_hash_table_new_full (g_int64_hash, g_int64_equal, free_type, NULL);
  self->statics = g_array_new (FALSE, FALSE, sizeof (DhDumpStatic));
  read_types (self);
  read_statics (self);
  return self;
}

void
dh_dump_free (DhDump *self)
{
  g_array_unref (self->statics);
  g_hash_table_unref (self->types);
  g_variant_unref (self->layout);
  dh_core_free (self->core);
  g_free (self);
}

static GBytes *
run_reader (const char *path, GCancellable *cancellable, GError **error)
{
  g_autoptr (GSubprocess) child =
      g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE, error,
                        "/proc/self/exe", DH_DUMP_READER_COMMAND, path, NULL);
  g_autoptr (GBytes) output = NULL;
  int status;

  if (child == NULL)
    return NULL;
  if (!g_subprocess_communicate (child, NULL, cancellable, &output, NULL, error))
    {
      g_subprocess_force_exit (child);
      return NULL;
    }

  status = g_subprocess_get_if_exited (child) ? g_subprocess_get_exit_status (child) : -1;
  if (status == 0)
    return g_steal_pointer (&output);
  if (status >= DH_DUMP_READER_FIRST_ERROR && status <= DH_DUMP_READER_FIRST_ERROR + DH_ERROR_BUSY &&
      g_bytes_get_size (output) > 0)
    dh_fail (error, status - DH_DUMP_READER_FIRST_ERROR, "%.*s", (int) MIN (g_bytes_get_size (output), 4096),
             (const char *) g_bytes_get_data (output, NULL));
  else
    dh_fail (
        error, DH_ERROR_BAD_FILE,
        "The runtime's data access library crashed or hung on the dump, which is damaged; collect it again");
  return NULL;
}

DhDump *
dh_dump_open (const char *path, const DhProgress *progress, GError **error)
{
  g_autoptr (DhCore) core = dh_core_open (path, error);
  g_autoptr (GBytes) layout = NULL;

  if (core == NULL || !dh_progress_step (progress, "Reading the dump's types", -1, error) ||
      (layout = run_reader (path, progress != NULL ? progress->cancellable : NULL, error)) == NULL)
    return NULL;
  return dh_dump_new (g_steal_pointer (&core), layout);
}

const DhDumpType *
dh_dump_find_type (const DhDump *self, guint64 method_table)
{
  return g_hash_table_lookup (self->types, &method_table);
}

gboolean
dh_dump_get_object (const DhDump *self, guint64 address, DhDumpObject *out_object)
{
  const guint8 *head = dh_core_peek (self->core, address, DH_MIN_OBJECT_SIZE - DH_OBJECT_HEADER_SIZE);
  const DhDumpType *type = head != NULL ? dh_dump_find_type (self, dh_object_method_table (head)) : NULL;

  if (type == NULL)
    return FALSE;
  *out_object =
      (DhDumpObject){ address, type, head, dh_object_size (head, type->base_size, type->component_size) };
  return dh_core_peek (self->core, address, out_object->size - DH_OBJECT_HEADER_SIZE) != NULL;
}

/* Adds the references of one object, reading no word twice. */
typedef struct
{
  DhHeapBuilder *builder;
  const DhDumpObject *object;
  guint64 n_words_left;
  guint64 n_references;
} Scan;

static gboolean
scan_words (Scan *self, guint64 offset, guint64 n_words)
{
  guint64 end = self->object->size - DH_OBJECT_HEADER_SIZE, target;

  if (self->n_words_left < MAX (n_words, 1) || offset > end || n_words > (end - offset) / 8)
    return FALSE;
  self->n_words_left -= MAX (n_words, 1);
  for (guint64 i = 0; i < n_words; i++)
    {
      memcpy (&target, self->object->data + offset + 8 * i, 8);
      if (target != 0)
        {
          dh_heap_builder_add_reference (self->builder, target);
          self->n_references++;
        }
    }
  return TRUE;
}

static void
scan_runs (Scan *self)
{
  DhReader map = self->object->type->map;

  for (gsize i = map.len / 16; i-- > 0;)
    {
      guint64 length;

      dh_reader_seek (&map, 16 * i);
      length = dh_reader_u64 (&map) + self->object->size;
      if (!scan_words (self, dh_reader_u64 (&map), length / 8))
        return;
    }
}

static void
scan_pattern (Scan *self)
{
  DhReader map = self->object->type->map;
  gsize n_steps = map.len / 8 - 1;
  guint64 offset;

  if (map.len < 16)
    return;
  dh_reader_seek (&map, 8 * n_steps);
  offset = dh_reader_u64 (&map);
  for (gsize i = n_steps - 1;; i = i > 0 ? i - 1 : n_steps - 1)
    {
      guint32 n_words;

      dh_reader_seek (&map, 8 * i);
      if (!scan_words (self, offset, n_words = dh_reader_u32 (&map)))
        return;
      offset += 8 * (guint64) n_words + dh_reader_u32 (&map);
    }
}

static void
add_object (DhHeapBuilder *builder, const DhDumpObject *object)
{
  Scan scan = { builder, object, object->size / 8, 0 };

  if (object->type->n_runs > 0)
    scan_runs (&scan);
  else if (object->type->n_runs < 0)
    scan_pattern (&scan);
  /* An object of a type that can be unloaded keeps that type's assembly. */
  if (object->type->loader != 0)
    dh_heap_builder_add_reference (builder, object->type->loader);
  dh_heap_builder_add_object (builder, object->address, object->size,
                              dh_heap_builder_intern_type (builder, object->type->method_table),
                              scan.n_references + (object->type->loader != 0));
}

static gboolean
fail_damaged_heap (GError **error)
{
  return dh_fail (error, DH_ERROR_BAD_FILE, "The dump's heap is damaged; collect it again");
}

static gboolean
add_range (const DhDump *self, DhHeapBuilder *builder, guint64 start, guint64 end, gboolean frozen,
           DhMemoryGuard *guard, GError **error)
{
  const guint8 *memory = dh_core_peek (self->core, start, end - start);
  guint64 free_method_table, n_objects = 0;
  DhDumpObject object;

  g_variant_get_child (self->layout, FREE_METHOD_TABLE, "t", &free_method_table);
  for (guint64 at = start; at < end; at += dh_object_stride (object.size))
    {
      if (memory == NULL || end - at < DH_MIN_OBJECT_SIZE)
        return fail_damaged_heap (error);
      if (n_objects++ % OBJECTS_PER_STEP == 0 && !dh_memory_guard_step (guard, error))
        return FALSE;
      object = (DhDumpObject){ at, at > start ? object.type : NULL, memory + (at - start), 0 };
      if (dh_object_method_table (object.data) == free_method_table)
        {
          object.size = dh_free_space_size (object.data);
          continue;
        }

      if (object.type == NULL || object.type->method_table != dh_object_method_table (object.data))
        object.type = dh_dump_find_type (self, dh_object_method_table (object.data));
      if (object.type == NULL || (object.size = dh_object_size (object.data, object.type->base_size,
                                                                object.type->component_size)) > end - at)
        return fail_damaged_heap (error);
      add_object (builder, &object);
      if (frozen)
        dh_heap_builder_add_root (builder, DH_HEAP_ROOT_OTHER, "literals and other frozen objects", at, 0);
    }
  return TRUE;
}

static gboolean
add_objects (const DhDump *self, DhHeapBuilder *builder, const DhProgress *progress, GError **error)
{
  guint64 start, end, n_bytes = 0, file_size = dh_core_get_file_size (self->core);
  g_autoptr (GVariantIter) ranges = iterate (self, RANGES);
  DhMemoryGuard guard = dh_memory_guard_start ();
  gboolean frozen;

  while (g_variant_iter_next (ranges, DH_DUMP_RANGE, &start, &end, &frozen))
    {
      if (end - start > file_size - n_bytes || end >> 63 != 0)
        return fail_damaged_heap (error);
      if (!add_range (self, builder, start, end, frozen, &guard, error))
        return FALSE;
      n_bytes += end - start;
      if (!dh_progress_step (progress, "Reading the dump's objects", (double) n_bytes / file_size, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
is_delegate (const DhDump *self, const DhDumpType *type)
{
  const DhDumpType *parent = dh_dump_find_type (self, type->parent);

  return parent != NULL && g_str_equal (parent->name, "System.MulticastDelegate");
}

static void
name_types (const DhDump *self, DhHeapBuilder *builder)
{
  DhHeapGraph *graph = dh_heap_builder_get_graph (builder);

  for (guint32 i = 0; i < graph->types->len; i++)
    if (dh_heap_graph_type (graph, i)->kind == DH_HEAP_OBJECT)
      {
        const DhDumpType *type = dh_dump_find_type (self, dh_heap_graph_type (graph, i)->runtime_id);

        dh_heap_builder_name_type (builder, i, type->name, type->module);
        dh_heap_graph_type (graph, i)->is_delegate = is_delegate (self, type);
      }
}

static void
add_roots (const DhDump *self, DhHeapBuilder *builder)
{
  g_autoptr (GVariantIter) roots = iterate (self, ROOTS);
  g_autoptr (GVariantIter) dependents = iterate (self, DEPENDENTS);
  guint64 object, value;
  const char *name;
  guint8 kind;

  for (guint i = 0; i < self->statics->len; i++)
    {
      const DhDumpStatic *item = &g_array_index (self->statics, DhDumpStatic, i);
      g_autofree char *static_name = NULL;

      if (dh_value_kind_is_primitive (item->field.kind) ||
          (object = dh_core_get_number (self->core, item->address, 8)) == 0)
        continue;
      static_name = dh_heap_static_root_name (dh_dump_find_type (self, item->owner)->name, item->field.name,
                                              item->thread_id != 0);
      dh_heap_builder_add_root (builder, DH_HEAP_ROOT_STATIC, static_name, object, item->address);
    }

  while (g_variant_iter_next (roots, "(y&st)", &kind, &name, &object))
    dh_heap_builder_add_root (builder, CLAMP (kind, DH_HEAP_ROOT_HANDLE, DH_HEAP_ROOT_FINALIZER), name,
                              object, 0);

  while (g_variant_iter_next (dependents, DH_DUMP_DEPENDENT, &object, &value))
    dh_heap_builder_add_dependent (builder, object, value);
}

DhHeapGraph *
dh_dump_build_graph (const DhDump *self, const DhProgress *progress, GError **error)
{
  g_autoptr (DhHeapBuilder) builder = dh_heap_builder_new (DH_HEAP_WHOLE_GRAPH);
  g_autoptr (GVariantIter) notes = iterate (self, NOTES);
  char *note;

  dh_heap_builder_reserve (builder, dh_core_get_file_size (self->core) / DH_MIN_OBJECT_SIZE,
                           dh_core_get_file_size (self->core) / 8);
  if (!add_objects (self, builder, progress, error) || !dh_core_check_unchanged (self->core, error))
    return NULL;
  dh_core_release_pages (self->core);
  name_types (self, builder);
  add_roots (self, builder);

  while (g_variant_iter_next (notes, "s", &note))
    g_ptr_array_add (dh_heap_builder_get_graph (builder)->notes, note);
  return dh_heap_builder_finish (builder, error);
}
