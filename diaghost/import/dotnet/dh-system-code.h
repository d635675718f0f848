/* Machine-wide traces, as from `dotnet-trace collect-linux`, carry their own mappings and symbols for all
 * code, native and managed, in the events of one provider. This turns their stacks into the builder's. */
#pragma once

#include "diaghost/import/dotnet/dh-event-values.h"
#include "diaghost/model/dh-builder.h"

typedef struct _DhSystemCode DhSystemCode;

DhSystemCode *dh_system_code_new (DhBuilder *builder);
void dh_system_code_free (DhSystemCode *self);

/* For events of DH_PROVIDER_SYSTEM. All must come before the first stack is asked for. */
void dh_system_code_add_event (DhSystemCode *self, const DhNettraceEvent *event, const DhEventValues *values);

guint32 dh_system_code_stack (DhSystemCode *self, guint32 pid, const DhNettraceStack *raw);

/* NULL when it is not known. */
const char *dh_system_code_get_process_name (DhSystemCode *self, guint32 pid);
