#include "diaghost/import/dotnet/dh-live-objects.h"

#include "diaghost/model/dh-standard-tables.h"

#include <math.h>
#include <stdlib.h>

#define OLDEST_GENERATION 2
#define SHARED_ROW_NS 1000000

typedef enum
{
  ALLOCATED_BYTES,
  ALLOCATED_OBJECTS,
  LIVE_BYTES,
  LIVE_OBJECTS,
  N_METRICS
} Metric;

/* Who allocated what, where. */
typedef struct
{
  guint32 thread;
  guint32 stack;       /* without the type */
  guint32 typed_stack; /* with it */
  guint32 type;        /* in self->types */
} Site;

typedef struct
{
  double bytes;
  double objects;
} Amount;

typedef struct
{
  guint64 address;
  gint64 born_ns;
  Amount amount;
  guint32 site;
} Object;

typedef struct
{
  guint64 start;
  guint64 length;
  guint64 new_start;
} Range;

/* Amounts by site, which visits only the sites that have one. */
typedef struct
{
  DhArray amounts; /* Amount, by site */
  DhArray sites;   /* guint32 */
} Tally;

typedef struct
{
  gboolean running;
  guint32 number;
  guint generation;
  gint64 start_ns;
  DhArray collected; /* Range */
  DhArray survivors;
  DhArray old_after; /* where the oldest generations lie at its end */

  /* A background collection lists its survivors after the sweep, when what it freed may have been used again.
   * So an object that did not move is dead if another has moved to its place, or if it is old and its place
   * is no longer, whatever that list says. */
  DhArray reused;

  /* For a background collection. */
  DhArray large; /* objects there are old from birth */
  gsize n_old_at_start;
  gint64 listed_ns; /* the birth of the newest object that its list can hold */
} Collection;

struct _DhLiveObjects
{
  DhBuilder *builder;
  gboolean exact;
  gint64 since_ns;
  DhTable *metrics[N_METRICS]; /* each is made when first needed */
  DhTextPool types;
  DhRecords sites;

  /* Only a full collection need look at the old. Their order never changes while one runs. */
  DhArray young, old; /* Object */
  Amount alive;
  Collection foreground, background;

  Tally born, born_followed;
  gint64 born_ns; /* of the rows held back */
  gint64 newest_ns;
};

static const DhColumn freed_columns[] = {
  { "timeMs", "Time", "milliseconds", DH_COLUMN_TIME, DH_FOLD_FIRST },
  DH_NUMBER_COLUMN ("gc", "GC", NULL),
  DH_TEXT_COLUMN ("type", "Type"),
  { "bytes", "Freed", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  { "objects", "Objects", "count", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  DH_SITE_COLUMNS ("Allocated in"),
  DH_TEXT_COLUMN ("accuracy", "Accuracy"),
  { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
  { "stack", "Stack", NULL, DH_COLUMN_STACK, DH_FOLD_FIRST, .hidden = TRUE },
};
static const DhTableSpec freed_table =
    DH_TABLE_SPEC ("gcFreed", "Freed by collections", freed_columns, "bytes", TRUE);

static const DhColumn census_columns[] = {
  DH_TIME_COLUMN ("timeMs", "Time"),
  DH_NUMBER_COLUMN ("gc", "GC", NULL),
  DH_NUMBER_COLUMN ("objectsBefore", "Objects before", "count"),
  DH_NUMBER_COLUMN ("objectsAfter", "Objects after", "count"),
  DH_NUMBER_COLUMN ("freedObjects", "Objects freed", "count"),
  DH_NUMBER_COLUMN ("bytesBefore", "Before", "bytes"),
  DH_NUMBER_COLUMN ("bytesAfter", "After", "bytes"),
  DH_TEXT_COLUMN ("accuracy", "Accuracy"),
};
static const DhTableSpec census_table =
    DH_TABLE_SPEC ("gcObjects", "Objects at collections", census_columns, "timeMs", FALSE);

static Tally
new_tally (void)
{
  return (Tally){ DH_ARRAY_OF (Amount), DH_ARRAY_OF (guint32) };
}

static void
clear_tally (Tally *tally)
{
  dh_array_clear (&tally->amounts);
  dh_array_clear (&tally->sites);
}

static Amount *
get_amount (Tally *tally, guint32 site)
{
  if (site >= tally->amounts.len)
    dh_array_fill_to (&tally->amounts, site + 1);
  return (Amount *) tally->amounts.data + site;
}

static void
add_to_tally (Tally *tally, guint32 site, Amount amount)
{
  Amount *sum = get_amount (tally, site);

  if (sum->bytes == 0)
    *(guint32 *) dh_array_extend (&tally->sites, 1) = site;
  sum->bytes += amount.bytes;
  sum->objects += amount.objects;
}

static Amount
take_amount (Tally *tally, guint32 site)
{
  Amount *sum = get_amount (tally, site);
  Amount amount = *sum;

  *sum = (Amount){ 0, 0 };
  return amount;
}

static void
clear_collection (Collection *gc)
{
  dh_array_clear (&gc->collected);
  dh_array_clear (&gc->survivors);
  dh_array_clear (&gc->old_after);
  dh_array_clear (&gc->reused);
  dh_array_clear (&gc->large);
  *gc = (Collection){ 0 };
}

static DhTable *
get_metric (DhBuilder *builder, Metric metric)
{
  static const char *const ids[] = { "allocatedBytes", "allocatedObjects", "liveBytes", "liveObjects" };
  const char *unit = metric == ALLOCATED_BYTES || metric == LIVE_BYTES ? "bytes" : "count";

  return (metric >= LIVE_BYTES ? dh_builder_live_metric : dh_builder_metric) (builder, ids[metric], unit);
}

DhLiveObjects *
dh_live_objects_new (DhBuilder *builder, gboolean exact)
{
  DhLiveObjects *self = g_new0 (DhLiveObjects, 1);

  self->builder = builder;
  self->exact = exact;
  dh_text_pool_init (&self->types);
  dh_records_init (&self->sites, sizeof (Site));
  self->young = self->old = DH_ARRAY_OF (Object);
  self->born = self->born_followed = new_tally ();
  get_metric (builder, ALLOCATED_BYTES);
  dh_builder_table (builder, &dh_allocations_table);
  return self;
}

void
dh_live_objects_free (DhLiveObjects *self)
{
  dh_text_pool_clear (&self->types);
  dh_records_clear (&self->sites);
  dh_array_clear (&self->young);
  dh_array_clear (&self->old);
  clear_collection (&self->foreground);
  clear_collection (&self->background);
  clear_tally (&self->born);
  clear_tally (&self->born_followed);
  g_free (self);
}

void
dh_live_objects_expect_survivors (DhLiveObjects *self)
{
  for (Metric metric = 0; metric < N_METRICS; metric++)
    get_metric (self->builder, metric);
  dh_builder_table (self->builder, &freed_table);
  dh_builder_table (self->builder, &census_table);
}

void
dh_live_objects_reset (DhBuilder *builder, gboolean only_live)
{
  for (Metric metric = only_live ? LIVE_BYTES : 0; metric < N_METRICS; metric++)
    dh_table_reset (get_metric (builder, metric));
  if (only_live)
    return;
  dh_table_reset (dh_builder_table (builder, &dh_allocations_table));
  dh_table_reset (dh_builder_table (builder, &freed_table));
  dh_table_reset (dh_builder_table (builder, &census_table));
}

void
dh_live_objects_ignore_before (DhLiveObjects *self, gint64 time_ns)
{
  self->since_ns = time_ns;
}

static const Site *
get_site (DhLiveObjects *self, guint32 site)
{
  return (const Site *) self->sites.items.data + site;
}

static const char *
get_type (DhLiveObjects *self, const Site *site)
{
  return (const char *) self->types.bytes.data + site->type;
}

static const char *
get_accuracy (DhLiveObjects *self)
{
  return self->exact ? "exact" : "sampled";
}

static void
add_sample (DhLiveObjects *self, Metric metric, const Site *site, gint64 time_ns, double weight)
{
  if (self->metrics[metric] == NULL)
    self->metrics[metric] = get_metric (self->builder, metric);
  dh_builder_add_sample (self->builder, self->metrics[metric],
                         &(DhSample){ time_ns, site->thread, site->typed_stack, 0, weight });
}

static void
add_samples (DhLiveObjects *self, gboolean live, const Site *site, gint64 time_ns, Amount amount)
{
  add_sample (self, live ? LIVE_BYTES : ALLOCATED_BYTES, site, time_ns, amount.bytes);
  if (!isnan (amount.objects))
    add_sample (self, live ? LIVE_OBJECTS : ALLOCATED_OBJECTS, site, time_ns, amount.objects);
}

static void
add_type_row (DhLiveObjects *self, const Site *site, gint64 time_ns, Amount allocated, Amount freed)
{
  DhCell row[] = {
    [DH_ALLOCATION_TIME].time_ns = time_ns,
    [DH_ALLOCATION_THREAD].id = site->thread,
    [DH_ALLOCATION_TYPE].text = get_type (self, site),
    [DH_ALLOCATION_BYTES].number = allocated.bytes,
    [DH_ALLOCATION_OBJECTS].number = allocated.objects,
    [DH_ALLOCATION_FREED_BYTES].number = freed.bytes,
    [DH_ALLOCATION_FREED_OBJECTS].number = freed.objects,
    [DH_ALLOCATION_ACCURACY].text = get_accuracy (self),
  };

  dh_table_append (dh_builder_table (self->builder, &dh_allocations_table), row);
}

void
dh_live_objects_flush (DhLiveObjects *self)
{
  for (gsize i = 0; i < self->born.sites.len; i++)
    {
      guint32 id = ((guint32 *) self->born.sites.data)[i];
      const Site *site = get_site (self, id);
      Amount born = take_amount (&self->born, id);
      Amount followed = take_amount (&self->born_followed, id);
      double none_freed = followed.bytes > 0 ? 0 : NAN;

      add_samples (self, FALSE, site, self->born_ns, born);
      if (followed.bytes > 0)
        add_samples (self, TRUE, site, self->born_ns, followed);
      add_type_row (self, site, self->born_ns, born,
                    (Amount){ none_freed, isnan (born.objects) ? NAN : none_freed });
    }
  self->born.sites.len = self->born_followed.sites.len = 0;
}

static guint32
intern_site (DhLiveObjects *self, const DhAllocation *allocation)
{
  guint32 type_frame = dh_builder_marker_frame (self->builder, allocation->type, DH_CODE_TYPE);
  Site site = { allocation->thread, allocation->stack,
                dh_builder_stack (self->builder, allocation->stack, type_frame),
                dh_text_pool_intern (&self->types, allocation->type) };

  return dh_records_intern (&self->sites, &site);
}

static void
add_range (DhArray *ranges, guint64 start, guint64 length, guint64 new_start)
{
  *(Range *) dh_array_extend (ranges, 1) = (Range){ start, length, new_start };
}

void
dh_live_objects_add (DhLiveObjects *self, const DhAllocation *allocation)
{
  Object object = { allocation->address,
                    allocation->time_ns,
                    { allocation->bytes, allocation->objects },
                    intern_site (self, allocation) };

  if (allocation->time_ns < self->since_ns)
    return;
  if (allocation->time_ns - self->born_ns >= SHARED_ROW_NS)
    dh_live_objects_flush (self);
  if (self->born.sites.len == 0)
    self->born_ns = allocation->time_ns;

  self->newest_ns = allocation->time_ns;
  add_to_tally (&self->born, object.site, object.amount);
  if (object.address != 0)
    {
      add_to_tally (&self->born_followed, object.site, object.amount);
      *(Object *) dh_array_extend (&self->young, 1) = object;
      self->alive.bytes += object.amount.bytes;
      self->alive.objects += object.amount.objects;
      if (self->background.running)
        add_range (&self->background.reused, object.address, MAX (allocation->size, 1), 0);
    }
  if (!self->exact)
    dh_live_objects_flush (self);
}

void
dh_live_objects_begin_gc (DhLiveObjects *self, gint64 time_ns, guint32 number, guint generation,
                          gboolean background)
{
  Collection *gc = background ? &self->background : &self->foreground;
  DhArray ranges = DH_ARRAY_OF (Range);

  /* The program runs again between a background collection's list and its end. The list must be used before
   * anything moves. */
  if (self->background.survivors.len > 0)
    dh_live_objects_end_gc (self, time_ns, self->background.number);

  /* Neither of these can begin while another background collection runs: its end was lost. */
  if (background || generation >= OLDEST_GENERATION)
    clear_collection (&self->background);
  clear_collection (&self->foreground);
  *gc = (Collection){
    TRUE, number, generation, time_ns, ranges, ranges, ranges, ranges, ranges, self->old.len
  };
}

static Collection *
get_current (DhLiveObjects *self)
{
  return self->foreground.running ? &self->foreground : self->background.running ? &self->background : NULL;
}

void
dh_live_objects_add_generation (DhLiveObjects *self, guint generation, guint64 start, guint64 length)
{
  Collection *gc = get_current (self);

  if (gc == NULL)
    return;
  if (gc->survivors.len == 0 && (generation <= gc->generation || gc->generation >= OLDEST_GENERATION))
    add_range (&gc->collected, start, length, 0);
  if (gc->survivors.len == 0 && generation > OLDEST_GENERATION)
    add_range (&gc->large, start, length, 0);
  if (self->background.running && generation < OLDEST_GENERATION)
    add_range (&self->background.reused, start, length, 0);
  if (gc->survivors.len > 0 && generation >= OLDEST_GENERATION)
    add_range (&gc->old_after, start, length, 0);
}

void
dh_live_objects_add_survivors (DhLiveObjects *self, guint64 old_start, guint64 new_start, guint64 length)
{
  Collection *gc = get_current (self);

  if (gc == NULL)
    return;
  if (gc->survivors.len == 0)
    gc->listed_ns = self->newest_ns;
  add_range (&gc->survivors, old_start, length, new_start);
  if (gc == &self->foreground && self->background.running)
    {
      add_range (&self->background.reused, new_start, length, 0);
      add_range (&gc->reused, new_start, length, 0);
    }
}

static int
compare_ranges (const void *a, const void *b)
{
  guint64 first = ((const Range *) a)->start, second = ((const Range *) b)->start;

  return (first > second) - (first < second);
}

static void
sort_ranges (DhArray *ranges)
{
  if (ranges->len > 1)
    qsort (ranges->data, ranges->len, sizeof (Range), compare_ranges);
}

/* For ranges that may overlap. */
static void
merge_ranges (DhArray *ranges)
{
  Range *all = ranges->data;
  gsize n_kept = 0;

  sort_ranges (ranges);
  for (gsize i = 0; i < ranges->len; i++)
    if (n_kept > 0 && all[i].start - all[n_kept - 1].start <= all[n_kept - 1].length)
      all[n_kept - 1].length =
          MAX (all[n_kept - 1].length, all[i].start - all[n_kept - 1].start + all[i].length);
    else
      all[n_kept++] = all[i];
  ranges->len = n_kept;
}

static const Range *
find_range (const DhArray *ranges, guint64 address)
{
  const Range *all = ranges->data;
  gsize low = 0, high = ranges->len;

  while (low < high)
    {
      gsize middle = low + (high - low) / 2;

      if (all[middle].start <= address)
        low = middle + 1;
      else
        high = middle;
    }
  return low > 0 && address - all[low - 1].start < all[low - 1].length ? &all[low - 1] : NULL;
}

/* Follows the object to where it is now, if it is anywhere. */
static gboolean
survives (const Collection *gc, gboolean background, Object *object, gboolean was_old)
{
  const Range *range;

  if (background && object->born_ns > gc->listed_ns)
    return TRUE;
  if (gc->generation < OLDEST_GENERATION && find_range (&gc->collected, object->address) == NULL)
    return find_range (&gc->reused, object->address) == NULL;
  if (background && object->born_ns <= gc->start_ns &&
      (was_old || find_range (&gc->large, object->address) != NULL) &&
      find_range (&gc->reused, object->address) != NULL)
    return FALSE;

  range = find_range (&gc->survivors, object->address);
  if (range != NULL)
    object->address += range->new_start - range->start;
  return range != NULL;
}

static void
sweep (DhLiveObjects *self, const Collection *gc, DhArray *objects, Tally *freed)
{
  gboolean is_old = objects == &self->old;
  Object *all = objects->data;
  gsize n_kept = 0;

  for (gsize i = 0; i < objects->len; i++)
    if (!survives (gc, gc == &self->background, &all[i], is_old && i < gc->n_old_at_start))
      add_to_tally (freed, all[i].site, all[i].amount);
    else if (!is_old && find_range (&gc->old_after, all[i].address) != NULL)
      *(Object *) dh_array_extend (&self->old, 1) = all[i];
    else
      all[n_kept++] = all[i];
  objects->len = n_kept;
}

static void
write_freed (DhLiveObjects *self, const Collection *gc, gint64 end_ns, Tally *freed)
{
  Amount before = self->alive;

  for (gsize i = 0; i < freed->sites.len; i++)
    {
      guint32 id = ((guint32 *) freed->sites.data)[i];
      const Site *site = get_site (self, id);
      Amount amount = take_amount (freed, id);
      DhCell row[] = {
        { .time_ns = gc->start_ns }, { .number = gc->number },     { .text = get_type (self, site) },
        { .number = amount.bytes },  { .number = amount.objects }, { .id = site->stack },
        { .id = site->stack },       { .id = site->stack },        { .text = get_accuracy (self) },
        { .id = site->thread },      { .id = site->typed_stack },
      };

      dh_table_append (dh_builder_table (self->builder, &freed_table), row);
      add_samples (self, TRUE, site, end_ns, (Amount){ -amount.bytes, -amount.objects });
      add_type_row (self, site, end_ns, (Amount){ 0, isnan (amount.objects) ? NAN : 0 }, amount);
      self->alive.bytes -= amount.bytes;
      self->alive.objects -= amount.objects;
    }

  dh_table_append (dh_builder_table (self->builder, &census_table),
                   (DhCell[]){ { .time_ns = gc->start_ns },
                               { .number = gc->number },
                               { .number = before.objects },
                               { .number = self->alive.objects },
                               { .number = before.objects - self->alive.objects },
                               { .number = before.bytes },
                               { .number = self->alive.bytes },
                               { .text = get_accuracy (self) } });
}

static void
judge (DhLiveObjects *self, Collection *gc, gint64 end_ns)
{
  Tally freed = new_tally ();

  merge_ranges (&gc->collected);
  merge_ranges (&gc->old_after);
  merge_ranges (&gc->reused);
  merge_ranges (&gc->large);
  sort_ranges (&gc->survivors);
  if (gc->generation >= OLDEST_GENERATION)
    sweep (self, gc, &self->old, &freed);
  sweep (self, gc, &self->young, &freed);

  dh_live_objects_flush (self);
  write_freed (self, gc, end_ns, &freed);
  clear_tally (&freed);
}

void
dh_live_objects_end_gc (DhLiveObjects *self, gint64 time_ns, guint32 number)
{
  Collection *gc =
      self->background.running && self->background.number == number ? &self->background : &self->foreground;

  /* Something always survives a full collection, so one that lists nothing was not listing. */
  if (gc->running && gc->number == number && gc->collected.len > 0 &&
      (gc->survivors.len > 0 || gc->generation < OLDEST_GENERATION))
    judge (self, gc, time_ns);
  clear_collection (gc);
}
