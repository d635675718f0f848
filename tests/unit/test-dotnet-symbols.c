#include "symbols/dotnet/dh-il-map.h"
#include "symbols/dotnet/dh-managed-name.h"
#include "symbols/dotnet/dh-metadata.h"
#include "symbols/dotnet/dh-prologue.h"

static void
test_names (void)
{
  static const char *const cases[][3] = {
    { "A.B", "Run", "A.B.Run" },
    { "A.B+C", ".ctor", "A.B+C..ctor" },
    { "A.B+<Pay>d__3", "MoveNext", "A.B.Pay" },
    { "A.B+<Items>d__1", "<>m__Finally1", "A.B.Items" },
    { "A.B+<>c", "<Pay>b__3_0", "A.B.Pay (lambda)" },
    { "A.B+<>c", "<.cctor>b__3_0", "A.B..cctor (lambda)" },
    { "A.B+<>c__DisplayClass3_0+<<Pay>b__0>d", "MoveNext", "A.B.Pay (lambda)" },
    { "A.B", "<Pay>g__Add|3_1", "A.B.Pay.Add" },
    { "A.B+<<Pay>g__Add|3_1>d", "MoveNext", "A.B.Pay.Add" },
    { "Program", "<Main>", "Program.Main (entry point)" },
    { "Program", "<Main>$", "Program.Main" },
    { "Program+<<Main>$>d__0", "MoveNext", "Program.Main" },
    { "Program+<>c", "<<Main>$>b__0_0", "Program.Main (lambda)" },
    { "A.B+<Get>d__2`1[System.__Canon]", "MoveNext", "A.B.Get" },
    { "A.B`1+<Get>d__2[A.C+D]", "MoveNext", "A.B`1[A.C+D].Get" },
    { "A.B+<System-IEnumerable<T[]>-GetEnumerator>d__3", "MoveNext",
      "A.B.System.IEnumerable<T[]>.GetEnumerator" },
    { "Box`1[A.B+<Pay>d__3]", "MoveNext", "Box`1[A.B+<Pay>d__3].MoveNext" },
    { "<Module>", ".cctor", "<Module>..cctor" },
    { "A.B+VB$StateMachine_3_Pay", "MoveNext", "A.B.Pay" },
    { "Program+run@12-3", "Invoke", "Program.run (lambda)" },
    { "", "<", "<" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *name = dh_managed_name_for_method (cases[i][0], cases[i][1]);

      g_assert_cmpstr (name, ==, cases[i][2]);
    }
}

/* The examples of ECMA-335 II.23.2. */
static void
test_compressed_integers (void)
{
  static const guint8 bytes[] = { 0x7F, 0xAE, 0x57, 0xDF, 0xFF, 0xFF, 0xFF, 0x06,
                                  0x7B, 0x80, 0x01, 0xC0, 0,    0,    1 };
  DhReader reader = dh_reader_new (bytes, sizeof bytes);

  g_assert_cmphex (dh_metadata_read_unsigned (&reader), ==, 0x7F);
  g_assert_cmphex (dh_metadata_read_unsigned (&reader), ==, 0x2E57);
  g_assert_cmphex (dh_metadata_read_unsigned (&reader), ==, 0x1FFFFFFF);
  g_assert_cmpint (dh_metadata_read_signed (&reader), ==, 3);
  g_assert_cmpint (dh_metadata_read_signed (&reader), ==, -3);
  g_assert_cmpint (dh_metadata_read_signed (&reader), ==, -8192);
  g_assert_cmpint (dh_metadata_read_signed (&reader), ==, -268435456);
}

static void
test_il_map (void)
{
  static const DhIlMapping entries[] = {
    { 0, DH_IL_PROLOGUE },  { 30, 9 }, { 8, 0 }, { 8, 4 }, { 20, DH_IL_NO_MAPPING }, { 40, DH_IL_EPILOGUE },
    { 50, DH_IL_PROLOGUE },
  };
  static const int cases[][2] = {
    { 3, 0 }, { 8, 4 }, { 19, 4 }, { 20, -1 }, { 39, 9 }, { 41, -1 }, { 50, -1 }
  };
  g_autoptr (GArray) map = g_array_new (FALSE, FALSE, sizeof (DhIlMapping));

  g_array_append_vals (map, entries, G_N_ELEMENTS (entries));
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      guint32 il_offset;

      g_assert_cmpint (dh_il_map_lookup (map, cases[i][0], &il_offset) ? (int) il_offset : -1, ==,
                       cases[i][1]);
    }
}

static void
test_prologues (void)
{
  /* push rbp; push r15; lea rbp, [rsp+8]; nop; pop r15; pop rbp; ret */
  static const guint8 framed[2 * DH_PROLOGUE_SIZE] = "\x55\x41\x57\x48\x8D\x6C\x24\x08\x90\x41\x5F\x5D\xC3";
  /* push rbx; sub rsp, 16; call; add rsp, 16; pop rbx; ret */
  static const guint8 frameless[2 * DH_PROLOGUE_SIZE] =
      "\x53\x48\x83\xEC\x10\xE8....\x48\x83\xC4\x10\x5B\xC3";
  static const guint8 leaf[2 * DH_PROLOGUE_SIZE] = "\x48\x8B\xC7\x90\xC3";
  static const guint8 replacement[2 * DH_PROLOGUE_SIZE] = "\x48\x8B\x45\x00\x50\x90";
  static const struct
  {
    const guint8 *code;
    guint offset;
    gboolean interrupted;
    int depth;
  } cases[] = {
    { framed, 0, TRUE, 0 },       { framed, 1, TRUE, 8 },      { framed, 3, TRUE, 16 },
    { framed, 8, TRUE, -1 },      { framed, 9, TRUE, -1 },     { framed, 12, TRUE, 0 },
    { frameless, 1, TRUE, 8 },    { frameless, 9, FALSE, 24 }, { frameless, 10, TRUE, 24 },
    { frameless, 14, TRUE, 8 },   { leaf, 3, TRUE, 0 },        { leaf, 3, FALSE, -1 },
    { replacement, 5, TRUE, -1 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      guint depth;
      gboolean found =
          dh_prologue_find_return (cases[i].code, cases[i].offset,
                                   cases[i].interrupted ? cases[i].code + cases[i].offset : NULL, &depth);

      g_assert_cmpint (found ? (int) depth : -1, ==, cases[i].depth);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/dotnet/names", test_names);
  g_test_add_func ("/dotnet/compressed-integers", test_compressed_integers);
  g_test_add_func ("/dotnet/il-map", test_il_map);
  g_test_add_func ("/dotnet/prologues", test_prologues);
  return g_test_run ();
}
