/* Names the frames of ELF images on other threads, and says in `diagnostics` why names or lines are missing.
 */
#pragma once

#include "diaghost/model/dh-builder.h"
#include "symbols/dh-image.h"

typedef struct _DhFrameNamer DhFrameNamer;

DhFrameNamer *dh_frame_namer_new (DhBuilder *builder, guint n_threads);
void dh_frame_namer_free (DhFrameNamer *self); /* before the images */
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhFrameNamer, dh_frame_namer_free)

/* The frame of an offset in the image's file. It is named later. */
guint32 dh_frame_namer_frame (DhFrameNamer *self, DhImage *image, guint64 offset);

/* Has a frame of `module` that the builder already holds named again. */
void dh_frame_namer_rename (DhFrameNamer *self, DhImage *image, guint32 module, guint32 frame,
                            guint64 offset);

/* Starts on the frames added since the last call, and passes on what is ready within `wait_us`.
 * A negative wait is for all of them. */
void dh_frame_namer_flush (DhFrameNamer *self, gint64 wait_us);

void dh_frame_namer_list_files (DhFrameNamer *self, GPtrArray *paths);

guint32 dh_function_for_place (DhBuilder *builder, guint32 module, DhCodeKind kind,
                               const DhSourcePlace *place);

/* Gives `frame` the places that a symbol reader found, the innermost first. */
void dh_name_frame_with_places (DhBuilder *builder, guint32 frame, guint32 module, DhCodeKind kind,
                                const DhSourcePlace *places, guint n_places);

#define DH_GENERATED_MODULE "[generated code]"

/* The same for a place in a perf map or a jitdump. */
void dh_name_generated_frame (DhBuilder *builder, guint32 frame, DhSourcePlace place);
