<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale</groupId>
  <artifactId>hbase</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>2.6.3</version></dependency>
  </dependencies>
</project>
