/* The small, changing facts about a profile: its counts, what is known of the run, and what was lost. */
#pragma once

#include <glib.h>

typedef struct
{
  char *code;
  char *subject;
  char *text;
  guint64 count; /* 0 unless it counts a loss */
} DhDiagnostic;

typedef struct
{
  char *format;
  char *default_metric;
  gint64 duration_ns;
  guint64 sample_count;
  guint64 event_count;
  GTree *info;        /* string to string */
  GTree *diagnostics; /* of DhDiagnostic keys, by code and subject */
} DhOverview;

#define DH_OVERVIEW_TYPE "(ssxtta{ss}a(ssst))"

DhOverview *dh_overview_new (void);
DhOverview *dh_overview_new_for_variant (GVariant *variant);
GVariant *dh_overview_to_variant (const DhOverview *self);
void dh_overview_free (DhOverview *self);

void dh_overview_set_info (DhOverview *self, const char *key, const char *value);

/* Sets the text and adds to the count; a NULL text removes the diagnostic. */
void dh_overview_diagnose (DhOverview *self, const char *code, const char *subject, const char *text,
                           guint64 count);

char *dh_diagnostic_dup_message (const DhDiagnostic *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhOverview, dh_overview_free)
