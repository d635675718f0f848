/* What dh-event-values.c decodes and dh-event-text.c shows. */
#pragma once

#include "diaghost/import/dotnet/dh-event-fields.h"
#include "diaghost/import/dotnet/dh-event-values.h"
#include "diaghost/model/dh-array.h"

#define DH_NO_TEXT G_MAXUINT32

typedef enum
{
  DH_EVENT_VALUE_SIGNED,
  DH_EVENT_VALUE_UNSIGNED,
  DH_EVENT_VALUE_HEX,
  DH_EVENT_VALUE_REAL,
  DH_EVENT_VALUE_STRING,
  DH_EVENT_VALUE_LITERAL, /* shown as its text, without quotes */
  DH_EVENT_VALUE_OPEN,    /* `integer` is the bracket */
  DH_EVENT_VALUE_CLOSE,
  DH_EVENT_VALUE_OMITTED, /* `integer` more elements */
} DhEventValueKind;

typedef struct
{
  const char *name; /* NULL inside an array */
  DhEventValueKind kind;
  guint32 text; /* an offset */
  union
  {
    guint64 integer;
    double real;
  };
} DhEventValue;

struct _DhEventValues
{
  DhArray values;
  GString *text;
  DhReader payload;
  guint pointer_size;
  gsize max_values, max_text; /* in step with the payload, whatever its type claims */
  guint64 count;              /* for the next counted array */
};

static inline const char *
dh_event_value_text (const DhEventValues *self, const DhEventValue *value)
{
  return value != NULL && value->text != DH_NO_TEXT ? self->text->str + value->text : "";
}
