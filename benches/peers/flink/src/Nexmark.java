import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Times Nexmark queries in streaming Flink SQL, on one slot of a local cluster: Nexmark EVENTS.csv QUERY...
 *
 * <p>The events are in memory as Flink's own rows before a job starts. A job is timed from its first event to its end,
 * so planning and starting the cluster do not count. Each query runs twice, and the second run counts.
 */
@SuppressWarnings("deprecation")
public final class Nexmark {
    private static final String TUMBLE = "TABLE(TUMBLE(TABLE %s, DESCRIPTOR(ts), INTERVAL '10' SECOND))";
    private static final String BIDS_BY_AUCTION = """
            (SELECT auction, COUNT(*) AS bids, window_start, window_end
            FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
            GROUP BY auction, window_start, window_end)""";

    /** Nexmark's q7 also matches a bid at the first moment of the next window. This one does not. */
    private static final Map<String, String> QUERIES = Map.of(
            "q5", """
                    SELECT a.auction, a.bids FROM %1$s a
                    JOIN (SELECT MAX(bids) AS most, window_start, window_end FROM %1$s GROUP BY window_start, window_end) m
                    ON a.window_start = m.window_start AND a.window_end = m.window_end AND a.bids >= m.most"""
                    .formatted(BIDS_BY_AUCTION),
            "q7", """
                    SELECT b.auction, b.price, b.bidder, CAST(b.ts AS TIMESTAMP(3)) FROM bid b
                    JOIN (SELECT MAX(price) AS price, window_end FROM %s GROUP BY window_start, window_end) m
                    ON b.price = m.price WHERE b.ts >= m.window_end - INTERVAL '10' SECOND AND b.ts < m.window_end"""
                    .formatted(TUMBLE.formatted("bid")),
            "q8", """
                    SELECT p.id, p.name, p.window_start
                    FROM (SELECT id, name, window_start, window_end FROM %s GROUP BY id, name, window_start, window_end) p
                    JOIN (SELECT seller, window_start, window_end FROM %s GROUP BY seller, window_start, window_end) a
                    ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end"""
                    .formatted(TUMBLE.formatted("person"), TUMBLE.formatted("auction")),
            "q11", """
                    SELECT bidder, COUNT(*), SESSION_START(ts, INTERVAL '10' SECOND), SESSION_END(ts, INTERVAL '10' SECOND)
                    FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)""",
            "q12", """
                    SELECT bidder, COUNT(*) FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(clock), INTERVAL '10' SECOND))
                    GROUP BY bidder, window_start, window_end""",
            "join", """
                    SELECT a.id, a.seller, b.bidder, b.price FROM auction a
                    JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '10' SECOND""");

    private static final Map<String, List<String>> COLUMNS = Map.of(
            "person", List.of("ts", "id", "name"),
            "auction", List.of("ts", "id", "seller"),
            "bid", List.of("ts", "auction", "bidder", "price"));

    // The cluster runs in this process, so sources and sinks share these with main.
    private static final Map<String, List<RowData>> EVENTS = new HashMap<>();
    private static final AtomicLong STARTED = new AtomicLong(), ENDED = new AtomicLong();
    private static final AtomicLong ROWS = new AtomicLong(), CHECKSUM = new AtomicLong();

    /**
     * Flink drops processing-time windows at the end of input. So a source {@code onClock} stays open until they have
     * fired, and its job is timed only up to its last event.
     */
    record Source(String table, boolean onClock) implements SourceFunction<RowData> {
        public void run(SourceContext<RowData> ctx) throws InterruptedException {
            STARTED.compareAndSet(0, System.nanoTime());
            for (RowData row : EVENTS.get(table)) synchronized (ctx.getCheckpointLock()) { ctx.collect(row); }
            if (!onClock) return;
            ENDED.set(System.nanoTime());
            while (ROWS.get() < EVENTS.get(table).size() && System.nanoTime() - ENDED.get() < 60e9) Thread.sleep(100);
        }

        public void cancel() {}
    }

    /** The digest of benches/src/bin/nexmark. With {@code totals}, the last column says how often a row counts. */
    static final class Digest extends RichSinkFunction<RowData> {
        private final List<LogicalType> types;
        private final boolean totals;

        Digest(List<LogicalType> types, boolean totals) {
            this.types = new ArrayList<>(totals ? types.subList(0, types.size() - 1) : types);
            this.totals = totals;
        }

        public void invoke(RowData row, Context ctx) {
            long hash = 1, count = totals ? row.getLong(types.size()) : 1;
            for (int at = 0; at < types.size(); at++) {
                hash = mix(hash, switch (types.get(at).getTypeRoot()) {
                    case BIGINT -> row.getLong(at);
                    case VARCHAR -> row.getString(at).toString().chars().asLongStream().reduce(1, Nexmark::mix);
                    default -> row.getTimestamp(at, 3).getMillisecond();
                });
            }
            CHECKSUM.setRelease(CHECKSUM.getPlain() + count * hash);
            ROWS.setRelease(ROWS.getPlain() + count);
        }

        public void finish() { ENDED.compareAndSet(0, System.nanoTime()); }
    }

    static long mix(long hash, long number) {
        return Long.rotateLeft((hash ^ number) * 0x9E3779B97F4A7C15L, 29);
    }

    public static void main(String[] args) throws Exception {
        try (var lines = Files.lines(Path.of(args[0]))) {
            lines.forEach(line -> load(line.split(",")));
        }
        for (String query : List.of(args).subList(1, args.length)) {
            run(query);
            run(query);
            System.out.println("{\"query\":\"%s\",\"seconds\":%s,\"rows\":%s,\"checksum\":\"%016x\"}"
                    .formatted(query, (ENDED.get() - STARTED.get()) / 1e9, ROWS.get(), CHECKSUM.get()));
        }
    }

    private static void load(String[] fields) {
        var row = new GenericRowData(fields.length - 1);
        row.setField(0, TimestampData.fromEpochMillis(Long.parseLong(fields[1])));
        for (int at = 1; at < row.getArity(); at++) {
            boolean isText = COLUMNS.get(fields[0]).get(at).equals("name");
            row.setField(at, isText ? StringData.fromString(fields[at + 1]) : Long.valueOf(fields[at + 1]));
        }
        EVENTS.computeIfAbsent(fields[0], table -> new ArrayList<>()).add(row);
    }

    private static void run(String query) throws Exception {
        List.of(STARTED, ENDED, ROWS, CHECKSUM).forEach(it -> it.set(0));
        var config = new Configuration();
        config.setString("parallelism.default", "1");
        config.setString("pipeline.object-reuse", "true");
        config.setString("rest.bind-address", "127.0.0.1");
        config.setString("taskmanager.memory.managed.size", "1g");
        var env = StreamExecutionEnvironment.getExecutionEnvironment(config);
        var tables = StreamTableEnvironment.create(env);
        boolean onClock = query.equals("q12");
        COLUMNS.forEach((table, columns) -> {
            var fields = columns.stream().map(name -> DataTypes.FIELD(name, switch (name) {
                case "ts" -> DataTypes.TIMESTAMP(3);
                case "name" -> DataTypes.STRING();
                default -> DataTypes.BIGINT();
            }));
            var type = InternalTypeInfo.of((RowType) DataTypes.ROW(fields.toList()).getLogicalType());
            var schema = onClock
                    ? Schema.newBuilder().columnByExpression("clock", "PROCTIME()")
                    : Schema.newBuilder().watermark("ts", "ts - INTERVAL '4' SECOND");
            tables.createTemporaryView(table, env.addSource(new Source(table, onClock), type), schema.build());
        });
        var result = tables.sqlQuery(QUERIES.get(query));
        var type = result.getResolvedSchema().toSourceRowDataType().bridgedTo(RowData.class);
        var rows = tables.<RowData>toDataStream(result, type);
        // Only what the sink depends on is to run, and not the sources of the other tables.
        var sink = rows.addSink(new Digest(type.getLogicalType().getChildren(), onClock));
        env.execute(env.generateStreamGraph(List.of(sink.getTransformation())));
    }
}
