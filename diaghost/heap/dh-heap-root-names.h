/* What roots are called, the same in snapshots and in dumps. */
#pragma once

#include <glib.h>

#define DH_HEAP_STRONG_HANDLE "strong handle"
#define DH_HEAP_PINNED_HANDLE "pinned handle"
#define DH_HEAP_FINALIZER_QUEUE "finalizer queue"

/* method may be NULL. */
static inline char *
dh_heap_stack_root_name (const char *method)
{
  return method != NULL ? g_strconcat ("stack of ", method, NULL) : g_strdup ("stack");
}

/* owner may be NULL. */
static inline char *
dh_heap_static_root_name (const char *owner, const char *field, gboolean per_thread)
{
  return g_strdup_printf ("%sstatic %s%s%s", per_thread ? "thread " : "", owner != NULL ? owner : "",
                          owner != NULL ? "." : "", field);
}
