/* What a session says about the run as a whole: the command line, the machine, the commit. */
#pragma once

#include "diaghost/collect/dh-recording.h"

/* envp is the environment that the user gave a launched program, or NULL for an attached one. */
void dh_run_facts_add (DhRecording *recording, char *const *envp);
