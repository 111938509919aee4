import java.io.FileReader;
import java.io.IOException;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Usage: Revenue FILE.properties
 *
 * <p>Joins orders (id, customer) with the payments (id, amount) made within ten seconds, looks up the
 * region of each customer, and writes the revenue of each region and minute as (region@start, total).
 * It prints a line for each store that it has restored records to.
 */
public final class Revenue {
    private static final Duration GRACE = Duration.ofHours(1);

    public static void main(String[] args) throws IOException {
        var settings = new Properties();
        try (var file = new FileReader(args[0])) {
            settings.load(file);
        }
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);

        var builder = new StreamsBuilder();
        var regions = builder.<String, String>table("customers", Materialized.as("regions"));
        builder.<String, String>stream("orders")
            .join(
                builder.<String, String>stream("payments"),
                (customer, amount) -> customer + " " + amount,
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(10), GRACE),
                StreamJoined.<String, String, String>as("paid"))
            .map((id, paid) -> pair(paid))
            .join(regions, (amount, region) -> region + " " + amount)
            .map((customer, earned) -> pair(earned))
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
            .reduce((a, b) -> Long.toString(Long.parseLong(a) + Long.parseLong(b)), Materialized.as("totals"))
            .toStream((region, total) -> region.key() + "@" + region.window().start())
            .to("revenue");

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new RestorePrinter());
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }

    private static KeyValue<String, String> pair(String words) {
        String[] parts = words.split(" ");
        return KeyValue.pair(parts[0], parts[1]);
    }

    private static final class RestorePrinter implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition changelog, String store, long from, long to) {}

        @Override
        public void onBatchRestored(TopicPartition changelog, String store, long to, long records) {}

        @Override
        public void onRestoreEnd(TopicPartition changelog, String store, long records) {
            if (records > 0) {
                System.out.println("restored " + store);
            }
        }
    }
}
