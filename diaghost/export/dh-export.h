/* A session's stacks, as a view shows them, in the format of another viewer. A format is one file that
 * defines a DhExportFunc, and one row in dh-methods-export.c. */
#pragma once

#include "diaghost/export/dh-output.h"
#include "diaghost/query/dh-filter.h"

/* What to export. */
typedef struct
{
  DhProfile *profile;
  const DhFilter *filter;
  const char *name;
  const DhProgress *progress;
} DhExport;

typedef gboolean (*DhExportFunc) (const DhExport *job, DhOutput *output, GError **error);

gboolean dh_export_speedscope (const DhExport *job, DhOutput *output, GError **error);
gboolean dh_export_chromium (const DhExport *job, DhOutput *output, GError **error);
gboolean dh_export_pprof (const DhExport *job, DhOutput *output, GError **error);
gboolean dh_export_folded (const DhExport *job, DhOutput *output, GError **error);

/* What tells samples apart; the rest are added up. */
typedef enum
{
  DH_KEEP_LINES = 1 << 0,
  DH_KEEP_THREADS = 1 << 1,
  DH_KEEP_LABELS = 1 << 2,
  DH_KEEP_TIMES = 1 << 3, /* unless there are too many, or weights are negative or live */
} DhKeep;

/* The samples that pass the filter, by thread and time. Each one's `stack` is a path in `tree`. */
typedef struct
{
  DhRecords places; /* DhPlace; without DH_KEEP_LINES only the function is set */
  DhTrie tree;      /* of places */
  DhArray samples;  /* DhSample */
  gboolean has_negative;
} DhExportStacks;

gboolean dh_export_stacks_init (DhExportStacks *self, const DhExport *job, DhKeep keep, GError **error);
void dh_export_stacks_clear (DhExportStacks *self);

/* For formats that draw weights as lengths. */
gboolean dh_export_stacks_require_positive (const DhExportStacks *self, GError **error);

typedef struct
{
  guint32 stack, place;
} DhExportStep;

/* One stack spelled out, the outermost place first. All zeros is the empty one. */
typedef struct
{
  DhExportStep *steps;
  guint len, capacity;
} DhExportPath;

/* Makes it the path of `stack`, and returns how many steps stayed as they were. */
guint dh_export_path_move (DhExportPath *self, const DhExportStacks *stacks, guint32 stack);

static inline void
dh_export_path_clear (DhExportPath *self)
{
  g_free (self->steps);
}

static inline const DhPlace *
dh_export_stacks_get_place (const DhExportStacks *self, guint32 place)
{
  return (const DhPlace *) self->places.items.data + place;
}

/* "worker (1234)" */
char *dh_export_dup_thread_name (const DhProfile *profile, guint32 thread);

/* The shortest text that reads back as `number`; nothing for an unknown one. */
void dh_append_number (GString *text, double number);

/* As valid UTF-8, with a space for each control character. */
void dh_append_printable (GString *text, const char *more);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhExportStacks, dh_export_stacks_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhExportPath, dh_export_path_clear)
