// Counts words, suggests spellings and compresses a report. One line does far more work than it needs to:
// profile the program to find it.

using System.IO.Compression;
using System.Text;

static class Program
{
    static async Task Main()
    {
        string[] words = MakeWords(200_000).ToArray();
        Dictionary<string, int> counts = CountWords(words);
        int suggestions = words.Take(600).Count(word => Suggest(word + "e", counts.Keys) != null);
        long bytes = await CompressAsync(words);

        Console.WriteLine($"{counts.Count} distinct words, {suggestions} suggestions, {bytes} bytes compressed");
    }

    static IEnumerable<string> MakeWords(int count)
    {
        var random = new Random(1);
        string[] syllables = ["an", "ber", "co", "di", "en", "for", "gi", "ho", "ka", "lum", "mi", "no", "pra", "ste"];

        for (int i = 0; i < count; i++)
            yield return string.Concat(random.GetItems(syllables, random.Next(1, 4)));
    }

    static Dictionary<string, int> CountWords(string[] words)
    {
        var counts = new Dictionary<string, int>();

        foreach (string word in words)
            counts[word] = counts.GetValueOrDefault(word) + 1;
        return counts;
    }

    static string? Suggest(string word, IEnumerable<string> known)
    {
        return known.MinBy(candidate => EditDistance(word, candidate));
    }

    static int EditDistance(string a, string b)
    {
        var costs = new int[a.Length + 1, b.Length + 1];

        for (int i = 0; i <= a.Length; i++)
        {
            for (int j = 0; j <= b.Length; j++)
            {
                if (i == 0 || j == 0)
                {
                    costs[i, j] = i + j;
                    continue;
                }

                int replace = costs[i - 1, j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
                costs[i, j] = new[] { replace, costs[i - 1, j] + 1, costs[i, j - 1] + 1 }.Min();
            }
        }
        return costs[a.Length, b.Length];
    }

    static async Task<long> CompressAsync(string[] words)
    {
        using var packed = new MemoryStream();

        await using (var gzip = new GZipStream(packed, CompressionLevel.SmallestSize, leaveOpen: true))
            await gzip.WriteAsync(Encoding.UTF8.GetBytes(string.Join(' ', words)));
        return packed.Length;
    }
}
