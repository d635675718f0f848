/* A chunk's stacks, threads and classes as the builder's, each made once. */
#pragma once

#include "diaghost/import/jfr/dh-jfr-chunk.h"
#include "diaghost/model/dh-builder.h"

typedef struct _DhJfrNames DhJfrNames;

DhJfrNames *dh_jfr_names_new (DhJfrChunk *chunk, DhBuilder *builder, guint32 pid);
void dh_jfr_names_free (DhJfrNames *self);

guint32 dh_jfr_names_get_stack (DhJfrNames *self, DhJfrValue trace);

/* The same without the constructors of the exception, in which the event is written. Sets out_is_repeat for
 * the second of the two events that an Error gets. */
guint32 dh_jfr_names_get_throw_stack (DhJfrNames *self, DhJfrValue trace, const char *thrown,
                                      gboolean *out_is_repeat);

guint32 dh_jfr_names_get_thread (DhJfrNames *self, DhJfrValue thread);

/* The text of a constant, such as a class. It lives as long as the names. */
const char *dh_jfr_names_get_text (DhJfrNames *self, DhJfrValue value);

/* `stack` with the class as its last frame. */
guint32 dh_jfr_names_add_type (DhJfrNames *self, guint32 stack, DhJfrValue type);

/* How many times a stack that had lost its root was asked for. */
guint64 dh_jfr_names_count_cut (const DhJfrNames *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhJfrNames, dh_jfr_names_free)
