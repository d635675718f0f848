/* Why the system refuses a way of sampling, and what would make it agree, in words for the user. */
#pragma once

#include <glib.h>

/* Each takes the errno of a probe of pid (0 for a program that we launch), and gives "CAUSE: REMEDY". */
char *dh_permissions_explain_perf (int pid, int failure);
char *dh_permissions_explain_ptrace (int pid, int failure);

/* One sentence for a program that cannot be sampled at all. An errno is 0 if that way was not tried. */
char *dh_permissions_explain_refusal (int pid, int perf_failure, int ptrace_failure);

/* A number under /proc/sys/kernel, or `fallback` if this kernel has no such setting. */
int dh_permissions_read_setting (const char *name, int fallback);
