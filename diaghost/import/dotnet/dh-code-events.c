#include "diaghost/import/dotnet/dh-code-private.h"

#define METHOD_JITTED 0x08
#define METHOD_HELPER 0x10
#define METHOD_TIER(flags) ((flags) >> 7 & 7)
#define TIER_OSR 5

/* The runtime cuts a longer map short. */
#define MAX_IL_MAP_LENGTH 7000

/* Memory follows the size of code, so a few damaged events must not announce gigabytes of it. */
#define PLAUSIBLE_MEAN_SIZE (16 << 10)
#define MAX_EXCESS_SIZE (128 << 20)

/* How far back a map's body may lie among those of its method. */
#define MAX_TIERS 8

typedef enum
{
  EVENT_OTHER,
  EVENT_METHOD_LOAD,
  EVENT_METHOD_UNLOAD,
  EVENT_METHOD_LISTED,
  EVENT_IL_MAP_AFTER,
  EVENT_IL_MAP_BEFORE,
  EVENT_MODULE,
  EVENT_ENTRY_POINT,
  EVENT_LIST_COMPLETE,
} EventKind;

static const guint8 runtime_kinds[] = {
  [143] = EVENT_METHOD_LOAD, [144] = EVENT_METHOD_UNLOAD, [152] = EVENT_MODULE,
  [153] = EVENT_MODULE,      [159] = EVENT_ENTRY_POINT,   [190] = EVENT_IL_MAP_AFTER,
};

static const guint8 rundown_kinds[G_N_ELEMENTS (runtime_kinds)] = {
  [143] = EVENT_METHOD_LISTED, [144] = EVENT_METHOD_LISTED, [146] = EVENT_LIST_COMPLETE,
  [149] = EVENT_IL_MAP_AFTER,  [150] = EVENT_IL_MAP_BEFORE, [153] = EVENT_MODULE,
  [154] = EVENT_MODULE,
};

static EventKind
get_kind (gboolean rundown, guint event_id)
{
  return event_id < G_N_ELEMENTS (runtime_kinds) ? (rundown ? rundown_kinds : runtime_kinds)[event_id]
                                                 : EVENT_OTHER;
}

gboolean
dh_code_map_wants_event (gboolean rundown, guint event_id)
{
  return get_kind (rundown, event_id) != EVENT_OTHER;
}

static const char *
read_text (DhReader *reader, GString *buffer)
{
  dh_reader_utf16_string (reader, g_string_truncate (buffer, 0));
  return buffer->str;
}

static void
skip_text (DhReader *reader)
{
  while (dh_reader_u16 (reader) != 0)
    continue;
}

static DhCodeMethod *
read_method_names (DhCodeMap *map, DhCodeProcess *process, guint64 method_id, DhReader *reader)
{
  const char *type_name = read_text (reader, map->texts[0]);
  const char *method_name = read_text (reader, map->texts[1]);

  skip_text (reader); /* the signature */
  return reader->failed ? NULL : dh_code_process_method (process, method_id, type_name, method_name);
}

static DhCodeModule *
get_module (DhCodeProcess *process, guint64 id)
{
  DhCodeModule *module = g_hash_table_lookup (process->modules, &id);

  return module != NULL ? module : dh_code_process_new_module (process, id);
}

static void
offer_il_map (DhCodeBody *body, GArray *il_map)
{
  if (body != NULL && body->il_map == NULL)
    body->il_map = g_steal_pointer (&il_map);
  g_clear_pointer (&il_map, g_array_unref);
}

static gboolean
admit_size (DhCodeMap *map, const DhCodeBody *body)
{
  gint64 excess_size = map->excess_size + body->size - PLAUSIBLE_MEAN_SIZE;

  if (body->size > DH_MAX_BODY_SIZE || body->start + body->size < body->start ||
      excess_size > MAX_EXCESS_SIZE)
    return FALSE;
  map->excess_size = MAX (excess_size, 0);
  return TRUE;
}

static void
read_method (DhCodeMap *map, DhCodeProcess *process, EventKind kind, guint version, gint64 time_ns,
             DhReader *reader)
{
  guint64 method_id = dh_reader_u64 (reader), module_id = dh_reader_u64 (reader);
  DhCodeBody body = { .start = dh_reader_u64 (reader), .unloaded_ns = DH_NEVER }, *added;
  guint32 token, flags;

  body.size = dh_reader_u32 (reader);
  token = dh_reader_u32 (reader);
  flags = dh_reader_u32 (reader);
  body.method = read_method_names (map, process, method_id, reader);
  if (!admit_size (map, &body))
    dh_reader_fail (reader);
  if (reader->failed || body.size == 0)
    return;

  if (version >= 2)
    {
      dh_reader_skip (reader, 2);
      body.version = dh_reader_u64 (reader);
    }

  body.loaded_ns = kind == EVENT_METHOD_LOAD ? time_ns : DH_ALWAYS;
  body.unloaded_ns = kind == EVENT_METHOD_UNLOAD ? time_ns : DH_NEVER;
  body.is_precompiled = (flags & (METHOD_JITTED | METHOD_HELPER)) == 0;
  body.is_osr = METHOD_TIER (flags) == TIER_OSR;
  if (module_id != 0 && (kind == EVENT_METHOD_LOAD || body.method->token == 0))
    {
      body.method->module = get_module (process, module_id);
      body.method->token = token;
    }

  added = dh_code_process_add_body (map, process, &body, time_ns);
  if (kind == EVENT_METHOD_UNLOAD)
    dh_code_process_unload_body (process, added, time_ns);
  offer_il_map (added, g_steal_pointer (&body.method->early_il_map));
}

static GArray *
read_il_map_entries (DhReader *reader)
{
  guint count = dh_reader_u16 (reader);
  DhReader il_offsets = dh_reader_sub (reader, count * 4), native_offsets = dh_reader_sub (reader, count * 4);
  GArray *il_map;
  DhIlMapping entry = { 0 };

  if (reader->failed)
    return NULL;

  il_map = g_array_sized_new (FALSE, FALSE, sizeof entry, count);
  for (guint i = 0; i < count; i++)
    {
      entry = (DhIlMapping){ dh_reader_u32 (&native_offsets), dh_reader_u32 (&il_offsets) };
      g_array_append_val (il_map, entry);
    }

  /* Code beyond a cut map must not take the line of its last entry. */
  if (count >= MAX_IL_MAP_LENGTH)
    g_array_append_val (il_map, ((DhIlMapping){ entry.native_offset + 1, DH_IL_NO_MAPPING }));
  return il_map;
}

static void
read_il_map (DhCodeProcess *process, EventKind kind, DhReader *reader)
{
  guint64 method_id = dh_reader_u64 (reader), version = dh_reader_u64 (reader);
  gboolean is_cold_part = dh_reader_u8 (reader) != 0;
  GArray *il_map = is_cold_part ? NULL : read_il_map_entries (reader);
  DhCodeMethod *method;
  DhCodeBody *body;

  if (il_map == NULL)
    return;

  method = dh_code_process_method (process, method_id, NULL, NULL);
  if (kind == EVENT_IL_MAP_BEFORE)
    {
      g_clear_pointer (&method->early_il_map, g_array_unref);
      method->early_il_map = il_map;
      return;
    }

  body = method->newest_body;
  for (guint i = 0; body != NULL && (body->version != version || body->is_precompiled); i++)
    body = i < MAX_TIERS ? body->older : NULL;
  offer_il_map (body, il_map);
}

static void
read_module (DhCodeMap *map, DhCodeProcess *process, guint version, DhReader *reader)
{
  guint64 id = dh_reader_u64 (reader);
  const char *path, *pdb_path = "";
  const guint8 *guid = NULL;
  DhCodeAssembly *assembly;
  DhCodeModule *module;

  dh_reader_skip (reader, 16); /* the assembly's id, and flags */
  path = read_text (reader, map->texts[0]);
  if (version >= 2)
    {
      skip_text (reader); /* the native image */
      dh_reader_skip (reader, 2);
      guid = dh_reader_take (reader, DH_PDB_GUID_SIZE);
      dh_reader_skip (reader, 4);
      pdb_path = read_text (reader, map->texts[1]);
    }

  if (reader->failed)
    return;

  /* The id of an unloaded module may be given to another, while the old one's methods keep theirs. */
  assembly = dh_code_assembly_get (map, process->pid, path, guid, pdb_path);
  module = get_module (process, id);
  if (module->assembly != NULL && module->assembly != assembly)
    module = dh_code_process_new_module (process, id);
  module->assembly = assembly;
}

static void
read_entry_point (DhCodeMap *map, DhCodeProcess *process, DhReader *reader)
{
  DhCodeMethod *method = read_method_names (map, process, dh_reader_u64 (reader), reader);
  guint64 address = dh_reader_u64 (reader);

  if (!reader->failed && address != 0)
    dh_code_process_add_entry (process, address, method);
}

void
dh_code_map_set_complete (DhCodeMap *self, guint32 pid, gint64 time_ns)
{
  DhCodeProcess *process = dh_code_process_get (self, pid);

  process->complete_ns = MAX (process->complete_ns, time_ns);
}

void
dh_code_map_add_event (DhCodeMap *self, guint32 pid, gboolean rundown, guint event_id, guint version,
                       gint64 time_ns, const guint8 *payload, gsize length)
{
  DhCodeProcess *process = dh_code_process_get (self, pid);
  DhReader reader = dh_reader_new (payload, length);
  EventKind kind = get_kind (rundown, event_id);

  if (kind == EVENT_METHOD_LOAD || kind == EVENT_METHOD_UNLOAD || kind == EVENT_METHOD_LISTED)
    read_method (self, process, kind, version, time_ns, &reader);
  else if (kind == EVENT_IL_MAP_AFTER || kind == EVENT_IL_MAP_BEFORE)
    read_il_map (process, kind, &reader);
  else if (kind == EVENT_MODULE)
    read_module (self, process, version, &reader);
  else if (kind == EVENT_ENTRY_POINT)
    read_entry_point (self, process, &reader);
  else if (kind == EVENT_LIST_COMPLETE)
    dh_code_map_set_complete (self, pid, time_ns);

  self->has_news = TRUE;
  self->n_damaged += reader.failed;
}
