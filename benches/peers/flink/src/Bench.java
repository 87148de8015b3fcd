import java.time.Duration;
import java.util.Arrays;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.triggers.*;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.api.windowing.windows.Window;
import org.apache.flink.streaming.runtime.operators.windowing.WindowOperatorBuilder;

/**
 * Times Flink's window operator at its best: heap state, one thread, events built beforehand, no
 * network and no serialization. Usage: Bench WORKLOAD [EVENTS [RUNS [SEED]]]. See docs/performance.md.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Bench {
    public static final class Event {
        public Object key;
        public long time, value;
    }

    record Workload(int keys, boolean textKeys, WindowAssigner assigner, Trigger trigger, long lag, long lateness, boolean buffered) {}

    static final class CountSum implements AggregateFunction<Event, long[], long[]> {
        public long[] createAccumulator() { return new long[2]; }
        public long[] add(Event event, long[] total) { total[0]++; total[1] += event.value; return total; }
        public long[] getResult(long[] total) { return total; }
        public long[] merge(long[] a, long[] b) { a[0] += b[0]; a[1] += b[1]; return a; }
    }

    /** Folds every firing into a checksum that does not depend on their order. */
    static final class Digest {
        long firings, checksum;

        void add(Window window, long count, long sum) {
            long start = window instanceof TimeWindow w ? w.getStart() : 0;
            long end = window instanceof TimeWindow w ? w.getEnd() : 0;
            firings++;
            checksum += mix(start + 31 * (end + 31 * (count + 31 * sum)));
        }
    }

    static long mix(long x) {
        x += 0x9E3779B97F4A7C15L;
        x = (x ^ (x >>> 30)) * 0xBF58476D1CE4E5B9L;
        x = (x ^ (x >>> 27)) * 0x94D049BB133111EBL;
        return x ^ (x >>> 31);
    }

    static Workload workload(String name) {
        var tumbling = TumblingEventTimeWindows.of(seconds(10));
        var session = EventTimeSessionWindows.withGap(seconds(2));
        return switch (name) {
            case "tumble-1k" -> new Workload(1_000, false, tumbling, null, 1000, 0, false);
            case "tumble-1m" -> new Workload(1_000_000, false, tumbling, null, 1000, 0, false);
            case "tumble-10m" -> new Workload(10_000_000, false, TumblingEventTimeWindows.of(seconds(100)), null, 1000, 0, false);
            case "session-5m" -> new Workload(5_000_000, false, EventTimeSessionWindows.withGap(seconds(60)), null, 1000, 0, false);
            case "slide-5" -> new Workload(10_000, false, SlidingEventTimeWindows.of(seconds(10), seconds(2)), null, 1000, 0, false);
            case "slide-60" -> new Workload(10_000, false, SlidingEventTimeWindows.of(seconds(60), seconds(1)), null, 1000, 0, false);
            case "session" -> new Workload(100_000, false, session, null, 1000, 0, false);
            case "session-text" -> new Workload(100_000, true, session, null, 1000, 0, false);
            case "session-count" -> new Workload(100_000, false, session, CountTrigger.of(5), 1000, 0, false);
            case "count" -> new Workload(10_000, false, GlobalWindows.create(), PurgingTrigger.of(CountTrigger.of(100)), 1000, 0, false);
            case "early-late" -> new Workload(10_000, false, tumbling, ContinuousEventTimeTrigger.of(seconds(1)), 500, 2000, false);
            case "buffer" -> new Workload(10_000, false, tumbling, null, 1000, 0, true);
            default -> throw new IllegalArgumentException("unknown workload " + name);
        };
    }

    public static void main(String[] args) throws Exception {
        Workload workload = workload(args[0]);
        Event[] events = events(workload, args.length > 1 ? Integer.parseInt(args[1]) : 10_000_000,
                args.length > 3 ? Long.parseLong(args[3]) : 0);
        double[] rates = new double[args.length > 2 ? Integer.parseInt(args[2]) : 3];
        run(workload, Arrays.copyOf(events, Math.min(events.length, 1_000_000))); // warms the JIT
        Digest digest = null;
        for (int i = 0; i < rates.length; i++) {
            System.gc();
            long started = System.nanoTime();
            digest = run(workload, events);
            rates[i] = events.length * 1e9 / (System.nanoTime() - started);
        }
        Arrays.sort(rates);
        System.out.printf("{\"workload\":\"%s\",\"events\":%d,\"events_per_second\":%d,\"firings\":%d,\"checksum\":\"%016x\"}%n",
                args[0], events.length, (long) rates[rates.length / 2], digest.firings, digest.checksum);
    }

    private static Event[] events(Workload workload, int count, long seed) {
        var events = new Event[count];
        for (int i = 0; i < count; i++) {
            long random = mix((seed << 32) + i), key = (random >>> 32) % workload.keys;
            var event = events[i] = new Event();
            event.key = workload.textKeys ? "user-" + key : (Object) key;
            event.time = 1000 + i / 100 - (random & 0xffff) % 1000;
            event.value = (random >>> 16 & 0xffff) % 1000;
        }
        return events;
    }

    private static Digest run(Workload workload, Event[] events) throws Exception {
        var digest = new Digest();
        var config = new ExecutionConfig();
        TypeInformation keyType = workload.textKeys ? Types.STRING : Types.LONG;
        KeySelector<Event, Object> key = event -> event.key;
        var builder = new WindowOperatorBuilder<Event, Object, Window>(workload.assigner,
                workload.trigger != null ? workload.trigger : workload.assigner.getDefaultTrigger(),
                config, TypeInformation.of(Event.class), key, keyType);
        builder.allowedLateness(Duration.ofMillis(workload.lateness));
        var operator = workload.buffered
                ? builder.apply((WindowFunction<Event, Long, Object, Window>) (k, window, contents, out) -> {
                    long count = 0, sum = 0;
                    for (Event event : contents) { count++; sum += event.value; }
                    digest.add(window, count, sum);
                })
                : builder.aggregate(new CountSum(), (WindowFunction<long[], Long, Object, Window>) (k, window, totals, out) -> {
                    long[] total = totals.iterator().next();
                    digest.add(window, total[0], total[1]);
                }, (TypeInformation<long[]>) Types.PRIMITIVE_ARRAY(Types.LONG));
        var rig = new Rig<Object, Event, Long>(operator, key, keyType.createSerializer(config.getSerializerConfig()),
                new Sink<>(result -> {}, () -> {}));
        for (int i = 0; i < events.length; i++) {
            rig.element(events[i], events[i].time);
            if (i % 1000 == 999) rig.watermark(1000 + i / 100 - workload.lag);
        }
        rig.watermark(Long.MAX_VALUE - 1);
        rig.close();
        return digest;
    }

    private static Duration seconds(long count) {
        return Duration.ofSeconds(count);
    }
}
