<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale.bench</groupId>
  <artifactId>storm</artifactId>
  <version>1</version>

  <dependencies>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-server</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-client</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>org.apache.storm</groupId><artifactId>multilang-python</artifactId><version>2.8.3</version></dependency>
  </dependencies>
</project>
