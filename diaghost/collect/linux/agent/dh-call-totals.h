/* The live totals of traced calls, by function, type and module, and the tables that show them. The tables
 * are written anew for each commit, so they stay the same size however long the program runs. */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef enum
{
  DH_CALL_FUNCTION,
  DH_CALL_TYPE,
  DH_CALL_MODULE,
  DH_N_CALL_LEVELS
} DhCallLevel;

#define DH_CALL_HISTORY 10

/* One row: a function, or all those of a type or of a module. */
typedef struct
{
  const char *names[DH_N_CALL_LEVELS]; /* from its own level up */
  guint32 function, place;             /* the builder's function, and a stack of just that */

  double calls;
  double self_ns;
  double total_ns;  /* during which it was on a stack: recursion counts once */
  double summed_ns; /* the lengths of all its calls */
  double min_ns, max_ns;
  guint active_calls, active_threads; /* counted anew for each commit */

  /*< private >*/
  struct
  {
    double calls, total_ns;
  } history[DH_CALL_HISTORY];
} DhCallTotal;

typedef struct _DhCallTotals DhCallTotals;

DhCallTotals *dh_call_totals_new (DhBuilder *builder);
void dh_call_totals_free (DhCallTotals *self);

/* The row of a function and those of its type and module, made on first use. They live as long as self. */
void dh_call_totals_get (DhCallTotals *self, guint32 function, guint32 frame,
                         const char *const names[DH_N_CALL_LEVELS], DhCallTotal *out[DH_N_CALL_LEVELS]);

/* Between these two, each process adds what is active in it. */
void dh_call_totals_begin (DhCallTotals *self);
void dh_call_totals_add_active_frame (DhCallTotals *self, guint32 thread, guint depth,
                                      const DhCallTotal *function, double elapsed_ns);
void dh_call_totals_write (DhCallTotals *self, gint64 now_ns);

/* Counts samples of the call tree, and says how long to gather before adding more. That grows with their
 * number, so that a day's recording has few more than an hour's. */
void dh_call_totals_count_samples (DhCallTotals *self, guint n_samples);
gint64 dh_call_totals_get_sample_interval_ns (DhCallTotals *self);
