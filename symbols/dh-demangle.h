/* Linker names as their authors wrote them. */
#pragma once

#include <glib.h>

/* Demangles C++, Rust and D, and drops the suffixes of a compiler's copies (".cold", ".isra.0"), so that
 * they count as one function. Other names come back as they are. The result is valid UTF-8. */
char *dh_demangle (const char *name);
