/* The managed heap in a core dump. A child process describes its types and roots (dh-dump-layout.h); objects
 * are then read from the file here, with every access checked. Any thread may read an open dump. */
#pragma once

#include "base/dh-progress.h"
#include "base/dh-reader.h"
#include "diaghost/heap/dh-heap-graph.h"
#include "diaghost/heap/dump/dh-core.h"
#include "diaghost/heap/dump/dh-dump-layout.h"

/* The child reports an error as its text, and this plus the DhErrorCode as its exit status. */
#define DH_DUMP_READER_COMMAND "dump-reader"
#define DH_DUMP_READER_FIRST_ERROR 64

typedef struct
{
  const char *name;
  guint8 kind; /* DhValueKind */
  guint64 type;
  guint32 offset;
} DhDumpField;

typedef struct
{
  guint64 method_table;
  const char *name;
  const char *module;
  guint64 parent;
  guint32 base_size;
  guint32 component_size;
  guint8 element_kind;
  guint64 element_type;
  guint32 rank; /* 0 unless it is an array */
  guint64 loader;
  DhReader map; /* of its references; empty if it has none */
  gint64 n_runs;
  GArray *fields; /* DhDumpField, without the inherited ones */
} DhDumpType;

typedef struct
{
  guint64 owner;
  DhDumpField field;
  guint64 address;
  guint32 thread_id;
} DhDumpStatic;

typedef struct
{
  DhCore *core;
  GArray *statics; /* DhDumpStatic */

  /*< private >*/
  GVariant *layout;
  GHashTable *types;
} DhDump;

DhDump *dh_dump_open (const char *path, const DhProgress *progress, GError **error);

/* The same with a layout at hand. Takes core. */
DhDump *dh_dump_new (DhCore *core, GBytes *layout);
void dh_dump_free (DhDump *self);

/* NULL for one that the dump does not have. */
const DhDumpType *dh_dump_find_type (const DhDump *self, guint64 method_table);

typedef struct
{
  guint64 address;
  const DhDumpType *type;
  const guint8 *data; /* size - DH_OBJECT_HEADER_SIZE bytes */
  guint64 size;
} DhDumpObject;

/* FALSE unless an object of a known type lies whole at address. */
gboolean dh_dump_get_object (const DhDump *self, guint64 address, DhDumpObject *out_object);

static inline gboolean
dh_dump_type_is_string (const DhDumpType *type)
{
  return type->rank == 0 && type->component_size == 2;
}

/* Every object, dead ones too, since a dump is taken without a collection. */
DhHeapGraph *dh_dump_build_graph (const DhDump *self, const DhProgress *progress, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhDump, dh_dump_free)
