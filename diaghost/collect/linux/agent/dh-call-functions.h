/* Names the functions that the agent traces, and decides which of them the filters leave in.
 *
 * With no callsInclude, the user's code is in: native functions that are not from the system's headers, and
 * the .NET assemblies that have a PDB or are a program. A pattern is a glob, for a function's name, its
 * module's name or its source file's path. */
#pragma once

#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/collect/linux/agent/dh-call-totals.h"

typedef struct
{
  guint32 frame;
  DhCallTotal *totals[DH_N_CALL_LEVELS];
} DhCallFunction;

DhCallFunctions *dh_call_functions_new (DhRecording *recording);
void dh_call_functions_free (DhCallFunctions *self);

DhCallTotals *dh_call_functions_get_totals (DhCallFunctions *self);

/* For a node's function. NULL if it is filtered out; the result lives as long as self. */
const DhCallFunction *dh_call_functions_find (DhCallFunctions *self, DhAgentPeer *peer, guint64 function);

DhAgentVerdict dh_call_functions_judge_method (DhCallFunctions *self, DhAgentPeer *peer, guint64 function);

/* Whether no function that passes the filters has been called. */
gboolean dh_call_functions_is_empty (DhCallFunctions *self);
