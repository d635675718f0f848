/* C++ exceptions, with the type as the last frame. */
#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/model/dh-standard-tables.h"
#include "symbols/dh-demangle.h"

#include <string.h>

typedef struct
{
  char *name;
  guint32 frame;
} Type;

typedef struct
{
  DhBuilder *builder;
  DhTable *metric, *table;
  GHashTable *types; /* by mangled name */
} Throws;

static void
type_free (gpointer data)
{
  g_free (((Type *) data)->name);
  g_free (data);
}

/* A type's mangled name becomes a symbol with the prefix of its name string. GCC marks local types with '*'.
 */
static char *
demangle_type (const char *mangled)
{
  static const char prefix[] = "typeinfo name for ";
  g_autofree char *symbol = g_strconcat ("_ZTS", mangled + (mangled[0] == '*'), NULL);
  g_autofree char *name = dh_demangle (symbol);

  if (mangled[0] == '\0')
    return g_strdup ("[foreign exception]");
  return g_strdup (g_str_has_prefix (name, prefix) ? name + strlen (prefix) : mangled);
}

static const Type *
get_type (Throws *self, const char *mangled)
{
  Type *type = g_hash_table_lookup (self->types, mangled);

  if (type == NULL)
    {
      type = g_new (Type, 1);
      type->name = demangle_type (mangled);
      type->frame = dh_builder_marker_frame (self->builder, type->name, DH_CODE_TYPE);
      g_hash_table_insert (self->types, g_strdup (mangled), type);
    }
  return type;
}

static void
on_throw (gpointer state, const DhAgentRecord *record)
{
  Throws *self = state;
  const char *mangled = record->event->text;
  gsize message_offset = strlen (mangled) + 1;
  const Type *type = get_type (self, mangled);
  DhCell row[DH_EXCEPTION_N_COLUMNS];

  dh_builder_add_sample (self->builder, self->metric,
                         &(DhSample){ record->time_ns, record->thread->id,
                                      dh_builder_stack (self->builder, record->stack, type->frame), 0, 1 });

  dh_row_init (row, &dh_exceptions_table);
  dh_row_set_stack (row, &dh_exceptions_table, record->stack);
  row[DH_EXCEPTION_TIME].time_ns = record->time_ns;
  row[DH_EXCEPTION_THREAD].id = record->thread->id;
  row[DH_EXCEPTION_TYPE].text = type->name;
  row[DH_EXCEPTION_COUNT].number = 1;
  row[DH_EXCEPTION_MESSAGE].text = message_offset < record->event->text_size ? mangled + message_offset : "";
  dh_table_append (self->table, row);
}

static gpointer
throws_create (DhAgentPeer *peer)
{
  Throws *self = g_new (Throws, 1);

  self->builder = peer->builder;
  self->metric = dh_builder_metric (peer->builder, "exceptions", "count");
  self->table = dh_builder_table (peer->builder, &dh_exceptions_table);
  self->types = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, type_free);
  return self;
}

static void
throws_free (gpointer state)
{
  g_hash_table_unref (((Throws *) state)->types);
  g_free (state);
}

const DhAgentTool dh_agent_tool_throws = {
  .tools = DH_AGENT_THROWS,
  .create = throws_create,
  .handlers = { [DH_EVENT_THROW] = on_throw },
  .free = throws_free,
};
