/* The runtime's data access library (DAC), which knows the runtime's own structures in a dump.
 *
 * It trusts what it reads, so it is only ever loaded in the dump reader's process. The structures and slot
 * numbers here are its frozen binary interface (ISOSDacInterface and its successors). */
#pragma once

#include "diaghost/heap/dump/dh-core.h"

typedef struct _DhCom DhCom; /* a COM object: a pointer to a table of functions */

typedef struct
{
  DhCom *sos;
  DhCom *collectibles; /* ISOSDacInterface6 */
  DhCom *generations;  /* ISOSDacInterface8 */
  DhCom *statics;      /* ISOSDacInterface14; NULL before .NET 9 */
} DhDac;

/* Loads the library of the installed .NET that has the very runtime that core ran on. It stays loaded, and
 * goes on reading core. */
gboolean dh_dac_open (DhDac *self, const DhCore *core, GError **error);

/* Every argument of these interfaces is an integer or a pointer. TRUE on success. */
#define DH_COM_CALL(object, slot, ...) dh_com_call ((object), (slot), (guint64[5]){ __VA_ARGS__ })
#define DH_OUT(pointer) ((guint64) GPOINTER_TO_SIZE (pointer))
gboolean dh_com_call (DhCom *object, guint slot, const guint64 arguments[5]);

/* The result of one of the calls that name an address, or NULL. */
char *dh_dac_dup_name (DhDac *self, guint slot, guint64 address);

enum
{
  DH_COM_RELEASE = 2,
  DH_ENUM_NEXT = 6,

  DH_SOS_THREAD_STORE = 3,
  DH_SOS_DOMAIN_LIST = 5,
  DH_SOS_ASSEMBLY_LIST = 9,
  DH_SOS_MODULE = 13,
  DH_SOS_TRAVERSE_TYPES = 14,
  DH_SOS_MODULE_LIST = 15,
  DH_SOS_THREAD = 17,
  DH_SOS_METHOD_AT = 21,
  DH_SOS_METHOD_NAME = 22,
  DH_SOS_OBJECT = 33,
  DH_SOS_TYPE_NAME = 36,
  DH_SOS_TYPE = 37,
  DH_SOS_TYPE_FIELDS = 39,
  DH_SOS_FIELD = 42,
  DH_SOS_FILE_NAME = 45,
  DH_SOS_GC = 46,
  DH_SOS_HEAP_LIST = 47,
  DH_SOS_SERVER_HEAP = 48,
  DH_SOS_WORKSTATION_HEAP = 49,
  DH_SOS_SEGMENT = 50,
  DH_SOS_MODULE_STATICS = 57,
  DH_SOS_HANDLES = 61,
  DH_SOS_STACK_REFERENCES = 79,

  DH_COLLECTIBLES_TYPE = 3,

  DH_GENERATIONS_WORKSTATION = 4,
  DH_GENERATIONS_WORKSTATION_FINALIZERS = 5,
  DH_GENERATIONS_SERVER = 6,
  DH_GENERATIONS_SERVER_FINALIZERS = 7,

  DH_STATICS_BASE = 3,
  DH_STATICS_THREAD_BASE = 4,
};

typedef struct
{
  gint32 counts[5];
  guint64 first_thread;
  guint64 unused[3];
} DhDacThreadStore;

typedef struct
{
  guint32 managed_id;
  guint32 os_id;
  guint32 states[2];
  guint64 allocation_start;
  guint64 allocation_limit;
  guint64 unused[8];
  guint64 next;
} DhDacThread;

typedef struct
{
  guint64 address;
  guint64 file;
  guint64 image;
  guint64 metadata;
  guint64 metadata_size;
  guint64 unused[15];
} DhDacModule;

typedef struct
{
  guint64 unused_head[3];
  guint64 element_type;
  guint32 element_kind;
  guint32 rank;
  guint64 unused[7];
} DhDacObject;

typedef struct
{
  gint32 is_free;
  guint64 module;
  guint64 class;
  guint64 parent;
  guint16 counts[4];
  guint32 base_size;
  guint32 component_size;
  guint32 token;
  guint32 unused[2];
  gint32 has_own_statics; /* before .NET 9, only generic types do; the others' are their module's */
  gint32 has_references;
} DhDacType;

typedef struct
{
  guint64 unused[4];
  guint64 references;
  guint64 primitives;
} DhDacModuleStatics;

typedef struct
{
  guint16 n_instance_fields; /* with the inherited ones */
  guint16 n_static_fields;
  guint16 n_thread_static_fields;
  guint64 first_field;
  guint64 unused;
} DhDacTypeFields;

typedef struct
{
  guint32 kind;
  guint32 signature_kind;
  guint64 type;
  guint64 type_module;
  guint32 type_token;
  guint32 token;
  guint64 owner;
  guint32 offset;
  gint32 is_thread_static;
  gint32 is_context_static;
  gint32 is_static;
  guint64 next;
} DhDacField;

typedef struct
{
  guint64 loader_handle;
  gint32 is_collectible;
} DhDacCollectible;

typedef struct
{
  gint32 is_server;
  gint32 is_walkable;
  guint32 n_heaps;
  guint32 max_generation;
} DhDacGc;

typedef struct
{
  guint64 first_segment;
  guint64 start;
  guint64 allocation_start;
  guint64 allocation_limit;
} DhDacGeneration;

typedef struct
{
  guint64 address;
  guint64 ephemeral_end;
  guint64 unused_head[7];
  DhDacGeneration generations[4];
  guint64 ephemeral_segment;
  guint64 unused[10];
} DhDacHeap;

#define DH_DAC_SEGMENT_FROZEN 1

typedef struct
{
  guint64 address;
  guint64 end;
  guint64 unused_head[3];
  guint64 start;
  guint64 next;
  guint64 unused[2];
  guint64 flags;
  guint64 background_end;
} DhDacSegment;

#define DH_DAC_HANDLE_PINNED 3
#define DH_DAC_HANDLE_DEPENDENT 6

typedef struct
{
  guint64 domain;
  guint64 handle;
  guint64 dependent;
  guint32 type;
  gint32 is_strong;
  guint32 unused[3];
} DhDacHandle;

typedef struct
{
  gint32 registers[3];
  guint64 slot;
  guint64 object;
  guint32 flags;
  guint32 source_kind; /* 0 when source is an instruction */
  guint64 source;
  guint64 stack_pointer;
} DhDacStackReference;

G_STATIC_ASSERT (sizeof (DhDacThreadStore) == 0x38 && sizeof (DhDacThread) == 0x68);
G_STATIC_ASSERT (sizeof (DhDacModule) == 0xa0 && sizeof (DhDacObject) == 0x60 && sizeof (DhDacType) == 0x48);
G_STATIC_ASSERT (sizeof (DhDacTypeFields) == 0x18 && sizeof (DhDacField) == 0x40);
G_STATIC_ASSERT (sizeof (DhDacHeap) == 0x120 && sizeof (DhDacSegment) == 0x58);
