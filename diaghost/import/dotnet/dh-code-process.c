#include "diaghost/import/dotnet/dh-code-private.h"

#define PAGE_SHIFT 9

/* Without its file we do not know where a precompiled method ends, only that few are longer than this. */
#define MAX_UNBOUNDED_SIZE 0x8000

static int
compare_entries (gconstpointer a, gconstpointer b, gpointer user_data)
{
  guint64 left = ((const DhCodeEntry *) a)->address, right = ((const DhCodeEntry *) b)->address;

  return (left > right) - (left < right);
}

static void
free_method (gpointer data)
{
  DhCodeMethod *method = data;

  g_clear_pointer (&method->early_il_map, g_array_unref);
  g_free ((char *) method->names.type_name);
  g_free ((char *) method->names.method_name);
  if (method->names.name != NULL)
    g_ref_string_release ((char *) method->names.name);
  g_free (method);
}

static void
free_body (gpointer data)
{
  DhCodeBody *body = data;

  g_clear_pointer (&body->il_map, g_array_unref);
  g_free (body);
}

DhCodeProcess *
dh_code_process_get (DhCodeMap *map, guint32 pid)
{
  DhCodeProcess *self = g_hash_table_lookup (map->processes, GUINT_TO_POINTER (pid));

  if (self == NULL)
    {
      self = g_new0 (DhCodeProcess, 1);
      self->pid = pid;
      self->number = ++map->last_number;
      self->all_modules = g_ptr_array_new_with_free_func (g_free);
      self->all_methods = g_ptr_array_new_with_free_func (free_method);
      self->all_bodies = g_ptr_array_new_with_free_func (free_body);
      self->modules = g_hash_table_new (g_int64_hash, g_int64_equal);
      self->methods = g_hash_table_new (g_int64_hash, g_int64_equal);
      self->pages = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_ptr_array_unref);
      self->entries = g_tree_new_full (compare_entries, NULL, g_free, NULL);
      self->images = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
      g_hash_table_insert (map->processes, GUINT_TO_POINTER (pid), self);
    }

  return self;
}

void
dh_code_process_free (DhCodeProcess *self)
{
  g_hash_table_unref (self->modules);
  g_hash_table_unref (self->methods);
  g_hash_table_unref (self->pages);
  g_tree_unref (self->entries);
  g_hash_table_unref (self->images);
  g_ptr_array_unref (self->all_modules);
  g_ptr_array_unref (self->all_methods);
  g_ptr_array_unref (self->all_bodies);
  g_free (self);
}

DhCodeModule *
dh_code_process_new_module (DhCodeProcess *self, guint64 id)
{
  DhCodeModule *module = g_new0 (DhCodeModule, 1);

  module->id = id;
  g_ptr_array_add (self->all_modules, module);
  g_hash_table_add (self->modules, module);
  return module;
}

static gboolean
raises_events (const char *type_name)
{
  static const char *const prefixes[] = {
    "System.Runtime.EH",           "System.Diagnostics.Tracing.",
    "System.Diagnostics.Activity", "System.Diagnostics.Diagnostic",
    "System.Diagnostics.Dses",     "System.Diagnostics.SynchronizedList",
  };

  for (guint i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (type_name, prefixes[i]))
      return TRUE;

  return g_str_has_prefix (type_name, "System.") && g_str_has_suffix (type_name, "EventSource");
}

static void
set_names (DhCodeMethod *method, const char *type_name, const char *method_name)
{
  method->names.type_name = g_strdup (type_name);
  method->names.method_name = g_strdup (method_name);
  method->polls =
      g_str_equal (type_name, "System.Threading.Thread") && strstr (method_name, "PollGC") != NULL;
  method->raises_events = raises_events (type_name);
}

static DhCodeMethod *
new_method (DhCodeProcess *self, guint64 id)
{
  DhCodeMethod *method = g_new0 (DhCodeMethod, 1);

  method->id = id;
  g_ptr_array_add (self->all_methods, method);
  return method;
}

DhCodeMethod *
dh_code_process_method (DhCodeProcess *self, guint64 id, const char *type_name, const char *method_name)
{
  DhCodeMethod *method = g_hash_table_lookup (self->methods, &id);
  gboolean is_other = method != NULL && type_name != NULL && method->names.type_name != NULL &&
                      (!g_str_equal (method->names.method_name, method_name) ||
                       !g_str_equal (method->names.type_name, type_name));

  if (method == NULL || is_other)
    {
      GArray *early_il_map = is_other ? g_steal_pointer (&method->early_il_map) : NULL;

      method = new_method (self, id);
      method->early_il_map = early_il_map;
      g_hash_table_add (self->methods, method);
    }

  if (method->names.type_name == NULL && type_name != NULL)
    set_names (method, type_name, method_name);
  return method;
}

static GPtrArray *
get_page (DhCodeProcess *self, guint64 address)
{
  return g_hash_table_lookup (self->pages, GSIZE_TO_POINTER (address >> PAGE_SHIFT));
}

static guint
count_loaded_by (GPtrArray *page, gint64 time_ns)
{
  guint low = 0, high = page->len;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (((DhCodeBody *) page->pdata[middle])->loaded_ns <= time_ns)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

static gboolean
covers (const DhCodeBody *body, guint64 address)
{
  return address - body->start < body->size;
}

/* The body that was loaded last by @time_ns. Among those whose loading we missed, it is the first to go. */
static DhCodeBody *
find_in_page (GPtrArray *page, guint64 address, gint64 time_ns)
{
  guint n_loaded = count_loaded_by (page, time_ns);
  DhCodeBody *best = NULL, *gone = NULL;

  for (guint i = n_loaded; i-- > 0;)
    {
      DhCodeBody *body = page->pdata[i];

      if (!covers (body, address))
        continue;
      if (body->loaded_ns != DH_ALWAYS)
        return body;
      if (body->unloaded_ns <= time_ns)
        gone = body;
      else if (best == NULL || body->unloaded_ns < best->unloaded_ns)
        best = body;
    }

  /* A runtime announces some code only after it has begun to run it. */
  for (guint i = n_loaded; best == NULL && i < page->len; i++)
    if (covers (page->pdata[i], address))
      best = page->pdata[i];

  return best != NULL ? best : gone;
}

static void
mark_gone (DhCodeProcess *self, DhCodeBody *body, gint64 time_ns)
{
  self->n_gone += body->gone_ns == DH_NEVER;
  body->gone_ns = MIN (body->gone_ns, time_ns);
}

void
dh_code_process_unload_body (DhCodeProcess *self, DhCodeBody *body, gint64 time_ns)
{
  body->unloaded_ns = MIN (body->unloaded_ns, time_ns);
  mark_gone (self, body, time_ns);
}

/* Bodies further back were marked when the ones after them came. */
static void
mark_overlaps (DhCodeProcess *self, GPtrArray *page, guint position, DhCodeBody *body, gint64 *reused_ns)
{
  for (guint i = page->len; i-- > 0;)
    {
      DhCodeBody *other = page->pdata[i];
      gboolean was_contested = other->is_contested;

      if (!covers (other, body->start) && !covers (body, other->start))
        continue;

      body->is_contested = other->is_contested = TRUE;
      if (other->loaded_ns < body->loaded_ns)
        mark_gone (self, other, body->loaded_ns);
      *reused_ns = MAX (body->loaded_ns, other->loaded_ns);
      if (*reused_ns == DH_ALWAYS)
        *reused_ns = MIN (body->unloaded_ns, other->unloaded_ns);
      if (was_contested && i < position)
        break;
    }
}

static void
add_to_pages (DhCodeMap *map, DhCodeProcess *self, DhCodeBody *body)
{
  gint64 reused_ns = DH_NEVER;

  for (guint64 number = body->start >> PAGE_SHIFT; number <= (body->start + body->size - 1) >> PAGE_SHIFT;
       number++)
    {
      GPtrArray *page = get_page (self, number << PAGE_SHIFT);
      guint position;

      if (page == NULL)
        {
          page = g_ptr_array_sized_new (2);
          g_hash_table_insert (self->pages, GSIZE_TO_POINTER (number), page);
        }

      position = count_loaded_by (page, body->loaded_ns);
      mark_overlaps (self, page, position, body, &reused_ns);
      g_ptr_array_insert (page, position, body);
    }

  if (body->is_contested)
    dh_code_map_note_reuse (map, reused_ns);
}

DhCodeBody *
dh_code_process_add_body (DhCodeMap *map, DhCodeProcess *self, const DhCodeBody *body, gint64 time_ns)
{
  GPtrArray *page = get_page (self, body->start);
  DhCodeBody *found = page != NULL ? find_in_page (page, body->start, time_ns) : NULL;

  /* Precompiled code may be known from its file first, and then from an event. */
  if (found != NULL && found->start == body->start &&
      (found->method == body->method || (found->is_precompiled && body->is_precompiled)) &&
      (found->unloaded_ns >= time_ns || body->loaded_ns == DH_ALWAYS))
    return found;

  found = g_memdup2 (body, sizeof *body);
  found->gone_ns = DH_NEVER;
  found->number = ++map->last_number;
  found->older = g_steal_pointer (&body->method->newest_body);
  body->method->newest_body = found;
  g_ptr_array_add (self->all_bodies, found);
  add_to_pages (map, self, found);
  return found;
}

void
dh_code_process_add_entry (DhCodeProcess *self, guint64 address, DhCodeMethod *method)
{
  DhCodeEntry *entry = g_memdup2 (&(DhCodeEntry){ address, method }, sizeof *entry);

  method->has_entry = TRUE;
  g_tree_replace (self->entries, entry, entry);
}

static DhCodeAssembly *
get_image (DhCodeMap *map, DhCodeProcess *self, const char *path)
{
  gpointer image;

  if (!g_hash_table_lookup_extended (self->images, path, NULL, &image))
    {
      image = dh_code_assembly_get_mapped (map, self->pid, path);
      g_hash_table_insert (self->images, g_strdup (path), image);
    }

  return image;
}

static DhCodeMethod *
name_from_file (DhCodeProcess *self, DhAssembly *file, guint32 token)
{
  g_autofree char *type_name = dh_assembly_dup_type_name (file, dh_assembly_get_declaring_type (file, token));
  DhCodeMethod *method = type_name != NULL ? new_method (self, 0) : NULL;

  if (method != NULL)
    set_names (method, type_name, dh_assembly_get_member_name (file, token));
  return method;
}

static DhCodeBody *
find_in_image (DhCodeMap *map, DhCodeProcess *self, DhCodeAssembly *image, guint64 address, guint64 offset)
{
  DhCodeBody body = {
    .loaded_ns = DH_ALWAYS, .unloaded_ns = DH_NEVER, .image = image, .is_precompiled = TRUE
  };
  DhPrecompiledMethod code;
  DhCodeEntry *entry;
  guint32 rva;

  if (!dh_pe_offset_to_rva (dh_assembly_get_pe (image->file), offset, &rva) ||
      !dh_ready_to_run_find (image->precompiled, rva, &code) || code.size > DH_MAX_BODY_SIZE)
    return NULL;

  body.start = address - (rva - code.rva);
  body.size = code.size;
  body.rva = code.rva;

  /* The file names its own methods, but only the runtime names instances of generic ones. */
  entry = g_tree_lookup (self->entries, &(DhCodeEntry){ .address = body.start });
  body.method = entry != NULL ? entry->method : name_from_file (self, image->file, code.token);
  if (body.method == NULL)
    return NULL;

  if (body.method->module == NULL)
    {
      body.method->module = dh_code_process_new_module (self, 0);
      body.method->module->assembly = image;
      body.method->token = code.token;
    }

  return dh_code_process_add_body (map, self, &body, DH_ALWAYS);
}

/* The body covers only this address, so that it never hides a method that is announced later. */
static DhCodeBody *
find_nearest_entry (DhCodeMap *map, DhCodeProcess *self, guint64 address)
{
  GTreeNode *above = g_tree_upper_bound (self->entries, &(DhCodeEntry){ .address = address });
  GTreeNode *below = above != NULL ? g_tree_node_previous (above) : g_tree_node_last (self->entries);
  DhCodeEntry *entry = below != NULL ? g_tree_node_value (below) : NULL;
  DhCodeBody body = { .start = address, .size = 1, .loaded_ns = DH_ALWAYS, .unloaded_ns = DH_NEVER };

  if (entry == NULL || address - entry->address >= MAX_UNBOUNDED_SIZE)
    return NULL;

  body.method = entry->method;
  return dh_code_process_add_body (map, self, &body, DH_ALWAYS);
}

DhCodeBody *
dh_code_process_find_body (DhCodeMap *map, DhCodeProcess *self, guint64 address, gint64 time_ns)
{
  GPtrArray *page = get_page (self, address);
  DhCodeBody *body = page != NULL ? find_in_page (page, address, time_ns) : NULL;
  DhCodeAssembly *image;
  const char *path;
  guint64 offset;

  if (body != NULL)
    return body;
  if (map->live.find_file == NULL)
    return find_nearest_entry (map, self, address);

  path = map->live.find_file (map->live.user_data, self->pid, address, time_ns, &offset);
  if (path == NULL)
    return NULL;

  image = get_image (map, self, path);
  return image != NULL && dh_code_assembly_get_precompiled (image) != NULL
             ? find_in_image (map, self, image, address, offset)
             : find_nearest_entry (map, self, address);
}

/* Returns whether the page is empty now. */
static gboolean
prune_page (gpointer number, gpointer value, gpointer time_ns)
{
  GPtrArray *page = value;
  guint n_kept = 0;

  for (guint i = 0; i < page->len; i++)
    if (((DhCodeBody *) page->pdata[i])->gone_ns >= *(gint64 *) time_ns)
      page->pdata[n_kept++] = page->pdata[i];
  g_ptr_array_set_size (page, n_kept);
  return n_kept == 0;
}

/* Returns whether that took the method's last body. */
static gboolean
prune_method (DhCodeMethod *method, gint64 time_ns)
{
  gboolean had_body = method->newest_body != NULL;

  for (DhCodeBody **link = &method->newest_body; *link != NULL;)
    if ((*link)->gone_ns < time_ns)
      *link = (*link)->older;
    else
      link = &(*link)->older;
  return had_body && method->newest_body == NULL;
}

void
dh_code_process_forget_before (DhCodeProcess *self, gint64 time_ns)
{
  g_hash_table_foreach_remove (self->pages, prune_page, &time_ns);
  for (guint i = self->all_methods->len; i-- > 0;)
    {
      DhCodeMethod *method = self->all_methods->pdata[i];

      if (!prune_method (method, time_ns) || method->has_entry)
        continue;
      if (g_hash_table_lookup (self->methods, method) == method)
        g_hash_table_remove (self->methods, method);
      g_ptr_array_remove_index_fast (self->all_methods, i);
    }
  for (guint i = self->all_bodies->len; i-- > 0;)
    if (((DhCodeBody *) self->all_bodies->pdata[i])->gone_ns < time_ns)
      {
        g_ptr_array_remove_index_fast (self->all_bodies, i);
        self->n_gone--;
      }
}
