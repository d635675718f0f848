#include "diaghost/heap/dh-heap-events.h"

#include "base/dh-reader.h"
#include "diaghost/heap/dh-heap-names.h"
#include "diaghost/heap/dh-heap-root-names.h"
#include "diaghost/heap/dh-heap-type-name.h"
#include "diaghost/import/dotnet/dh-runtime-layouts.h"
#include "symbols/dotnet/dh-managed-name.h"

enum
{
  EVENT_TYPES = 15,
  EVENT_ROOTS,
  EVENT_DEPENDENTS,
  EVENT_OBJECTS,
  EVENT_REFERENCES,
  EVENT_STATICS = 38,
  RUNDOWN_METHOD = 144,
  RUNDOWN_MODULE = 154,
};

#define OBJECT_SIZE 32
#define REFERENCE_SIZE 12
#define TYPE_IS_DELEGATE 1
#define TYPE_IS_ARRAY 8
#define ROOT_KIND_STACK 0
#define ROOT_KIND_FINALIZER 1
#define ROOT_IS_PINNED 1
#define ROOT_IS_WEAK 2
#define STATIC_IS_PER_THREAD 1

typedef struct
{
  guint64 object;
  guint64 source; /* a stack root's method */
  guint8 kind;
  guint8 flags;
} Root;

typedef struct
{
  gint64 time_ns;
  gboolean is_end;
} Boundary;

struct _DhHeapEvents
{
  DhNettraceReader *reader;
  DhHeapBuilder *builder;
  GString *text;

  /* Names arrive last, so whatever needs one waits here. */
  GHashTable *types;
  GHashTable *module_paths;
  GHashTable *method_names;
  GArray *roots;
  GArray *statics;

  guint32 next_blocks[EVENT_REFERENCES - EVENT_ROOTS + 1];
  gboolean has_gap;
  gboolean is_damaged;
  gboolean is_in_later_walk;
  gint64 walk_ns;      /* when its last block was sent */
  GArray *collections; /* Boundary */
};

static char *
read_text (DhHeapEvents *self, DhReader *payload)
{
  dh_reader_utf16_string (payload, g_string_truncate (self->text, 0));
  return g_strdup (self->text->str);
}

static void
read_types (DhHeapEvents *self, DhReader *payload)
{
  guint32 count = dh_reader_u32 (payload);

  dh_reader_skip (payload, 2);
  while (count-- > 0 && !payload->failed)
    {
      DhHeapTypeEvent *type = g_new0 (DhHeapTypeEvent, 1);
      DhReader arguments;
      guint32 flags;

      type->id = dh_reader_u64 (payload);
      type->module = dh_reader_u64 (payload);
      type->token = dh_reader_u32 (payload);
      flags = dh_reader_u32 (payload);
      dh_reader_skip (payload, 1);
      type->name = read_text (self, payload);
      arguments = dh_reader_sub (payload, 8 * (guint64) dh_reader_u32 (payload));

      type->is_delegate = (flags & TYPE_IS_DELEGATE) != 0;
      type->element = flags & TYPE_IS_ARRAY ? dh_reader_u64 (&arguments) : 0;
      g_hash_table_add (self->types, type);
    }
}

static void
read_statics (DhHeapEvents *self, DhReader *payload)
{
  guint32 count = dh_reader_u32 (payload);

  dh_reader_skip (payload, 10);
  while (count-- > 0 && !payload->failed)
    {
      DhHeapStaticEvent field;

      field.slot = dh_reader_u64 (payload);
      field.object = dh_reader_u64 (payload);
      dh_reader_skip (payload, 8);
      field.per_thread = (dh_reader_u32 (payload) & STATIC_IS_PER_THREAD) != 0;
      field.field = read_text (self, payload);
      g_array_append_val (self->statics, field);
    }
}

static void
read_root (DhHeapEvents *self, DhReader *payload, guint word)
{
  Root root;

  root.object = dh_reader_word (payload, word);
  root.kind = dh_reader_u8 (payload);
  root.flags = dh_reader_u32 (payload);
  root.source = dh_reader_word (payload, word);
  if (root.object != 0 && !(root.flags & ROOT_IS_WEAK))
    g_array_append_val (self->roots, root);
}

static void
read_dependent (DhHeapEvents *self, DhReader *payload, guint word)
{
  guint64 key = dh_reader_word (payload, word);

  dh_heap_builder_add_dependent (self->builder, key, dh_reader_word (payload, word));
  dh_reader_skip (payload, word);
}

static void
read_object (DhHeapEvents *self, DhReader *payload, guint word)
{
  guint64 address = dh_reader_word (payload, word);
  guint64 size = dh_reader_u64 (payload);
  guint32 type = dh_heap_builder_intern_type (self->builder, dh_reader_u64 (payload));

  /* No object comes near a terabyte, and sums must not wrap. */
  self->is_damaged |= size >> 40 != 0;
  dh_heap_builder_add_object (self->builder, address, size, type, dh_reader_u64 (payload));
}

/* Each of the four lists comes in blocks, numbered from 0. */
static void
read_block (DhHeapEvents *self, const DhNettraceEvent *event, DhReader payload)
{
  guint32 id = event->type->id, word = event->pointer_size == 4 ? 4 : 8;
  guint32 index = dh_reader_u32 (&payload);
  guint32 count = dh_reader_u32 (&payload);

  /* Another tool may force a second walk into the same stream. */
  self->is_in_later_walk = index == 0 && self->next_blocks[id - EVENT_ROOTS] > 0;
  if (self->is_in_later_walk)
    return;
  self->walk_ns = event->time_ns;
  self->has_gap |= index != self->next_blocks[id - EVENT_ROOTS]++;
  dh_reader_skip (&payload, 2);
  while (count-- > 0 && !payload.failed)
    if (id == EVENT_OBJECTS)
      read_object (self, &payload, word);
    else if (id == EVENT_REFERENCES)
      {
        dh_heap_builder_add_reference (self->builder, dh_reader_word (&payload, word));
        dh_reader_skip (&payload, 4);
      }
    else if (id == EVENT_ROOTS)
      read_root (self, &payload, word);
    else
      read_dependent (self, &payload, word);
  self->is_damaged |= payload.failed;
}

static gboolean
has_objects (DhHeapEvents *self)
{
  return self->next_blocks[EVENT_OBJECTS - EVENT_ROOTS] > 0;
}

static void
read_runtime_event (DhHeapEvents *self, const DhNettraceEvent *event, DhReader payload)
{
  guint32 id = event->type->id;

  if (id == EVENT_TYPES)
    read_types (self, &payload);
  else if (id == DH_EVENT_GC_START || id == DH_EVENT_GC_END)
    g_array_append_vals (self->collections, &(Boundary){ event->time_ns, id == DH_EVENT_GC_END }, 1);
  else if (id >= EVENT_ROOTS && id <= EVENT_REFERENCES && !self->is_in_later_walk)
    read_block (self, event, payload);
  else if (id == EVENT_STATICS && !self->is_in_later_walk)
    read_statics (self, &payload);
  self->is_damaged |= payload.failed;
}

static void
read_rundown_event (DhHeapEvents *self, guint32 event_id, DhReader payload)
{
  guint64 id = dh_reader_u64 (&payload);

  if (event_id == RUNDOWN_MODULE)
    {
      dh_reader_skip (&payload, 16);
      g_hash_table_insert (self->module_paths, g_memdup2 (&id, sizeof id), read_text (self, &payload));
    }
  else if (event_id == RUNDOWN_METHOD)
    {
      g_autofree char *owner = NULL;
      g_autofree char *name = NULL;

      dh_reader_skip (&payload, 28);
      owner = read_text (self, &payload);
      name = read_text (self, &payload);
      g_hash_table_insert (self->method_names, g_memdup2 (&id, sizeof id),
                           dh_managed_name_for_method (owner, name));
    }
}

static void
on_event (const DhNettraceEvent *event, gpointer data)
{
  DhReader payload = dh_reader_new (event->payload, event->payload_len);

  if (event->type->provider == DH_NETTRACE_RUNTIME)
    read_runtime_event (data, event, payload);
  else if (event->type->provider == DH_NETTRACE_RUNDOWN)
    read_rundown_event (data, event->type->id, payload);
}

static void
free_type (gpointer data)
{
  g_free (((DhHeapTypeEvent *) data)->name);
  g_free (data);
}

static void
clear_static (gpointer data)
{
  g_free (((DhHeapStaticEvent *) data)->field);
}

DhHeapEvents *
dh_heap_events_new (DhHeapDetail detail, guint64 n_bytes)
{
  DhHeapEvents *self = g_new0 (DhHeapEvents, 1);

  self->reader = dh_nettrace_reader_new (on_event, self);
  self->builder = dh_heap_builder_new (detail);
  dh_heap_builder_reserve (self->builder, n_bytes / OBJECT_SIZE, n_bytes / REFERENCE_SIZE);
  self->text = g_string_new (NULL);
  self->types = g_hash_table_new_full (g_int64_hash, g_int64_equal, free_type, NULL);
  self->module_paths = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->method_names = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->collections = g_array_new (FALSE, FALSE, sizeof (Boundary));
  self->roots = g_array_new (FALSE, FALSE, sizeof (Root));
  self->statics = g_array_new (FALSE, FALSE, sizeof (DhHeapStaticEvent));
  g_array_set_clear_func (self->statics, clear_static);
  return self;
}

void
dh_heap_events_free (DhHeapEvents *self)
{
  dh_nettrace_reader_free (self->reader);
  dh_heap_builder_free (self->builder);
  g_string_free (self->text, TRUE);
  g_hash_table_unref (self->types);
  g_hash_table_unref (self->module_paths);
  g_hash_table_unref (self->method_names);
  g_array_unref (self->collections);
  g_array_unref (self->roots);
  g_array_unref (self->statics);
  g_free (self);
}

gboolean
dh_heap_events_feed (DhHeapEvents *self, const guint8 *data, gsize len, GError **error)
{
  if (!dh_nettrace_reader_feed (self->reader, data, len, error))
    return FALSE;

  /* One thread does the walk, so its events are in order without the reader's holding them all back. */
  dh_nettrace_reader_drain (self->reader);
  return TRUE;
}

/* The time from the walk to the end of its collection, or from its start; G_MAXINT64 if that was not seen. */
static gint64
find_boundary (DhHeapEvents *self, gboolean is_end)
{
  gint64 nearest_ns = G_MAXINT64;

  for (guint i = 0; i < self->collections->len; i++)
    {
      const Boundary *boundary = &g_array_index (self->collections, Boundary, i);
      gint64 distance_ns = is_end ? boundary->time_ns - self->walk_ns : self->walk_ns - boundary->time_ns;

      if (boundary->is_end == is_end && distance_ns >= 0)
        nearest_ns = MIN (nearest_ns, distance_ns);
    }
  return nearest_ns;
}

gboolean
dh_heap_events_end (DhHeapEvents *self, GError **error)
{
  const DhNettraceInfo *info = dh_nettrace_reader_get_info (self->reader);

  if (!dh_nettrace_reader_finish (self->reader, error))
    return FALSE;
  if (!info->ended || self->is_damaged || info->n_orphan_events > 0)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "The heap snapshot is incomplete, because it is cut short or damaged; take another");
  if (info->n_lost_events > 0 || self->has_gap ||
      (has_objects (self) && find_boundary (self, TRUE) == G_MAXINT64))
    return dh_fail (error, DH_ERROR_TRUNCATED,
                    "The heap snapshot is incomplete, because the runtime dropped %" G_GUINT64_FORMAT
                    " of its events; take another with a larger buffer",
                    MAX (info->n_lost_events, 1));
  if (!has_objects (self))
    return dh_fail (error, DH_ERROR_NOT_FOUND, "The runtime listed no objects; take another snapshot");
  return TRUE;
}

gint64
dh_heap_events_get_pause_ns (DhHeapEvents *self)
{
  gint64 before_ns = find_boundary (self, FALSE);

  return (before_ns != G_MAXINT64 ? before_ns : 0) + find_boundary (self, TRUE);
}

GKeyFile *
dh_heap_events_find_names (DhHeapEvents *self, const char *file_system_root)
{
  return dh_heap_names_find (self->types, self->statics, self->module_paths, file_system_root);
}

static void
name_types (DhHeapEvents *self, GKeyFile *names)
{
  DhHeapGraph *graph = dh_heap_builder_get_graph (self->builder);
  guint n_nameless = 0;

  for (guint32 i = 0; i < graph->types->len; i++)
    {
      const DhHeapTypeEvent *type =
          g_hash_table_lookup (self->types, &dh_heap_graph_type (graph, i)->runtime_id);
      g_autofree char *full_name = NULL;
      g_autofree char *name = NULL;
      const char *path;

      n_nameless += type == NULL;
      if (type == NULL)
        continue;
      full_name = dh_heap_names_dup_type (names, type);
      name = dh_heap_type_name_tidy (full_name != NULL ? full_name : type->name);
      path = g_hash_table_lookup (self->module_paths, &type->module);
      dh_heap_builder_name_type (self->builder, i, name, path != NULL ? dh_heap_module_name (path) : "");
      dh_heap_graph_type (graph, i)->is_delegate = type->is_delegate;
    }
  if (n_nameless > 0)
    g_ptr_array_add (graph->notes,
                     g_strdup_printf ("%u types have no name, because another tool was tracing the "
                                      "program's types. Stop it, and take another snapshot.",
                                      n_nameless));
}

static void
add_root (DhHeapEvents *self, const Root *root)
{
  g_autofree char *name = NULL;

  if (root->kind == ROOT_KIND_STACK)
    {
      name = dh_heap_stack_root_name (g_hash_table_lookup (self->method_names, &root->source));
      dh_heap_builder_add_root (self->builder, DH_HEAP_ROOT_STACK, name, root->object, 0);
    }
  else if (root->kind == ROOT_KIND_FINALIZER)
    dh_heap_builder_add_root (self->builder, DH_HEAP_ROOT_FINALIZER, DH_HEAP_FINALIZER_QUEUE, root->object,
                              0);
  else
    dh_heap_builder_add_root (self->builder, DH_HEAP_ROOT_HANDLE,
                              root->flags & ROOT_IS_PINNED ? DH_HEAP_PINNED_HANDLE : DH_HEAP_STRONG_HANDLE,
                              root->object, 0);
}

DhHeapGraph *
dh_heap_events_build (DhHeapEvents *self, GKeyFile *names, GError **error)
{
  name_types (self, names);
  for (guint i = 0; i < self->statics->len; i++)
    {
      const DhHeapStaticEvent *field = &g_array_index (self->statics, DhHeapStaticEvent, i);
      g_autofree char *owner = dh_heap_names_dup_owner (names, field);
      g_autofree char *name = dh_heap_static_root_name (owner, field->field, field->per_thread);

      dh_heap_builder_add_root (self->builder, DH_HEAP_ROOT_STATIC, name, field->object, field->slot);
    }
  for (guint i = 0; i < self->roots->len; i++)
    add_root (self, &g_array_index (self->roots, Root, i));
  return dh_heap_builder_finish (self->builder, error);
}
