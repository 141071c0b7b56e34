<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale</groupId>
  <artifactId>storm-server</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-server</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-core</artifactId><version>2.8.3</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-client</artifactId><version>2.8.3</version></dependency>
    <dependency><groupId>commons-cli</groupId><artifactId>commons-cli</artifactId><version>1.10.0</version></dependency>
    <dependency><groupId>com.google.guava</groupId><artifactId>guava</artifactId><version>33.5.0-jre</version></dependency>
  </dependencies>
</project>
