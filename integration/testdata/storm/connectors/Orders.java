package connectors;

import java.sql.Types;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.jdbc.bolt.JdbcInsertBolt;
import org.apache.storm.jdbc.common.Column;
import org.apache.storm.jdbc.common.HikariCPConnectionProvider;
import org.apache.storm.jdbc.mapper.SimpleJdbcMapper;
import org.apache.storm.kafka.bolt.KafkaBolt;
import org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.TopologyBuilder;

/** Copies the topic "orders" to a table and to the topic "copies", with Storm's connectors. It takes a broker and a JDBC URL. */
public final class Orders {
    private Orders() {
    }

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("orders", new KafkaSpout<>(KafkaSpoutConfig.builder(args[0], "orders").setOffsetCommitPeriodMs(200)
            .setProp("group.id", "orders").setProp("session.timeout.ms", 6000).build()), 2);

        Map<String, Object> pool = new HashMap<>();
        pool.put("jdbcUrl", args[1]);
        pool.put("maximumPoolSize", 2);
        SimpleJdbcMapper columns = new SimpleJdbcMapper(Arrays.asList(new Column<>("value", Types.VARCHAR), new Column<>("offset", Types.BIGINT)));
        builder.setBolt("table", new JdbcInsertBolt(new HikariCPConnectionProvider(pool), columns)
            .withInsertQuery("insert into orders values (?::int, ?) on conflict do nothing")).shuffleGrouping("orders");

        Properties producer = new Properties();
        producer.put("bootstrap.servers", args[0]);
        producer.put("key.serializer", "org.apache.kafka.common.serialization.StringSerializer");
        producer.put("value.serializer", "org.apache.kafka.common.serialization.StringSerializer");
        builder.setBolt("copies", new KafkaBolt<String, String>().withProducerProperties(producer).withTopicSelector("copies")
            .withTupleToKafkaMapper(new FieldNameBasedTupleToKafkaMapper<>("key", "value"))).shuffleGrouping("orders");

        Config config = new Config();
        config.setMessageTimeoutSecs(10);
        StormSubmitter.submitTopology("orders", config, builder.createTopology());
    }
}
