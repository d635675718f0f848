/* The metadata records of an EventPipe stream, each of which describes one kind of event. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

/* Reads a record of a stream in format `version`; out_id is what events call it. NULL when damaged. */
DhNettraceType *dh_nettrace_type_read (DhReader *row, guint version, guint32 *out_id);

void dh_nettrace_type_free (DhNettraceType *self);
