#include "diaghost/collect/linux/agent/dh-exact-objects.h"

#include <string.h>

#define MAX_TYPE_NAME 4096

typedef struct
{
  gint64 time_ns;
  guint64 address, size;
  const char *type;
  guint32 thread, stack;
} Object;

struct _DhExactObjects
{
  GStringChunk *names;
  GHashTable *waiting; /* a GArray of Object by pid */
};

typedef struct
{
  DhAgentPeer *peer;
  GStringChunk *names;
  GHashTable *types; /* names by the runtime's id */
  GArray *waiting;
} Objects;

DhExactObjects *
dh_exact_objects_new (void)
{
  DhExactObjects *self = g_new (DhExactObjects, 1);

  self->names = g_string_chunk_new (16384);
  self->waiting = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  return self;
}

void
dh_exact_objects_free (DhExactObjects *self)
{
  g_string_chunk_free (self->names);
  g_hash_table_unref (self->waiting);
  g_free (self);
}

/* Threads read the clock before they take their place in the ring, but no collection comes between. */
void
dh_exact_objects_hand_over (DhExactObjects *self, DhLiveObjects *tracker, guint32 pid, gint64 until_ns)
{
  GArray *waiting = g_hash_table_lookup (self->waiting, GUINT_TO_POINTER (pid));
  guint n = 0;

  for (; waiting != NULL && n < waiting->len && g_array_index (waiting, Object, n).time_ns < until_ns; n++)
    {
      const Object *object = &g_array_index (waiting, Object, n);

      dh_live_objects_add (tracker, &(DhAllocation){ object->time_ns, object->thread, object->stack,
                                                     object->type, object->address, .size = object->size,
                                                     .bytes = (double) object->size, .objects = 1 });
    }
  if (n > 0)
    g_array_remove_range (waiting, 0, n);
}

guint64
dh_exact_objects_drop (DhExactObjects *self)
{
  g_autoptr (GList) lists = g_hash_table_get_values (self->waiting);
  guint64 n_objects = 0;

  for (GList *each = lists; each != NULL; each = each->next)
    {
      n_objects += ((GArray *) each->data)->len;
      g_array_set_size (each->data, 0);
    }
  return n_objects;
}

static const char *
get_type_name (Objects *self, guint64 id)
{
  const char *name = g_hash_table_lookup (self->types, GSIZE_TO_POINTER (id));

  return name != NULL ? name : "[unknown]";
}

/* As the runtime writes them: "System.Int32[,]", "System.Collections.Generic.List`1[System.String]". */
static void
on_type (gpointer state, const DhAgentRecord *record)
{
  Objects *self = state;
  const DhAgentEvent *event = record->event;
  const guint64 *parts = (const guint64 *) event->text;
  guint n_parts = event->text_size / sizeof *parts, rank = MIN (event->detail, 32);
  DhAssembly *assembly = dh_agent_peer_get_assembly (self->peer, event->amount >> 32);
  g_autofree char *own_name =
      assembly != NULL ? dh_assembly_dup_type_name (assembly, (guint32) event->amount) : NULL;
  g_autoptr (GString) name = g_string_new (own_name != NULL ? own_name : "[unknown]");

  if (rank > 0 && n_parts > 0)
    g_string_printf (name, "%s[%.*s]", get_type_name (self, parts[0]), (int) rank - 1,
                     ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,");
  for (guint i = 0; rank == 0 && i < n_parts && name->len < MAX_TYPE_NAME; i++)
    g_string_append_printf (name, "%c%s%s", i == 0 ? '[' : ',', get_type_name (self, parts[i]),
                            i + 1 == n_parts ? "]" : "");
  g_hash_table_insert (self->types, GSIZE_TO_POINTER (event->subject),
                       g_string_chunk_insert_const (self->names, name->str));
}

static void
on_object (gpointer state, const DhAgentRecord *record)
{
  Objects *self = state;
  const DhAgentEvent *event = record->event;
  Object object = { record->time_ns,    event->subject, event->amount, get_type_name (self, event->detail),
                    record->thread->id, record->stack };

  g_array_append_val (self->waiting, object);
}

static gpointer
objects_create (DhAgentPeer *peer)
{
  DhExactObjects *shared = peer->shared->objects;
  Objects *self = g_new (Objects, 1);

  *self = (Objects){ peer, shared->names, g_hash_table_new (NULL, NULL),
                     g_hash_table_lookup (shared->waiting, GUINT_TO_POINTER (peer->pid)) };
  if (self->waiting == NULL)
    g_hash_table_insert (shared->waiting, GUINT_TO_POINTER (peer->pid),
                         self->waiting = g_array_new (FALSE, FALSE, sizeof (Object)));
  return self;
}

static void
objects_free (gpointer state)
{
  g_hash_table_unref (((Objects *) state)->types);
  g_free (state);
}

const DhAgentTool dh_agent_tool_objects = {
  .tools = DH_AGENT_OBJECTS,
  .create = objects_create,
  .handlers = { [DH_EVENT_TYPE] = on_type, [DH_EVENT_OBJECT] = on_object },
  .free = objects_free,
};
