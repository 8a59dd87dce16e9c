<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mylock</groupId>
    <artifactId>mylock-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>mylock-shedlock</artifactId>
  <description>A ShedLock provider on mylock</description>

  <dependencies>
    <dependency>
      <groupId>dev.mylock</groupId>
      <artifactId>mylock</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-core</artifactId>
      <version>7.10.1</version>
      <scope>provided</scope>
    </dependency>
    <!-- Only SchedulerLockRecording needs it. -->
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-aop</artifactId>
      <version>6.2.19</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
