import java.io.FileReader;
import java.time.Duration;
import java.time.Instant;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Produces with each properties file in turn, for its "test.ms", and prints the outcome.
 * After a success it also prints whether the client logged in again.
 */
public class SaslLogin {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties settings = new Properties();
            try (FileReader reader = new FileReader(file)) {
                settings.load(reader);
            }
            System.out.println("outcome: " + produce(settings));
        }
    }

    static String produce(Properties settings) throws InterruptedException {
        Duration length = Duration.ofMillis(Long.parseLong(settings.getProperty("test.ms", "0")));
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var record = new ProducerRecord<String, String>("logins", "java");
            producer.send(record).get();
            for (Instant end = Instant.now().plus(length); Instant.now().isBefore(end); Thread.sleep(50)) {
                producer.send(record).get();
            }
            return "ok renewed=" + (total(producer, "successful-reauthentication-total") > 0);
        } catch (ExecutionException e) {
            return e.getCause().getClass().getSimpleName();
        }
    }

    static int total(KafkaProducer<String, String> producer, String metric) {
        return producer.metrics().entrySet().stream().filter(entry -> entry.getKey().name().equals(metric))
            .mapToInt(entry -> ((Number) entry.getValue().metricValue()).intValue()).sum();
    }
}
