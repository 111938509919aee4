import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The modes of Client that obey commands. This compiles with the clients of both 2.8 and 4.4. */
final class Commands {
    private Commands() {}

    private static Iterable<String[]> commands() {
        return new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" "))::iterator;
    }

    private static KafkaConsumer<String, String> consumer(Properties settings, Map<String, Object> more) {
        var own = new Properties();
        own.put("bootstrap.servers", settings.get("bootstrap.servers"));
        own.putAll(more);
        return new KafkaConsumer<>(own, new StringDeserializer(), new StringDeserializer());
    }

    static void transact(String topic, Properties settings) {
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            for (String[] words : commands()) {
                switch (words[0]) {
                    case "write" -> {
                        producer.beginTransaction();
                        Arrays.stream(words).skip(4).forEach(v -> producer.send(new ProducerRecord<>(topic, v, v)));
                        producer.flush();
                        var offsets = Map.of(new TopicPartition(words[2], 0), new OffsetAndMetadata(Long.parseLong(words[3])));
                        try (var consumer = consumer(settings, Map.of("group.id", words[1]))) {
                            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
                        }
                    }
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    default -> throw new IllegalArgumentException("unknown command " + words[0]);
                }
                System.out.println();
            }
        }
    }

    static void administer(String topic, Properties settings) throws InterruptedException {
        try (var admin = Admin.create(settings)) {
            for (String[] words : commands()) {
                try {
                    System.out.println(obey(admin, settings, topic, words).collect(Collectors.joining(" ")));
                } catch (ExecutionException refusal) {
                    refusal.printStackTrace();
                    System.out.println("refused " + Errors.forException(refusal.getCause()).code());
                }
            }
        }
    }

    private static Stream<String> obey(Admin admin, Properties settings, String topic, String[] words)
            throws ExecutionException, InterruptedException {
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        return switch (words[0]) {
            case "brokers" -> admin.describeCluster().nodes().get().stream()
                    .map(n -> n.id() + "@" + n.host() + ":" + n.port());
            case "partitions" -> partitions(settings, topic);
            case "get" -> Stream.of(admin.describeConfigs(List.of(resource)).all().get().get(resource).get(words[1]).value());
            case "groups" -> admin.listConsumerGroups().all().get().stream().map(g -> g.groupId());
            case "members" -> admin.describeConsumerGroups(List.of(words[1])).all().get().get(words[1]).members().stream()
                    .map(m -> m.consumerId());
            case "offsets" -> admin.listConsumerGroupOffsets(words[1]).partitionsToOffsetAndMetadata().get().entrySet().stream()
                    .map(e -> e.getKey().partition() + ":" + e.getValue().offset());
            default -> {
                change(admin, resource, words);
                yield Stream.empty();
            }
        };
    }

    /** Asks a consumer, because the result of Admin.describeTopics has no method that both versions share. */
    private static Stream<String> partitions(Properties settings, String topic) {
        try (var consumer = consumer(settings, Map.of())) {
            return consumer.partitionsFor(topic).stream().map(p -> p.partition() + ":" + p.leader().id() + ":"
                    + Arrays.stream(p.replicas()).map(n -> n.idString()).collect(Collectors.joining(",")));
        }
    }

    private static void change(Admin admin, ConfigResource resource, String[] words)
            throws ExecutionException, InterruptedException {
        String topic = resource.name();
        var done = switch (words[0]) {
            case "create" -> admin.createTopics(List.of(
                    new NewTopic(topic, Integer.parseInt(words[1]), Short.parseShort(words[2])).configs(Map.of(words[3], words[4])))).all();
            case "grow" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(Integer.parseInt(words[1])))).all();
            case "set" -> admin.incrementalAlterConfigs(Map.of(
                    resource, List.of(new AlterConfigOp(new ConfigEntry(words[1], words[2]), AlterConfigOp.OpType.SET)))).all();
            case "trim" -> admin.deleteRecords(Map.of(
                    new TopicPartition(topic, 0), RecordsToDelete.beforeOffset(Long.parseLong(words[1])))).all();
            case "delete-group" -> admin.deleteConsumerGroups(List.of(words[1])).all();
            case "delete" -> admin.deleteTopics(List.of(topic)).all();
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        };
        done.get();
    }
}
