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
using System.Text;
using System.Text.Json;
using BenchmarkDotNet.Attributes;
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
            ManualConfig config = ManualConfig.CreateEmpty()
                .AddLogger(ConsoleLogger.Default)
                .AddColumnProvider(DefaultColumnProviders.Instance)
                .AddValidator(DefaultConfig.Instance.GetValidators().ToArray())
                .AddAnalyser(DefaultConfig.Instance.GetAnalysers().ToArray())
                .AddJob(job.WithId(id))
                .AddFilter(new SimpleFilter(item => item.Job.Id == id &&
                    (wanted.Count == 0 || wanted.Contains(IdOf(item)))))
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

            Summary[] summaries = BenchmarkRunner.Run(Assembly.Load(args[0]), config);
            var results = summaries.SelectMany(summary => summary.Reports).Select(Describe);
            var problems = summaries.SelectMany(summary => summary.ValidationErrors).Where(error => error.IsCritical);
            string json = JsonSerializer.Serialize(new { results, problem = problems.FirstOrDefault()?.Message });
            File.WriteAllText(args[3], json, new UTF8Encoding(false));
            return 0;
        }
    }
}
