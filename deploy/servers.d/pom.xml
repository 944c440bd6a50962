<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: deploy/servers uses it to collect Cassandra's jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidings</groupId>
  <artifactId>cassandra-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <!-- As Cassandra's own build does, so that its choice of versions wins over its libraries'. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.cassandra</groupId>
        <artifactId>cassandra-parent</artifactId>
        <version>${cassandra.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
      <version>${cassandra.version}</version>
    </dependency>
  </dependencies>
</project>
