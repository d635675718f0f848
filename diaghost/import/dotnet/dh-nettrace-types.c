#include "diaghost/import/dotnet/dh-nettrace-types.h"

#include "diaghost/import/dotnet/dh-event-fields.h"
#include "diaghost/import/dotnet/dh-runtime-layouts.h"

#define TAG_FIELDS 2

enum
{
  OPTION_OPCODE = 1,
  OPTION_KEYWORDS = 3,
  OPTION_MESSAGE,
  OPTION_DESCRIPTION,
  OPTION_KEY_AND_VALUE,
  OPTION_PROVIDER_GUID,
  OPTION_LEVEL,
  OPTION_VERSION,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhNettraceType, dh_nettrace_type_free)

void
dh_nettrace_type_free (DhNettraceType *self)
{
  g_clear_pointer (&self->fields, dh_event_fields_free);
  g_free (self->provider_name);
  g_free (self->name);
  g_free (self);
}

static void
read_tags (DhNettraceType *self, DhReader *row)
{
  while (dh_reader_left (row) > 0)
    {
      guint32 size = dh_reader_u32 (row);
      guint8 kind = dh_reader_u8 (row);
      DhReader tag = dh_reader_sub (row, size);

      if (kind == TAG_FIELDS)
        {
          dh_event_fields_free (self->fields);
          self->fields = dh_event_fields_read (&tag, DH_FIELDS_V5_TAG);
        }
    }
}

static gboolean
read_v3 (DhNettraceType *self, DhReader *row, guint32 *out_id)
{
  *out_id = dh_reader_u32 (row);
  self->provider_name = dh_nettrace_read_utf16 (row);
  self->id = dh_reader_u32 (row);
  self->name = dh_nettrace_read_utf16 (row);
  dh_reader_u64 (row); /* keywords */
  self->version = dh_reader_u32 (row);
  dh_reader_u32 (row); /* level */
  if (row->failed)
    return FALSE;

  self->fields = dh_event_fields_read (row, DH_FIELDS_V4);
  read_tags (self, row);
  return TRUE;
}

static void
read_options (DhNettraceType *self, DhReader *options)
{
  while (dh_reader_left (options) > 0)
    switch (dh_reader_u8 (options))
      {
      case OPTION_OPCODE:
      case OPTION_LEVEL:
        dh_reader_u8 (options);
        break;
      case OPTION_KEYWORDS:
        dh_reader_u64 (options);
        break;
      case OPTION_KEY_AND_VALUE:
        dh_nettrace_skip_strings (options, 2);
        break;
      case OPTION_MESSAGE:
      case OPTION_DESCRIPTION:
        dh_nettrace_skip_strings (options, 1);
        break;
      case OPTION_PROVIDER_GUID:
        dh_reader_skip (options, DH_GUID_SIZE);
        break;
      case OPTION_VERSION:
        self->version = dh_reader_u8 (options);
        break;
      default:
        return;
      }
}

static gboolean
read_v6 (DhNettraceType *self, DhReader *row, guint32 *out_id)
{
  DhReader options;

  *out_id = dh_reader_varint (row);
  self->provider_name = dh_reader_dup_counted_text (row);
  self->id = dh_reader_varint (row);
  self->name = dh_reader_dup_counted_text (row);
  if (row->failed)
    return FALSE;

  self->fields = dh_event_fields_read (row, DH_FIELDS_V6);
  options = dh_reader_sub (row, dh_reader_u16 (row));
  read_options (self, &options);
  return TRUE;
}

static DhNettraceProvider
find_provider (const char *name)
{
  static const char *const names[] = {
    [DH_NETTRACE_RUNTIME] = DH_PROVIDER_RUNTIME,
    [DH_NETTRACE_RUNDOWN] = DH_PROVIDER_RUNDOWN,
    [DH_NETTRACE_RUNTIME_PRIVATE] = DH_PROVIDER_RUNTIME_PRIVATE,
    [DH_NETTRACE_SAMPLER] = DH_PROVIDER_SAMPLER,
    [DH_NETTRACE_SYSTEM] = DH_PROVIDER_SYSTEM,
  };

  for (guint i = DH_NETTRACE_RUNTIME; i < G_N_ELEMENTS (names); i++)
    if (g_str_equal (name, names[i]))
      return i;
  return DH_NETTRACE_OTHER;
}

DhNettraceType *
dh_nettrace_type_read (DhReader *row, guint version, guint32 *out_id)
{
  g_autoptr (DhNettraceType) self = g_new0 (DhNettraceType, 1);

  if (!(version >= 6 ? read_v6 : read_v3) (self, row, out_id))
    return NULL;

  self->provider = find_provider (self->provider_name);
  dh_runtime_layouts_complete (self);
  if (*self->name == '\0')
    {
      g_free (self->name);
      self->name = g_strdup_printf ("Event%u", self->id);
    }
  return g_steal_pointer (&self);
}
