import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: Client MODE TOPIC [SETTING=VALUE]...
 *
 * <p>program_test.go describes the modes. Text is Latin-1, which keeps every byte as it is.
 */
public final class Client {
    public static void main(String[] args) throws Exception {
        var settings = settings(args, 2);
        switch (args[0]) {
            case "produce" -> produce(args[1], settings);
            case "consume" -> consume(args[1], settings);
            case "transact" -> Commands.transact(args[1], settings);
            case "administer" -> Commands.administer(args[1], settings);
            default -> throw new IllegalArgumentException("unknown mode " + args[0]);
        }
    }

    /** Reads the arguments from an index on as SETTING=VALUE. */
    static Properties settings(String[] args, int from) {
        var settings = new Properties();
        for (String setting : Arrays.copyOfRange(args, from, args.length)) {
            String[] pair = setting.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        return settings;
    }

    private static void produce(String topic, Properties settings) throws Exception {
        settings.put("key.serializer", StringSerializer.class);
        settings.put("value.serializer", StringSerializer.class);
        settings.put("serializer.encoding", ISO_8859_1.name());
        var failure = new AtomicReference<Exception>();
        try (var producer = new KafkaProducer<String, String>(settings)) {
            var lines = new Scanner(System.in, ISO_8859_1).useDelimiter("\n");
            while (lines.hasNext() && failure.get() == null) {
                String[] fields = lines.next().split("\t", 2);
                producer.send(
                        new ProducerRecord<>(topic, fields[0], fields[1]),
                        (metadata, error) -> failure.compareAndSet(null, error));
            }
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    private static void consume(String topic, Properties settings) {
        settings.put("key.deserializer", StringDeserializer.class);
        settings.put("value.deserializer", StringDeserializer.class);
        settings.put("deserializer.encoding", ISO_8859_1.name());
        int status = 0;
        try (var consumer = new KafkaConsumer<String, String>(settings)) {
            onSignal(consumer::wakeup);
            consumer.subscribe(List.of(topic));
            printUntilWoken(consumer);
        } catch (IOException | RuntimeException e) {
            e.printStackTrace();
            status = 1;
        }
        // Unlike exit, halt sets the status while a signal's shutdown hook runs.
        Runtime.getRuntime().halt(status);
    }

    /** Makes SIGTERM run stop, and then wait for the calling thread. */
    static void onSignal(Runnable stop) {
        Thread caller = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stop.run();
            try {
                caller.join();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));
    }

    private static void printUntilWoken(KafkaConsumer<String, String> consumer) throws IOException {
        Writer out = new BufferedWriter(new OutputStreamWriter(System.out, ISO_8859_1));
        try {
            while (true) {
                for (var r : consumer.poll(Duration.ofMillis(100))) {
                    out.write(r.partition() + "\t" + r.offset() + "\t" + r.key() + "\t" + r.value() + "\n");
                }
            }
        } catch (WakeupException asked) {
            out.flush();
        }
    }
}
