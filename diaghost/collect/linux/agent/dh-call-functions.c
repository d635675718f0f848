#include "diaghost/collect/linux/agent/dh-call-functions.h"

#include "diaghost/import/dh-frame-namer.h"
#include "symbols/windows/dh-windows-pdb.h"

#include <string.h>

#define NO_TYPE "(global)"

typedef struct
{
  const char *name, *type, *module_path, *file;
  guint line;
  gboolean is_users;
} Description;

struct _DhCallFunctions
{
  DhBuilder *builder;
  DhCallTotals *totals;
  GPtrArray *include, *exclude; /* GPatternSpec */
  GHashTable *by_frame;         /* DhCallFunction */
  GArray *places;
};

static GPtrArray *
read_patterns (DhRecording *recording, const char *option)
{
  g_auto (GStrv) globs = dh_recording_dup_option_list (recording, option);
  GPtrArray *patterns = g_ptr_array_new_with_free_func ((GDestroyNotify) g_pattern_spec_free);

  for (guint i = 0; globs != NULL && globs[i] != NULL; i++)
    if (g_strstrip (globs[i])[0] != '\0')
      g_ptr_array_add (patterns, g_pattern_spec_new (globs[i]));
  return patterns;
}

DhCallFunctions *
dh_call_functions_new (DhRecording *recording)
{
  DhCallFunctions *self = g_new0 (DhCallFunctions, 1);

  self->builder = dh_recording_get_builder (recording);
  self->totals = dh_call_totals_new (self->builder);
  self->include = read_patterns (recording, "callsInclude");
  self->exclude = read_patterns (recording, "callsExclude");
  self->by_frame = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  return self;
}

void
dh_call_functions_free (DhCallFunctions *self)
{
  dh_call_totals_free (self->totals);
  g_ptr_array_unref (self->include);
  g_ptr_array_unref (self->exclude);
  g_hash_table_unref (self->by_frame);
  g_array_unref (self->places);
  g_free (self);
}

DhCallTotals *
dh_call_functions_get_totals (DhCallFunctions *self)
{
  return self->totals;
}

gboolean
dh_call_functions_is_empty (DhCallFunctions *self)
{
  return g_hash_table_size (self->by_frame) == 0;
}

/* Filters */

/* Where the last `separator` outside brackets is, or NULL. It stops at a C++ function's parameters, and at an
 * operator, whose name has brackets of its own. */
static const char *
find_last_at_top (const char *name, const char *separator, const char **out_end)
{
  const char *found = NULL, *at = name;

  for (int depth = 0; *at != '\0'; at++)
    {
      gboolean begins_part = at == name || (found != NULL && at == found + strlen (separator));

      if (depth == 0 && ((*at == '(' && !begins_part) || (begins_part && g_str_has_prefix (at, "operator"))))
        break;
      if (depth == 0 && g_str_has_prefix (at, separator))
        found = at;
      depth += (strchr ("<({[", *at) != NULL) - (strchr (">)}]", *at) != NULL);
    }
  *out_end = at;
  return found;
}

static const char *
get_module_name (const Description *function)
{
  const char *slash = strrchr (function->module_path, '/');

  return slash != NULL ? slash + 1 : function->module_path;
}

static gboolean
matches_any (GPtrArray *patterns, const Description *function)
{
  const char *end;
  g_autofree char *bare_name = NULL;

  if (patterns->len == 0)
    return FALSE;

  find_last_at_top (function->name, "::", &end);
  bare_name = g_strndup (function->name, end - function->name);
  for (guint i = 0; i < patterns->len; i++)
    if (g_pattern_spec_match_string (patterns->pdata[i], function->name) ||
        g_pattern_spec_match_string (patterns->pdata[i], bare_name) ||
        g_pattern_spec_match_string (patterns->pdata[i], get_module_name (function)) ||
        (function->file != NULL && g_pattern_spec_match_string (patterns->pdata[i], function->file)))
      return TRUE;
  return FALSE;
}

static gboolean
passes_filters (DhCallFunctions *self, const Description *function)
{
  gboolean is_included = self->include->len > 0 ? matches_any (self->include, function) : function->is_users;

  return is_included && !matches_any (self->exclude, function);
}

/* `id` is as the samplers give it, so that a function is the same one in every view. */
static const DhCallFunction *
add_function (DhCallFunctions *self, const Description *description, guint32 id)
{
  const char *names[DH_N_CALL_LEVELS] = { description->name, description->type,
                                          get_module_name (description) };
  guint32 file = description->file != NULL ? dh_builder_file (self->builder, description->file) : 0;
  guint32 frame = dh_builder_source_frame (self->builder, id, file, description->line);
  DhCallFunction *function = g_hash_table_lookup (self->by_frame, GUINT_TO_POINTER (frame));

  if (function == NULL)
    {
      function = g_new (DhCallFunction, 1);
      function->frame = frame;
      dh_call_totals_get (self->totals, id, frame, names, function->totals);
      g_hash_table_insert (self->by_frame, GUINT_TO_POINTER (frame), function);
    }
  return function;
}

/* Native code */

/* Templates and inline functions of the system's libraries are compiled, and instrumented, with the user's.
 */
static gboolean
is_from_system (const char *name, const char *file)
{
  g_autofree char *path = file != NULL && file[0] == '/' ? g_canonicalize_filename (file, NULL) : NULL;

  if (path == NULL)
    return g_str_has_prefix (name, "std::") || g_str_has_prefix (name, "__gnu_cxx::");
  return g_str_has_prefix (path, "/usr/include/") || g_str_has_prefix (path, "/usr/local/include/") ||
         g_str_has_prefix (path, "/usr/lib/") || strstr (path, "/include/c++/") != NULL;
}

static const DhCallFunction *
find_native (DhCallFunctions *self, DhAgentPeer *peer, guint64 address)
{
  gint64 now_ns = dh_recording_get_elapsed_ns (peer->shared->recording);
  const DhMapping *mapping = dh_agent_stacks_find_mapping (peer->stacks, address, now_ns);
  DhImage *image = mapping != NULL ? mapping->image : NULL;
  Description function = { .module_path = image != NULL ? dh_image_get_path (image) : "[unknown]" };
  g_autofree char *made_name = NULL;
  g_autofree char *type = NULL;
  DhSourcePlace place = { 0 };
  guint32 module = 0;
  const char *separator, *end;

  /* The function itself is the outermost place, if it begins with inlined code. */
  g_array_set_size (self->places, 0);
  if (image != NULL &&
      dh_image_offset_to_address (image, address - mapping->start + mapping->offset, &address) &&
      dh_image_lookup (image, address, self->places) > 0)
    place = g_array_index (self->places, DhSourcePlace, self->places->len - 1);
  if (place.name == NULL)
    place.name = made_name =
        g_strdup_printf ("%s+0x%" G_GINT64_MODIFIER "x", get_module_name (&function), address);

  separator = find_last_at_top (place.name, "::", &end);
  function.type = type =
      separator != NULL ? g_strndup (place.name, separator - place.name) : g_strdup (NO_TYPE);
  function.name = place.name;
  function.file = place.file;
  function.line = place.line;
  function.is_users = !is_from_system (place.name, place.file);
  if (!passes_filters (self, &function))
    return NULL;

  if (image != NULL)
    module = dh_builder_module (self->builder, function.module_path, dh_image_get_build_id (image));
  return add_function (self, &function,
                       dh_function_for_place (self->builder, module, DH_CODE_NATIVE, &place));
}

/* .NET */

/* Packages and the framework come without their PDBs. */
static gboolean
is_users_assembly (const char *path, DhAssembly *assembly)
{
  const char *dot = strrchr (path, '.');
  g_autofree char *settings =
      g_strdup_printf ("%.*s.runtimeconfig.json", dot != NULL ? (int) (dot - path) : 0, path);
  g_autofree char *name = g_path_get_basename (path);

  if (g_str_has_prefix (name, "System.") || g_str_has_prefix (name, "Microsoft."))
    return FALSE;
  return dh_assembly_get_pdb (assembly) != NULL || g_file_test (settings, G_FILE_TEST_EXISTS);
}

/* The type as in the source: a state machine or a closure belongs to the type around it. */
static char *
dup_source_type (DhAssembly *assembly, guint32 token)
{
  char *type = dh_assembly_dup_type_name (assembly, dh_assembly_get_declaring_type (assembly, token));
  char *made_up = type != NULL ? strstr (type, "+<") : NULL;

  if (made_up != NULL)
    *made_up = '\0';
  return type != NULL ? g_strdelimit (type, "+", '.') : g_strdup (NO_TYPE);
}

static guint32
identify_method (DhCallFunctions *self, const Description *method, DhAssembly *assembly)
{
  DhFunctionInfo identity = { .name = method->name, .line = method->line, .kind = DH_CODE_MANAGED };
  g_autofree char *key = NULL;
  DhPdbReference pdb;

  if (dh_pe_get_pdb_reference (dh_assembly_get_pe (assembly), &pdb))
    key = dh_pdb_key_new (pdb.path, pdb.guid, DH_PORTABLE_PDB_AGE);
  identity.module = dh_builder_module (self->builder, method->module_path, key);
  identity.file = method->file != NULL ? dh_builder_file (self->builder, method->file) : 0;
  return dh_builder_function (self->builder, &identity);
}

/* With out_function, it also makes the function if that passes. */
static DhAgentVerdict
judge_method (DhCallFunctions *self, DhAgentPeer *peer, guint64 method, const DhCallFunction **out_function)
{
  guint32 module = (method & ~DH_AGENT_TAG_MASK) >> 32, token = (guint32) method;
  const char *path = dh_agent_peer_get_module_path (peer, module);
  DhAssembly *assembly = dh_agent_peer_get_assembly (peer, module);
  gboolean is_users = assembly != NULL && is_users_assembly (path, assembly);
  g_autofree char *name = NULL;
  g_autofree char *type = NULL;
  DhSourcePlace start = { 0 };
  Description function;

  if (assembly == NULL || (!is_users && self->include->len == 0))
    return DH_VERDICT_SKIP_MODULE;
  if ((name = dh_assembly_dup_method_name (assembly, token)) == NULL)
    return DH_VERDICT_SKIP;

  if (dh_assembly_get_pdb (assembly) != NULL)
    dh_portable_pdb_find_start (dh_assembly_get_pdb (assembly), token, &start);
  type = dup_source_type (assembly, token);
  function =
      (Description){ name,       type,
                     path,       start.file,
                     start.line, .is_users = is_users && !g_str_has_prefix (type, "Diaghost.Recording") };
  if (!passes_filters (self, &function))
    return DH_VERDICT_SKIP;

  if (out_function != NULL)
    *out_function = add_function (self, &function, identify_method (self, &function, assembly));
  return self->include->len == 0 && self->exclude->len == 0 ? DH_VERDICT_TRACE_MODULE : DH_VERDICT_TRACE;
}

DhAgentVerdict
dh_call_functions_judge_method (DhCallFunctions *self, DhAgentPeer *peer, guint64 function)
{
  return judge_method (self, peer, function, NULL);
}

const DhCallFunction *
dh_call_functions_find (DhCallFunctions *self, DhAgentPeer *peer, guint64 function)
{
  const DhCallFunction *method = NULL;

  if ((function & DH_AGENT_TAG_MASK) != DH_AGENT_TAG_METHOD)
    return find_native (self, peer, function);

  judge_method (self, peer, function, &method);
  return method;
}
