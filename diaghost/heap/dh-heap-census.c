#include "diaghost/heap/dh-heap-census.h"

/* name, module, runtime id, kind, is a delegate, count, bytes, retained */
#define TYPE "(sstybttt)"
#define CENSUS "(a" TYPE "as)"

DhHeapGraph *
dh_heap_census_new (const DhHeapGraph *graph)
{
  DhHeapGraph *census = dh_heap_graph_new ();

  for (guint32 i = 0; i < graph->types->len; i++)
    {
      DhHeapType type = *dh_heap_graph_type (graph, i);

      type.name = g_strdup (type.name);
      type.module = g_strdup (type.module);
      g_array_append_val (census->types, type);
    }
  for (guint i = 0; i < graph->notes->len; i++)
    g_ptr_array_add (census->notes, g_strdup (graph->notes->pdata[i]));
  return census;
}

GBytes *
dh_heap_census_pack (const DhHeapGraph *census)
{
  g_autoptr (GVariant) packed = NULL;
  GVariantBuilder types;

  g_variant_builder_init (&types, G_VARIANT_TYPE ("a" TYPE));
  for (guint32 i = 0; i < census->types->len; i++)
    {
      const DhHeapType *type = dh_heap_graph_type (census, i);

      g_variant_builder_add (&types, TYPE, type->name, type->module, type->runtime_id, type->kind,
                             type->is_delegate, type->count, type->bytes, type->retained);
    }
  packed = g_variant_ref_sink (
      g_variant_new ("(a" TYPE "@as)", &types,
                     g_variant_new_strv ((const char **) census->notes->pdata, census->notes->len)));
  return g_variant_get_data_as_bytes (packed);
}

DhHeapGraph *
dh_heap_census_unpack (GBytes *bytes)
{
  g_autoptr (GVariant) packed =
      g_variant_ref_sink (g_variant_new_from_bytes (G_VARIANT_TYPE (CENSUS), bytes, FALSE));
  g_autoptr (DhHeapGraph) census = dh_heap_graph_new ();
  g_autoptr (GVariantIter) types = NULL;
  g_autoptr (GVariantIter) notes = NULL;
  DhHeapType type;
  guint8 kind;
  char *note;

  if (!g_variant_is_normal_form (packed))
    return NULL;
  g_variant_get (packed, CENSUS, &types, &notes);
  while (g_variant_iter_next (types, TYPE, &type.name, &type.module, &type.runtime_id, &kind,
                              &type.is_delegate, &type.count, &type.bytes, &type.retained))
    {
      type.kind = MIN (kind, DH_HEAP_UNREACHABLE);
      g_array_append_val (census->types, type);
    }
  while (g_variant_iter_next (notes, "s", &note))
    g_ptr_array_add (census->notes, note);
  return census->types->len > 0 ? g_steal_pointer (&census) : NULL;
}
