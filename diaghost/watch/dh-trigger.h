/* A limit on a watched process, and what to keep when it is passed:
 *
 *   cpu>150          percent of one processor      exceptions>20   a second
 *   memory>2GB       resident                      span>500ms      the longest request or span
 *
 * Each may end in ":profile", which is the default, or ":heap". */
#pragma once

#include "diaghost/model/dh-profile.h"
#include "diaghost/model/dh-tools.h"

typedef struct _DhMeasure DhMeasure;

typedef struct
{
  char *text;
  const DhMeasure *measure;
  double limit;
  gboolean wants_heap;
} DhTrigger;

DhTrigger *dh_trigger_parse (const char *text, GError **error);
void dh_trigger_free (DhTrigger *self);

/* What slices must record for the trigger to see anything. */
DhTools dh_trigger_get_tool (const DhTrigger *self);

/* Whether the limit is passed in the part of `profile` from since_ns on. */
gboolean dh_trigger_is_passed (const DhTrigger *self, DhProfile *profile, gint64 since_ns, double *out_value);
