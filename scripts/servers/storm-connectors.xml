<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale</groupId>
  <artifactId>storm-connectors</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-kafka-client</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-jdbc</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>3.9.1</version></dependency>
    <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.7</version></dependency>
  </dependencies>
</project>
