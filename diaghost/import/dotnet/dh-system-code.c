#include "diaghost/import/dotnet/dh-system-code.h"

#include <string.h>

/* The kernel's mappings belong to this process, and are in every other. */
#define KERNEL_PID 0

/* A mapping, or a symbol in one. */
typedef struct
{
  guint32 pid;
  guint64 start, end;
  guint32 module;
  DhCodeKind kind;
  const char *name;
} Range;

struct _DhSystemCode
{
  DhBuilder *builder;
  GStringChunk *text;
  GTree *mappings, *symbols; /* Range, by process and start */
  GHashTable *mappings_by_id;
  GHashTable *process_names;
};

static int
compare_ranges (gconstpointer first, gconstpointer second, gpointer unused)
{
  const Range *a = first, *b = second;

  return a->pid != b->pid ? (a->pid > b->pid) - (a->pid < b->pid)
                          : (a->start > b->start) - (a->start < b->start);
}

DhSystemCode *
dh_system_code_new (DhBuilder *builder)
{
  DhSystemCode *self = g_new (DhSystemCode, 1);

  self->builder = builder;
  self->text = g_string_chunk_new (4096);
  self->mappings = g_tree_new_full (compare_ranges, NULL, g_free, NULL);
  self->symbols = g_tree_new_full (compare_ranges, NULL, g_free, NULL);
  self->mappings_by_id = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->process_names = g_hash_table_new (NULL, NULL);
  return self;
}

void
dh_system_code_free (DhSystemCode *self)
{
  g_tree_unref (self->mappings);
  g_tree_unref (self->symbols);
  g_hash_table_unref (self->mappings_by_id);
  g_hash_table_unref (self->process_names);
  g_string_chunk_free (self->text);
  g_free (self);
}

static void
insert (GTree *ranges, Range range, const DhEventValues *values)
{
  range.start = dh_event_values_integer (values, "StartAddress");
  range.end = dh_event_values_integer (values, "EndAddress");
  g_tree_replace (ranges, g_memdup2 (&range, sizeof range), NULL);
}

static void
add_mapping (DhSystemCode *self, guint32 pid, const DhEventValues *values)
{
  const char *path = dh_event_values_text (values, "FileName");
  gboolean is_managed =
      *path == '\0' || g_str_has_suffix (path, ".dll") || strstr (path, "doublemapper") != NULL;
  Range mapping = { .pid = pid,
                    .module = *path != '\0' ? dh_builder_module (self->builder, path, NULL) : 0,
                    .kind = pid == KERNEL_PID ? DH_CODE_KERNEL
                            : is_managed      ? DH_CODE_MANAGED
                                              : DH_CODE_NATIVE,
                    .name = "[unknown]" };

  insert (self->mappings, mapping, values);
  g_hash_table_insert (self->mappings_by_id, GSIZE_TO_POINTER (dh_event_values_integer (values, "Id")),
                       g_memdup2 (&mapping, sizeof mapping));
}

static void
add_symbol (DhSystemCode *self, guint32 pid, const DhEventValues *values)
{
  const Range *mapping = g_hash_table_lookup (
      self->mappings_by_id, GSIZE_TO_POINTER (dh_event_values_integer (values, "MappingId")));
  Range symbol = mapping != NULL ? *mapping : (Range){ .pid = pid };

  symbol.name = g_string_chunk_insert (self->text, dh_event_values_text (values, "Name"));
  insert (self->symbols, symbol, values);
}

void
dh_system_code_add_event (DhSystemCode *self, const DhNettraceEvent *event, const DhEventValues *values)
{
  if (g_str_equal (event->type->name, "ProcessMapping"))
    add_mapping (self, event->pid, values);
  else if (g_str_equal (event->type->name, "ProcessSymbol"))
    add_symbol (self, event->pid, values);
  else if (dh_event_values_has (values, "NamespaceId"))
    g_hash_table_insert (self->process_names, GUINT_TO_POINTER (event->pid),
                         g_string_chunk_insert (self->text, dh_event_values_text (values, "Name")));
}

const char *
dh_system_code_get_process_name (DhSystemCode *self, guint32 pid)
{
  return g_hash_table_lookup (self->process_names, GUINT_TO_POINTER (pid));
}

static const Range *
find_range (GTree *ranges, guint32 pid, guint64 address)
{
  GTreeNode *after = g_tree_upper_bound (ranges, &(Range){ .pid = pid, .start = address });
  GTreeNode *node = after != NULL ? g_tree_node_previous (after) : g_tree_node_last (ranges);
  const Range *range = node != NULL ? g_tree_node_key (node) : NULL;

  if (range != NULL && range->pid == pid && address <= range->end)
    return range;
  return pid != KERNEL_PID ? find_range (ranges, KERNEL_PID, address) : NULL;
}

static guint32
get_frame (DhSystemCode *self, guint32 pid, guint64 address)
{
  gboolean is_new;
  guint32 frame = dh_builder_frame (self->builder, 0, (pid & G_MAXINT32 >> 1) + 1, address, &is_new);
  const Range *range = is_new ? find_range (self->symbols, pid, address) : NULL;

  if (is_new && range == NULL)
    range = find_range (self->mappings, pid, address);
  if (range != NULL)
    {
      DhFunctionInfo function = { .name = range->name, .module = range->module, .kind = range->kind };

      dh_builder_name_frame (self->builder, frame,
                             &(DhPlace){ dh_builder_function (self->builder, &function) }, 1,
                             DH_NAMING_PLAIN);
    }
  return frame;
}

guint32
dh_system_code_stack (DhSystemCode *self, guint32 pid, const DhNettraceStack *raw)
{
  guint32 stack = 0;

  /* All but the innermost are return addresses, which stand for the call before them. */
  for (guint i = raw->n_frames; i-- > 0;)
    stack = dh_builder_stack (self->builder, stack, get_frame (self, pid, raw->frames[i] - (i > 0)));
  return stack;
}
