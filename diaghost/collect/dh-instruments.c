/* The registry of instruments. Runtimes come first, so that the general ones see what is left to serve. */

#include "diaghost/collect/dh-instrument.h"

const DhInstrument *const *
dh_instruments (void)
{
  static const DhInstrument *const all[] = {
    &dh_instrument_dotnet, &dh_instrument_dotnet_live, &dh_instrument_heap,   &dh_instrument_benchmark,
    &dh_instrument_java,   &dh_instrument_node,        &dh_instrument_python, &dh_instrument_go,
    &dh_instrument_julia,  &dh_instrument_agent,       &dh_instrument_os,     NULL,
  };

  return all;
}

const char *
dh_instruments_find_runtime (const DhProgram *program)
{
  for (const DhInstrument *const *each = dh_instruments (); *each != NULL; each++)
    if ((*each)->recognize != NULL && (*each)->recognize (program))
      return (*each)->runtime;
  return "native";
}
