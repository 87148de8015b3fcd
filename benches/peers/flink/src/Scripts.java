import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.api.common.typeutils.base.array.LongPrimitiveArraySerializer;
import org.apache.flink.streaming.api.TimeDomain;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.operators.KeyedProcessOperator;
import org.apache.flink.streaming.api.operators.co.IntervalJoinOperator;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Runs scripts on Flink's keyed process operator and its interval joins, one script a line.
 *
 * <p>A script is "process", "join LOWER UPPER" or "outer LOWER UPPER", and then steps, each after a semicolon:
 * "watermark TIME", "clock TIME", "nothing", or "push" and the key, kind, amount and timestamp of each element. In the
 * answer, a comma ends each result and a semicolon each step.
 */
public final class Scripts {
    /** The function {@code Scripted} of crates/transom/tests/it/pipelines/process.rs. */
    static final class Scripted extends KeyedProcessFunction<Long, long[], String> {
        transient ValueState<Long> state;

        public void processElement(long[] element, Context ctx, Collector<String> out) throws Exception {
            Long old = report(ctx.getCurrentKey(), 0, ctx.timestamp(), out);
            var timers = ctx.timerService();
            long amount = element[2];
            switch ((int) element[1]) {
                case 0 -> state.update((old == null ? 0 : old) + Math.abs(amount));
                case 1 -> { if (amount > 0) state.update(amount); else state.clear(); }
                case 2 -> timers.registerEventTimeTimer(ctx.timestamp() + amount);
                case 3 -> timers.registerProcessingTimeTimer(timers.currentProcessingTime() + amount);
                case 4 -> timers.deleteEventTimeTimer(ctx.timestamp() + amount);
                default -> timers.deleteProcessingTimeTimer(timers.currentProcessingTime() + amount);
            }
        }

        public void onTimer(long time, OnTimerContext ctx, Collector<String> out) throws Exception {
            Long old = report(ctx.getCurrentKey(), ctx.timeDomain() == TimeDomain.EVENT_TIME ? 1 : 2, time, out);
            state.clear();
            if (old == null || old % 4 == 0) return;
            state.update(old + 1);
            if (old % 8 < 5) ctx.timerService().registerEventTimeTimer(time + old % 7 - 2);
            else ctx.timerService().registerProcessingTimeTimer(time + old % 7 - 2);
        }

        private Long report(long key, int cause, long time, Collector<String> out) throws Exception {
            Long old = state.value();
            out.collect(key + " [" + words(cause, time, old == null ? -1 : old) + "]");
            return old;
        }
    }

    static final class Pairs extends ProcessJoinFunction<long[], long[], String> {
        public void processElement(long[] left, long[] right, Context ctx, Collector<String> out) {
            out.collect(ctx.getTimestamp() + " " + words(left) + " " + words(right));
        }
    }

    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) System.out.println(run(line.split(";")));
    }

    private static CharSequence run(String[] steps) throws Exception {
        var answer = new StringBuilder();
        var sink = new Sink<String>(result -> answer.append(result).append(','), () -> answer.append("late,"));
        boolean isJoin = steps[0].startsWith("join"), isOuter = steps[0].startsWith("outer");
        var rowRig = isOuter ? OuterJoin.rig(numbers(steps[0]), sink.results()) : null;
        var arrayRig = isOuter ? null : isJoin ? join(numbers(steps[0]), sink) : process(sink);
        Rig<?, ?, ?> rig = isOuter ? rowRig : arrayRig;
        for (String step : Arrays.asList(steps).subList(1, steps.length)) {
            long[] numbers = numbers(step);
            if (step.startsWith("watermark")) rig.watermark(numbers[0]);
            else if (step.startsWith("clock")) rig.clock(numbers[0]);
            else for (int at = 0; at < numbers.length; at += 4) {
                long[] element = Arrays.copyOfRange(numbers, at, at + 4);
                boolean isLeft = element[1] % 2 == 0;
                if (isOuter) rowRig.sideElement(isLeft, OuterJoin.row(element), element[3]);
                else if (isJoin) arrayRig.sideElement(isLeft, element, element[3]);
                else arrayRig.element(element, element[3]);
            }
            answer.append(';');
        }
        return answer;
    }

    private static Rig<Long, long[], String> process(Sink<String> sink) throws Exception {
        var function = new Scripted();
        var operator = new KeyedProcessOperator<>(function);
        var rig = new Rig<Long, long[], String>(operator, element -> element[0], LongSerializer.INSTANCE, sink);
        function.state = operator.getKeyedStateStore().getState(new ValueStateDescriptor<>("state", LongSerializer.INSTANCE));
        return rig;
    }

    private static Rig<Long, long[], String> join(long[] bounds, Sink<String> sink) throws Exception {
        var late = new OutputTag<long[]>("late") {};
        var elements = LongPrimitiveArraySerializer.INSTANCE;
        var operator = new IntervalJoinOperator<Long, long[], long[], String>(
                bounds[0], bounds[1], true, true, late, late, elements, elements, new Pairs());
        return new Rig<>(operator, element -> element[0], LongSerializer.INSTANCE, sink);
    }

    /** The numbers after the first word. */
    private static long[] numbers(String step) {
        return Arrays.stream(step.split(" ")).skip(1).mapToLong(Long::parseLong).toArray();
    }

    private static String words(long... numbers) {
        return Arrays.stream(numbers).mapToObj(Long::toString).collect(Collectors.joining(" "));
    }
}
