#include "diaghost/import/jfr/dh-jfr-names.h"

#include "diaghost/import/dh-importing.h"

/* What has been made of a constant. The file says which type it has, so no field serves two purposes. */
typedef struct
{
  guint32 stack, throw_stack, thread, function, file, type_frame;
  gboolean is_cut, is_repeat;
  const char *text;
} Known;

struct _DhJfrNames
{
  DhJfrChunk *chunk;
  DhBuilder *builder;
  guint32 pid;
  Known *known; /* by constant */
  GStringChunk *texts;
  DhArray frames;
  guint64 n_cut;
};

DhJfrNames *
dh_jfr_names_new (DhJfrChunk *chunk, DhBuilder *builder, guint32 pid)
{
  DhJfrNames *self = g_new (DhJfrNames, 1);

  *self = (DhJfrNames){ chunk,
                        builder,
                        pid,
                        g_new0 (Known, dh_jfr_chunk_count_constants (chunk)),
                        g_string_chunk_new (4096),
                        DH_ARRAY_OF (guint32) };
  return self;
}

void
dh_jfr_names_free (DhJfrNames *self)
{
  g_free (self->known);
  g_string_chunk_free (self->texts);
  dh_array_clear (&self->frames);
  g_free (self);
}

const char *
dh_jfr_names_get_text (DhJfrNames *self, DhJfrValue value)
{
  Known *known = &self->known[value.constant];

  if (known->text == NULL || value.constant == 0)
    {
      g_autofree char *text = dh_jfr_dup_text (self->chunk, value);

      known->text = g_string_chunk_insert_const (self->texts, text);
    }
  return known->text;
}

/* A recording has no file names, but the language ties them to classes: a.b.Outer$Inner is in a/b/Outer.java.
 */
static guint32
guess_file (DhJfrNames *self, const char *class_name)
{
  g_autofree char *outer = g_strndup (class_name, strcspn (class_name, "$"));
  g_autofree char *path = NULL;

  if (outer[0] == '\0')
    return 0;
  g_strdelimit (outer, ".", '/');
  path = g_strconcat (outer, ".java", NULL);
  return dh_builder_file (self->builder, path);
}

static guint32
add_frame (DhJfrNames *self, const DhJfrRecord *frame)
{
  DhJfrValue method = dh_jfr_field (frame, "method");
  Known *known = &self->known[method.constant];
  gint64 line = dh_jfr_field (frame, "lineNumber").integer;

  if (method.constant == 0)
    return 0;
  if (known->function == 0)
    {
      /* async-profiler has frames of machine code too, with the library as their class. */
      const char *type = dh_jfr_names_get_text (self, dh_jfr_field (frame, "type"));
      DhFunctionInfo info = { .name = dh_jfr_names_get_text (self, method), .kind = DH_CODE_SCRIPT };
      const char *owner = dh_jfr_names_get_text (self, dh_jfr_member (self->chunk, method, "type"));

      if (g_str_equal (type, "Kernel"))
        info.kind = DH_CODE_KERNEL;
      else if (g_str_equal (type, "C++") || owner[0] == '\0' || strstr (owner, ".so.") ||
               g_str_has_suffix (owner, ".so"))
        info.kind = DH_CODE_NATIVE;
      else
        info.file = guess_file (self, owner);
      known->function = dh_builder_function (self->builder, &info);
      known->file = info.file;
    }
  return dh_builder_source_frame (self->builder, known->function, known->file,
                                  known->file != 0 ? MAX (line, 0) : 0);
}

static gboolean
builds_exception (const char *method, const char *thrown)
{
  return g_str_has_prefix (method, "jdk.jfr.") || g_str_has_prefix (method, "jdk.internal.event.") ||
         g_str_has_suffix (method, "Exception.<init>") || g_str_has_suffix (method, "Error.<init>") ||
         g_str_equal (method, "java.lang.Throwable.<init>") ||
         (g_str_has_prefix (method, thrown) && g_str_equal (method + strlen (thrown), ".<init>"));
}

/* `thrown` is NULL for any other stack than an exception's. */
static guint32
build_stack (DhJfrNames *self, DhJfrValue trace, const char *thrown, gboolean *out_is_repeat)
{
  DhJfrRecord record, frame;
  DhJfrValue frames;
  guint32 stack = 0;

  dh_jfr_open (self->chunk, trace, &record);
  frames = dh_jfr_field (&record, "frames");
  for (guint i = 0; dh_jfr_shift (self->chunk, &frames, &frame); i++)
    {
      const char *method =
          thrown != NULL ? dh_jfr_names_get_text (self, dh_jfr_field (&frame, "method")) : NULL;

      if (method != NULL && i == 0)
        *out_is_repeat = g_str_equal (method, "java.lang.Error.<init>");
      if (method == NULL || self->frames.len > 0 || !builds_exception (method, thrown))
        DH_PUSH (self->frames, guint32) = add_frame (self, &frame);
    }
  self->known[trace.constant].is_cut = dh_jfr_field (&record, "truncated").integer != 0;
  if (self->known[trace.constant].is_cut)
    DH_PUSH (self->frames, guint32) = dh_builder_marker_frame (self->builder, DH_CUT_STACK, DH_CODE_MARKER);
  while (self->frames.len > 0)
    stack = dh_builder_stack (self->builder, stack, DH_ITEM (self->frames, guint32, --self->frames.len));
  return stack;
}

guint32
dh_jfr_names_get_stack (DhJfrNames *self, DhJfrValue trace)
{
  Known *known = &self->known[trace.constant];

  if (trace.type == NULL)
    return 0;
  if (known->stack == 0 || trace.constant == 0)
    known->stack = build_stack (self, trace, NULL, NULL);
  self->n_cut += known->is_cut;
  return known->stack;
}

guint32
dh_jfr_names_get_throw_stack (DhJfrNames *self, DhJfrValue trace, const char *thrown, gboolean *out_is_repeat)
{
  Known *known = &self->known[trace.constant];

  if (known->throw_stack == 0 || trace.constant == 0)
    known->throw_stack = build_stack (self, trace, thrown, &known->is_repeat);
  *out_is_repeat = known->is_repeat;
  return known->throw_stack;
}

guint32
dh_jfr_names_get_thread (DhJfrNames *self, DhJfrValue thread)
{
  Known *known = &self->known[thread.constant];

  if (known->thread == 0 && thread.constant != 0)
    {
      guint64 tid = dh_jfr_member (self->chunk, thread, "osThreadId").integer;

      /* A virtual thread has only its Java id. */
      if (tid == 0)
        tid = (guint64) G_MAXINT32 + dh_jfr_member (self->chunk, thread, "javaThreadId").integer;
      known->thread = dh_builder_thread (self->builder, self->pid, tid);
      dh_builder_name_thread (self->builder, known->thread, dh_jfr_names_get_text (self, thread), NULL);
    }
  return known->thread;
}

guint32
dh_jfr_names_add_type (DhJfrNames *self, guint32 stack, DhJfrValue type)
{
  Known *known = &self->known[type.constant];

  if (type.constant == 0)
    return stack;
  if (known->type_frame == 0)
    known->type_frame =
        dh_builder_marker_frame (self->builder, dh_jfr_names_get_text (self, type), DH_CODE_TYPE);
  return dh_builder_stack (self->builder, stack, known->type_frame);
}

guint64
dh_jfr_names_count_cut (const DhJfrNames *self)
{
  return self->n_cut;
}
