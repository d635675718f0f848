import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/** Does known work on marked lines. Arguments: seconds of CPU time, and a file to write. */
public class Hot {
    static final List<byte[]> kept = new ArrayList<>();
    static final Object lock = new Object();
    static volatile long sink = 1;

    static void spin() {
        long x = sink;
        for (int i = 0; i < 5_000_000; i++) x = x * 6364136223846793005L % 1000003 + i; // HOT
        sink = x;
    }

    static void allocate() {
        for (int i = 0; i < 64; i++) kept.add(new byte[1 << 20]); // ALLOCATES
    }

    static void fail() {
        throw new IllegalStateException("on purpose"); // THROWS
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(() -> {
            synchronized (lock) { sink++; } // WAITS
        });
        synchronized (lock) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            Thread.sleep(200); // SLEEPS
        }
        waiter.join();
    }

    public static void main(String[] args) throws Exception {
        allocate();
        for (int i = 0; i < 7; i++) {
            try {
                if (i < 5) fail();
                else throw new AssertionError("also on purpose");
            } catch (IllegalStateException | AssertionError expected) {
                sink++;
            }
        }
        contend();
        try (FileOutputStream file = new FileOutputStream(args[1])) {
            file.write(new byte[12345]);
        }
        System.gc(); // COLLECTS
        var clock = ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        System.out.println("ready");
        while (clock.getCurrentThreadCpuTime() - start < Double.parseDouble(args[0]) * 1e9) spin();
        System.out.println("spun " + (clock.getCurrentThreadCpuTime() - start));
    }
}
