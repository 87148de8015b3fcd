import java.util.Arrays;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.functions.AbstractRichFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.operators.co.KeyedCoProcessOperator;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.generated.GeneratedJoinCondition;
import org.apache.flink.table.runtime.generated.JoinCondition;
import org.apache.flink.table.runtime.operators.join.FlinkJoinType;
import org.apache.flink.table.runtime.operators.join.interval.IntervalJoinFunction;
import org.apache.flink.table.runtime.operators.join.interval.RowTimeIntervalJoin;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.LogicalType;

/** Flink SQL's operator for a full outer interval join, on rows of a key, a kind, an amount and a timestamp. */
final class OuterJoin {
    private static final int FIELDS = 4, TIME = 3;

    /** The join has no condition besides its key and its bounds. */
    private static final class Always extends AbstractRichFunction implements JoinCondition {
        public boolean apply(RowData left, RowData right) { return true; }
    }

    /** Each result is the fields of both sides, with "-" for each field of a side that is missing. */
    static Rig<RowData, RowData, RowData> rig(long[] bounds, Consumer<String> results) throws Exception {
        var condition = new GeneratedJoinCondition("Always", "", new Object[0]) {
            public JoinCondition newInstance(ClassLoader loader) { return new Always(); }
        };
        var pairs = new IntervalJoinFunction(condition, type(2 * FIELDS), new boolean[0]);
        // SQL bounds the left time by the right, so the bounds swap and change their signs.
        var join = new RowTimeIntervalJoin(
                FlinkJoinType.FULL, -bounds[1], -bounds[0], 0, 0, type(FIELDS), type(FIELDS), pairs, TIME, TIME);
        var operator = new KeyedCoProcessOperator<>(join);
        join.setRuntimeContext(Rig.stub(RuntimeContext.class, (method, args) -> switch (method) {
            case "getMapState" -> operator.getKeyedStateStore().getMapState((MapStateDescriptor<?, ?>) args[0]);
            case "getState" -> operator.getKeyedStateStore().getState((ValueStateDescriptor<?>) args[0]);
            default -> null;
        }));
        var sink = new Sink<RowData>(row -> results.accept(words(row)), () -> {});
        var keys = type(1).toRowSerializer();
        return new Rig<>(operator, row -> keys.toBinaryRow(GenericRowData.of(row.getLong(0))).copy(), keys, sink);
    }

    static RowData row(long[] element) {
        return GenericRowData.of(Arrays.stream(element).boxed().toArray());
    }

    private static InternalTypeInfo<RowData> type(int fields) {
        var types = new LogicalType[fields];
        Arrays.fill(types, new BigIntType());
        return InternalTypeInfo.ofFields(types);
    }

    private static String words(RowData row) {
        return IntStream.range(0, row.getArity())
                .mapToObj(at -> row.isNullAt(at) ? "-" : Long.toString(row.getLong(at)))
                .collect(Collectors.joining(" "));
    }
}
