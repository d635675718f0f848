#include "diaghost/import/dotnet/dh-code-private.h"
#include "symbols/dotnet/dh-managed-name.h"

#define STUB_NAME "[runtime stub]"

const DhManagedMethod *
dh_code_method_get_names (DhCodeMethod *method)
{
  if (method == NULL || method->names.type_name == NULL)
    return NULL;

  if (method->names.name == NULL)
    {
      g_autofree char *name = dh_managed_name_for_method (method->names.type_name, method->names.method_name);

      method->names.name = g_ref_string_new (name);
    }

  return &method->names;
}

static DhCodeAssembly *
get_assembly (const DhCodeMethod *method)
{
  return method->module != NULL ? method->module->assembly : NULL;
}

/* Events carry no map for precompiled code, but its file does. */
static GArray *
read_precompiled_il_map (const DhCodeBody *body)
{
  DhReadyToRun *code =
      dh_code_assembly_get_precompiled (body->image != NULL ? body->image : get_assembly (body->method));
  DhPrecompiledMethod method;

  if (code == NULL)
    return NULL;

  /* The size guards against another precompilation of the same assembly. */
  if (body->image != NULL
          ? dh_ready_to_run_find (code, body->rva, &method)
          : dh_ready_to_run_find_token (code, body->method->token, &method) && method.size == body->size)
    return dh_ready_to_run_dup_il_map (code, &method);

  return NULL;
}

static gboolean
find_il_offset (const DhCodeSite *site, guint32 *out_il_offset)
{
  DhCodeBody *body = site->body;

  if (body->il_map == NULL && body->is_precompiled)
    body->il_map = read_precompiled_il_map (body);

  return body->il_map != NULL && dh_il_map_lookup (body->il_map, site->address - body->start, out_il_offset);
}

static void
name_site (DhCodeMap *self, const DhCodeSite *site)
{
  DhCodeAssembly *assembly = get_assembly (site->body->method);
  DhFunctionInfo function = { .name = dh_code_method_get_names (site->body->method)->name,
                              .kind = DH_CODE_MANAGED };
  DhPlace start = { 0 }, place = { 0 };
  guint32 il_offset;

  if (assembly != NULL && dh_code_assembly_has_lines (self, assembly))
    {
      dh_code_assembly_find_line (self, assembly, site->body->method->token, NULL, &start);
      if (find_il_offset (site, &il_offset))
        dh_code_assembly_find_line (self, assembly, site->body->method->token, &il_offset, &place);
    }

  /* The first line keeps overloads apart, and the tiers of one method together. */
  function.module = assembly != NULL ? dh_code_assembly_get_module (self, assembly) : 0;
  function.file = start.file;
  function.line = start.line;
  place.function = dh_builder_function (self->builder, &function);
  dh_builder_name_frame (self->builder, site->frame, &place, 1,
                         site->body->is_osr && !site->from_runtime ? DH_NAMING_REPLACES_CALLER
                                                                   : DH_NAMING_PLAIN);
}

static DhCodeKnowledge
assess (DhCodeMap *self, const DhCodeSite *site)
{
  DhCodeAssembly *assembly;

  if (site->body == NULL || dh_code_method_get_names (site->body->method) == NULL)
    return DH_KNOWS_NOTHING;

  assembly = get_assembly (site->body->method);
  if (assembly == NULL)
    return DH_KNOWS_NAME;
  if (!dh_code_assembly_has_lines (self, assembly))
    return DH_KNOWS_ALL;
  if (site->body->method->token == 0)
    return DH_KNOWS_ASSEMBLY;

  return site->body->is_precompiled || site->body->il_map != NULL ? DH_KNOWS_ALL : DH_KNOWS_TOKEN;
}

/* Names the site as well as can be, and says whether that is final. */
static gboolean
try_site (DhCodeMap *self, DhCodeSite *site)
{
  DhCodeKnowledge knowledge;

  if (site->body == NULL)
    site->body = dh_code_process_find_body (self, site->process, site->address, site->time_ns);

  knowledge = assess (self, site);
  if (knowledge > site->named_from)
    {
      name_site (self, site);
      site->named_from = knowledge;
    }

  return knowledge == DH_KNOWS_ALL;
}

guint32
dh_code_map_get_frame (DhCodeMap *self, guint32 number, guint64 offset, DhCodeSite site)
{
  gboolean is_new;

  if (self->frame_module == 0)
    self->frame_module = dh_builder_module (self->builder, "[.NET]", NULL);

  site.frame = dh_builder_frame (self->builder, self->frame_module, number, offset, &is_new);
  if (is_new && !try_site (self, &site))
    g_array_append_val (self->unsettled, site);
  return site.frame;
}

void
dh_code_map_flush (DhCodeMap *self)
{
  for (guint i = self->has_news ? self->unsettled->len : 0; i-- > 0;)
    if (try_site (self, &g_array_index (self->unsettled, DhCodeSite, i)))
      g_array_remove_index_fast (self->unsettled, i);

  self->has_news = FALSE;
}

/* Once every method has been announced, the rest are stubs. A file may lack methods that were unloaded. */
static gboolean
is_stub (DhCodeMap *self, const DhCodeSite *site)
{
  return self->live.find_file != NULL && site->time_ns < site->process->complete_ns;
}

/* No event will tell more about it. */
static void
give_up (DhCodeMap *self, const DhCodeSite *site)
{
  DhFunctionInfo stub = { .name = STUB_NAME, .kind = DH_CODE_MANAGED };

  if (site->named_from == DH_KNOWS_NOTHING && is_stub (self, site))
    dh_builder_name_frame (self->builder, site->frame,
                           &(DhPlace){ dh_builder_function (self->builder, &stub) }, 1, DH_NAMING_PLAIN);
  else if (site->named_from == DH_KNOWS_NOTHING)
    self->n_unnamed++;
}

void
dh_code_map_release_sites (DhCodeMap *self, const DhCodeProcess *process, gint64 time_ns)
{
  dh_code_map_flush (self);
  for (guint i = self->unsettled->len; i-- > 0;)
    {
      const DhCodeSite *site = &g_array_index (self->unsettled, DhCodeSite, i);

      if (site->process == process &&
          (time_ns == DH_NEVER || (site->body != NULL && site->body->gone_ns < time_ns)))
        {
          give_up (self, site);
          g_array_remove_index_fast (self->unsettled, i);
        }
    }
}

void
dh_code_map_finish (DhCodeMap *self)
{
  self->has_news = TRUE;
  dh_code_map_flush (self);
  for (guint i = 0; i < self->unsettled->len; i++)
    give_up (self, &g_array_index (self->unsettled, DhCodeSite, i));
  g_array_set_size (self->unsettled, 0);

  dh_builder_count_loss (self->builder, "unnamedCode", self->n_unnamed,
                         "code addresses lie in no method that the runtime named: it leaves out stubs, and "
                         "sends its last names only if the session ends before the program is killed");
  dh_builder_count_loss (self->builder, "damagedCodeEvents", self->n_damaged,
                         "events about loaded code are damaged, so some frames may lack names; record again");
  self->n_damaged = self->n_unnamed = 0;
}
