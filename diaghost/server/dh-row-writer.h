/* How the protocol spells the rows of stack views. */
#pragma once

#include "diaghost/query/dh-rows.h"
#include "diaghost/server/dh-view.h"

/* A view with its samples summed. */
typedef struct
{
  DhView view;
  DhWeights *weights;

  /*< private >*/
  GThread *finding_hottest;
} DhStackView;

/* Like dh_view_init (), and writes `total` and `unit` too. */
gboolean dh_stack_view_init (DhStackView *self, DhCall *call, GError **error);
/* Its second half, for a view that is set up already. */
gboolean dh_stack_view_weigh (DhStackView *self, DhCall *call, GError **error);
/* For a view that will write rows: has their hottest lines found while it makes them. */
void dh_stack_view_expect_rows (DhStackView *self);
void dh_stack_view_clear (DhStackView *self);

/* The members `function`, `name`, `module`, `file`, `line`, `kind` and `user`. */
void dh_write_place (DhJson *json, DhProfile *profile, const DhPlace *place);

typedef enum
{
  DH_ROWS_LIST,
  DH_ROWS_TREE,
  DH_ROWS_INVERTED_TREE,
  DH_ROWS_FLAME,
} DhRowShape;

/* A row's members. */
void dh_write_row (DhJson *json, DhStackView *view, const DhRow *row, DhRowShape shape);
void dh_write_rows (DhJson *json, const char *key, DhStackView *view, const GArray *rows, DhPaging paging,
                    DhRowShape shape);

#define DH_ALL_ROWS ((DhPaging){ 0, G_MAXUINT64 })

/* `node`, `widthPx`, `from` and `to`. */
gboolean dh_call_get_flame_window (DhCall *call, DhFlameWindow *out_window, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhStackView, dh_stack_view_clear)
