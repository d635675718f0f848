/* What stands before each event's payload in an EventPipe stream. It is read for every event, so it is all
 * inline. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

/* What a compressed event header holds; the rest is as in the event before. */
enum
{
  DH_HEADER_HAS_TYPE = 1,
  DH_HEADER_HAS_CAPTURE_THREAD = 2,
  DH_HEADER_HAS_THREAD = 4,
  DH_HEADER_HAS_STACK = 8,
  DH_HEADER_HAS_ACTIVITY = 16, /* in version 6, a label list */
  DH_HEADER_HAS_RELATED_ACTIVITY = 32,
  DH_HEADER_IS_SORTED = 64,
  DH_HEADER_HAS_PAYLOAD_SIZE = 128,
};

typedef struct
{
  guint flags; /* which members may differ from the header before */
  guint32 type_id;
  guint32 sequence;
  guint32 stack_id;
  guint32 labels_id;
  guint32 payload_size;
  guint64 capture_thread;
  guint64 thread;
  guint64 ticks;
  const guint8 *activity;
  const guint8 *related_activity;
  const guint8 *payload;
} DhEventHeader;

static inline const guint8 *
dh_guid_or_null (const guint8 *guid)
{
  static const guint8 zero[DH_GUID_SIZE];

  return guid != NULL && memcmp (guid, zero, DH_GUID_SIZE) != 0 ? guid : NULL;
}

static inline void
dh_event_header_read_compressed (DhReader *reader, guint version, DhEventHeader *header)
{
  guint flags = header->flags = dh_reader_u8 (reader);

  if (flags & DH_HEADER_HAS_TYPE)
    header->type_id = dh_reader_varint (reader);
  if (flags & DH_HEADER_HAS_CAPTURE_THREAD)
    {
      header->sequence += dh_reader_varint (reader);
      header->capture_thread = dh_reader_varint (reader);
      dh_reader_varint (reader); /* processor */
    }
  header->sequence++;
  if (flags & DH_HEADER_HAS_THREAD)
    header->thread = dh_reader_varint (reader);
  if (flags & DH_HEADER_HAS_STACK)
    header->stack_id = dh_reader_varint (reader);
  header->ticks += dh_reader_varint (reader);
  if ((flags & DH_HEADER_HAS_ACTIVITY) && version >= 6)
    header->labels_id = dh_reader_varint (reader);
  else if (flags & DH_HEADER_HAS_ACTIVITY)
    header->activity = dh_guid_or_null (dh_reader_take (reader, DH_GUID_SIZE));
  if ((flags & DH_HEADER_HAS_RELATED_ACTIVITY) && version < 6)
    header->related_activity = dh_guid_or_null (dh_reader_take (reader, DH_GUID_SIZE));
  if (flags & DH_HEADER_HAS_PAYLOAD_SIZE)
    header->payload_size = dh_reader_varint (reader);
  header->payload = dh_reader_take (reader, header->payload_size);
}

/* Returns what follows the payload inside the event: in version 3, its stack. */
static inline DhReader
dh_event_header_read_plain (DhReader *reader, guint version, DhEventHeader *header)
{
  DhReader row = dh_reader_sub (reader, dh_reader_u32 (reader));
  guint32 type_and_flag = dh_reader_u32 (&row);

  /* The type's top bit is no help: it says "sorted" in the specification and "not sorted" in the runtime. */
  header->flags = 0xff & ~DH_HEADER_IS_SORTED;
  header->type_id = type_and_flag & G_MAXINT32;
  if (version == 3)
    header->thread = dh_reader_u32 (&row);
  else
    {
      header->sequence = dh_reader_u32 (&row);
      header->thread = dh_reader_u64 (&row);
      header->capture_thread = dh_reader_u64 (&row);
      dh_reader_u32 (&row); /* processor */
      header->stack_id = dh_reader_u32 (&row);
    }
  header->ticks = dh_reader_u64 (&row);
  if (version >= 6)
    header->labels_id = dh_reader_u32 (&row);
  else
    {
      header->activity = dh_guid_or_null (dh_reader_take (&row, DH_GUID_SIZE));
      header->related_activity = dh_guid_or_null (dh_reader_take (&row, DH_GUID_SIZE));
    }
  header->payload_size = dh_reader_u32 (&row);
  header->payload = dh_reader_take (&row, header->payload_size);
  if (row.failed)
    header->payload = NULL;
  if (version < 6)
    dh_reader_skip (reader, MIN (-reader->pos & 3, dh_reader_left (reader)));
  return row;
}
