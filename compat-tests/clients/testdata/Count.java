import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * Usage: Count FROM TO FATAL_WORD [SETTING=VALUE]...
 *
 * <p>Counts the values of one topic, and writes each new total to another under its word. Once it has
 * written a total for the fatal word it hangs, with its transaction open.
 */
public final class Count {
    public static void main(String[] args) {
        Properties settings = Client.settings(args, 3);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);

        var builder = new StreamsBuilder();
        var totals = builder.<String, String>stream(args[0]).groupBy((key, word) -> word).count().toStream();
        totals.mapValues(total -> total.toString()).to(args[1]);
        totals.foreach((word, total) -> {
            while (word.equals(args[2])) {
                LockSupport.park();
            }
        });

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }
}
