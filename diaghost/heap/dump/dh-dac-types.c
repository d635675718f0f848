#include "diaghost/heap/dump/dh-dac-types.h"

#include "diaghost/heap/dh-heap-type-name.h"
#include "diaghost/heap/dump/dh-dump-layout.h"
#include "symbols/dotnet/dh-metadata.h"

#define MAX_ASSEMBLIES 65536
#define FIELD_FLAGS_COLUMN 0
#define FIELD_NAME_COLUMN 1
#define FIELD_IS_IN_IMAGE 0x100

typedef struct
{
  guint64 method_table;
  guint64 instance; /* or 0 */
  DhDacType data;
} Type;

typedef struct
{
  guint64 address;
  char *name;
  DhMetadata *metadata; /* or NULL */
} Module;

struct _DhDacTypes
{
  DhDac *dac;
  const DhCore *core;
  GArray *threads;
  GPtrArray *types;
  GHashTable *types_by_table;
  GHashTable *modules;
  GVariantBuilder statics;
};

static void
free_module (gpointer data)
{
  Module *module = data;

  g_clear_pointer (&module->metadata, dh_metadata_free);
  g_free (module->name);
  g_free (module);
}

DhDacTypes *
dh_dac_types_new (DhDac *dac, const DhCore *core, GArray *threads)
{
  DhDacTypes *self = g_new0 (DhDacTypes, 1);

  self->dac = dac;
  self->core = core;
  self->threads = threads;
  self->types = g_ptr_array_new_with_free_func (g_free);
  self->types_by_table = g_hash_table_new (g_int64_hash, g_int64_equal);
  self->modules = g_hash_table_new_full (g_int64_hash, g_int64_equal, free_module, NULL);
  g_variant_builder_init (&self->statics, G_VARIANT_TYPE ("a" DH_DUMP_STATIC));
  return self;
}

void
dh_dac_types_free (DhDacTypes *self)
{
  g_variant_builder_clear (&self->statics);
  g_hash_table_unref (self->modules);
  g_hash_table_unref (self->types_by_table);
  g_ptr_array_unref (self->types);
  g_free (self);
}

const DhDacType *
dh_dac_types_add (DhDacTypes *self, guint64 method_table, guint64 object)
{
  Type *type = g_hash_table_lookup (self->types_by_table, &method_table);
  DhDacType data = { 0 };

  if (type != NULL)
    return &type->data;
  if (method_table == 0 || !DH_COM_CALL (self->dac->sos, DH_SOS_TYPE, method_table, DH_OUT (&data)))
    return NULL;

  /* The library leaves out a string's terminator. No array has so small a header. */
  if (data.component_size == sizeof (gunichar2) && data.base_size < DH_MIN_OBJECT_SIZE)
    data.base_size += sizeof (gunichar2);

  type = g_memdup2 (&(Type){ method_table, object, data }, sizeof *type);
  g_ptr_array_add (self->types, type);
  g_hash_table_add (self->types_by_table, type);
  return &type->data;
}

static Module *
get_module (DhDacTypes *self, guint64 address)
{
  Module *module = g_hash_table_lookup (self->modules, &address);
  g_autofree char *path = NULL;
  DhDacModule data = { 0 };
  const guint8 *metadata;

  if (module != NULL)
    return module;

  module = g_new0 (Module, 1);
  module->address = address;
  if (DH_COM_CALL (self->dac->sos, DH_SOS_MODULE, address, DH_OUT (&data)))
    path = dh_dac_dup_name (self->dac, DH_SOS_FILE_NAME, data.file);
  module->name = g_strdup (path != NULL ? dh_heap_module_name (path) : "");
  if ((metadata = dh_core_peek (self->core, data.metadata, data.metadata_size)) != NULL)
    module->metadata = dh_metadata_new (dh_reader_new (metadata, data.metadata_size), NULL);
  g_hash_table_add (self->modules, module);
  return module;
}

static guint32
get_field_cell (const Module *module, const DhDacField *field, guint column)
{
  if (module->metadata == NULL)
    return 0;
  return dh_metadata_get_cell (module->metadata, DH_METADATA_FIELD, DH_TOKEN_ROW (field->token), column);
}

/* An automatic property's field, <Name>k__BackingField, goes by the property's name. */
static char *
dup_field_name (const Module *module, const DhDacField *field)
{
  guint32 index = get_field_cell (module, field, FIELD_NAME_COLUMN);
  const char *name = index != 0 ? dh_metadata_get_string (module->metadata, index) : "";

  if (*name == '<' && g_str_has_suffix (name, ">k__BackingField"))
    return g_strndup (name + 1, strrchr (name, '>') - name - 1);
  return *name != '\0' ? g_strdup (name) : g_strdup_printf ("[field 0x%08x]", field->token);
}

/* Primitives are stored apart from references, and a struct is stored as a reference to its box. */
static void
add_static (DhDacTypes *self, const Type *owner, const DhDacField *field, const char *name, guint64 thread)
{
  gboolean is_primitive = dh_value_kind_is_primitive (field->kind);
  guint64 primitives = 0, references = 0, base;
  DhDacThread thread_data = { 0 };

  if (self->dac->statics == NULL)
    {
      DhDacModuleStatics module = { 0 };

      if (thread == 0 && !owner->data.has_own_statics)
        DH_COM_CALL (self->dac->sos, DH_SOS_MODULE_STATICS, owner->data.module, DH_OUT (&module));
      primitives = module.primitives;
      references = module.references;
    }
  else if (thread == 0)
    DH_COM_CALL (self->dac->statics, DH_STATICS_BASE, owner->method_table, DH_OUT (&primitives),
                 DH_OUT (&references));
  else if (DH_COM_CALL (self->dac->sos, DH_SOS_THREAD, thread, DH_OUT (&thread_data)) &&
           thread_data.os_id != 0)
    DH_COM_CALL (self->dac->statics, DH_STATICS_THREAD_BASE, owner->method_table, thread,
                 DH_OUT (&primitives), DH_OUT (&references));

  base = is_primitive ? primitives : references;
  if (base != 0)
    g_variant_builder_add (&self->statics, DH_DUMP_STATIC, owner->method_table, name,
                           is_primitive ? field->kind : DH_KIND_CLASS, field->type, base + field->offset,
                           thread_data.os_id);
}

static void
add_field (DhDacTypes *self, const Type *owner, const DhDacField *field, GVariantBuilder *fields)
{
  const Module *module = get_module (self, owner->data.module);
  g_autofree char *name = dup_field_name (module, field);

  dh_dac_types_add (self, field->type, 0);
  if (!field->is_static && !field->is_thread_static)
    g_variant_builder_add (fields, DH_DUMP_FIELD, name, field->kind, field->type, field->offset);
  else if (get_field_cell (module, field, FIELD_FLAGS_COLUMN) & FIELD_IS_IN_IMAGE)
    return;
  else if (!field->is_thread_static)
    add_static (self, owner, field, name, 0);
  else
    for (guint i = 0; i < self->threads->len; i++)
      add_static (self, owner, field, name, g_array_index (self->threads, guint64, i));
}

static GVariant *
read_fields (DhDacTypes *self, const Type *type)
{
  DhDacTypeFields own = { 0 }, inherited = { 0 };
  DhDacField field = { 0 };
  GVariantBuilder fields;

  g_variant_builder_init (&fields, G_VARIANT_TYPE ("a" DH_DUMP_FIELD));
  DH_COM_CALL (self->dac->sos, DH_SOS_TYPE_FIELDS, type->method_table, DH_OUT (&own));
  if (dh_dac_types_add (self, type->data.parent, 0) != NULL)
    DH_COM_CALL (self->dac->sos, DH_SOS_TYPE_FIELDS, type->data.parent, DH_OUT (&inherited));

  field.next = own.first_field;
  for (int n = own.n_instance_fields - inherited.n_instance_fields + own.n_static_fields;
       n > 0 && DH_COM_CALL (self->dac->sos, DH_SOS_FIELD, field.next, DH_OUT (&field)); n--)
    add_field (self, type, &field, &fields);
  return g_variant_builder_end (&fields);
}

static void
write_type (DhDacTypes *self, const Type *type, GVariantBuilder *layout)
{
  g_autofree char *raw_name = dh_dac_dup_name (self->dac, DH_SOS_TYPE_NAME, type->method_table);
  g_autofree char *name = dh_heap_type_name_tidy (raw_name != NULL ? raw_name : "");
  DhDacCollectible collectible = { 0 };
  DhDacObject array = { 0 };

  if (type->instance != 0 && type->data.component_size != 0)
    DH_COM_CALL (self->dac->sos, DH_SOS_OBJECT, type->instance, DH_OUT (&array));
  dh_dac_types_add (self, array.element_type, 0);
  DH_COM_CALL (self->dac->collectibles, DH_COLLECTIBLES_TYPE, type->method_table, DH_OUT (&collectible));

  g_variant_builder_add (
      layout, "(tsstuubytut@a" DH_DUMP_FIELD ")", type->method_table, name,
      get_module (self, type->data.module)->name, type->data.parent, type->data.base_size,
      type->data.component_size, type->data.has_references != 0, array.element_kind, array.element_type,
      array.rank, dh_core_get_number (self->core, collectible.loader_handle, 8), read_fields (self, type));
}

static void
on_loaded_type (guint32 index, guint64 method_table, DhDacTypes *self)
{
  DhDacTypeFields fields = { 0 };

  if (DH_COM_CALL (self->dac->sos, DH_SOS_TYPE_FIELDS, method_table, DH_OUT (&fields)) &&
      fields.n_static_fields > 0)
    dh_dac_types_add (self, method_table, 0);
}

static void
add_types_with_statics (DhDacTypes *self)
{
  g_autofree guint64 *assemblies = g_new0 (guint64, MAX_ASSEMBLIES);
  guint32 count, n_assemblies = 0;
  guint64 domain = 0, module;

  DH_COM_CALL (self->dac->sos, DH_SOS_DOMAIN_LIST, 1, DH_OUT (&domain), DH_OUT (&count));
  DH_COM_CALL (self->dac->sos, DH_SOS_ASSEMBLY_LIST, domain, MAX_ASSEMBLIES, DH_OUT (assemblies),
               DH_OUT (&n_assemblies));
  for (guint i = 0; i < MIN (n_assemblies, MAX_ASSEMBLIES); i++)
    if (DH_COM_CALL (self->dac->sos, DH_SOS_MODULE_LIST, assemblies[i], 1, DH_OUT (&module), DH_OUT (&count)))
      DH_COM_CALL (self->dac->sos, DH_SOS_TRAVERSE_TYPES, 0, module, DH_OUT (on_loaded_type), DH_OUT (self));
}

void
dh_dac_types_write (DhDacTypes *self, GVariantBuilder *layout)
{
  add_types_with_statics (self);

  /* The list grows as fields and parents bring in more types. */
  g_variant_builder_open (layout, G_VARIANT_TYPE ("a" DH_DUMP_TYPE));
  for (guint i = 0; i < self->types->len; i++)
    if (!((Type *) self->types->pdata[i])->data.is_free)
      write_type (self, self->types->pdata[i], layout);
  g_variant_builder_close (layout);
  g_variant_builder_add_value (layout, g_variant_builder_end (&self->statics));
}
