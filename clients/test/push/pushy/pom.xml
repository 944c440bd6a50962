<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: `install` uses it to collect Pushy's jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidings</groupId>
  <artifactId>pushy-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>com.eatthepath</groupId>
      <artifactId>pushy</artifactId>
      <version>${pushy.version}</version>
    </dependency>
  </dependencies>
</project>
