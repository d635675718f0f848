// A web service on a free loopback port, which it prints. One of its routes is slow, for two reasons.
using System.Diagnostics.Metrics;
using System.Runtime.CompilerServices;
using Microsoft.Data.SqlClient;
using Microsoft.EntityFrameworkCore;

namespace Shop;

sealed class Order
{
    public int Id { get; set; }
    public int Customer { get; set; }
    public int Total { get; set; }
}

sealed class Store(DbContextOptions<Store> options) : DbContext(options)
{
    public DbSet<Order> Orders => Set<Order>();
}

static class Service
{
    static readonly Meter Meter = new("Shop");
    static readonly Counter<long> Lookups = Meter.CreateCounter<long>("shop.lookups");
    static readonly Histogram<double> Sizes = Meter.CreateHistogram<double>("shop.size", "kg");
    static int intervals;

    static async Task Main(string[] args)
    {
        Meter.CreateObservableGauge("shop.shelves", () => { Interlocked.Increment(ref intervals); return 17; });

        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Services.AddDbContext<Store>(options => options.UseSqlite($"Data Source={args[0]}"));

        var app = builder.Build();
        app.MapGet("/orders/{id}", FindOrder);
        app.MapGet("/report/{size}", Report);
        app.MapGet("/archive", Archive);
        app.MapGet("/intervals", () => intervals); // how often a tool has read the meter
        await app.StartAsync();

        using (var scope = app.Services.CreateScope())
            Fill(scope.ServiceProvider.GetRequiredService<Store>());
        Console.WriteLine(app.Urls.Single());
        await app.WaitForShutdownAsync();
    }

    static void Fill(Store store)
    {
        store.Database.EnsureCreated();
        store.Database.ExecuteSql(
            $"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000) INSERT INTO Orders SELECT i, i % 97, i FROM n");
    }

    static async Task<IResult> FindOrder(int id, Store store)
    {
        Lookups.Add(1, new KeyValuePair<string, object?>("parity", id % 2 == 0 ? "even" : "odd"));
        Sizes.Record(8);
        Order? order = await store.Orders.FirstOrDefaultAsync(o => o.Id == id);
        return order == null ? Results.NotFound() : Results.Text(Checksum(order.Total).ToString());
    }

    static async Task<string> Report(int size, Store store)
    {
        var recent = store.Orders.Where(o => o.Id <= size);
        int beaten = await recent.SumAsync(o => store.Orders.Count(other => other.Total > o.Total)); // HOT query
        await Task.Delay(5);
        return await Task.Run(() => Rank(beaten, size * 100_000L).ToString());
    }

    // The connection is never opened, so the command fails at once.
    static string Archive()
    {
        using var connection = new SqlConnection();
        using var command = new SqlCommand("SELECT [Id],[Total] FROM [Archive]", connection);
        try
        {
            return command.ExecuteNonQuery().ToString();
        }
        catch (InvalidOperationException error)
        {
            return error.Message;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Rank(long seed, long rounds)
    {
        for (long i = 0; i < rounds; i++) seed = seed * 6364136223846793005 + (seed >> 7) + i; // HOT rank
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Checksum(long seed)
    {
        for (int i = 0; i < 1_000_000; i++) seed = seed * 31 + (seed >> 3);
        return seed;
    }
}
