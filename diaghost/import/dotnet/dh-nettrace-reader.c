/* The framing of the stream. Versions 3 to 5 wrap each block in a tagged object that names its type;
 * version 6 puts a kind and a size before it. */
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

#include "base/dh-error.h"
#include "diaghost/import/dotnet/dh-nettrace-blocks.h"

#include <string.h>

#define MAGIC "Nettrace"
#define SERIALIZER "\x14\0\0\0!FastSerialization.1"
#define NEWEST_VERSION 6
#define TRACE_OBJECT_SIZE 48
#define MAX_TYPE_NAME 128
#define MAX_BLOCK_SIZE ((guint32) 1 << 30)
#define SLICE_SIZE ((gsize) 256 << 10)

enum
{
  TAG_NULL = 1,
  TAG_BEGIN_OBJECT = 4,
  TAG_BEGIN_PRIVATE_OBJECT = 5,
  TAG_END_OBJECT = 6,
};

typedef enum
{
  STEP_DONE,
  STEP_NEEDS_BYTES,
  STEP_DAMAGED,
  STEP_UNSUPPORTED,
} Step;

typedef struct
{
  DhBlockKind kind;
  gsize size;
  gsize trailer_size;
} Frame;

struct _DhNettraceReader
{
  DhNettraceInfo info;
  DhNettraceBlocks *blocks;
  guint version;       /* 0 until the magic has been read */
  GByteArray *pending; /* the start of a block that is not all here */
  guint64 offset;      /* of pending, in the stream */
  gboolean failed;
};

static gboolean
skip_literal (DhReader *reader, const char *text, gsize len)
{
  if (dh_reader_left (reader) < len || memcmp (reader->data + reader->pos, text, len) != 0)
    return FALSE;
  dh_reader_skip (reader, len);
  return TRUE;
}

/* Returns the version that the magic implies, or 0. */
static guint
read_magic (DhReader *reader)
{
  gboolean nettrace = skip_literal (reader, MAGIC, sizeof MAGIC - 1);
  guint version;

  if (skip_literal (reader, SERIALIZER, sizeof SERIALIZER - 1))
    return nettrace ? 4 : 3;
  if (!nettrace || dh_reader_u32 (reader) != 0)
    return 0;
  version = dh_reader_u32 (reader);
  dh_reader_u32 (reader); /* minor version */
  return !reader->failed && version >= 6 ? version : 0;
}

static DhBlockKind
kind_of_object (const guint8 *name, gsize len)
{
  static const struct
  {
    const char *name;
    DhBlockKind kind;
  } kinds[] = {
    { "EventBlock", DH_BLOCK_EVENTS },
    { "StackBlock", DH_BLOCK_STACKS },
    { "MetadataBlock", DH_BLOCK_METADATA },
    { "SPBlock", DH_BLOCK_SEQUENCE_POINT },
    { "Trace", DH_BLOCK_TRACE },
    { "Microsoft.DotNet.Runtime.EventPipeFile", DH_BLOCK_TRACE },
  };

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (strlen (kinds[i].name) == len && memcmp (kinds[i].name, name, len) == 0)
      return kinds[i].kind;
  return DH_BLOCK_UNKNOWN;
}

static gboolean
is_begin_tag (guint8 tag)
{
  return tag == TAG_BEGIN_OBJECT || tag == TAG_BEGIN_PRIVATE_OBJECT;
}

/* `offset` is that of the reader's first byte in the stream, to which contents are aligned. */
static Step
read_object_frame (DhReader *reader, guint64 offset, Frame *frame, guint *version)
{
  guint8 tag = dh_reader_u8 (reader);
  guint32 object_version, oldest_reader, name_len;
  gboolean well_formed;
  const guint8 *name;

  if (tag == TAG_NULL)
    return STEP_DONE;

  well_formed =
      is_begin_tag (tag) && is_begin_tag (dh_reader_u8 (reader)) && dh_reader_u8 (reader) == TAG_NULL;
  object_version = dh_reader_u32 (reader);
  oldest_reader = dh_reader_u32 (reader);
  name_len = dh_reader_u32 (reader);
  if (!reader->failed && (!well_formed || name_len > MAX_TYPE_NAME))
    return STEP_DAMAGED;
  name = dh_reader_take (reader, name_len);
  tag = dh_reader_u8 (reader);
  if (reader->failed)
    return STEP_NEEDS_BYTES;
  if (tag != TAG_END_OBJECT)
    return STEP_DAMAGED;

  *frame = (Frame){ kind_of_object (name, name_len), TRACE_OBJECT_SIZE, 1 };
  if (frame->kind == DH_BLOCK_TRACE)
    {
      gboolean supported = object_version >= 3 && oldest_reader <= 5;

      *version = supported ? MIN (object_version, 5) : object_version;
      return supported ? STEP_DONE : STEP_UNSUPPORTED;
    }

  frame->size = dh_reader_u32 (reader);
  dh_reader_skip (reader, -(offset + reader->pos) & 3);
  if (reader->failed)
    return STEP_NEEDS_BYTES;
  return frame->size <= MAX_BLOCK_SIZE ? STEP_DONE : STEP_DAMAGED;
}

static Step
read_frame (DhNettraceReader *self, DhReader *reader, Frame *frame)
{
  guint version = self->version;
  Step step = STEP_DONE;

  *frame = (Frame){ DH_BLOCK_END, 0, 0 };
  if (version < 6)
    step = read_object_frame (reader, self->offset, frame, &version);
  else
    {
      guint32 word = dh_reader_u32 (reader);

      frame->kind = MIN (word >> 24, DH_BLOCK_UNKNOWN);
      frame->size = word & 0xffffff;
      if (reader->failed)
        step = STEP_NEEDS_BYTES;
    }
  if (self->info.version == 0)
    self->version = version;
  return step;
}

guint
dh_nettrace_sniff (const guint8 *data, gsize len)
{
  DhReader reader = dh_reader_new (data, len);
  guint version = read_magic (&reader);
  Frame frame = { 0 };
  guint ignored;

  /* Other files, heap dumps among them, start like a .netperf: the first object tells them apart. */
  if (version == 3)
    read_object_frame (&reader, 0, &frame, &ignored);
  return version != 3 || frame.kind == DH_BLOCK_TRACE ? version : 0;
}

DhNettraceReader *
dh_nettrace_reader_new (DhNettraceEventFunc on_event, gpointer user_data)
{
  DhNettraceReader *self = g_new0 (DhNettraceReader, 1);

  self->blocks = dh_nettrace_blocks_new (&self->info, on_event, user_data);
  self->pending = g_byte_array_new ();
  return self;
}

void
dh_nettrace_reader_free (DhNettraceReader *self)
{
  dh_nettrace_blocks_free (self->blocks);
  g_byte_array_unref (self->pending);
  g_free (self);
}

void
dh_nettrace_reader_skim (DhNettraceReader *self, DhNettraceTypeFunc is_wanted)
{
  dh_nettrace_blocks_skim (self->blocks, is_wanted);
}

const DhNettraceInfo *
dh_nettrace_reader_get_info (DhNettraceReader *self)
{
  return &self->info;
}

/* Reads the block at the reader's position, and moves *used past whatever was of use. */
static Step
read_block (DhNettraceReader *self, DhReader *reader, gboolean at_end, gsize *used)
{
  Frame frame;
  Step step = read_frame (self, reader, &frame);
  const guint8 *contents = reader->data + reader->pos;
  gsize left = dh_reader_left (reader), n_used;
  gboolean whole = left >= frame.size + frame.trailer_size;
  gboolean intact;

  if (step != STEP_DONE)
    return step;
  if (!whole && !(at_end && frame.kind == DH_BLOCK_EVENTS))
    return STEP_NEEDS_BYTES;
  if (whole && frame.trailer_size > 0 && contents[frame.size] != TAG_END_OBJECT)
    return STEP_DAMAGED;

  intact = dh_nettrace_blocks_read (self->blocks, self->version, frame.kind, contents, MIN (frame.size, left),
                                    &n_used);
  if (!intact || !whole)
    {
      *used = reader->pos + n_used;
      return whole ? STEP_DAMAGED : STEP_NEEDS_BYTES;
    }

  dh_reader_skip (reader, frame.size + frame.trailer_size);
  *used = reader->pos;
  self->info.n_whole_bytes = self->offset + reader->pos;
  self->info.ended = frame.kind == DH_BLOCK_END;
  return STEP_DONE;
}

static Step
read_start (DhNettraceReader *self, DhReader *reader, gboolean at_end, gsize *used)
{
  if (!at_end && dh_reader_left (reader) < sizeof MAGIC SERIALIZER - 1)
    return STEP_NEEDS_BYTES;
  self->version = read_magic (reader);
  if (self->version == 0)
    return STEP_DAMAGED;
  *used = reader->pos;
  return self->version <= NEWEST_VERSION ? STEP_DONE : STEP_UNSUPPORTED;
}

static gboolean
read_pending (DhNettraceReader *self, gboolean at_end, GError **error)
{
  DhReader reader = dh_reader_new (self->pending->data, self->pending->len);
  Step step = STEP_DONE;
  gsize used = 0;

  while (step == STEP_DONE && !self->info.ended && dh_reader_left (&reader) > 0)
    step = (self->version == 0 ? read_start : read_block) (self, &reader, at_end, &used);
  g_byte_array_remove_range (self->pending, 0, used);
  self->offset += used;

  self->failed = step == STEP_DAMAGED || step == STEP_UNSUPPORTED;
  if (step == STEP_UNSUPPORTED)
    dh_fail (error, DH_ERROR_BAD_FILE,
             "The trace has format version %u, and diaghost reads 3 to %d; record it again with diaghost",
             self->version, NEWEST_VERSION);
  else if (step == STEP_DAMAGED)
    dh_fail (error, DH_ERROR_BAD_FILE,
             "The trace is damaged at byte %" G_GUINT64_FORMAT "; copy or record it again", self->offset);
  return !self->failed;
}

gboolean
dh_nettrace_reader_feed (DhNettraceReader *self, const guint8 *data, gsize len, GError **error)
{
  gboolean ok = TRUE;

  while (len > 0 && !self->failed && !self->info.ended)
    {
      gsize n = MIN (len, SLICE_SIZE);

      g_byte_array_append (self->pending, data, n);
      data += n;
      len -= n;
      ok = read_pending (self, FALSE, error);
    }
  self->info.n_unread_bytes += len;
  return ok;
}

void
dh_nettrace_reader_drain (DhNettraceReader *self)
{
  dh_nettrace_blocks_drain (self->blocks);
}

gboolean
dh_nettrace_reader_finish (DhNettraceReader *self, GError **error)
{
  if (!self->failed)
    read_pending (self, TRUE, NULL);
  self->info.n_unread_bytes += self->pending->len;
  g_byte_array_set_size (self->pending, 0);
  dh_nettrace_reader_drain (self);

  if (self->info.version == 0)
    dh_fail (error, DH_ERROR_BAD_FILE, "The trace ends before its header does; copy or record it again");
  return self->info.version != 0;
}
