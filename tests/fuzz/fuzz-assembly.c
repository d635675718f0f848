/* Asks a .NET assembly or a portable PDB for all that a recording would: seed it with small ones, also with
 * ReadyToRun code and with an embedded PDB. */
#include "symbols/dotnet/dh-assembly.h"
#include "symbols/dotnet/dh-prologue.h"
#include "symbols/dotnet/dh-ready-to-run.h"

#define N_ROWS 24

int LLVMFuzzerTestOneInput (const guint8 *data, gsize len);

static void
ask_pdb (GBytes *bytes)
{
  g_autoptr (DhPortablePdb) pdb = bytes != NULL ? dh_portable_pdb_new (bytes, NULL) : NULL;
  DhSourcePlace place;

  for (guint32 row = 0; pdb != NULL && row < N_ROWS; row++)
    {
      dh_portable_pdb_find_start (pdb, DH_TOKEN (DH_METADATA_METHOD_DEF, row), &place);
      dh_portable_pdb_lookup (pdb, DH_TOKEN (DH_METADATA_METHOD_DEF, row), 7 * row, &place);
    }
}

static void
ask_method (DhPe *pe, DhReadyToRun *code, const DhPrecompiledMethod *method)
{
  g_autoptr (GArray) il_map = dh_ready_to_run_dup_il_map (code, method);
  DhReader body = dh_pe_at (pe, method->rva);
  const guint8 *start = dh_reader_take (&body, 2 * DH_PROLOGUE_SIZE);
  guint32 il_offset;
  guint depth;

  if (il_map != NULL)
    dh_il_map_lookup (il_map, method->size / 2, &il_offset);
  if (start != NULL)
    dh_prologue_find_return (start, dh_prologue_get_frame_size (start), start + DH_PROLOGUE_SIZE, &depth);
}

static void
ask_image (DhPe *pe, gsize size)
{
  g_autoptr (DhReadyToRun) code = dh_ready_to_run_new (pe);
  g_autoptr (GBytes) embedded = dh_pe_get_embedded_pdb (pe);
  DhPdbReference reference;
  DhPrecompiledMethod method;
  guint32 rva;

  dh_pe_get_pdb_reference (pe, &reference);
  ask_pdb (embedded);
  for (guint32 row = 0; code != NULL && row < N_ROWS; row++)
    {
      if (dh_ready_to_run_find_token (code, DH_TOKEN (DH_METADATA_METHOD_DEF, row), &method))
        ask_method (pe, code, &method);
      if (dh_pe_offset_to_rva (pe, size * row / N_ROWS, &rva) && dh_ready_to_run_find (code, rva, &method))
        ask_method (pe, code, &method);
    }
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize len)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, len);
  g_autoptr (DhAssembly) assembly = dh_assembly_new (bytes, NULL);

  ask_pdb (bytes);
  for (guint32 row = 0; assembly != NULL && row < N_ROWS; row++)
    {
      g_free (dh_assembly_dup_method_name (assembly, DH_TOKEN (DH_METADATA_METHOD_DEF, row)));
      g_free (dh_assembly_dup_type_name (assembly, DH_TOKEN (DH_METADATA_TYPE_REF, row)));
      dh_assembly_get_source_body (assembly, DH_TOKEN (DH_METADATA_METHOD_DEF, row));
      dh_assembly_get_member_name (assembly, DH_TOKEN (DH_METADATA_FIELD, row));
    }
  if (assembly != NULL && dh_assembly_get_pe (assembly) != NULL)
    ask_image (dh_assembly_get_pe (assembly), len);
  return 0;
}
