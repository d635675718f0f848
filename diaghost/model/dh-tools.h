/* The tools that a recording can be asked for, as a set. One name means one thing in every runtime. */
#pragma once

#include <glib.h>

typedef enum
{
  DH_TOOL_CPU = 1 << 0,
  DH_TOOL_WALL = 1 << 1,
  DH_TOOL_COUNTERS = 1 << 2,
  DH_TOOL_ALLOCATIONS = 1 << 3,
  DH_TOOL_MEMORY = 1 << 4,
  DH_TOOL_ASYNC = 1 << 5,
  DH_TOOL_CONTENTION = 1 << 6,
  DH_TOOL_EXCEPTIONS = 1 << 7,
  DH_TOOL_FILE_IO = 1 << 8,
  DH_TOOL_ACTIVITIES = 1 << 9,
  DH_TOOL_GC = 1 << 10,
  DH_TOOL_CALLS = 1 << 11,
} DhTool;

typedef guint DhTools;

#define DH_TOOLS_ALL ((DhTools) (DH_TOOL_CALLS << 1) - 1)

/* 0 for an unknown name. */
DhTools dh_tool_from_name (const char *name);

gboolean dh_tools_parse (const char *const *names, DhTools *out_tools, GError **error);

GStrv dh_tools_to_names (DhTools tools);

/* "cpu, wall" */
char *dh_tools_to_string (DhTools tools);
