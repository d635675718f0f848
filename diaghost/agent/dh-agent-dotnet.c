/* The agent as a profiler of the .NET runtime: calls, and on request every allocation.
 *
 * The runtime's interfaces are COM's, so an object is a pointer to a table of functions. The slots and ids
 * are those of corprof.idl. Methods and types are sent as metadata tokens, which the recorder names. */
#include "diaghost/agent/dh-agent.h"

#include <string.h>

typedef int32_t Result;
typedef uintptr_t Id;

typedef struct
{
  void *const *methods;
} Object;

#define S_OK 0
#define E_NOINTERFACE ((Result) 0x80004002)
#define CANCEL_ACTIVATION ((Result) 0x80131375)

enum
{
  QUERY_INTERFACE = 0,
  FACTORY_CREATE_INSTANCE = 3,
  N_FACTORY_METHODS = 5,

  /* ICorProfilerCallback4 */
  ON_INITIALIZE = 3,
  ON_MODULE_UNLOAD_STARTED = 15,
  ON_CACHED_FUNCTION_SEARCH = 25,
  ON_INLINING = 28,
  ON_OBJECT_ALLOCATED = 50,
  ON_UNWIND_FUNCTION_ENTER = 62,
  ON_UNWIND_FUNCTION_LEAVE = 63,
  ON_CATCHER_ENTER = 66,
  N_CALLBACKS = 89,

  /* ICorProfilerInfo4 */
  IS_ARRAY_CLASS = 11,
  GET_FUNCTION_INFO = 15,
  SET_EVENT_MASK = 16,
  GET_MODULE_INFO = 20,
  GET_CLASS_ID_INFO_2 = 41,
  SET_FUNCTION_ID_MAPPER_2 = 59,
  SET_ENTER_LEAVE_HOOKS_3 = 61,
  GET_OBJECT_SIZE_2 = 80,
};

enum
{
  MONITOR_MODULE_LOADS = 0x4,
  MONITOR_JIT_COMPILATION = 0x20,
  MONITOR_EXCEPTIONS = 0x40,
  MONITOR_OBJECT_ALLOCATED = 0x100,
  MONITOR_ENTER_LEAVE = 0x1000,
  MONITOR_CACHE_SEARCHES = 0x20000,
  ENABLE_OBJECT_ALLOCATED = 0x800000,
};

/* The first of an interface id's four words tells these apart. */
static const uint32_t callback_ids[] = { 0, 0x176fbed1, 0x8a8cc829, 0x4fd2ed52, 0x7b63b2e3 };
static const uint32_t info_id[4] = { 0x0d8fdcaa, 0x47bf6257, 0xda94bfb1, 0xee6684c8 };

enum
{
  MAX_TYPE_ARGUMENTS = 32,
  MAX_TYPE_DEPTH = 16,
  MAX_NESTED_UNWINDS = 16,
  MODULE_BITS = 12,
  VERDICT_BITS = 16,
};

typedef struct
{
  Id id;
  uint32_t number;
  DhAgentVerdict verdict;
} Module;

static Object *info;

#define INFO(slot, ...) (((Result (*) ()) info->methods[slot]) (info, __VA_ARGS__))

/* Both are caches, under one lock. A module that drops out is sent again under a new number. */
static Module modules[1 << MODULE_BITS];
static uint64_t verdicts[1 << VERDICT_BITS]; /* function << 1 | is traced */
static uint32_t n_modules, cache_lock;

/* The functions that exceptions are leaving; a finally block may throw and catch one of its own. */
static DH_THREAD_LOCAL uint64_t unwinding[MAX_NESTED_UNWINDS];
static DH_THREAD_LOCAL uint32_t n_unwinding;

static void
lock_caches (void)
{
  while (!DH_SWAP_IF (cache_lock, 0, 1))
    dh_futex_wait (&cache_lock, 1, 1);
}

static void
unlock_caches (void)
{
  DH_STORE (cache_lock, 0);
}

/* The path is in UTF-16, and empty for a module that was made in memory. */
static bool
send_module (DhAgentRegion *region, Id id, uint32_t number)
{
  DhAgentEvent *event =
      dh_agent_begin_event (region, &(DhAgentEvent){ .subject = number }, DH_AGENT_MAX_TEXT + 2);
  uint32_t length = 0;

  if (event == NULL)
    return false;

  INFO (GET_MODULE_INFO, id, NULL, DH_AGENT_MAX_TEXT / 2, &length, event->text, NULL);
  dh_agent_commit (event, DH_EVENT_MODULE);
  return true;
}

static Module *
find_module_slot (Id id)
{
  uint32_t first = dh_agent_hash (id, MODULE_BITS);

  for (uint32_t probe = 0; probe < 16; probe++)
    if (modules[first ^ probe].id == id || modules[first ^ probe].id == 0)
      return &modules[first ^ probe];
  return &modules[first];
}

static Module *
find_module (DhAgentRegion *region, Id id)
{
  Module *module = find_module_slot (id);

  if (module->id != id)
    {
      *module = (Module){ id, ++n_modules, DH_VERDICT_SKIP };
      if (!send_module (region, id, module->number))
        module->id = 0;
    }
  return module;
}

static bool
is_traced (DhAgentRegion *region, Module *module, uint64_t function)
{
  uint64_t *cached = &verdicts[dh_agent_hash (function, VERDICT_BITS)];

  if (module->verdict == DH_VERDICT_SKIP_MODULE || module->verdict == DH_VERDICT_TRACE_MODULE)
    return module->verdict == DH_VERDICT_TRACE_MODULE;

  if (*cached >> 1 != function)
    {
      if (!dh_agent_send_and_wait (region, DH_EVENT_METHOD_QUERY, &(DhAgentEvent){ .subject = function }))
        return false;
      module->verdict = DH_LOAD (region->answer);
      *cached = function << 1 | (module->verdict >= DH_VERDICT_TRACE);
    }
  return *cached & 1;
}

/* The call tree's name for a method, which all its instantiations share; 0 if the filters leave it out. */
static uint64_t
find_traced_function (Id function_id)
{
  DhAgentRegion *region = dh_agent_region_for (DH_AGENT_CALLS);
  Id type_id, module_id = 0;
  uint32_t token = 0;
  uint64_t function;
  Module *module;

  if (region == NULL || INFO (GET_FUNCTION_INFO, function_id, &type_id, &module_id, &token) < 0 ||
      module_id == 0 || (token & 0xffffff) == 0)
    return 0;

  lock_caches ();
  module = find_module (region, module_id);
  function = DH_AGENT_TAG_METHOD | (uint64_t) module->number << 32 | token;
  if (!is_traced (region, module, function))
    function = 0;
  unlock_caches ();
  return function;
}

/* Calls */

DH_DEFINE_JIT_ENTER_HOOK (dh_agent_dotnet_enter, dh_agent_calls_enter_if_paused, dh_agent_calls_enter);
DH_DEFINE_JIT_LEAVE_HOOK (dh_agent_dotnet_leave, dh_agent_calls_leave_if_paused, dh_agent_calls_leave);

/* A method that is left out gets no hooks, and so costs nothing. */
static Id
map_function (Id function_id, void *data, int *out_wants_hooks)
{
  uint64_t function = find_traced_function (function_id);

  *out_wants_hooks = function != 0;
  return function != 0 ? function : function_id;
}

/* Hooks are only compiled into a method's own JIT code. */
static Result
on_cached_function_search (Object *self, Id function_id, int *out_use_cached)
{
  *out_use_cached = find_traced_function (function_id) == 0;
  return S_OK;
}

static Result
on_inlining (Object *self, Id caller_id, Id callee_id, int *out_should_inline)
{
  *out_should_inline = find_traced_function (callee_id) == 0;
  return S_OK;
}

static Result
on_unwind_function_enter (Object *self, Id function_id)
{
  unwinding[n_unwinding++ % MAX_NESTED_UNWINDS] = find_traced_function (function_id);
  return S_OK;
}

static Result
on_unwind_function_leave (Object *self)
{
  uint64_t function = n_unwinding > 0 ? unwinding[--n_unwinding % MAX_NESTED_UNWINDS] : 0;

  if (function != 0)
    dh_agent_calls_leave (function, DH_CALLER.sp);
  return S_OK;
}

/* The function that catches is entered by the unwinder too, but not left. */
static Result
on_catcher_enter (Object *self, Id function_id, Id exception)
{
  n_unwinding -= n_unwinding > 0;
  return S_OK;
}

/* Objects */

static uint64_t *
known_type_of (Id type_id)
{
  return &dh_agent_process.known_types[dh_agent_hash (type_id, 14)];
}

/* A type's parts go first. */
DH_SLOW_PATH static void
send_type (DhAgentRegion *region, Id type_id, unsigned depth)
{
  Id parts[MAX_TYPE_ARGUMENTS] = { 0 }, module_id = 0;
  uint32_t n_parts = 0, rank = 0, token = 0, element_kind;
  DhAgentEvent fields = { .subject = type_id }, *event;

  if (INFO (IS_ARRAY_CLASS, type_id, &element_kind, &parts[0], &rank) == S_OK)
    {
      fields.detail = rank;
      n_parts = 1;
    }
  else if (INFO (GET_CLASS_ID_INFO_2, type_id, &module_id, &token, NULL, MAX_TYPE_ARGUMENTS, &n_parts,
                 parts) >= 0)
    {
      lock_caches ();
      fields.amount = (uint64_t) find_module (region, module_id)->number << 32 | token;
      unlock_caches ();
    }

  n_parts = n_parts < MAX_TYPE_ARGUMENTS ? n_parts : MAX_TYPE_ARGUMENTS;
  for (uint32_t i = 0; i < n_parts && depth < MAX_TYPE_DEPTH; i++)
    if (parts[i] != 0 && DH_LOAD (*known_type_of (parts[i])) != parts[i])
      send_type (region, parts[i], depth + 1);

  if ((event = dh_agent_begin_event (region, &fields, n_parts * sizeof *parts)) == NULL)
    return;
  memcpy (event->text, parts, n_parts * sizeof *parts);
  dh_agent_commit (event, DH_EVENT_TYPE);
  DH_STORE (*known_type_of (type_id), type_id);
}

/* No collection can begin before this returns, so the address is still good at the event's time. */
static Result
on_object_allocated (Object *self, Id object, Id type_id)
{
  DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_OBJECTS);
  size_t size = 0;

  if (region == NULL)
    return S_OK;

  if (DH_UNLIKELY (DH_LOAD (*known_type_of (type_id)) != type_id))
    send_type (region, type_id, 0);
  INFO (GET_OBJECT_SIZE_2, object, &size);
  dh_agent_send (region, DH_EVENT_OBJECT,
                 &(DhAgentEvent){ .stack = dh_agent_capture_stack (region, DH_CALLER),
                                  .subject = object,
                                  .amount = (size + 7) & ~(size_t) 7,
                                  .detail = type_id });
  return S_OK;
}

/* The ids of the module and of its types are addresses, which will be used again. */
static Result
on_module_unload_started (Object *self, Id module_id)
{
  Module *module;

  lock_caches ();
  module = find_module_slot (module_id);
  if (module->id == module_id)
    module->id = ~(Id) 0;
  memset (dh_agent_process.known_types, 0, sizeof dh_agent_process.known_types);
  unlock_caches ();
  return S_OK;
}

/* Loading */

static Result
on_initialize (Object *self, Object *runtime)
{
  Result (*query) (Object *, const uint32_t *, Object **) = runtime->methods[QUERY_INTERFACE];
  bool wants_calls = dh_agent_region_for (DH_AGENT_CALLS) != NULL;
  uint32_t mask = MONITOR_MODULE_LOADS;

  if (wants_calls)
    mask |= MONITOR_ENTER_LEAVE | MONITOR_JIT_COMPILATION | MONITOR_CACHE_SEARCHES | MONITOR_EXCEPTIONS;
  if (dh_agent_region_for (DH_AGENT_OBJECTS) != NULL)
    mask |= MONITOR_OBJECT_ALLOCATED | ENABLE_OBJECT_ALLOCATED;
  if (mask == MONITOR_MODULE_LOADS || query (runtime, info_id, &info) < 0 || INFO (SET_EVENT_MASK, mask) < 0)
    return CANCEL_ACTIVATION;

  /* A tail call ends its caller, as a return does. */
  if (wants_calls && (INFO (SET_FUNCTION_ID_MAPPER_2, map_function, NULL) < 0 ||
                      INFO (SET_ENTER_LEAVE_HOOKS_3, dh_agent_dotnet_enter, dh_agent_dotnet_leave,
                            dh_agent_dotnet_leave) < 0))
    return CANCEL_ACTIVATION;
  return S_OK;
}

static Result
do_nothing (void)
{
  return S_OK;
}

static Result
query_profiler (Object *self, const uint32_t *id, Object **out)
{
  for (size_t i = 0; i < sizeof callback_ids / sizeof *callback_ids; i++)
    if (*id == callback_ids[i])
      {
        *out = self;
        return S_OK;
      }
  *out = NULL;
  return E_NOINTERFACE;
}

static Result
create_profiler (Object *factory, Object *outer, const uint32_t *id, Object **out)
{
  static void *callbacks[N_CALLBACKS] = {
    [QUERY_INTERFACE] = query_profiler,
    [ON_INITIALIZE] = on_initialize,
    [ON_MODULE_UNLOAD_STARTED] = on_module_unload_started,
    [ON_CACHED_FUNCTION_SEARCH] = on_cached_function_search,
    [ON_INLINING] = on_inlining,
    [ON_OBJECT_ALLOCATED] = on_object_allocated,
    [ON_UNWIND_FUNCTION_ENTER] = on_unwind_function_enter,
    [ON_UNWIND_FUNCTION_LEAVE] = on_unwind_function_leave,
    [ON_CATCHER_ENTER] = on_catcher_enter,
  };
  static Object profiler = { callbacks };

  for (size_t i = 0; i < N_CALLBACKS; i++)
    if (callbacks[i] == NULL)
      callbacks[i] = do_nothing;
  return query_profiler (&profiler, id, out);
}

static Result
query_factory (Object *self, const uint32_t *id, Object **out)
{
  *out = self;
  return S_OK;
}

DH_EXPORT Result DllGetClassObject (const uint32_t *class_id, const uint32_t *interface_id, Object **out);

DH_EXPORT Result
DllGetClassObject (const uint32_t *class_id, const uint32_t *interface_id, Object **out)
{
  static void *const methods[N_FACTORY_METHODS] = { query_factory, do_nothing,
                                                    do_nothing, [FACTORY_CREATE_INSTANCE] = create_profiler,
                                                    do_nothing };
  static Object factory = { methods };

  return query_factory (&factory, interface_id, out);
}
