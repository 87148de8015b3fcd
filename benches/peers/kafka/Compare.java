import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.*;
import java.util.function.Predicate;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs Transom and Kafka Streams from topic to topic, checks their results against a naive model, and prints tables.
 *
 * <p>Arguments: BROKER TRANSOM FOLDER EVENTS ROUNDS SEED, and then any of kafka-tumble, kafka-session and kafka-latency.
 */
public class Compare {
    static final int PARTITIONS = 4, USERS = 10_000, EVENTS_PER_MS = 10, DISORDER_MS = 1000;
    static final long START = 1_700_000_000_000L;
    static final ObjectMapper JSON = new ObjectMapper();
    static String broker, transom, folder;
    static int topics;

    enum Program { TRANSOM, ROCKS_DB, IN_MEMORY }

    record Job(String input, String windows, long sizeMs, long delayMs, long commitMs, boolean isExactlyOnce) {}

    record Result(String user, long start, long end, long count, long sum) {}

    public static void main(String[] args) throws Exception {
        broker = args[0];
        transom = args[1];
        folder = args[2];
        List<String> jobs = List.of(args).subList(6, args.length);
        List<String> timed = List.of("tumble", "session").stream().filter(it -> jobs.contains("kafka-" + it)).toList();
        if (!timed.isEmpty()) throughput(timed, Integer.parseInt(args[3]), Integer.parseInt(args[4]), Long.parseLong(args[5]));
        if (jobs.contains("kafka-latency")) latency();
    }

    static void throughput(List<String> jobs, int events, int rounds, long seed) throws Exception {
        String input = newTopic();
        List<List<long[]>> byUser = load(input, events, new Random(seed));
        System.out.println("| Job | Results | Transom | Streams, RocksDB | Streams, in memory | x RocksDB | x in memory |");
        System.out.println("|---|--:|--:|--:|--:|--:|--:|");
        for (String windows : jobs) {
            Job job = new Job(input, windows, windows.equals("tumble") ? 10_000 : 2000, DISORDER_MS, 10_000, true);
            Set<Result> expected = model(job, byUser);
            double[][] rates = new double[Program.values().length][rounds];
            for (int round = 0; round < rounds; round++) {
                for (Program program : Program.values()) rates[program.ordinal()][round] = rate(program, job, events, expected);
            }
            double[] median = Arrays.stream(rates).mapToDouble(it -> Arrays.stream(it).sorted().toArray()[rounds / 2]).toArray();
            System.out.printf(Locale.ROOT, "| `%s` | %,d | %,.0f | %,.0f | %,.0f | %.1f | %.1f |%n",
                windows, expected.size(), median[0], median[1], median[2], median[0] / median[1], median[0] / median[2]);
        }
    }

    /** Writes the events, and returns the time and the bytes of each user's. */
    static List<List<long[]>> load(String topic, int events, Random random) {
        List<List<long[]>> byUser = new ArrayList<>();
        for (int user = 0; user < USERS; user++) byUser.add(new ArrayList<>());
        try (var producer = producer(100)) {
            for (int i = 0; i < events; i++) {
                int user = random.nextInt(USERS);
                long time = START + i / EVENTS_PER_MS - random.nextInt(DISORDER_MS), bytes = random.nextInt(10_000);
                byUser.get(user).add(new long[] {time, bytes});
                producer.send(event(topic, null, "user" + user, time, bytes));
            }
            // These close all windows but their own.
            long end = START + events / EVENTS_PER_MS + 60_000;
            for (int partition = 0; partition < PARTITIONS; partition++) producer.send(event(topic, partition, "end", end, 0));
        }
        return byUser;
    }

    static Set<Result> model(Job job, List<List<long[]>> byUser) {
        Set<Result> results = new HashSet<>();
        boolean isSession = job.windows.equals("session");
        for (int user = 0; user < USERS; user++) {
            byUser.get(user).sort(Comparator.comparingLong(event -> event[0]));
            Result open = null;
            for (long[] event : byUser.get(user)) {
                long start = isSession ? event[0] : event[0] - event[0] % job.sizeMs;
                if (open != null && (isSession ? start > open.end : start > open.start)) {
                    results.add(open);
                    open = null;
                }
                open = open == null ? new Result("user" + user, start, start + job.sizeMs, 1, event[1])
                    : new Result(open.user, open.start, start + job.sizeMs, open.count + 1, open.sum + event[1]);
            }
            if (open != null) results.add(open);
        }
        return results;
    }

    /** Records for each second of CPU. The first quarter warms up Kafka Streams, and is not counted for it. */
    static double rate(Program program, Job job, int events, Set<Result> expected) throws Exception {
        String output = newTopic();
        int warmUp = program == Program.TRANSOM ? 0 : events / 4;
        Process process = start(program, job, output, warmUp);
        try {
            Set<Result> missing = new HashSet<>(expected);
            watch(process, output, result -> {
                if (!missing.remove(result)) throw new IllegalStateException(program + " has a wrong or repeated " + result);
                return !missing.isEmpty();
            });
            long nanos = process.info().totalCpuDuration().get().toNanos();
            if (warmUp > 0) nanos -= Long.parseLong(process.inputReader().readLine());
            return (events - warmUp) * 1e9 / nanos;
        } finally {
            process.destroyForcibly().waitFor();
        }
    }

    static void latency() throws Exception {
        System.out.println("| Delivery | Transom, median ms | 99th percentile | Streams, median ms | 99th percentile |");
        System.out.println("|---|--:|--:|--:|--:|");
        for (boolean isExactlyOnce : new boolean[] {true, false}) {
            System.out.print(isExactlyOnce ? "| Exactly once |" : "| At least once |");
            for (Program program : List.of(Program.TRANSOM, Program.IN_MEMORY)) {
                List<Long> delays = delays(program, new Job(newTopic(), "tumble", 70, 0, 100, isExactlyOnce));
                System.out.printf(" %d | %d |", delays.get(delays.size() / 2), delays.get(delays.size() * 99 / 100));
            }
            System.out.println();
        }
    }

    /** The sorted times from a window's end until a consumer has its result, while events come as they happen. */
    static List<Long> delays(Program program, Job job) throws Exception {
        String output = newTopic();
        Process process = start(program, job, output, 0);
        Timer timer = new Timer();
        try (var producer = producer(0)) {
            timer.schedule(new TimerTask() {
                int sent;

                public void run() {
                    long now = System.currentTimeMillis();
                    for (int partition = 0; partition < PARTITIONS; partition++) {
                        producer.send(event(job.input, partition, "user" + sent++ % 40, now, 1));
                    }
                }
            }, 0, 2);
            List<Long> delays = new ArrayList<>();
            long[] from = {0};
            watch(process, output, result -> {
                long now = System.currentTimeMillis();
                if (from[0] == 0) from[0] = now + 10_000;
                if (result.end >= from[0]) delays.add(now - result.end);
                return result.end < from[0] + 15_000;
            });
            timer.cancel();
            Collections.sort(delays);
            return delays;
        } finally {
            timer.cancel();
            process.destroyForcibly().waitFor();
        }
    }

    static Process start(Program program, Job job, String output, int warmUp) throws Exception {
        String state = Path.of(folder, output).toString();
        List<String> command = program == Program.TRANSOM
            ? List.of(transom, job.windows, job.sizeMs + "ms", "kafka://" + broker + "/" + job.input, "-o", "kafka://" + broker + "/" + output,
                "-t", "time", "--time-unit", "ms", "-k", "user", "-a", "count", "-a", "sum(bytes)", "--max-delay", job.delayMs + "ms",
                "--checkpoint", state, "--checkpoint-every", job.commitMs + "ms", "--workers", "1", "--quiet",
                "--delivery", job.isExactlyOnce ? "exactly-once" : "at-least-once")
            : List.of("java", "-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "Streams",
                job.input, output, job.windows, "" + job.sizeMs, "" + job.delayMs, "" + warmUp,
                "bootstrap.servers=" + broker, "application.id=" + output, "state.dir=" + state, "commit.interval.ms=" + job.commitMs,
                "processing.guarantee=" + (job.isExactlyOnce ? "exactly_once_v2" : "at_least_once"),
                // The cache spares the stores most updates, but holds results back until the next commit.
                "statestore.cache.max.bytes=" + (job.isExactlyOnce ? 128 << 20 : 0),
                "producer.linger.ms=" + (job.delayMs == 0 ? 1 : 100), "producer.batch.size=262144", "transaction.timeout.ms=300000",
                "dsl.store.suppliers.class=org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$"
                    + (program == Program.ROCKS_DB ? "RocksDB" : "InMemory") + "DslStoreSuppliers");
        return new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    }

    /** Gives the committed results of `process` to `wantsMore`, until that says no. */
    static void watch(Process process, String topic, Predicate<Result> wantsMore) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.assign(consumer.partitionsFor(topic).stream().map(it -> new TopicPartition(topic, it.partition())).toList());
            for (Instant last = Instant.now(); process.isAlive() && Instant.now().isBefore(last.plusSeconds(300)); ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    JsonNode row = JSON.readTree(record.value());
                    Result result = new Result(row.get("user").asText(), millis(row.get("window_start")), millis(row.get("window_end")),
                        row.get("count").asLong(), row.get("sum_bytes").asLong());
                    if (!wantsMore.test(result)) return;
                    last = Instant.now();
                }
            }
        }
        throw new IllegalStateException("results are missing from " + topic);
    }

    static long millis(JsonNode time) {
        return time.isTextual() ? Instant.parse(time.asText()).toEpochMilli() : time.asLong();
    }

    static ProducerRecord<String, String> event(String topic, Integer partition, String user, long time, long bytes) {
        return new ProducerRecord<>(topic, partition, user,
            "{\"time\":" + time + ",\"user\":\"" + user + "\",\"page\":\"/products/" + bytes % 1000 + "\",\"status\":200,\"bytes\":" + bytes + "}");
    }

    static KafkaProducer<String, String> producer(int lingerMs) {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "linger.ms", lingerMs, "batch.size", 65_536);
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    static String newTopic() throws Exception {
        String name = "compare-" + ProcessHandle.current().pid() + "-" + topics++;
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin.createTopics(List.of(new NewTopic(name, PARTITIONS, (short) 1))).all().get();
        }
        return name;
    }
}
