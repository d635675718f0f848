using BenchmarkDotNet.Configs;

// Like many projects, this one ignores its arguments.
BenchmarkDotNet.Running.BenchmarkRunner.Run<Demo.Sums>(DefaultConfig.Instance /* CONFIGURE */);
