public class BusyTests
{
    [Xunit.Fact]
    public void Spins()
    {
        ulong x = 1;
        for (int i = 0; i < 50_000_000; i++)
            x = (x * 0x2545F491) | 1;
        Xunit.Assert.NotEqual(0ul, x);
    }
}
