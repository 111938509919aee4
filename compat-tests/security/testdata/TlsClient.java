import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** For each properties file after the topic, writes a record and reads it back, and prints a line: ok, or the exception. */
public class TlsClient {
    public static void main(String[] args) throws Exception {
        for (String file : List.of(args).subList(1, args.length)) {
            Properties settings = new Properties();
            try (Reader reader = Files.newBufferedReader(Path.of(file))) {
                settings.load(reader);
            }
            try {
                System.out.println(roundTrip(settings, args[0], file.repeat(2000)) ? "ok" : "another record");
            } catch (ExecutionException e) {
                System.out.println(e.getCause().getClass().getSimpleName());
            }
        }
    }

    static boolean roundTrip(Properties settings, String topic, String value) throws Exception {
        RecordMetadata written;
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            written = producer.send(new ProducerRecord<>(topic, value)).get();
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partition = new TopicPartition(topic, written.partition());
            consumer.assign(List.of(partition));
            consumer.seek(partition, written.offset());
            return consumer.poll(Duration.ofMinutes(1)).iterator().next().value().equals(value);
        }
    }
}
