#include "diaghost/import/dh-format.h"
#include "diaghost/import/dotnet/dh-trace-importer.h"

static gboolean
sniff_nettrace (const guint8 *head, gsize len)
{
  return dh_nettrace_sniff (head, len) >= 4;
}

static gboolean
sniff_netperf (const guint8 *head, gsize len)
{
  return dh_nettrace_sniff (head, len) == 3;
}

static gboolean
read_through (DhInput *input, DhTraceImporter *importer,
              void (*take) (DhTraceImporter *importer, const guint8 *data, gsize len), GError **error)
{
  DhReader piece;

  dh_input_seek (input, 0);
  do
    {
      if (!dh_input_read_some (input, &piece, error))
        return FALSE;
      take (importer, piece.data, piece.len);
    }
  while (piece.len > 0);
  return TRUE;
}

static gboolean
load (DhImport *import, GError **error)
{
  g_autoptr (DhCodeMap) code_map = dh_code_map_new (import->builder);
  g_autoptr (DhAsyncStacks) async_stacks = dh_async_stacks_new (import->builder, FALSE);
  g_autoptr (DhTraceImporter) importer = dh_trace_importer_new (
      import->builder, code_map, &(DhTraceOptions){ .tools = DH_TOOLS_ALL, .async_stacks = async_stacks });

  if (!read_through (import->input, importer, dh_trace_importer_survey, error) ||
      !read_through (import->input, importer, dh_trace_importer_feed, error) ||
      !dh_trace_importer_finish (importer, error))
    return FALSE;

  dh_builder_set_info (import->builder, "runtime", "dotnet");
  dh_code_map_finish (code_map);
  if (import->dependencies != NULL)
    dh_code_map_list_files (code_map, import->dependencies);
  return TRUE;
}

const DhFormat dh_format_nettrace = { "nettrace", ".NET EventPipe trace (.nettrace)", sniff_nettrace, load };
const DhFormat dh_format_netperf = { "netperf", ".NET Core 2 trace (.netperf)", sniff_netperf, load };
