/* The lines that `perf script` prints. Which fields they have depends on its version and options, so each is
 * known by its shape:
 *
 *   make  4021/4022 [003] 8231.441207:     250000 cpu-clock:u:
 *             55d0c1f2 parse_line+0x42 (/usr/bin/make)
 *     read.c:618
 *
 * The parsers cut the line in place, and the strings point into it. */
#pragma once

#include <glib.h>

typedef struct
{
  const char *command;
  guint32 pid, tid;
  gint64 time_ns;
  guint64 period;    /* 0 if not printed */
  const char *event; /* NULL if not printed */
  char *rest;        /* without call chains, the one frame */
} DhPerfTextSample;

typedef struct
{
  guint64 address;
  const char *symbol; /* NULL if unknown */
  const char *module; /* NULL if unknown or inlined */
} DhPerfTextFrame;

gboolean dh_perf_text_parse_sample (char *line, DhPerfTextSample *out_sample);
gboolean dh_perf_text_parse_frame (char *line, DhPerfTextFrame *out_frame);
gboolean dh_perf_text_parse_source_line (char *line, const char **out_file, guint *out_line);
