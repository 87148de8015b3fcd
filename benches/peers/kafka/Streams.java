import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

/**
 * The job in Kafka Streams: a count and a sum for each user and window, written once.
 *
 * <p>Arguments: INPUT OUTPUT tumble|session SIZE_MS GRACE_MS WARM_UP, and then KEY=VALUE settings.
 * After WARM_UP records it prints the nanoseconds of CPU that it has used so far.
 */
public class Streams {
    record Event(long time, long bytes) {}

    record Totals(long count, long sum) {
        Totals plus(long count, long sum) { return new Totals(this.count + count, this.sum + sum); }
    }

    static final JsonFactory JSON = new JsonFactory();
    static long records;

    static Event parse(byte[] value) {
        long time = 0, bytes = 0;
        try (JsonParser parser = JSON.createParser(value)) {
            parser.nextToken();
            for (String name; (name = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                if (name.equals("time")) time = parser.getLongValue();
                if (name.equals("bytes")) bytes = parser.getLongValue();
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return new Event(time, bytes);
    }

    public static void main(String[] args) {
        Duration size = Duration.ofMillis(Long.parseLong(args[3])), grace = Duration.ofMillis(Long.parseLong(args[4]));
        long warmUp = Long.parseLong(args[5]);
        Properties settings = new Properties();
        for (int i = 6; i < args.length; i++) settings.put(args[i].split("=")[0], args[i].split("=")[1]);

        Serde<Event> events = Serdes.serdeFrom((topic, event) -> null, (topic, value) -> {
            if (++records == warmUp) System.out.println(ProcessHandle.current().info().totalCpuDuration().get().toNanos());
            return parse(value);
        });
        Serde<Totals> totals = Serdes.serdeFrom(
            (topic, it) -> it == null ? null : ByteBuffer.allocate(16).putLong(it.count).putLong(it.sum).array(),
            (topic, it) -> it == null ? null : new Totals(ByteBuffer.wrap(it).getLong(0), ByteBuffer.wrap(it).getLong(8)));

        StreamsBuilder builder = new StreamsBuilder();
        // The records are keyed by user already, so nothing is repartitioned.
        KGroupedStream<String, Event> users = builder
            .stream(args[0], Consumed.with(Serdes.String(), events).withTimestampExtractor((it, last) -> ((Event) it.value()).time))
            .groupByKey();
        Initializer<Totals> zero = () -> new Totals(0, 0);
        Aggregator<String, Event, Totals> add = (user, event, it) -> it.plus(1, event.bytes);
        boolean isSession = args[2].equals("session");
        KTable<Windowed<String>, Totals> windows = isSession
            ? users.windowedBy(SessionWindows.ofInactivityGapAndGrace(size, grace))
                .aggregate(zero, add, (user, a, b) -> a.plus(b.count, b.sum), Materialized.with(Serdes.String(), totals))
            : users.windowedBy(TimeWindows.ofSizeAndGrace(size, grace))
                .aggregate(zero, add, Materialized.with(Serdes.String(), totals));
        // A session of Kafka Streams ends at its last event, and one of Transom a gap later.
        long gap = isSession ? size.toMillis() : 0;
        windows.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream()
            .map((key, it) -> KeyValue.pair(key.key(), ("{\"user\":\"" + key.key() + "\",\"window_start\":" + key.window().start()
                + ",\"window_end\":" + (key.window().end() + gap) + ",\"count\":" + it.count + ",\"sum_bytes\":" + it.sum + "}")
                .getBytes(StandardCharsets.UTF_8)))
            .to(args[1], Produced.with(Serdes.String(), Serdes.ByteArray()));
        new KafkaStreams(builder.build(), settings).start();
    }
}
