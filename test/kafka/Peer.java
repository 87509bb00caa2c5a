import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.common.utils.Utils;

// Kafka's own Java client as the other side of the tests. Arguments: a broker, a folder, how many records to read.

String broker;

void main(String[] args) throws Exception {
  broker = args[0];
  read("from-redomq", Integer.parseInt(args[2]));
  for (var codec : List.of("gzip", "snappy", "lz4", "zstd")) writeCompressed(codec);
  writeOddities();
  writeTransactions();
  addScramUser();
  exportKey(Path.of(args[1]));
}

byte[] utf8(String text) {
  return text.getBytes(StandardCharsets.UTF_8);
}

String hex(byte[] bytes) {
  return bytes == null ? "null" : '"' + HexFormat.of().formatHex(bytes) + '"';
}

Map<String, Object> config(Map<String, Object> more) {
  var config = new HashMap<>(more);
  config.put("bootstrap.servers", broker);
  return config;
}

KafkaProducer<byte[], byte[]> producer(Map<String, Object> more) {
  return new KafkaProducer<>(config(more), new ByteArraySerializer(), new ByteArraySerializer());
}

// One line of JSON for each record, with the partition that this client would choose for its key.
void read(String topic, int count) {
  try (var consumer = new KafkaConsumer<>(config(Map.of()), new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
    var partitions = consumer.partitionsFor(topic).stream().map(it -> new TopicPartition(topic, it.partition())).toList();
    consumer.assign(partitions);
    consumer.seekToBeginning(partitions);
    while (count > 0) {
      for (var record : consumer.poll(Duration.ofSeconds(1))) {
        var headers = new StringJoiner(",", "{", "}");
        for (var header : record.headers()) headers.add('"' + header.key() + "\":" + hex(header.value()));
        var placed = Utils.toPositive(Utils.murmur2(record.key())) % partitions.size();
        IO.println("{\"key\":%s,\"body\":%s,\"headers\":%s,\"timestamp\":%d,\"partition\":%d,\"placed\":%d}"
            .formatted(hex(record.key()), hex(record.value()), headers, record.timestamp(), record.partition(), placed));
        count--;
      }
    }
  }
}

// Batches large enough to span several of the codec's blocks.
void writeCompressed(String codec) {
  try (var producer = producer(Map.of("compression.type", codec, "batch.size", 300_000, "linger.ms", 60_000))) {
    for (int i = 0; i < 2000; i++) producer.send(new ProducerRecord<>(codec, utf8((i + " ").repeat(50))));
  }
}

void writeOddities() {
  try (var producer = producer(Map.of())) {
    producer.send(new ProducerRecord<byte[], byte[]>("oddities", 0, 1234L, utf8("gone"), null));
    var odd = new ProducerRecord<>("oddities", new byte[] {-1, 0}, new byte[0]);
    odd.headers().add("twice", utf8("first")).add("twice", utf8("last"));
    odd.headers().add("binary", new byte[] {-1, -2}).add("null", null);
    odd.headers().add("constructor", utf8("c")).add("__proto__", utf8("p"));
    producer.send(odd);
    producer.send(new ProducerRecord<>("append-time", 0, 1234L, null, utf8("x")));
  }
}

// Two writers interleave. The log ends with an aborted transaction.
void writeTransactions() {
  try (var one = producer(Map.of("transactional.id", "one")); var other = producer(Map.of("transactional.id", "other"))) {
    BiConsumer<KafkaProducer<byte[], byte[]>, String> write = (producer, body) -> {
      producer.send(new ProducerRecord<>("transactions", utf8(body)));
      producer.flush();
    };
    one.initTransactions();
    other.initTransactions();
    one.beginTransaction();
    other.beginTransaction();
    write.accept(one, "aborted 1");
    write.accept(other, "committed 1");
    write.accept(one, "aborted 2");
    one.abortTransaction();
    one.beginTransaction();
    write.accept(one, "committed 2");
    other.commitTransaction();
    one.commitTransaction();
    other.beginTransaction();
    write.accept(other, "aborted 3");
    other.abortTransaction();
  }
}

void addScramUser() throws Exception {
  try (var admin = Admin.create(config(Map.of()))) {
    for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
      var user = new UserScramCredentialUpsertion("alice", new ScramCredentialInfo(mechanism, 4096), "p@ss/w%rd");
      admin.alterUserScramCredentials(List.of(user)).all().get();
    }
  }
}

// keytool cannot write a private key as PEM.
void exportKey(Path folder) throws Exception {
  var password = "changeit".toCharArray();
  var store = KeyStore.getInstance(folder.resolve("store.p12").toFile(), password);
  var pem = "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n";
  var base64 = Base64.getMimeEncoder();
  var key = base64.encodeToString(store.getKey("broker", password).getEncoded());
  var certificate = base64.encodeToString(store.getCertificate("broker").getEncoded());
  Files.writeString(folder.resolve("key.pem"), pem.formatted("PRIVATE KEY", key));
  Files.writeString(folder.resolve("cert.pem"), pem.formatted("CERTIFICATE", certificate));
}
