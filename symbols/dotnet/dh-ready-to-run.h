/* The precompiled (ReadyToRun) code in an assembly. The runtime's events tell only where such a method
 * starts; its end and its IL map are in the file. */
#pragma once

#include "symbols/dotnet/dh-il-map.h"
#include "symbols/dotnet/dh-pe.h"

typedef struct _DhReadyToRun DhReadyToRun;

typedef struct
{
  guint32 rva, size; /* with its exception handlers */
  guint32 token;     /* 0 for an instance of a generic method or type */
  guint32 index;
} DhPrecompiledMethod;

/* NULL if @pe, which must outlive the result, has no such code. */
DhReadyToRun *dh_ready_to_run_new (DhPe *pe);
void dh_ready_to_run_free (DhReadyToRun *self);

/* FALSE between methods, where the stubs are. */
gboolean dh_ready_to_run_find (DhReadyToRun *self, guint32 rva, DhPrecompiledMethod *out_method);
gboolean dh_ready_to_run_find_token (DhReadyToRun *self, guint32 token, DhPrecompiledMethod *out_method);

/* NULL if the method has none, or the file's format is newer than we know. */
GArray *dh_ready_to_run_dup_il_map (DhReadyToRun *self, const DhPrecompiledMethod *method);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhReadyToRun, dh_ready_to_run_free)
