// Inlined calls three deep. It includes nothing, so that it also builds for Windows.
#define INLINE inline __attribute__ ((always_inline))
#define KEEP __attribute__ ((noinline))

volatile int sink;

namespace shop
{

struct Cart
{
  int items;

  INLINE void
  weigh ()
  {
    sink = items * 7; // WEIGH
  }
};

static INLINE void
pack (Cart &cart)
{
  cart.weigh (); // PACK
}

KEEP int
checkout (int items)
{
  Cart cart = { items };
  pack (cart); // CHECKOUT
  return sink;
}

} // namespace shop

int
main (int argc, char **)
{
  auto twice = [] (int n) KEEP { return shop::checkout (n) + shop::checkout (n + 1); };
  return twice (argc) == 0;
}
