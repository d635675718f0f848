/* The stacks and label lists that events refer to by id. They last up to the stream's next sequence point. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/import/dotnet/dh-id-map.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

typedef struct
{
  guint8 activity[DH_GUID_SIZE];
  guint8 related_activity[DH_GUID_SIZE];
} DhNettraceLabels;

typedef struct
{
  DhIdMap stacks; /* DhNettraceStack; an empty one is NULL */
  DhIdMap labels; /* DhNettraceLabels */
  GPtrArray *allocations;
} DhNettraceScope;

void dh_nettrace_scope_init (DhNettraceScope *self);
void dh_nettrace_scope_clear (DhNettraceScope *self);
void dh_nettrace_scope_reset (DhNettraceScope *self);

/* Each reads a block, and is FALSE if that is damaged. */
gboolean dh_nettrace_scope_read_stacks (DhNettraceScope *self, DhReader *block, guint pointer_size);
gboolean dh_nettrace_scope_read_labels (DhNettraceScope *self, DhReader *block);

/* A stack without an id, as version 3 has inside each event. */
DhNettraceStack *dh_nettrace_scope_read_stack (DhNettraceScope *self, DhReader *reader, guint pointer_size);
