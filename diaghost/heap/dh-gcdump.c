/* The file is a FastSerialization stream: a GCHeapDump object that starts with its MemoryGraph.
 *
 *   total size, root node
 *   types       name, usual size, module
 *   nodes       each an offset into the blob
 *   blob        per node: type * 2 + whether a size follows, size, number of children, children less the node
 *   addresses
 */

#include "diaghost/heap/dh-gcdump.h"

#include "base/dh-memory.h"
#include "base/dh-parallel.h"
#include "diaghost/heap/dh-heap-type-name.h"

#define SIGNATURE "\x14\0\0\0!FastSerialization.1"
#define OUTER_TYPE "GCHeapDump"
#define OUTER_TYPE_OFFSET 39
#define TAG_END_OBJECT 6
#define LOOK_AHEAD 16

typedef struct
{
  DhInput *input;
  DhHeapGraph *graph;
  GArray *type_sizes; /* guint32 */
  guint64 total_size;
  const guint8 *blob;
  guint32 blob_size;
} Parse;

gboolean
dh_gcdump_sniff (const guint8 *head, gsize len)
{
  return len >= OUTER_TYPE_OFFSET + strlen (OUTER_TYPE) &&
         memcmp (head, SIGNATURE, sizeof SIGNATURE - 1) == 0 &&
         memcmp (head + OUTER_TYPE_OFFSET, OUTER_TYPE, strlen (OUTER_TYPE)) == 0;
}

static gboolean
fail_damaged (GError **error, const char *what)
{
  return dh_fail (error, DH_ERROR_BAD_FILE, "The .gcdump file is damaged: %s; collect it again", what);
}

static gboolean
read_u32 (Parse *self, guint32 *out_value, GError **error)
{
  DhReader reader;

  if (!dh_input_read (self->input, 4, &reader, error))
    return FALSE;
  *out_value = dh_reader_u32 (&reader);
  return TRUE;
}

/* The length counts UTF-16 units, though the text is UTF-8; each character takes at least one byte. */
static char *
read_string (Parse *self, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);
  guint32 n_missing;
  DhReader reader;

  if (!read_u32 (self, &n_missing, error))
    return NULL;
  for (n_missing = n_missing == G_MAXUINT32 ? 0 : n_missing; n_missing > 0;)
    {
      if (!dh_input_read (self->input, n_missing, &reader, error))
        return NULL;
      g_string_append_len (text, (const char *) reader.data, reader.len);
      n_missing = 0;
      for (gsize i = 0; i < reader.len; i++)
        n_missing += reader.data[i] >= 0xe0 ? 2 : reader.data[i] >= 0xc0;
    }
  return g_string_free (g_steal_pointer (&text), FALSE);
}

/* An object starts with a tag, and its type: two tags, a version, the oldest reader, a name and a tag. */
static gboolean
read_object_header (Parse *self, guint32 newest_reader, GError **error)
{
  g_autofree char *name = NULL;
  DhReader reader;

  if (!dh_input_read (self->input, 11, &reader, error))
    return FALSE;
  dh_reader_skip (&reader, 7);
  if (dh_reader_u32 (&reader) > newest_reader)
    return dh_fail (
        error, DH_ERROR_UNSUPPORTED,
        "This kind of .gcdump file is not known, and may come from .NET Native; open it in PerfView");
  return (name = read_string (self, error)) != NULL && dh_input_read (self->input, 1, &reader, error);
}

/* Roots and their groups are types with names in brackets. */
static DhHeapKind
find_kind (const char *name)
{
  if (*name != '[' || !g_str_has_suffix (name, "]") || g_str_has_prefix (name, "[RCW ") ||
      g_str_has_prefix (name, "[CCW ") || g_str_has_suffix (name, "[]"))
    return DH_HEAP_OBJECT;
  if (strstr (name, "static var") != NULL)
    return DH_HEAP_ROOT_STATIC;
  if (strstr (name, "local var") != NULL)
    return DH_HEAP_ROOT_STACK;
  if (strstr (name, "inalizer") != NULL)
    return DH_HEAP_ROOT_FINALIZER;
  return strstr (name, "andle") != NULL ? DH_HEAP_ROOT_HANDLE : DH_HEAP_ROOT_OTHER;
}

/* The file does not say which types are delegates. */
static gboolean
is_named_like_delegate (const char *name)
{
  g_autofree char *plain = g_strndup (name, strcspn (name, "<"));

  return !g_str_has_suffix (name, "]") &&
         (g_str_has_suffix (plain, "EventHandler") || g_str_equal (plain, "System.Action"));
}

static gboolean
read_type (Parse *self, GError **error)
{
  g_autofree char *name = NULL;
  g_autofree char *module = NULL;
  DhHeapKind kind;
  guint32 size, type;

  if ((name = read_string (self, error)) == NULL || !read_u32 (self, &size, error) ||
      (module = read_string (self, error)) == NULL)
    return FALSE;

  kind = self->graph->types->len == 0 ? DH_HEAP_MISSING : find_kind (name);
  if (dh_heap_kind_is_root (kind))
    name[strlen (name) - 1] = '\0';
  type = dh_heap_graph_add_type (self->graph, kind, name + dh_heap_kind_is_root (kind),
                                 dh_heap_module_name (module));
  dh_heap_graph_type (self->graph, type)->is_delegate = is_named_like_delegate (name);
  g_array_append_val (self->type_sizes, size);
  return TRUE;
}

/* Seven bits a byte, the highest first, with the sign in the first. */
static inline guint32
read_packed (DhReader *reader)
{
  guint8 byte = dh_reader_u8 (reader);
  guint32 value = (byte & 0x7f) - (byte & 0x40) * 2;

  while (byte & 0x80)
    {
      byte = dh_reader_u8 (reader);
      value = value << 7 | (byte & 0x7f);
    }
  return value;
}

/* node_types holds the nodes' offsets until this replaces them. */
static gboolean
read_blob (Parse *self, GError **error)
{
  DhHeapGraph *graph = self->graph;
  DhReader blob = dh_reader_new (self->blob, self->blob_size);
  const guint32 *type_sizes = (const guint32 *) self->type_sizes->data;
  guint32 n_nodes = graph->n_nodes, n_types = self->type_sizes->len, n_edges = 0;
  guint64 total_size = 0, n_read = 0;

  for (guint32 node = 0; node < n_nodes; node++)
    {
      guint32 offset = graph->node_types[node], head, type, size, n_children;

      __builtin_prefetch (blob.data + MIN (graph->node_types[MIN (node + LOOK_AHEAD, n_nodes)], blob.len));
      dh_reader_seek (&blob, offset);
      head = read_packed (&blob);
      if ((type = head >> 1) >= n_types)
        return fail_damaged (error, "an object has no type");
      graph->node_types[node] = type;
      size = head & 1 ? read_packed (&blob) : type_sizes[type];
      dh_heap_graph_set_size (graph, node, size);
      total_size += size;

      if ((n_children = read_packed (&blob)) > blob.len - n_edges)
        return fail_damaged (error, "an object has too many references");
      while (n_children-- > 0)
        if ((graph->edges[n_edges++] = node + read_packed (&blob)) >= n_nodes)
          return fail_damaged (error, "a reference leads nowhere");
      graph->first_edges[node + 1] = n_edges;

      /* Only missing objects share their few bytes. */
      if ((n_read += blob.pos - offset) > blob.len + 4 * (guint64) n_nodes || blob.failed)
        return fail_damaged (error, "its objects overlap or are cut");
    }
  return total_size == self->total_size ||
         fail_damaged (error, "the objects do not add up to its total size");
}

/* Reads in pieces, so that the input's window stays small. */
static gboolean
read_array (DhInput *input, gpointer array, guint64 n_bytes, GError **error)
{
  DhReader piece;

  G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);
  for (guint64 done = 0; done < n_bytes; done += piece.len)
    {
      if (!dh_input_read (input, MIN (n_bytes - done, 1 << 18), &piece, error))
        return FALSE;
      memcpy ((char *) array + done, piece.data, piece.len);
    }
  return TRUE;
}

static gboolean
read_count (Parse *self, gsize item_size, guint32 *out_count, GError **error)
{
  if (!read_u32 (self, out_count, error))
    return FALSE;
  if (*out_count > DH_HEAP_MAX_NODES ||
      *out_count > (dh_input_get_size (self->input) - dh_input_tell (self->input)) / item_size)
    return fail_damaged (error, "it is cut short");
  return TRUE;
}

/* The second job maps the pages that the first is about to fill. */
static gboolean
read_blob_with_help (guint job, gpointer data, GError **error)
{
  Parse *self = data;
  DhHeapGraph *graph = self->graph;
  gsize n_nodes = graph->n_nodes;

  if (job == 0)
    return read_blob (self, error);
  dh_memory_populate (graph->sizes, n_nodes * sizeof *graph->sizes);
  dh_memory_populate (graph->first_edges, n_nodes * sizeof *graph->first_edges);
  dh_memory_populate (graph->edges, MIN (n_nodes, self->blob_size) * sizeof *graph->edges);
  return TRUE;
}

static gboolean
skip_addresses (Parse *self, guint64 *out_offset, GError **error)
{
  guint32 n_addresses;

  if (!read_count (self, 8, &n_addresses, error))
    return FALSE;
  if (n_addresses != self->graph->n_nodes || self->graph->top >= n_addresses)
    return fail_damaged (error, "its lists of objects disagree");
  *out_offset = dh_input_tell (self->input);
  dh_input_seek (self->input, *out_offset + 8 * (guint64) n_addresses);
  return TRUE;
}

static gboolean
read_nodes (Parse *self, GError **error)
{
  DhHeapGraph *graph = self->graph;
  g_autofree guint8 *blob = NULL;

  if (!read_count (self, 12, &graph->n_nodes, error) || !dh_memory_check (4 * (gsize) graph->n_nodes, error))
    return FALSE;
  graph->node_types = DH_HEAP_ZEROS (guint32, graph->n_nodes + 1);
  if (!read_array (self->input, graph->node_types, 4 * (guint64) graph->n_nodes, error) ||
      !read_count (self, 1, &self->blob_size, error) ||
      !dh_memory_check (8 * (gsize) graph->n_nodes + 5 * (gsize) self->blob_size, error))
    return FALSE;

  self->blob = blob = DH_HEAP_ZEROS (guint8, self->blob_size);
  graph->sizes = DH_HEAP_ARRAY (guint32, graph->n_nodes + 1);
  graph->first_edges = DH_HEAP_ARRAY (guint32, graph->n_nodes + 2);
  graph->first_edges[0] = 0;
  graph->edges = DH_HEAP_ARRAY (guint32, self->blob_size); /* an edge takes a byte at least */
  if (!read_array (self->input, blob, self->blob_size, error) ||
      !dh_parallel_for (2, read_blob_with_help, self, error))
    return FALSE;
  DH_HEAP_RESIZE (graph->edges, graph->first_edges[graph->n_nodes]);
  return TRUE;
}

/* After the graph's optional flag and its end come a flag, and the factor by which objects were thinned out.
 */
static gboolean
note_sampling (Parse *self, GError **error)
{
  DhReader reader;
  float factor;

  if (dh_input_get_size (self->input) - dh_input_tell (self->input) < 8)
    return TRUE;
  if (!dh_input_read (self->input, 8, &reader, error))
    return FALSE;
  dh_reader_skip (&reader, dh_reader_u8 (&reader) == TAG_END_OBJECT ? 1 : 3);
  if ((factor = dh_reader_f32 (&reader)) > 1.001f)
    g_ptr_array_add (
        self->graph->notes,
        g_strdup_printf ("The heap is incomplete: the file holds a sample of one object in %.1f, "
                         "and the figures count only those.",
                         factor));
  return TRUE;
}

DhHeapGraph *
dh_gcdump_read (DhInput *input, guint64 *out_addresses_offset, GError **error)
{
  g_autoptr (DhHeapGraph) graph = dh_heap_graph_new ();
  g_autoptr (GArray) type_sizes = g_array_new (FALSE, FALSE, sizeof (guint32));
  Parse parse = { input, graph, type_sizes, 0 };
  DhHeapType *top_type;
  DhReader reader;
  guint32 n_types;

  dh_input_seek (input, sizeof SIGNATURE - 1);
  if (!read_object_header (&parse, 10, error) || !read_object_header (&parse, 0, error) ||
      !dh_input_read (input, 16, &reader, error))
    return NULL;
  parse.total_size = dh_reader_u64 (&reader);
  graph->top = dh_reader_u32 (&reader);
  for (n_types = dh_reader_u32 (&reader); n_types > 0; n_types--)
    if (!read_type (&parse, error))
      return NULL;
  if (!read_nodes (&parse, error) || !skip_addresses (&parse, out_addresses_offset, error) ||
      !note_sampling (&parse, error))
    return NULL;

  top_type = dh_heap_graph_type_of (graph, graph->top);
  if (!dh_heap_kind_is_root (top_type->kind))
    top_type->kind = DH_HEAP_ROOT_OTHER;
  dh_heap_graph_finish (graph);
  return g_steal_pointer (&graph);
}

gboolean
dh_gcdump_read_addresses (DhInput *input, guint64 offset, DhHeapGraph *graph, GError **error)
{
  g_autofree guint64 *addresses = DH_HEAP_ZEROS (guint64, graph->n_nodes);

  dh_input_seek (input, offset);
  if (!read_array (input, addresses, 8 * (guint64) graph->unreachable, error))
    return FALSE;
  graph->addresses = g_steal_pointer (&addresses);
  return TRUE;
}
