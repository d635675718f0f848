#include "diaghost/import/dotnet/dh-nettrace-types.h"

#include "diaghost/import/dotnet/dh-event-fields.h"
#include "diaghost/import/dotnet/dh-runtime-layouts.h"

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

      if (kind == 1)
        self->opcode = dh_reader_u8 (&tag);
      else if (kind == 2)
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
  self->keywords = dh_reader_u64 (row);
  self->version = dh_reader_u32 (row);
  self->level = dh_reader_u32 (row);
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
      case 1:
        self->opcode = dh_reader_u8 (options);
        break;
      case 3:
        self->keywords = dh_reader_u64 (options);
        break;
      case 6: /* a key, then its value */
        dh_reader_skip (options, dh_reader_varint (options));
        G_GNUC_FALLTHROUGH;
      case 4: /* message template */
      case 5: /* description */
        dh_reader_skip (options, dh_reader_varint (options));
        break;
      case 7: /* the provider's GUID */
        dh_reader_skip (options, 16);
        break;
      case 8:
        self->level = dh_reader_u8 (options);
        break;
      case 9:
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
  self->provider_name = dh_nettrace_read_string (row);
  self->id = dh_reader_varint (row);
  self->name = dh_nettrace_read_string (row);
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
