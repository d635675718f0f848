/* The stacks of one process that runs the agent. It unwinds the agent's stack copies, and writes the rule of
 * each return address into the region, so that the agent need not copy that part of a stack again. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/agent/dh-agent-link.h"
#include "symbols/dh-address-space.h"

typedef struct _DhAgentStacks DhAgentStacks;

/* `serial` is unique among the recording's links. */
DhAgentStacks *dh_agent_stacks_new (DhRecording *recording, DhAgentLink *link, guint serial);
void dh_agent_stacks_free (DhAgentStacks *self);

void dh_agent_stacks_define (DhAgentStacks *self, const DhAgentStackEvent *event, gint64 time_ns);

/* The builder's stack for an event's key. */
guint32 dh_agent_stacks_take (DhAgentStacks *self, guint64 key);

/* What is mapped at an address that the process had used by time_ns, or NULL. */
const DhMapping *dh_agent_stacks_find_mapping (DhAgentStacks *self, guint64 address, gint64 time_ns);

/* Corrects the rules of generated code by what has been learnt of it since. Call it now and then. */
void dh_agent_stacks_check_guesses (DhAgentStacks *self);

/* Learns of the libraries that are loaded now. */
void dh_agent_stacks_read_maps (DhAgentStacks *self);

/* Whether code has gone since the maps were last read. Its rules and keys are then withdrawn. */
gboolean dh_agent_stacks_drop_unloaded (DhAgentStacks *self);
