// Prints what ClrMD finds in a dump: for each method table, its name, count and bytes, as JSON.
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

using DataTarget target = DataTarget.LoadDump(args[0]);
ClrInfo info = target.ClrVersions[0];
string library = Path.Combine(Path.GetDirectoryName(info.ModuleInfo.FileName)!, "libmscordaccore.so");
using ClrRuntime runtime = info.CreateRuntime(library, ignoreMismatch: true);

var types = runtime.Heap.EnumerateObjects()
    .Where(item => !item.IsFree)
    .GroupBy(item => item.Type!.MethodTable)
    .Select(group => new
    {
        id = $"0x{group.Key:x}",
        type = group.First().Type!.Name,
        count = group.Count(),
        bytes = group.Sum(item => (long)item.Size),
    });
Console.WriteLine(JsonSerializer.Serialize(types));
