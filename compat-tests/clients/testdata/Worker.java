import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Usage: Worker TOPIC [SETTING=VALUE]...
 *
 * <p>A member of a share group. A record's value lists how to acknowledge each of its deliveries, as in
 * "RELEASE ACCEPT". The output is a consumer's, as in program_test.go, with the delivery count for a value.
 */
public final class Worker {
    private static volatile boolean stopping;

    public static void main(String[] args) {
        var settings = Client.settings(args, 1);
        settings.put("share.acknowledgement.mode", "explicit");
        int status = 0;
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            Client.onSignal(() -> stopping = true);
            consumer.subscribe(List.of(args[0]));
            while (!stopping) {
                work(consumer);
            }
        } catch (RuntimeException e) {
            e.printStackTrace();
            status = 1;
        }
        Runtime.getRuntime().halt(status);
    }

    private static void work(KafkaShareConsumer<String, String> consumer) {
        for (var r : consumer.poll(Duration.ofMillis(100))) {
            short delivery = r.deliveryCount().orElseThrow();
            System.out.println(r.partition() + "\t" + r.offset() + "\t" + r.key() + "\t" + delivery);
            consumer.acknowledge(r, AcknowledgeType.valueOf(r.value().split(" ")[delivery - 1]));
        }
        for (var failure : consumer.commitSync().values()) {
            if (failure.isPresent()) {
                throw failure.get();
            }
        }
    }
}
