#include "symbols/dh-demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
#define MAX_SUFFIX_SIZE 128

/* A name can refer back to its own parts, and so double in length with every few bytes. */
#define MAX_DEMANGLED_SIZE 65536
#define MAX_D_REFERENCES 32

typedef struct
{
  GString *text;
  jmp_buf too_long;
} Output;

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

static void
drop_copy_suffix (char *name)
{
  gsize len = strlen (name);

  for (char *dot = strchr (name + len - MIN (len, MAX_SUFFIX_SIZE), '.'); dot != NULL;
       dot = strchr (dot + 1, '.'))
    if (dot > name && is_copy_suffix (dot))
      {
        *dot = '\0';
        return;
      }
}

/* The callback has no way to say stop. These demanglers keep their state on the stack, so a jump does. */
static void
append_piece (const char *piece, size_t len, void *data)
{
  Output *output = data;

  if (g_string_append_len (output->text, piece, len)->len > MAX_DEMANGLED_SIZE)
    longjmp (output->too_long, 1);
}

/* Rust's older names are valid C++ names too, so it comes first. */
static gboolean
demangle_rust_or_cxx (const char *name, GString *text)
{
  Output output = { text };

  if (setjmp (output.too_long) != 0)
    return FALSE;
  if (rust_demangle_callback (name, OPTIONS, append_piece, &output))
    return TRUE;
  g_string_truncate (text, 0);
  return cplus_demangle_v3_callback (name, OPTIONS, append_piece, &output);
}

static gboolean
demangle_d (const char *name, GString *text)
{
  guint n_references = 0;
  char *demangled;

  for (const char *c = name; *c != '\0'; c++)
    n_references += *c == 'Q';
  if (n_references > MAX_D_REFERENCES || strlen (name) > DEMANGLE_RECURSION_LIMIT ||
      (demangled = dlang_demangle (name, OPTIONS)) == NULL)
    return FALSE;
  g_string_append (text, demangled);
  free (demangled);
  return TRUE;
}

char *
dh_demangle (const char *name)
{
  g_autofree char *bare = g_strdup (name);
  g_autoptr (GString) text = g_string_new (NULL);

  drop_copy_suffix (bare);
  if (bare[0] == '_' && (bare[1] == 'D' ? demangle_d : demangle_rust_or_cxx) (bare, text))
    return g_utf8_make_valid (text->str, -1);
  return g_utf8_make_valid (bare, -1);
}
