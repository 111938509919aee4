import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Clients that stay connected, and answer each command of reset_test.go with one line. */
public class Connected {
    static String brokers;

    static Map<String, Object> settings(Map<String, Object> own) {
        Map<String, Object> all = new HashMap<>(own);
        all.put("bootstrap.servers", brokers);
        return all;
    }

    static KafkaProducer<String, String> producer(Map<String, Object> own) {
        return new KafkaProducer<>(settings(own), new StringSerializer(), new StringSerializer());
    }

    static class Reader implements ConsumerRebalanceListener {
        final KafkaConsumer<String, String> consumer;
        final Queue<String> values = new ArrayDeque<>();
        boolean assigned;

        Reader(Map<String, Object> own) {
            Map<String, Object> all = settings(own);
            all.putAll(Map.of("auto.offset.reset", "earliest", "isolation.level", "read_committed", "fetch.max.wait.ms", 50));
            consumer = new KafkaConsumer<>(all, new StringDeserializer(), new StringDeserializer());
            if (own.containsKey("group.id")) {
                consumer.subscribe(List.of("t"), this);
            } else {
                consumer.assign(List.of(new TopicPartition("t", 0)));
            }
        }

        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            if (!partitions.isEmpty()) {
                assigned = true;
                values.clear();
            }
        }

        void poll() {
            consumer.poll(Duration.ofMillis(50)).forEach(record -> values.add(record.value()));
        }

        String read() {
            while (values.isEmpty()) poll();
            return values.remove();
        }

        void awaitAssignment() {
            while (!assigned) poll();
            assigned = false;
        }
    }

    public static void main(String[] args) throws Exception {
        brokers = args[0];
        var idempotent = producer(Map.of());
        var transactional = producer(Map.of("transactional.id", "x"));
        transactional.initTransactions();
        var readers = Map.of(
            "direct", new Reader(Map.of()),
            "classic", new Reader(Map.of("group.id", "classic", "heartbeat.interval.ms", 100)),
            "consumer", new Reader(Map.of("group.id", "consumer", "group.protocol", "consumer")));

        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String command = line.split(" ")[0], word = line.split(" ")[1], answer = "ok";
            switch (command) {
                case "send" -> idempotent.send(new ProducerRecord<>("t", word)).get();
                case "transact" -> {
                    transactional.beginTransaction();
                    transactional.send(new ProducerRecord<>("t", word));
                    transactional.commitTransaction();
                }
                case "read" -> answer = readers.get(word).read();
                case "join" -> readers.get(word).awaitAssignment();
                case "commit" -> readers.get(word).consumer.commitSync();
                default -> throw new IllegalArgumentException(line);
            }
            System.out.println(answer);
        }
    }
}
