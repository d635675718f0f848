#include "symbols/dh-demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* TRUE if `text` is nothing but suffixes such as ".isra.0.cold". */
static gboolean
is_copy_suffix (const char *text)
{
  static const char *const kinds[] = { "cold", "part", "isra",       "constprop", "lto_priv",
                                       "llvm", "abi0", "localalias", "__uniq",    NULL };
  g_auto (GStrv) parts = g_strsplit (text + 1, ".", -1);

  for (guint i = 0; parts[i] != NULL; i++)
    if (!g_strv_contains (kinds, parts[i]) && (i == 0 || parts[i][strspn (parts[i], "0123456789")] != '\0'))
      return FALSE;
  /* A Go function may be called "main.part". Copies are numbered, but for these. */
  return parts[0] != NULL && (parts[1] != NULL || g_str_equal (parts[0], "cold") ||
                              g_str_equal (parts[0], "abi0") || g_str_equal (parts[0], "localalias"));
}

char *
dh_demangle (const char *name)
{
  g_autofree char *bare = g_strdup (name);
  char *demangled, *result;

  for (char *dot = strchr (bare, '.'); dot != NULL; dot = strchr (dot + 1, '.'))
    if (dot > bare && is_copy_suffix (dot))
      {
        *dot = '\0';
        break;
      }

  if (bare[0] != '_')
    return g_utf8_make_valid (bare, -1);

  demangled = cplus_demangle (bare, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP |
                                        (bare[1] == 'D' ? DMGL_DLANG : DMGL_AUTO));
  result = g_utf8_make_valid (demangled != NULL ? demangled : bare, -1);
  free (demangled);
  return result;
}
