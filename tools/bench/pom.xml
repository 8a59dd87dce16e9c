<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>dev.mylock</groupId>
  <artifactId>mylock-bench-build</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Builds the benchmark's JVM side against the client of this tree, and never an installed one</description>

  <modules>
    <module>../../clients/java/mylock</module>
    <module>java</module>
  </modules>
</project>
