#include "symbols/dotnet/dh-il-map.h"

gboolean
dh_il_map_lookup (const GArray *map, guint32 native_offset, guint32 *out_il_offset)
{
  const DhIlMapping *best = NULL;

  /* Runtimes differ in how they order a map. Of entries at one place, the earlier ones made no code. */
  for (guint i = 0; i < map->len; i++)
    {
      const DhIlMapping *entry = &g_array_index (map, DhIlMapping, i);

      if (entry->native_offset <= native_offset &&
          (best == NULL || entry->native_offset > best->native_offset ||
           (entry->native_offset == best->native_offset && entry->il_offset < DH_IL_EPILOGUE)))
        best = entry;
    }

  /* Only a method's own prologue starts it; later ones start its exception handlers. */
  if (best != NULL && best->il_offset == DH_IL_PROLOGUE && best->native_offset == 0)
    *out_il_offset = 0;
  else
    *out_il_offset = best != NULL ? best->il_offset : DH_IL_NO_MAPPING;

  return *out_il_offset < DH_IL_EPILOGUE;
}
