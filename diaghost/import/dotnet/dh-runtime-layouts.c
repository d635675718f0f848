/* A layout is a list of "Name:type", with these types:
 *
 *   b h i l   unsigned, of 1, 2, 4 and 8 bytes      x X   4 and 8 bytes, shown in hex
 *   p         a pointer                              d     a double
 *   s         a string                               g     a GUID
 *   t         a boolean of 4 bytes                   {...} an object
 *   n         a size, as wide as a pointer           v     a varint
 *   u         a byte of UTF-8
 *
 * "*" before a type makes it an array, as long as the last field whose name ends in "Count" says; "#" makes
 * it one that starts with its own length. "=N" after a type names a list of words for its values.
 * Each layout is that of the event's newest version: older ones are prefixes of it. */
#include "diaghost/import/dotnet/dh-runtime-layouts.h"

#include "diaghost/import/dotnet/dh-event-fields.h"

#include <string.h>

#define WORDS(...)                                                                                           \
  (const char *const[]) { __VA_ARGS__, NULL }

static const struct
{
  const char *name;
  const char *const *words;
} word_lists[] = {
  { "reason", WORDS ("AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
                     "OutOfSpaceLOH", "InducedNotForced", "Stress", "InducedLowMemory", "InducedCompacting",
                     "LowMemoryHost", "ProvisionalFull", "LowMemoryHostBlocking", "BackgroundTuningSOH",
                     "BackgroundTuningLOH", "BackgroundStepping", "InducedAggressive") },
  { "collection", WORDS ("Blocking", "Background", "Foreground") },
  { "heap", WORDS ("Small", "Large", "Pinned") },
  { "suspension", WORDS ("Other", "GC", "AppDomainShutdown", "CodePitching", "Shutdown", "Debugger", "GCPrep",
                         "DebuggerSweep") },
  { "adjustment", WORDS ("Warmup", "Initializing", "RandomMove", "ClimbingMove", "ChangePoint", "Stabilizing",
                         "Starvation", "ThreadTimedOut", "CooperativeBlocking") },
  { "lock", WORDS ("Managed", "Native") },
  { "sample", WORDS ("Error", "External", "Managed") },
};

typedef struct
{
  guint16 id;
  const char *name;
  const char *layout;
} Layout;

#define CLR "ClrInstanceID:h "
#define METHOD "MethodID:X ModuleID:X MethodStartAddress:X MethodSize:i MethodToken:x MethodFlags:x "
#define METHOD_NAME "MethodNamespace:s MethodName:s MethodSignature:s "
#define METHOD_BRIEF METHOD CLR "ReJITID:l"
#define METHOD_VERBOSE METHOD METHOD_NAME CLR "ReJITID:l"
#define IL_MAP                                                                                               \
  "MethodID:X ReJITID:l MethodExtent:b EntryCount:h ILOffsets:*x NativeOffsets:*x " CLR "ILVersionID:l"
#define MODULE_PATHS "ModuleFlags:x Reserved1:i ModuleILPath:s ModuleNativePath:s " CLR
#define DOMAIN_MODULE "ModuleID:X AssemblyID:X AppDomainID:X " MODULE_PATHS
#define MODULE                                                                                               \
  "ModuleID:X AssemblyID:X " MODULE_PATHS "ManagedPdbSignature:g ManagedPdbAge:i ManagedPdbBuildPath:s "     \
  "NativePdbSignature:g NativePdbAge:i NativePdbBuildPath:s NativeBuildId:s"
#define ASSEMBLY "AssemblyID:X AppDomainID:X BindingID:X AssemblyFlags:x FullyQualifiedAssemblyName:s " CLR
#define APP_DOMAIN "AppDomainID:X AppDomainFlags:x AppDomainName:s AppDomainIndex:i " CLR
#define THREAD "ManagedThreadID:X AppDomainID:X Flags:x ManagedThreadIndex:i OSThreadID:i " CLR
#define WORKERS "ActiveWorkerThreadCount:i RetiredWorkerThreadCount:i " CLR
#define IO_THREADS "IOThreadCount:i RetiredIOThreads:i " CLR
#define BULK "Index:i Count:i " CLR
#define SAMPLED_OBJECT "Address:p TypeID:p ObjectCountForTypeSample:i TotalSizeForTypeSample:l " CLR
#define HANDLER "EntryEIP:X MethodID:X MethodName:s " CLR
#define COMPILING                                                                                            \
  "MethodBeingCompiledNamespace:s MethodBeingCompiledName:s MethodBeingCompiledNameSignature:s "
#define INLINING                                                                                             \
  COMPILING "InlinerNamespace:s InlinerName:s InlinerNameSignature:s InlineeNamespace:s InlineeName:s "      \
            "InlineeNameSignature:s "
#define TAIL_CALL                                                                                            \
  COMPILING "CallerNamespace:s CallerName:s CallerNameSignature:s CalleeNamespace:s CalleeName:s "           \
            "CalleeNameSignature:s TailPrefix:t "
#define BINDING                                                                                              \
  CLR "AssemblyName:s AssemblyPath:s RequestingAssembly:s AssemblyLoadContext:s "                            \
      "RequestingAssemblyLoadContext:s "
#define RUNTIME_INFORMATION                                                                                  \
  CLR "Sku:h BclMajorVersion:h BclMinorVersion:h BclBuildNumber:h BclQfeNumber:h VMMajorVersion:h "          \
      "VMMinorVersion:h VMBuildNumber:h VMQfeNumber:h StartupFlags:x StartupMode:b CommandLine:s "           \
      "ComObjectGuid:g RuntimeDllPath:s"
#define CHECKPOINT CLR "Name:s Timestamp:l"

static const Layout runtime_layouts[] = {
  { 1, "GCStart", "Count:i Depth:i Reason:i=reason Type:i=collection " CLR "ClientSequenceNumber:l" },
  { 2, "GCEnd", "Count:i Depth:i " CLR },
  { 3, "GCRestartEEEnd", CLR },
  { 4, "GCHeapStats",
    "GenerationSize0:l TotalPromotedSize0:l GenerationSize1:l TotalPromotedSize1:l GenerationSize2:l "
    "TotalPromotedSize2:l GenerationSize3:l TotalPromotedSize3:l FinalizationPromotedSize:l "
    "FinalizationPromotedCount:l PinnedObjectCount:i SinkBlockCount:i GCHandleCount:i " CLR
    "GenerationSize4:l TotalPromotedSize4:l" },
  { 5, "GCCreateSegment", "Address:X Size:l Type:i " CLR },
  { 6, "GCFreeSegment", "Address:X " CLR },
  { 7, "GCRestartEEBegin", CLR },
  { 8, "GCSuspendEEEnd", CLR },
  { 9, "GCSuspendEEBegin", "Reason:i=suspension Count:i " CLR },
  { 10, "GCAllocationTick",
    "AllocationAmount:i AllocationKind:i=heap " CLR
    "AllocationAmount64:l TypeID:p TypeName:s HeapIndex:i Address:p ObjectSize:l" },
  { 11, "GCCreateConcurrentThread", CLR },
  { 12, "GCTerminateConcurrentThread", CLR },
  { 13, "GCFinalizersEnd", "Count:i " CLR },
  { 14, "GCFinalizersBegin", CLR },
  { 15, "BulkType",
    "Count:i " CLR "Values:*{TypeID:X ModuleID:X TypeNameID:x Flags:x CorElementType:b Name:s "
    "TypeParameterCount:i TypeParameters:*X}" },
  { 16, "GCBulkRootEdge", BULK "Values:*{RootedNodeAddress:p GCRootKind:b GCRootFlag:x GCRootID:p}" },
  { 17, "GCBulkRootConditionalWeakTableElementEdge",
    BULK "Values:*{GCKeyNodeID:p GCValueNodeID:p GCRootID:p}" },
  { 18, "GCBulkNode", BULK "Values:*{Address:p Size:l TypeID:X Edges:l}" },
  { 19, "GCBulkEdge", BULK "Values:*{Value:p ReferencingFieldID:i}" },
  { 20, "GCSampledObjectAllocationHigh", SAMPLED_OBJECT },
  { 21, "GCBulkSurvivingObjectRanges", BULK "Values:*{RangeBase:p RangeLength:l}" },
  { 22, "GCBulkMovedObjectRanges", BULK "Values:*{OldRangeBase:p NewRangeBase:p RangeLength:l}" },
  { 23, "GCGenerationRange", "Generation:b RangeStart:p RangeUsedLength:l RangeReservedLength:l " CLR },
  { 29, "FinalizeObject", "TypeID:p ObjectID:p " CLR },
  { 30, "SetGCHandle", "HandleID:p ObjectID:p Kind:i Generation:i AppDomainID:X " CLR },
  { 31, "DestroyGCHandle", "HandleID:p " CLR },
  { 32, "GCSampledObjectAllocationLow", SAMPLED_OBJECT },
  { 33, "PinObjectAtGCTime", "HandleID:p ObjectID:p ObjectSize:l TypeName:s " CLR },
  { 35, "GCTriggered", "Reason:i=reason " CLR },
  { 38, "GCBulkRootStaticVar",
    "Count:i AppDomainID:X " CLR "Values:*{GCRootID:X ObjectID:X TypeID:X Flags:x FieldName:s}" },
  { 39, "GCDynamicEvent", "Name:s ByteCount:i Data:*b " CLR },
  { 44, "IOThreadCreate", IO_THREADS },
  { 45, "IOThreadTerminate", IO_THREADS },
  { 46, "IOThreadRetire", IO_THREADS },
  { 47, "IOThreadUnretire", IO_THREADS },
  { 50, "ThreadPoolWorkerThreadStart", WORKERS },
  { 51, "ThreadPoolWorkerThreadStop", WORKERS },
  { 52, "ThreadPoolWorkerThreadRetirementStart", WORKERS },
  { 53, "ThreadPoolWorkerThreadRetirementStop", WORKERS },
  { 54, "ThreadPoolWorkerThreadAdjustmentSample", "Throughput:d " CLR },
  { 55, "ThreadPoolWorkerThreadAdjustmentAdjustment",
    "AverageThroughput:d NewWorkerThreadCount:i Reason:i=adjustment " CLR },
  { 56, "ThreadPoolWorkerThreadAdjustmentStats",
    "Duration:d Throughput:d ThreadWave:d ThroughputWave:d ThroughputErrorEstimate:d "
    "AverageThroughputErrorEstimate:d ThroughputRatio:d Confidence:d NewControlSetting:d "
    "NewThreadWaveMagnitude:h " CLR },
  { 57, "ThreadPoolWorkerThreadWait", WORKERS },
  { 58, "YieldProcessorMeasurement", CLR "NsPerYield:d EstablishedNsPerYield:d" },
  { 59, "ThreadPoolMinMaxThreads",
    "MinWorkerThreads:h MaxWorkerThreads:h MinIOCompletionThreads:h MaxIOCompletionThreads:h " CLR },
  { 60, "ThreadPoolWorkingThreadCount", "Count:i " CLR },
  { 61, "ThreadPoolEnqueue", "WorkID:p " CLR },
  { 62, "ThreadPoolDequeue", "WorkID:p " CLR },
  { 63, "ThreadPoolIOEnqueue", "NativeOverlapped:p Overlapped:p MultiDequeues:t " CLR },
  { 64, "ThreadPoolIODequeue", "NativeOverlapped:p Overlapped:p " CLR },
  { 65, "ThreadPoolIOPack", "NativeOverlapped:p Overlapped:p " CLR },
  { 70, "ThreadCreating", "ID:p " CLR },
  { 71, "ThreadRunning", "ID:p " CLR },
  { 72, "MethodDetails",
    "MethodID:X TypeID:X MethodToken:x TypeParameterCount:i LoaderModuleID:X TypeParameters:*X" },
  { 73, "TypeLoadStart", "TypeLoadStartID:i " CLR "TypeName:s" },
  { 74, "TypeLoadStop", "TypeLoadStartID:i " CLR "LoadLevel:h TypeID:X TypeName:s" },
  { 80, "ExceptionThrown",
    "ExceptionType:s ExceptionMessage:s ExceptionEIP:p ExceptionHRESULT:x ExceptionFlags:h " CLR },
  { 81, "ContentionStart",
    "ContentionFlags:b=lock " CLR "LockID:p AssociatedObjectID:p LockOwnerThreadID:l" },
  { 83, "AppDomainMemAllocated", "AppDomainID:X Allocated:l " CLR },
  { 84, "AppDomainMemSurvived", "AppDomainID:X Survived:l ProcessSurvived:l " CLR },
  { 85, "ThreadCreated", THREAD },
  { 86, "ThreadTerminated", "ManagedThreadID:X AppDomainID:X " CLR },
  { 87, "ThreadDomainEnter", "ManagedThreadID:X AppDomainID:X " CLR },
  { 88, "ILStubGenerated",
    CLR "ModuleID:X StubMethodID:X StubFlags:x ManagedInteropMethodToken:x ManagedInteropMethodNamespace:s "
        "ManagedInteropMethodName:s ManagedInteropMethodSignature:s NativeMethodSignature:s "
        "StubMethodSignature:s StubMethodILCode:s" },
  { 89, "ILStubCacheHit",
    CLR "ModuleID:X StubMethodID:X ManagedInteropMethodToken:x ManagedInteropMethodNamespace:s "
        "ManagedInteropMethodName:s ManagedInteropMethodSignature:s" },
  { 90, "ContentionLockCreated", "LockID:p AssociatedObjectID:p " CLR },
  { 91, "ContentionStop", "ContentionFlags:b=lock " CLR "DurationNs:d" },
  { 141, "MethodLoad", METHOD_BRIEF },
  { 142, "MethodUnload", METHOD_BRIEF },
  { 143, "MethodLoadVerbose", METHOD_VERBOSE },
  { 144, "MethodUnloadVerbose", METHOD_VERBOSE },
  { 145, "MethodJittingStarted", "MethodID:X ModuleID:X MethodToken:x MethodILSize:i " METHOD_NAME CLR },
  { 146, "MethodJitMemoryAllocatedForCode",
    "MethodID:X ModuleID:X JitHotCodeRequestSize:l JitRODataRequestSize:l AllocatedSizeForJitCode:l "
    "JitAllocFlag:x " CLR },
  { 151, "DomainModuleLoad", DOMAIN_MODULE },
  { 152, "ModuleLoad", MODULE },
  { 153, "ModuleUnload", MODULE },
  { 154, "AssemblyLoad", ASSEMBLY },
  { 155, "AssemblyUnload", ASSEMBLY },
  { 156, "AppDomainLoad", APP_DOMAIN },
  { 157, "AppDomainUnload", APP_DOMAIN },
  { 159, "R2RGetEntryPoint", "MethodID:X " METHOD_NAME "EntryPoint:X " CLR },
  { 160, "R2RGetEntryPointStart", "MethodID:X " CLR },
  { 185, "MethodJitInliningSucceeded", INLINING CLR },
  { 186, "MethodJitInliningFailedAnsi", INLINING "FailAlways:t" },
  { 187, "RuntimeInformationStart", RUNTIME_INFORMATION },
  { 188, "MethodJitTailCallSucceeded", TAIL_CALL "TailCallType:i " CLR },
  { 189, "MethodJitTailCallFailedAnsi", TAIL_CALL },
  { 190, "MethodILToNativeMap", IL_MAP },
  { 191, "MethodJitTailCallFailed", TAIL_CALL "FailReason:s " CLR },
  { 192, "MethodJitInliningFailed", INLINING "FailAlways:t FailReason:s " CLR },
  { 200, "IncreaseMemoryPressure", "BytesAllocated:l " CLR },
  { 201, "DecreaseMemoryPressure", "BytesFreed:l " CLR },
  { 202, "GCMarkWithType", "HeapNum:i " CLR "Type:i Bytes:l" },
  { 203, "GCJoin", "Heap:i JoinTime:i JoinType:i " CLR "JoinID:i" },
  { 204, "GCPerHeapHistory",
    CLR
    "FreeListAllocated:n FreeListRejected:n EndOfSegAllocated:n CondemnedAllocated:n PinnedAllocated:n "
    "PinnedAllocatedAdvance:n RunningFreeListEfficiency:i CondemnReasons0:x CondemnReasons1:x "
    "CompactMechanisms:x ExpandMechanisms:x HeapIndex:i ExtraGen0Commit:n Count:i Values:*{SizeBefore:n "
    "FreeListSpaceBefore:n FreeObjSpaceBefore:n SizeAfter:n FreeListSpaceAfter:n FreeObjSpaceAfter:n In:n "
    "PinnedSurv:n NonePinnedSurv:n NewAllocation:n}" },
  { 205, "GCGlobalHeapHistory",
    "FinalYoungestDesired:l NumHeaps:i CondemnedGeneration:i Gen0ReductionCount:i Reason:i=reason "
    "GlobalMechanisms:x " CLR "PauseMode:i MemoryPressure:i CondemnReasons0:x CondemnReasons1:x Count:i "
    "Times:*i" },
  { 208, "GCLOHCompact", CLR },
  { 209, "GCFitBucketInfo", CLR "BucketKind:h TotalSize:l Count:h Values:*{Index:h Items:i Size:n}" },
  { 250, "ExceptionCatchStart", HANDLER },
  { 251, "ExceptionCatchStop", "" },
  { 252, "ExceptionFinallyStart", HANDLER },
  { 253, "ExceptionFinallyStop", "" },
  { 254, "ExceptionFilterStart", HANDLER },
  { 255, "ExceptionFilterStop", "" },
  { 256, "ExceptionThrownStop", "" },
  { 280, "TieredCompilationSettings", CLR "Flags:x" },
  { 281, "TieredCompilationPause", CLR },
  { 282, "TieredCompilationResume", CLR "NewMethodCount:i" },
  { 283, "TieredCompilationBackgroundJitStart", CLR "PendingMethodCount:i" },
  { 284, "TieredCompilationBackgroundJitStop", CLR "PendingMethodCount:i JittedMethodCount:i" },
  { 290, "AssemblyLoadStart", BINDING },
  { 291, "AssemblyLoadStop", BINDING "Success:t ResultAssemblyName:s ResultAssemblyPath:s Cached:t" },
  { 292, "ResolutionAttempted",
    CLR "AssemblyName:s Stage:h AssemblyLoadContext:s Result:h ResultAssemblyName:s ResultAssemblyPath:s "
        "ErrorMessage:s" },
  { 296, "KnownPathProbed", CLR "FilePath:s Source:h Result:x" },
  { 300, "ExecutionCheckpoint", CHECKPOINT },
  { 301, "WaitHandleWaitStart", "WaitSource:b AssociatedObjectID:p " CLR },
  { 302, "WaitHandleWaitStop", CLR },
  { 303, "AllocationSampled",
    "AllocationKind:i=heap " CLR "TypeID:p TypeName:s Address:p ObjectSize:l SampledByteOffset:l" },
  { 0 },
};

static const Layout rundown_layouts[] = {
  { 10, "GCSettingsRundown",
    "HardLimit:l LOHThreshold:l PhysicalMemoryConfig:l Gen0MinBudgetConfig:l Gen0MaxBudgetConfig:l "
    "HighMemPercentConfig:i BitSettings:x " CLR },
  { 141, "MethodDCStart", METHOD_BRIEF },
  { 142, "MethodDCEnd", METHOD_BRIEF },
  { 143, "MethodDCStartVerbose", METHOD_VERBOSE },
  { 144, "MethodDCEndVerbose", METHOD_VERBOSE },
  { 145, "DCStartComplete", CLR },
  { 146, "DCEndComplete", CLR },
  { 147, "DCStartInit", CLR },
  { 148, "DCEndInit", CLR },
  { 149, "MethodDCStartILToNativeMap", IL_MAP },
  { 150, "MethodDCEndILToNativeMap", IL_MAP },
  { 151, "DomainModuleDCStart", DOMAIN_MODULE },
  { 152, "DomainModuleDCEnd", DOMAIN_MODULE },
  { 153, "ModuleDCStart", MODULE },
  { 154, "ModuleDCEnd", MODULE },
  { 155, "AssemblyDCStart", ASSEMBLY },
  { 156, "AssemblyDCEnd", ASSEMBLY },
  { 157, "AppDomainDCStart", APP_DOMAIN },
  { 158, "AppDomainDCEnd", APP_DOMAIN },
  { 159, "ThreadDC", THREAD },
  { 187, "RuntimeInformationDCStart", RUNTIME_INFORMATION },
  { 280, "TieredCompilationSettingsDCStart", CLR "Flags:x" },
  { 300, "ExecutionCheckpointDCEnd", CHECKPOINT },
  { 0 },
};

static const Layout sampler_layouts[] = {
  { 0, "Sample", "Type:i=sample" },
  { 0 },
};

#define PROCESS "NamespaceId:v Name:#u NamespaceName:#u"

static const Layout system_layouts[] = {
  { 0, "ExistingProcess", PROCESS },
  { 1, "ProcessCreate", PROCESS },
  { 2, "ProcessExit", "" },
  { 3, "ProcessMapping", "Id:v StartAddress:v EndAddress:v FileOffset:v FileName:#u MetadataId:v" },
  { 4, "ProcessSymbol", "Id:v MappingId:v StartAddress:v EndAddress:v Name:#u" },
  { 5, "ProcessMappingMetadata", "Id:v SymbolMetadata:#u VersionMetadata:#u" },
  { 0 },
};

static DhEventFields *parse_members (const char **text);

static DhFieldType
type_of_letter (char letter)
{
  static const char letters[] = "bhilxXpndsgtvu";
  static const DhFieldType types[] = {
    DH_FIELD_UINT8, DH_FIELD_UINT16,    DH_FIELD_UINT32,  DH_FIELD_UINT64,    DH_FIELD_HEX32,
    DH_FIELD_HEX64, DH_FIELD_POINTER,   DH_FIELD_SIZE,    DH_FIELD_DOUBLE,    DH_FIELD_STRING,
    DH_FIELD_GUID,  DH_FIELD_BOOLEAN32, DH_FIELD_VARUINT, DH_FIELD_UTF8_UNIT,
  };
  const char *at = strchr (letters, letter);

  g_assert (at != NULL);
  return types[at - letters];
}

static const char *const *
parse_words (const char **text)
{
  for (guint i = 0; i < G_N_ELEMENTS (word_lists); i++)
    if (g_str_has_prefix (*text, word_lists[i].name))
      {
        *text += strlen (word_lists[i].name);
        return word_lists[i].words;
      }
  g_assert_not_reached ();
}

static DhEventFields *
parse_type (const char **text)
{
  char letter = *(*text)++;
  DhEventFields *field;

  if (letter == '{')
    {
      field = parse_members (text);
      ++*text;
    }
  else if (letter == '*' || letter == '#')
    {
      field = dh_event_fields_new (NULL, letter == '*' ? DH_FIELD_COUNTED_ARRAY : DH_FIELD_ARRAY);
      g_ptr_array_add (field->members, parse_type (text));
    }
  else
    field = dh_event_fields_new (NULL, type_of_letter (letter));

  if (**text == '=')
    {
      ++*text;
      field->words = parse_words (text);
    }
  return field;
}

static DhEventFields *
parse_members (const char **text)
{
  DhEventFields *object = dh_event_fields_new (NULL, DH_FIELD_OBJECT);

  while (*text += strspn (*text, " "), **text != '\0' && **text != '}')
    {
      char *name = g_strndup (*text, strcspn (*text, ":"));
      DhEventFields *field;

      *text += strlen (name) + 1;
      field = parse_type (text);
      field->name = name;
      field->is_count = g_str_has_suffix (name, "Count");
      g_ptr_array_add (object->members, field);
    }
  return object;
}

static const Layout *
find_layout (const DhNettraceType *type)
{
  static const Layout *const by_provider[] = {
    [DH_NETTRACE_RUNTIME] = runtime_layouts,
    [DH_NETTRACE_RUNDOWN] = rundown_layouts,
    [DH_NETTRACE_SAMPLER] = sampler_layouts,
    [DH_NETTRACE_SYSTEM] = system_layouts,
  };

  for (const Layout *layout = by_provider[type->provider]; layout != NULL && layout->name != NULL; layout++)
    if (layout->id == type->id)
      return layout;
  return NULL;
}

static void
set_fields (DhNettraceType *type, const char *layout)
{
  dh_event_fields_free (type->fields);
  type->fields = parse_members (&layout);
}

void
dh_runtime_layouts_complete (DhNettraceType *type)
{
  const Layout *layout = find_layout (type);

  /* Newer runtimes describe a few of these themselves; ours wins, so that names never depend on the version.
   */
  if (layout != NULL)
    {
      g_free (type->name);
      type->name = g_strdup (layout->name);
      set_fields (type, layout->layout);
    }

  /* Before version 5, metadata had no way to describe an array. */
  if (type->fields->members->len == 0 && g_str_equal (type->provider_name, DH_PROVIDER_DIAGNOSTIC_SOURCE))
    set_fields (type, "SourceName:s EventName:s Arguments:#{Key:s Value:s}");
}
