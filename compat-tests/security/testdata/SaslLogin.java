import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Produces with each properties file in turn, and prints the outcome: after a success, also whether
 * the client logged in again. With "test.renew" it goes on until it has.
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
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var record = new ProducerRecord<String, String>("logins", "java");
            producer.send(record).get();
            while (settings.containsKey("test.renew") && !hasRenewed(producer)) {
                Thread.sleep(50);
                producer.send(record).get();
            }
            return "ok renewed=" + hasRenewed(producer);
        } catch (ExecutionException e) {
            return e.getCause().getClass().getSimpleName();
        }
    }

    static boolean hasRenewed(KafkaProducer<String, String> producer) {
        return producer.metrics().entrySet().stream()
            .filter(entry -> entry.getKey().name().equals("successful-reauthentication-total"))
            .anyMatch(entry -> ((Number) entry.getValue().metricValue()).intValue() > 0);
    }
}
