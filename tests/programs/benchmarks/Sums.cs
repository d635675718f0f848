using BenchmarkDotNet.Attributes;

namespace Demo;

// Short iterations keep the tests quick.
[IterationTime(20)]
[IterationCount(60)]
public class Sums
{
    static long sink;

    [GlobalSetup]
    public void Prepare()
    {
        for (long i = 0; i < 200_000_000; i++)
            sink = sink * 31 + i; // SETUP
    }

    [Benchmark]
    public long Add()
    {
        long sum = 0;
        for (int i = 0; i < 1000; i++)
            sum += i;
        // SLOWER
        return sum;
    }
}

[SimpleJob(BenchmarkDotNet.Jobs.RuntimeMoniker.Net80, launchCount: 3)]
public class Buffers
{
    [Params(8, 1000)]
    public int Size;

    [Benchmark]
    public byte[] Allocate() => new byte[Size];

    [Benchmark]
    public void Fail() => throw new InvalidOperationException("on purpose");
}
