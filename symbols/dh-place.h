/* What every symbol reader answers: the functions and lines that one address stands for.
 * An address in inlined code has several, so readers append to a GArray of DhSourcePlace, the innermost
 * first. */
#pragma once

#include <glib.h>

/* The strings are valid UTF-8 and belong to the reader. */
typedef struct
{
  const char *name; /* demangled; NULL if only the line is known */
  const char *file; /* as the compiler saw it; NULL if unknown */
  guint line;       /* 0 if unknown; in all but the innermost place, the line of the inlined call */

  /* Where the function is defined, if known. That tells static functions of one name apart. */
  const char *function_file;
  guint function_line;
} DhSourcePlace;
