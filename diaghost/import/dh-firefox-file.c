#include "diaghost/import/dh-firefox-file.h"

gsize
dh_firefox_count_rows (const DhFirefoxTable *table)
{
  gsize n_rows = table->row_ends.len;

  for (DhFirefoxColumn c = 0; c < N_COLUMNS; c++)
    n_rows = MAX (n_rows, table->columns[c].len);
  return n_rows;
}

/* Finds the columns of a table of rows, and turns differences of time into times. */
static void
prepare_table (DhFirefoxFile *self, DhFirefoxTable *table)
{
  DhArray *deltas = &table->columns[COLUMN_timeDeltas];

  for (DhFirefoxColumn c = 0; c < N_COLUMNS; c++)
    if (table->schema[c] != 0)
      table->positions[c] =
          dh_to_u32 (g_ascii_strtod (dh_json_walk_text (&self->walk, table->schema[c]), NULL) + 1);
  if (deltas->len == 0)
    return;

  for (gsize i = 1; i < deltas->len; i++)
    DH_ITEM (*deltas, double, i) += DH_ITEM (*deltas, double, i - 1);
  dh_array_clear (&table->columns[COLUMN_time]);
  table->columns[COLUMN_time] = *deltas;
  *deltas = DH_ARRAY_OF (double);
}

/* Returns whether any table has rows. */
static gboolean
prepare_scope (DhFirefoxFile *self, DhFirefoxScope *scope)
{
  gboolean has_rows = FALSE;

  for (DhFirefoxTable *table = scope->tables; table < scope->tables + N_TABLES; table++)
    {
      prepare_table (self, table);
      has_rows |= dh_firefox_count_rows (table) > 0;
    }
  return has_rows;
}

static void
clear_scope (DhFirefoxScope *scope)
{
  for (DhFirefoxTable *table = scope->tables; table < scope->tables + N_TABLES; table++)
    {
      for (DhFirefoxColumn c = 0; c < N_COLUMNS; c++)
        dh_array_clear (&table->columns[c]);
      dh_array_clear (&table->cells);
      dh_array_clear (&table->row_ends);
    }
  dh_array_clear (&scope->strings);
}

static void
end_row (gpointer data)
{
  DhFirefoxTable *self = data;

  self->row_ends.item_size = sizeof (gsize);
  DH_PUSH (self->row_ends, gsize) = self->cells.len;
}

static gsize
current_process (DhFirefoxFile *self)
{
  return DH_ITEM (self->enclosing, gsize, self->enclosing.len - 1);
}

static void
end_meta (gpointer data)
{
  DhFirefoxFile *self = data;

  DH_ITEM (self->processes, DhFirefoxProcess, current_process (self)) = self->meta;
  self->meta = (DhFirefoxProcess){ 0 };
}

static void
end_thread (gpointer data)
{
  DhFirefoxFile *self = (DhFirefoxFile *) ((char *) data - G_STRUCT_OFFSET (DhFirefoxFile, thread));

  self->thread.process = current_process (self);
  if (prepare_scope (self, &self->thread.scope))
    DH_PUSH (self->threads, DhFirefoxThread) = self->thread;
  else
    clear_scope (&self->thread.scope);
  memset (&self->thread, 0, sizeof self->thread);
}

static void
end_library (gpointer data)
{
  DhFirefoxFile *self = data;
  const char *debug_name = dh_json_walk_text (&self->walk, self->library.debug_name);

  /* A Windows module is known by its PDB. */
  if (g_str_has_suffix (debug_name, ".pdb"))
    self->library.build_id =
        g_strconcat (debug_name, "/", dh_json_walk_text (&self->walk, self->library.breakpad_id), NULL);
  else
    self->library.build_id = g_ascii_strdown (dh_json_walk_text (&self->walk, self->library.code_id), -1);
  DH_PUSH (self->libraries, DhFirefoxLibrary) = self->library;
  self->library = (DhFirefoxLibrary){ 0 };
}

static void
begin_process (gpointer data)
{
  DhFirefoxFile *self = data;

  DH_PUSH (self->enclosing, gsize) = self->processes.len;
  DH_PUSH (self->processes, DhFirefoxProcess) = (DhFirefoxProcess){ 0 };
}

static void
end_process (gpointer data)
{
  ((DhFirefoxFile *) data)->enclosing.len--;
}

#define AS_SCHEMA_RULE(key) DH_JSON_FIELD (#key, TEXT, DhFirefoxTable, schema[COLUMN_##key])
#define AS_COLUMN_RULE(key) DH_JSON_FIELD (#key, NUMBERS, DhFirefoxTable, columns[COLUMN_##key])
#define AS_TABLE_RULE(key)                                                                                   \
  {                                                                                                          \
#key, DH_JSON_OBJECT, G_STRUCT_OFFSET(DhFirefoxScope, tables[TABLE_##key]), table_rules                  \
  }

static const DhJsonRule schema_rules[] = { FOR_EACH_COLUMN (AS_SCHEMA_RULE), { 0 } };

static const DhJsonRule table_rules[] = {
  FOR_EACH_COLUMN (AS_COLUMN_RULE),
  DH_JSON_MEMBERS ("schema", schema_rules),
  DH_JSON_ITEMS ("data", DH_JSON_NUMBERS, G_STRUCT_OFFSET (DhFirefoxTable, cells), NULL, end_row),
  DH_JSON_FIELD ("weightType", TEXT, DhFirefoxTable, weight_type),
  { 0 },
};

/* A thread begins with its scope, so these serve both. */
#define SCOPE_RULES                                                                                          \
  FOR_EACH_TABLE (AS_TABLE_RULE), DH_JSON_FIELD ("stringArray", TEXTS, DhFirefoxScope, strings),             \
      DH_JSON_FIELD ("stringTable", TEXTS, DhFirefoxScope, strings)

static const DhJsonRule shared_rules[] = { SCOPE_RULES, { 0 } };

G_STATIC_ASSERT (G_STRUCT_OFFSET (DhFirefoxThread, scope) == 0);
static const DhJsonRule thread_rules[] = {
  SCOPE_RULES,
  DH_JSON_FIELD ("name", TEXT, DhFirefoxThread, name),
  DH_JSON_FIELD ("processName", TEXT, DhFirefoxThread, process_name),
  DH_JSON_FIELD ("pid", TEXT, DhFirefoxThread, pid),
  DH_JSON_FIELD ("tid", TEXT, DhFirefoxThread, tid),
  { 0 },
};

static const DhJsonRule unit_rules[] = { DH_JSON_FIELD ("threadCPUDelta", TEXT, DhFirefoxFile, meta.cpu_unit),
                                         { 0 } };

static const DhJsonRule meta_rules[] = {
  DH_JSON_FIELD ("startTime", NUMBER, DhFirefoxFile, meta.start_ms),
  DH_JSON_FIELD ("interval", NUMBER, DhFirefoxFile, meta.interval_ms),
  DH_JSON_MEMBERS ("sampleUnits", unit_rules),
  { 0 },
};

static const DhJsonRule library_rules[] = {
  DH_JSON_FIELD ("path", TEXT, DhFirefoxFile, library.path),
  DH_JSON_FIELD ("name", TEXT, DhFirefoxFile, library.name),
  DH_JSON_FIELD ("debugName", TEXT, DhFirefoxFile, library.debug_name),
  DH_JSON_FIELD ("breakpadId", TEXT, DhFirefoxFile, library.breakpad_id),
  DH_JSON_FIELD ("codeId", TEXT, DhFirefoxFile, library.code_id),
  { 0 },
};

static const DhJsonRule profile_rules[] = {
  { "meta", DH_JSON_OBJECT, 0, meta_rules, end_meta },
  DH_JSON_EACH ("libs", library_rules, end_library),
  DH_JSON_ITEMS ("threads", DH_JSON_OBJECT, G_STRUCT_OFFSET (DhFirefoxFile, thread), thread_rules,
                 end_thread),
  { "shared", DH_JSON_OBJECT, G_STRUCT_OFFSET (DhFirefoxFile, shared), shared_rules },
  DH_JSON_ITEMS ("processes", DH_JSON_OBJECT, 0, profile_rules, end_process, begin_process),
  DH_JSON_MEMBERS ("profile", profile_rules), /* a recording of the developer tools */
  { 0 },
};

static const DhJsonRule root_rules[] = { DH_JSON_MEMBERS ("", profile_rules), { 0 } };

DhFirefoxFile *
dh_firefox_file_read (DhInput *input, GError **error)
{
  DhFirefoxFile *self = g_new0 (DhFirefoxFile, 1);

  self->threads = DH_ARRAY_OF (DhFirefoxThread);
  self->libraries = DH_ARRAY_OF (DhFirefoxLibrary);
  self->processes = DH_ARRAY_OF (DhFirefoxProcess);
  self->enclosing = DH_ARRAY_OF (gsize);
  begin_process (self);
  dh_json_walk_init (&self->walk);
  dh_json_walk_run (&self->walk, input, root_rules, self, error);
  prepare_scope (self, &self->shared);
  return self;
}

void
dh_firefox_file_free (DhFirefoxFile *self)
{
  for (gsize i = 0; i < self->threads.len; i++)
    clear_scope (&DH_ITEM (self->threads, DhFirefoxThread, i).scope);
  for (gsize i = 0; i < self->libraries.len; i++)
    g_free (DH_ITEM (self->libraries, DhFirefoxLibrary, i).build_id);
  clear_scope (&self->thread.scope);
  clear_scope (&self->shared);
  dh_array_clear (&self->threads);
  dh_array_clear (&self->libraries);
  dh_array_clear (&self->processes);
  dh_array_clear (&self->enclosing);
  dh_json_walk_clear (&self->walk);
  g_free (self);
}
