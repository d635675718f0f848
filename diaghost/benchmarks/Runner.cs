// Written by diaghost, which overwrites it. It runs the benchmarks of another project, whatever its own Main does.
//
//   Runner ASSEMBLY JOB (in-process | out-of-process) RESULTS.json [BENCHMARK...]
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Text;
using System.Text.Json;
using BenchmarkDotNet.Attributes;
using BenchmarkDotNet.Characteristics;
using BenchmarkDotNet.Columns;
using BenchmarkDotNet.Configs;
using BenchmarkDotNet.Diagnosers;
using BenchmarkDotNet.Filters;
using BenchmarkDotNet.Jobs;
using BenchmarkDotNet.Loggers;
using BenchmarkDotNet.Reports;
using BenchmarkDotNet.Running;

namespace Diaghost
{
    // Tells the recorder when each measured iteration starts and stops, on the clock of its samples.
    sealed class Gate : EventListener
    {
        const int WorkloadActualStart = 15, WorkloadActualStop = 16;
        public static FileStream? File;

        protected override void OnEventSourceCreated(EventSource source)
        {
            if (source.Name == "BenchmarkDotNet.EngineEventSource")
                EnableEvents(source, EventLevel.Informational);
        }

        protected override void OnEventWritten(EventWrittenEventArgs item)
        {
            if (item.EventId == WorkloadActualStart || item.EventId == WorkloadActualStop)
                Write(item.EventId == WorkloadActualStart ? 1 : -1);
        }

        public static void Write(int sign) => File!.Write(BitConverter.GetBytes(sign * Stopwatch.GetTimestamp()));
    }

    // What the project configures and this program does not use, so that the user can be told.
    static class Unused
    {
        const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static |
            BindingFlags.Instance | BindingFlags.DeclaredOnly;
        static readonly short[] Uses = { OpCodes.Call.Value, OpCodes.Callvirt.Value, OpCodes.Newobj.Value, OpCodes.Ldsfld.Value };

        // Any byte may be taken for an instruction: what follows a wrong guess is almost never a member's token.
        static IEnumerable<MemberInfo> MembersUsedBy(MethodInfo method)
        {
            byte[] code = method.GetMethodBody()?.GetILAsByteArray() ?? Array.Empty<byte>();
            for (int at = 0; at + 5 <= code.Length; at++)
            {
                MemberInfo? member = null;
                try
                {
                    if (Uses.Contains(code[at]))
                        member = method.Module.ResolveMember(BitConverter.ToInt32(code, at + 1));
                }
                catch (Exception) { }
                if (member != null)
                    yield return member;
            }
        }

        static bool GivesConfig(MemberInfo member) => member.DeclaringType != typeof(DefaultConfig) &&
            typeof(IConfig).IsAssignableFrom((member as MethodInfo)?.ReturnType ?? (member as FieldInfo)?.FieldType ?? member.DeclaringType);

        // The body of an async Main is in a nested type.
        public static string? InMain(Assembly assembly)
        {
            Type? program = assembly.EntryPoint?.DeclaringType;
            bool isConfigured = program != null && program.GetNestedTypes(Declared).Append(program)
                .SelectMany(type => type.GetMethods(Declared)).Select(method => MembersUsedBy(method).ToList())
                .Any(used => used.Any(GivesConfig) && used.Any(member => member.DeclaringType?.Namespace == "BenchmarkDotNet.Running"));
            return isConfigured
                ? $"The configuration that the Main of {assembly.GetName().Name} builds was not used. To have it apply, " +
                  "move it from there to a class, and name that in [assembly: Config(typeof(...))]."
                : null;
        }

        static string EnvironmentOf(BenchmarkCase item) => CharacteristicSetPresenter.Display.ToPresentation(item.Job.Environment);

        // Another job's numbers of launches and iterations are meant to be replaced, but its runtime or collector may be missed.
        public static string? InJobs(IEnumerable<BenchmarkCase> offered, string id)
        {
            var lost = offered.GroupBy(item => item.Descriptor.Type)
                .SelectMany(cases => cases.Select(EnvironmentOf).Except(cases.Where(item => item.Job.Id == id).Select(EnvironmentOf)))
                .Where(settings => settings != "").Distinct().ToList();
            return lost.Count > 0
                ? $"The project's own jobs were replaced, and with them these settings: {string.Join("; ", lost)}. " +
                  "Settings apply when they come from attributes such as [GcServer], or from a job made with AsMutator()."
                : null;
        }
    }

    static class Runner
    {
        static string ClassOf(BenchmarkCase item)
        {
            Type type = item.Descriptor.WorkloadMethod.DeclaringType!;
            string name = (type.IsGenericType ? type.GetGenericTypeDefinition() : type).FullName!;
            return System.Text.RegularExpressions.Regex.Replace(name, @"`\d+", "");
        }

        static string IdOf(BenchmarkCase item) => ClassOf(item) + "." + item.Descriptor.WorkloadMethod.Name;

        static string NameOf(Type type) => type.IsGenericType
            ? $"{type.Name.Split('`')[0]}<{string.Join(", ", type.GetGenericArguments().Select(NameOf))}>"
            : type.Name;

        // A method of a base class or a generic class runs once for each type that has it.
        static string ParametersOf(BenchmarkCase item)
        {
            Type type = item.Descriptor.Type;
            IEnumerable<string> parts = item.Parameters.Items.Select(one => one.Name + "=" + one.ToDisplayText());
            if (type.IsGenericType || type != item.Descriptor.WorkloadMethod.DeclaringType)
                parts = parts.Prepend("Type=" + NameOf(type));
            return string.Join(", ", parts);
        }

        static double? Finite(double? value) => value.HasValue && double.IsFinite(value.Value) ? value : null;

        static object Describe(BenchmarkReport report) => new
        {
            benchmark = IdOf(report.BenchmarkCase),
            parameters = ParametersOf(report.BenchmarkCase),
            runtime = System.Runtime.InteropServices.RuntimeInformation.FrameworkDescription,
            iterations = report.ResultStatistics?.N,
            meanNs = Finite(report.ResultStatistics?.Mean),
            errorNs = report.ResultStatistics?.N > 2 ? Finite(report.ResultStatistics.ConfidenceInterval.Margin) : null,
            stdDevNs = report.ResultStatistics?.N > 1 ? Finite(report.ResultStatistics.StandardDeviation) : null,
            allocatedBytes = report.Metrics != null && report.Metrics.TryGetValue("Allocated Memory", out var memory)
                ? Finite(memory.Value)
                : null,
        };

        static int Main(string[] args)
        {
            Job job = args[1] switch { "Dry" => Job.Dry, "Short" => Job.ShortRun, "Medium" => Job.MediumRun, _ => Job.Default };
            // The attribute reads the same in every version, and the toolchain does not.
            if (args[2] == "in-process")
                job = job.WithToolchain(new InProcessAttribute().Config.GetJobs().First().Infrastructure.Toolchain!);
            string id = "diaghost-" + args[1];
            var wanted = args.Skip(4).ToHashSet();

            // The jobs that attributes add are filtered out again.
            var offered = new List<BenchmarkCase>();
            bool Select(BenchmarkCase item)
            {
                if (wanted.Count > 0 && !wanted.Contains(IdOf(item)))
                    return false;
                offered.Add(item);
                return item.Job.Id == id;
            }
            ManualConfig config = ManualConfig.CreateEmpty()
                .AddLogger(ConsoleLogger.Default)
                .AddColumnProvider(DefaultColumnProviders.Instance)
                .AddValidator(DefaultConfig.Instance.GetValidators().ToArray())
                .AddAnalyser(DefaultConfig.Instance.GetAnalysers().ToArray())
                .AddJob(job.WithId(id))
                .AddFilter(new SimpleFilter(Select))
                .WithArtifactsPath(Path.Combine(Path.GetDirectoryName(args[3])!, "artifacts"))
                .WithOptions(ConfigOptions.DisableLogFile);

            string? gatePath = Environment.GetEnvironmentVariable("DIAGHOST_BENCHMARK_GATE");
            if (gatePath != null)
            {
                Gate.File = new FileStream(gatePath, FileMode.Append, FileAccess.Write, FileShare.ReadWrite, 1);
                Gate.Write(-1); // compiles it now, not inside the first iteration
            }
            else
                config.AddDiagnoser(MemoryDiagnoser.Default);
            using Gate? gate = gatePath != null ? new Gate() : null;

            Assembly assembly = Assembly.Load(args[0]);
            Summary[] summaries = BenchmarkRunner.Run(assembly, config);
            var results = summaries.SelectMany(summary => summary.Reports).Select(Describe);
            var problems = summaries.SelectMany(summary => summary.ValidationErrors).Where(error => error.IsCritical);
            string note = $"{Unused.InMain(assembly)} {Unused.InJobs(offered, id)}".Trim();
            if (note != "")
                Console.WriteLine("// diaghost: " + note);
            string json = JsonSerializer.Serialize(new { results, problem = problems.FirstOrDefault()?.Message, note });
            File.WriteAllText(args[3], json, new UTF8Encoding(false));
            return 0;
        }
    }
}
