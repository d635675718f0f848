import java.util.Random;

/** Allocates and throws from many different stacks, to make a large recording. The argument is how often. */
public class Busy {
    static Object sink;

    static void left(int path) { if (path < 2) sink = new byte[20_000]; else step(path); }
    static void right(int path) { if (path < 2) sink = new IllegalStateException("on purpose"); else step(path); }
    static void step(int path) { if ((path & 1) == 0) left(path >> 1); else right(path >> 1); }

    public static void main(String[] args) {
        Random random = new Random(1);
        for (int i = Integer.parseInt(args[0]); i > 0; i--) step(random.nextInt(1 << 13));
    }
}
