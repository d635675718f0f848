// Builds a heap of a known shape, prints "ready", and holds still. Each SIGUSR1 makes it leak 500 orders more
// and print "grown".
//
//   heap zoo         one of everything that a heap can show
//   heap list N      a linked list of N objects
//   heap shop N      N objects in dictionaries, lists and strings, with references across them
//   heap xml N       an XML document of N objects, which are densely linked
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Xml.Linq;

namespace Zoo;

static class Shop
{
    public sealed class Order(int id)
    {
        public readonly int Id = id;
        public readonly byte[] Payload = new byte[40];
    }

    public static readonly List<Order> Retained = [];
    public static int Sold = 42;
    public static Point Corner = new() { X = 7, Y = -8, Label = "corner" };
    [ThreadStatic] public static PerThread? Mine;

    public static void Grow(int count)
    {
        for (int i = 0; i < count; i++)
            Retained.Add(new Order(Retained.Count));
    }
}

static class Kitchen
{
    public sealed class Order
    {
        public long A, B, C;
    }

    public static Order[] Pending = [];
}

sealed class Box<T>
{
    public static T? Shared;
}

struct Point
{
    public int X, Y;
    public string? Label;
}

enum Colour { Red, Green, Blue }

class Animal
{
    public string Name = "Zoë <b>\"é😀\"</b>";
}

sealed class Sample : Animal
{
    public bool Flag = true;
    public char Letter = 'ß';
    public sbyte Tiny = -5;
    public ushort Small = 65000;
    public long Huge = long.MinValue;
    public ulong Unsigned = ulong.MaxValue;
    public float Single = 1.5f;
    public double Double = 0.1;
    public Colour Colour = Colour.Blue;
    public Point Where = new() { X = 3, Y = 4, Label = "here" };
    public object? Nothing;
    public object Boxed = 99;
    public int[] Squares = [.. Enumerable.Range(0, 300).Select(i => i * i)];
    public Point[] Points = [new() { X = 1, Label = new string('p', 3) }, new() { X = 2 }];
    public int[,] Grid = { { 1, 2, 3 }, { 4, 5, 6 } };
    public object[] Twice = new object[3];
    public object? Left, Right;
    public string Property { get; set; } = "auto";
}

sealed class Link
{
    public Link? Next;
}

sealed class Subscriber
{
    readonly byte[] state = new byte[1000];

    public void OnChanged(object? sender, EventArgs e) => state[0]++;
}

sealed class Watcher
{
    public void OnChanged(object? sender, EventArgs e) => GC.KeepAlive(this);
}

sealed class Stuck
{
    ~Stuck() => Thread.Sleep(Timeout.Infinite);
}

sealed class Customer(string name)
{
    public readonly string Name = name;
    public readonly List<Customer> Friends = new(2);
}

sealed class WeaklyHeld;
sealed class WeakAndStrong;
sealed class Key;
sealed class Attached;
sealed class OnHandle;
sealed class OnStack;
sealed class PerThread;
sealed class HeldTwice;
sealed class Repeated;
sealed class Slot;
sealed class InGeneric;

static class Program
{
    static readonly ConditionalWeakTable<Key, Attached> Table = [];
    static readonly List<object> Keys = [], Weak = [], Watchers = [], Words = [], Sparse = [];
    static readonly Dictionary<int, Customer> Customers = [];
    static WeakAndStrong? strong;
    static HeldTwice? first, second;
    static Sample? sample;
    static Link? head;
    static XElement? document;

    static event EventHandler? Changed;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void BuildZoo()
    {
        Shop.Grow(1000);
        Shop.Sold++;
        Shop.Mine = new();
        Kitchen.Pending = [.. Enumerable.Range(0, 7).Select(_ => new Kitchen.Order())];
        Box<InGeneric>.Shared = new();
        Keys.Add(new Box<InGeneric>());
        sample = new();
        sample.Left = sample.Right = sample.Twice[0] = sample.Twice[2] = new Repeated();
        first = second = new();
        GCHandle.Alloc(new OnHandle());
        Weak.Add(new WeakReference(new WeaklyHeld()));
        Weak.Add(new WeakReference(strong = new()));

        for (int i = 0; i < 10; i++)
        {
            var key = new Key();
            Table.Add(key, new Attached());
            if (i < 6)
                Keys.Add(key);
        }
        for (int i = 0; i < 50; i++)
        {
            var watcher = new Watcher();
            Watchers.Add(watcher);
            Changed += watcher.OnChanged;
            Changed += new Subscriber().OnChanged;
        }
        for (int i = 0; i < 2000; i++)
            Words.Add(new string('w', 50));
        for (int i = 0; i < 20; i++)
            Sparse.Add(((Slot?[])[new Slot(), .. new Slot?[4999]]));
        for (int i = 0; i < 1500; i++)
            _ = new Stuck();
    }

    static void BuildShop(int objects)
    {
        var random = new Random(1);
        int count = objects / 4;
        for (int i = 0; i < count; i++)
            Customers[i] = new Customer($"customer {i}");
        foreach (Customer customer in Customers.Values)
            customer.Friends.Add(Customers[random.Next(count)]);
    }

    static XElement BuildXml(int objects) => new("orders", Enumerable.Range(0, objects / 15).Select(order =>
        new XElement("order", new XAttribute("id", order + 1000), Enumerable.Range(0, 3).Select(line =>
            new XElement("line", new XAttribute("unit", "piece"), new XAttribute("price", order + 0.5))))));

    static void Main(string[] args)
    {
        using var grow = PosixSignalRegistration.Create((PosixSignal)10, context =>
        {
            context.Cancel = true;
            Shop.Grow(500);
            Console.WriteLine("grown");
        });

        if (args[0] == "zoo")
            BuildZoo();
        else if (args[0] == "shop")
            BuildShop(int.Parse(args[1]));
        else if (args[0] == "xml")
            document = BuildXml(int.Parse(args[1]));
        else
            for (int i = int.Parse(args[1]); i > 0; i--)
                head = new Link { Next = head };

        var local = new OnStack();
        GC.Collect();
        Console.WriteLine("ready");
        Thread.Sleep(TimeSpan.FromMinutes(20));
        GC.KeepAlive(local);
    }
}
