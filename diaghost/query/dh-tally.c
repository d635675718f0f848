#include "diaghost/query/dh-tally.h"

#include "diaghost/query/dh-stacks.h"

#define NO_KEY G_MAXUINT32

/* Depth-first order jumps about in the arrays by stack. */
#define LOOK_AHEAD 48

/* The keys of each frame, innermost first. It does not depend on the weights, so a snapshot keeps it. */
typedef struct
{
  DhProfile *profile;
  DhTallyKind kind;
  gboolean just_my_code;

  guint32 *first_key; /* by frame, and one more */
  DhArray keys;
  DhRecords places;
  guint32 n_keys;
} Keying;

static guint32
key_of (Keying *self, const DhPlace *place)
{
  const DhProfile *profile = self->profile;
  guint32 file = profile->locations[place->file].file;

  if (self->kind == DH_BY_FUNCTION)
    return place->function;
  if (self->kind == DH_BY_MODULE)
    return profile->functions[place->function].module;
  if (self->kind == DH_BY_FILE)
    return file != 0 ? file : profile->locations[profile->functions[place->function].file].file;
  if (file == 0 || place->line == 0)
    return 0;
  return dh_records_intern (&self->places,
                            &(DhPlace){ self->kind == DH_BY_PLACE ? place->function : 0, file, place->line });
}

static gpointer
make_keying (gpointer data, GError **error)
{
  Keying *self = g_memdup2 (data, sizeof (Keying));
  DhProfile *profile = self->profile;
  const guint8 *shown = self->just_my_code ? dh_shown_functions (profile) : NULL;
  const guint32 n_ids[] = { [DH_BY_FUNCTION] = profile->n_functions,
                            [DH_BY_MODULE] = profile->n_modules,
                            [DH_BY_FILE] = profile->n_files };

  self->first_key = g_new (guint32, profile->n_frames + 1);
  self->keys = DH_ARRAY_OF (guint32);
  dh_records_init (&self->places, sizeof (DhPlace));
  for (guint32 frame = 0; frame < profile->n_frames; frame++)
    {
      guint n_places;
      const DhPlace *places = dh_profile_places (profile, frame, &n_places);

      self->first_key[frame] = self->keys.len;
      for (const DhPlace *place = places; place < places + n_places; place++)
        {
          /* A type or a mark has no source of its own, so its weight goes to the line that led to it. */
          gboolean is_code = profile->functions[place->function].kind < DH_CODE_MARKER;

          if ((shown == NULL || shown[place->function]) && (is_code || self->kind == DH_BY_FUNCTION))
            *(guint32 *) dh_array_extend (&self->keys, 1) = key_of (self, place);
        }
    }
  self->first_key[profile->n_frames] = self->keys.len;
  self->n_keys = self->kind < DH_BY_LINE ? n_ids[self->kind] : self->places.items.len;
  dh_index_clear (&self->places.index);
  return self;
}

static void
keying_free (gpointer data)
{
  Keying *self = data;

  g_free (self->first_key);
  dh_array_clear (&self->keys);
  dh_records_clear (&self->places);
  g_free (self);
}

/* An ancestor on the walk, with the key that takes the self weight of frames that show nothing. */
typedef struct
{
  guint32 end;
  guint32 key;
} Owner;

typedef struct
{
  const DhWeights *weights;
  DhTallyKind kind;
} Tallying;

static gpointer
make_tally (gpointer data, GError **error)
{
  const DhWeights *weights = ((Tallying *) data)->weights;
  DhTallyKind kind = ((Tallying *) data)->kind;
  DhProfile *profile = weights->profile;
  g_autofree char *name = g_strdup_printf ("keying %d %d", kind, weights->just_my_code);
  const Keying *keying = dh_memo_get (profile->memo, name, make_keying,
                                      &(Keying){ profile, kind, weights->just_my_code }, keying_free, NULL);
  const DhVisit *order = dh_stack_order (profile);
  const guint32 *keys = keying->keys.data;
  g_auto (DhArray) owners = DH_ARRAY_OF (Owner);
  DhAmount *amounts = g_new0 (DhAmount, keying->n_keys);
  Owner owner = { profile->n_stacks, NO_KEY };
  double unowned = dh_weights_get_self (weights, 0);

  for (guint32 position = 1; position < profile->n_stacks; position++)
    {
      guint32 stack = order[position].node, frame;
      double total = weights->total[stack];
      guint32 ahead = order[MIN (position + LOOK_AHEAD, profile->n_stacks - 1)].node;

      __builtin_prefetch (&weights->total[ahead]);
      __builtin_prefetch (&profile->stacks[ahead]);
      if (total == 0 && !weights->has_negative)
        {
          position = order[position].end - 1;
          continue;
        }
      frame = profile->stacks[stack].key;
      while (position >= owner.end)
        owner = ((Owner *) owners.data)[--owners.len];
      if (keying->first_key[frame] < keying->first_key[frame + 1])
        {
          *(Owner *) dh_array_extend (&owners, 1) = owner;
          owner = (Owner){ order[position].end, keys[keying->first_key[frame]] };
        }
      for (guint32 k = keying->first_key[frame]; k < keying->first_key[frame + 1]; k++)
        dh_amount_add_once (&amounts[keys[k]], order, position, total);
      *(owner.key != NO_KEY ? &amounts[owner.key].self : &unowned) += dh_weights_get_self (weights, stack);
    }

  amounts[kind == DH_BY_FUNCTION ? DH_FUNCTION_EXTERNAL : 0].self += unowned;
  amounts[kind == DH_BY_FUNCTION ? DH_FUNCTION_EXTERNAL : 0].total += unowned;
  return g_memdup2 (&(DhTally){ keying->n_keys, amounts, keying->places.items.data }, sizeof (DhTally));
}

static void
tally_free (gpointer tally)
{
  g_free (((DhTally *) tally)->amounts);
  g_free (tally);
}

const DhTally *
dh_tally (const DhWeights *weights, DhTallyKind kind)
{
  g_autofree char *name = g_strdup_printf ("tally %d", kind);

  return dh_memo_get (weights->memo, name, make_tally, &(Tallying){ weights, kind }, tally_free, NULL);
}

static int
heaviest_first (gconstpointer a, gconstpointer b, gpointer amounts)
{
  const DhAmount *left = (DhAmount *) amounts + *(const guint32 *) a,
                 *right = (DhAmount *) amounts + *(const guint32 *) b;

  if (left->self != right->self)
    return left->self < right->self ? 1 : -1;
  return (left->total < right->total) - (left->total > right->total);
}

GArray *
dh_tally_rank (const DhTally *self)
{
  GArray *keys = g_array_new (FALSE, FALSE, sizeof (guint32));

  for (guint32 key = 0; key < self->n_keys; key++)
    if (self->amounts[key].self != 0 || self->amounts[key].total != 0)
      g_array_append_val (keys, key);
  g_array_sort_with_data (keys, heaviest_first, self->amounts);
  return keys;
}

static gpointer
find_hottest_places (gpointer data, GError **error)
{
  const DhWeights *weights = data;
  const DhProfile *profile = weights->profile;
  g_autofree double *best = g_new0 (double, profile->n_functions);
  DhPlace *hottest = g_new (DhPlace, profile->n_functions);
  const DhTally *tally = dh_tally (weights, DH_BY_PLACE);

  for (guint32 f = 0; f < profile->n_functions; f++)
    hottest[f] = (DhPlace){ f, profile->functions[f].file, profile->functions[f].line };
  for (guint32 key = 1; key < tally->n_keys; key++)
    {
      /* A function's own work comes first, unless one of its calls weighs ten times more. */
      double heat = 9 * tally->amounts[key].self + tally->amounts[key].total;
      guint32 function = tally->places[key].function;

      if (heat > best[function])
        {
          best[function] = heat;
          hottest[function] = tally->places[key];
        }
    }
  return hottest;
}

const DhPlace *
dh_hottest_places (const DhWeights *weights)
{
  return dh_memo_get (weights->memo, "hottest places", find_hottest_places, (gpointer) weights, g_free, NULL);
}
