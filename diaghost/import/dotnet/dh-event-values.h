/* An event's payload, decoded by its type's fields into a flat list: to be read by name, or shown as text.
 * One object is used for event after event, and then allocates nothing. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"

typedef struct _DhEventValues DhEventValues;

DhEventValues *dh_event_values_new (void);
void dh_event_values_free (DhEventValues *self);

/* A payload that ends early, as older versions of an event do, has the values that it holds. Of an array
 * whose elements have one size, only the first few are kept. */
void dh_event_values_decode (DhEventValues *self, const DhNettraceEvent *event);

/* These find the first value of that name at any depth. Without one they give 0, NAN and "".
 * A number may be written as text; a number that stands for a word has that word as its text. */
gboolean dh_event_values_has (const DhEventValues *self, const char *name);
guint64 dh_event_values_integer (const DhEventValues *self, const char *name);
double dh_event_values_number (const DhEventValues *self, const char *name);
const char *dh_event_values_text (const DhEventValues *self, const char *name);

/* The same for the value of that name in the element of an array; `nth` counts from 0. */
double dh_event_values_nth_number (const DhEventValues *self, const char *name, guint nth);

/* In a list of Key and Value pairs, the value of the nth pair with this key; NULL when there is none. */
const char *dh_event_values_lookup (const DhEventValues *self, const char *key, guint nth);

/* Appends text like: Count=3 Reason=Induced Name="x" Values=[{Size=8}, ... 40 more] */
void dh_event_values_format (const DhEventValues *self, GString *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhEventValues, dh_event_values_free)
